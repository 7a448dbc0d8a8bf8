//! How long to wait before something that failed is tried again.

use std::time::Duration;

/// Pauses that double.
#[derive(Debug, Clone, Copy)]
pub struct BackOff {
    pub first: Duration,
    /// A longer `first` is kept to.
    pub longest: Duration,
}

impl BackOff {
    /// The pause that follows so many `earlier` ones.
    pub fn pause(self, earlier: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier)).min(self.longest.max(self.first))
    }
}
