//! Checks the array that a plugin gives, since all later steps trust an array without looking.

use datafusion::arrow::array::{ArrayData, ArrayRef, Decimal128Array, layout, make_array};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use punchline_sql::{coercion, types};
use punchline_udf::abi::Column;

/// The array of `result`, if it is `rows` valid values of the type `declared`.
pub fn accept(mut result: Column, declared: &DataType, rows: usize) -> Result<ArrayRef, String> {
    let invalid = |error: ArrowError| format!("it returned an array that is not valid: {error}");
    if result.array.is_released() {
        return Err("it returned no array, or one without `release`".to_owned());
    }
    if !is_whole(&result.schema) {
        return Err("it returned an array whose schema is not filled in".to_owned());
    }
    let data_type = DataType::try_from(&result.schema).map_err(invalid)?;
    let found = types::from_arrow(&data_type);
    if !coercion::same_but_for_case(&found, declared) {
        return Err(format!("it returned {}, and declares {}", types::name(&found), types::name(declared)));
    }
    if result.array.len() != rows {
        return Err(format!("it returned {} values for {rows} rows", result.array.length));
    }
    if !has_parts_of(&result.array, &result.schema) {
        return Err(format!(
            "it returned an array without the buffers or children of {}",
            types::name(&found)
        ));
    }
    // SAFETY: the plugin reported success, so the buffers are as long as it says.
    let data = unsafe { result.import() }.map_err(invalid)?;
    data.validate().and_then(|()| validate_values(&data)).map_err(invalid)?;
    Ok(make_array(data))
}

// Arrow panics on what these two look for.

fn is_whole(schema: &FFI_ArrowSchema) -> bool {
    // SAFETY: what is not null is a string, or that many children.
    unsafe {
        let text = |text: *const std::ffi::c_char| std::ffi::CStr::from_ptr(text).to_str().ok();
        let Some(format) = Some(schema.format).filter(|format| !format.is_null()).and_then(text) else {
            return false;
        };
        let children = match format {
            "+r" => 2,
            "+s" => schema.n_children,
            _ if format.starts_with("+u") => schema.n_children,
            _ => format.starts_with('+').into(),
        };
        let is_child_whole = |at| (*schema.children.add(at)).as_ref().is_some_and(is_whole);
        (schema.name.is_null() || text(schema.name).is_some())
            && usize::try_from(schema.n_children).is_ok_and(|count| {
                schema.n_children >= children
                    && (count == 0 || !schema.children.is_null() && (0..count).all(is_child_whole))
            })
            && schema.dictionary().is_none_or(is_whole)
    }
}

fn has_parts_of(array: &FFI_ArrowArray, schema: &FFI_ArrowSchema) -> bool {
    let Ok(layout) = DataType::try_from(schema).map(|data_type| layout(&data_type)) else { return false };
    let buffers =
        layout.buffers.len() + usize::from(layout.can_contain_null_mask) + usize::from(layout.variadic);
    // SAFETY: what is not null is that many children.
    let child = |at| unsafe { array.children.as_ref().and_then(|_| (*array.children.add(at)).as_ref()) };
    array.length >= 0
        && array.offset >= 0
        && (array.num_buffers() == buffers || layout.variadic && array.n_buffers > buffers as i64)
        && (buffers == 0 || !array.buffers.is_null())
        && array.n_children == schema.n_children
        && (schema.children().enumerate())
            .all(|(at, own)| child(at).is_some_and(|child| has_parts_of(child, own)))
        && array
            .dictionary()
            .zip(schema.dictionary())
            .is_none_or(|(array, schema)| has_parts_of(array, schema))
}

fn validate_values(data: &ArrayData) -> Result<(), ArrowError> {
    data.validate_nulls()?;
    match data.data_type() {
        _ if data.is_empty() => {}
        // Arrow's own check goes value by value, and costs as much as a simple function.
        DataType::Utf8 if has_rising_offsets(data) && data.buffers()[1].is_ascii() => {}
        DataType::Binary | DataType::List(_) | DataType::Map(..) if has_rising_offsets(data) => {}
        DataType::Decimal128(precision, _) => {
            Decimal128Array::from(data.clone()).validate_decimal_precision(*precision)?;
        }
        _ => data.validate_values()?,
    }
    data.child_data().iter().try_for_each(validate_values)
}

/// The first and the last are known to be in range.
fn has_rising_offsets(data: &ArrayData) -> bool {
    let offsets = &data.buffer::<i32>(0)[..=data.len()];
    // A fold, unlike `all`, is vectorised.
    offsets.iter().zip(&offsets[1..]).fold(true, |rising, (start, end)| rising & (start <= end))
}
