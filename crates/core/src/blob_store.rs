//! The interface to storage by content, so that code which makes evidence need not know where it goes.

use crate::error::Result;
use crate::ids::Digest;

/// Stores logs, listings and documents under their SHA-256.
pub trait BlobStore {
    /// Stores `bytes`. `what` names them in the error if they are refused.
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest>;
    fn get(&self, digest: &Digest) -> Result<Vec<u8>>;
}
