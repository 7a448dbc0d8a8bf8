//! The plugin's side: write functions, and [`export!`](crate::export) them.

mod aggregate;
mod boundary;
#[doc(hidden)]
pub mod rows;
mod scalar;
pub mod values;

pub use aggregate::{Aggregate, Steps};
pub use scalar::{Body, Scalar};
pub use values::{Decimal, Months};

#[cfg(panic = "abort")]
compile_error!("a plugin must unwind, so that a panic is an error of the run: remove `panic = \"abort\"`");

/// A function's failure. Its text is shown to the user.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Makes the crate a plugin with these functions. Each is a [`scalar!`](crate::scalar), a
/// [`table!`](crate::table), an [`aggregate!`](crate::aggregate) or a [`Scalar::new`].
#[macro_export]
macro_rules! export {
    ($($function:expr),+ $(,)?) => {
        const _: () = {
            static PUNCHLINE_EXPORTS: ::std::sync::LazyLock<$crate::sdk::Exports> =
                ::std::sync::LazyLock::new(|| {
                    #[allow(unused_imports)]
                    use $crate::{aggregate, scalar, table};
                    let mut exports = $crate::sdk::Exports::start();
                    $($function.add_to(&mut exports);)+
                    exports
                });

            #[unsafe(no_mangle)]
            extern "C" fn punchline_abi_version() -> u32 {
                $crate::abi::VERSION
            }

            #[unsafe(no_mangle)]
            extern "C" fn punchline_scalar(index: usize) -> Option<&'static $crate::abi::Scalar> {
                PUNCHLINE_EXPORTS.scalars.get(index)
            }

            #[unsafe(no_mangle)]
            extern "C" fn punchline_aggregate(index: usize) -> Option<&'static $crate::abi::Aggregate> {
                PUNCHLINE_EXPORTS.aggregates.get(index)
            }
        };
    };
}

/// What [`export!`](crate::export) keeps for the life of the library.
#[doc(hidden)]
pub struct Exports {
    pub scalars: Vec<crate::abi::Scalar>,
    pub aggregates: Vec<crate::abi::Aggregate>,
}

impl Exports {
    pub fn start() -> Self {
        boundary::note_panics();
        Self { scalars: Vec::new(), aggregates: Vec::new() }
    }
}
