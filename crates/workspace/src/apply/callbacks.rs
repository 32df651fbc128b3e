//! How an `apply` lets its caller stop it, and tells the caller what the user should know.

use countersign_core::Result;

/// What the caller of [`apply`](crate::apply()) is asked and told.
pub struct ApplyCallbacks<'a> {
    /// This is called between any two steps. An error stops the work, and takes back what was done.
    pub checkpoint: &'a dyn Fn() -> Result<()>,
    /// This is given each warning for the user.
    pub warn: &'a dyn Fn(String),
}
