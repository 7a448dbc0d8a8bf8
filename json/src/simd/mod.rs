//! Vector instructions, chosen at run time. All `unsafe` of the crate is here.

#[cfg(target_arch = "x86_64")]
pub(crate) mod bits;
#[cfg(target_arch = "x86_64")]
pub(crate) mod positions;
pub(crate) mod stops;
