//! Structs: those that [`record!`](crate::record) declares, and tuples.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StructArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::Field;

use super::{Error, downcast};

/// Declares a struct that is a `STRUCT` with the same fields, or a row of a table function. If it derives
/// `Default` and `Clone`, it can be the state of an aggregate too.
///
/// ```ignore
/// punchline_udf::record! {
///     struct Word<'a> { position: i32, word: &'a str }
/// }
/// ```
#[macro_export]
macro_rules! record {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        $visibility struct $name $(<$life>)? {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        $crate::structure!([$($life)?] $name $(<$life>)?, [$name { $($field),+ }], $($field: $type),+);

        impl $(<$life>)? $crate::State for $name $(<$life>)?
        where
            for<'any> Self: Default + Clone + Send + Sync + 'static,
            $(for<'any> $type: $crate::State),+
        {
            $crate::fields_are_state!(@methods $($field),+);
        }
    )+};
}

/// `$shape` makes a `$rust` from variables named as its fields, and takes one apart.
///
/// `for<'any>` keeps a bound from being an error where it does not hold, so that a struct is whatever its
/// fields allow.
#[doc(hidden)]
#[macro_export]
macro_rules! structure {
    ([$($generics:tt)*] $rust:ty, [$($shape:tt)+], $($field:ident: $type:ty),+) => {
        const _: () = {
            #[allow(non_camel_case_types)]
            pub struct PunchlineFields<$($field),+> {
                $($field: $field),+
            }

            impl<$($generics)*> $crate::sdk::values::Value for $rust
            where
                $(for<'any> $type: $crate::sdk::values::Value),+
            {
                fn ddl() -> String {
                    let fields = [$((stringify!($field), <$type as $crate::sdk::values::Value>::ddl())),+];
                    $crate::sdk::values::records::ddl(&fields)
                }
            }

            impl<'array, $($generics)*> $crate::sdk::values::Argument<'array> for $rust
            where
                $(for<'any> $type: $crate::sdk::values::Argument<'array>),+
            {
                type Column = PunchlineFields<$($crate::sdk::values::Inner<'array, $type>),+>;

                fn open(
                    array: &'array dyn $crate::arrow::array::Array,
                ) -> ::std::result::Result<Self::Column, $crate::sdk::Error> {
                    let [$($field),+] = $crate::sdk::values::records::columns(array)?;
                    Ok(PunchlineFields { $($field: $crate::sdk::values::Inner::open($field)?),+ })
                }

                #[inline]
                fn read(fields: &Self::Column, row: usize) -> ::std::result::Result<Self, $crate::sdk::Error> {
                    $(let $field = fields.$field.read(row)?;)+
                    Ok($($shape)+)
                }
            }

            impl<$($generics)*> $crate::sdk::values::Output for $rust
            where
                $(for<'any> $type: $crate::sdk::values::Output),+
            {
                type Builder = (
                    $crate::arrow::buffer::NullBufferBuilder,
                    PunchlineFields<$(<$type as $crate::sdk::values::Output>::Builder),+>,
                );

                fn builder(capacity: usize) -> Self::Builder {
                    $(let $field = <$type as $crate::sdk::values::Output>::builder(capacity);)+
                    ($crate::arrow::buffer::NullBufferBuilder::new(capacity), PunchlineFields { $($field),+ })
                }

                #[inline]
                fn append(
                    (nulls, fields): &mut Self::Builder,
                    value: Option<Self>,
                ) -> ::std::result::Result<(), $crate::sdk::Error> {
                    nulls.append(value.is_some());
                    let ($($field,)+) = value.map(|$($shape)+| ($(Some($field),)+)).unwrap_or_else(|| {
                        ($(None::<$type>,)+)
                    });
                    $(<$type as $crate::sdk::values::Output>::append(&mut fields.$field, $field)?;)+
                    Ok(())
                }

                fn finish(
                    (nulls, fields): Self::Builder,
                ) -> ::std::result::Result<$crate::arrow::array::ArrayRef, $crate::sdk::Error> {
                    $(let $field = <$type as $crate::sdk::values::Output>::finish(fields.$field)?;)+
                    $crate::sdk::values::records::structs(vec![$((stringify!($field), $field)),+], nulls)
                }
            }
        };
    };
}

macro_rules! tuples {
    ($(($($field:ident: $type:ident),+))*) => {$(
        structure!([$($type),+] ($($type,)+), [($($field,)+)], $($field: $type),+);
    )*};
}

tuples! {
    (col1: A, col2: B)
    (col1: A, col2: B, col3: C)
    (col1: A, col2: B, col3: C, col4: D)
    (col1: A, col2: B, col3: C, col4: D, col5: E)
}

/// A field that is a keyword in Rust is written `r#type`.
fn field_name(identifier: &str) -> &str {
    identifier.trim_start_matches("r#")
}

pub fn ddl(fields: &[(&str, String)]) -> String {
    let fields = fields.iter().map(|(name, ddl)| match field_name(name) {
        name if name.is_ascii() => format!("{name}: {ddl}"),
        name => format!("`{name}`: {ddl}"),
    });
    format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
}

pub fn columns<const COUNT: usize>(array: &dyn Array) -> Result<&[ArrayRef; COUNT], Error> {
    Ok(downcast::<StructArray>(array)?.columns().try_into()?)
}

pub fn structs(columns: Vec<(&str, ArrayRef)>, nulls: NullBufferBuilder) -> Result<ArrayRef, Error> {
    let field =
        |(name, column): &(&str, ArrayRef)| Field::new(field_name(name), column.data_type().clone(), true);
    let fields = columns.iter().map(field).collect();
    let columns = columns.into_iter().map(|(_, column)| column).collect();
    Ok(Arc::new(StructArray::try_new(fields, columns, nulls.build())?))
}
