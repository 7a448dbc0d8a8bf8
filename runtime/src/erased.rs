//! A shared value whose type the compiler does not look into.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

/// For a field that holds a DataFusion session, plan or expression. Without it, the compiler takes
/// seconds to prove those `Send`, and again for each `async_trait` method that can reach the field.
pub struct Erased<T>(Arc<dyn Borrow<T> + Send + Sync>);

impl<T: Send + Sync + 'static> From<T> for Erased<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Erased<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (*self.0).borrow()
    }
}

impl<T> Clone for Erased<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for Erased<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        T::fmt(self, f)
    }
}
