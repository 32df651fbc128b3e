use std::path::PathBuf;

use countersign_core::{Digest, Result};
use countersign_files::{private_dir, read_optional, write_atomically};

use crate::tampered;

/// A folder of files, each named by its SHA-256.
#[derive(Debug, Clone)]
pub struct Blobs {
    dir: PathBuf,
}

impl Blobs {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(digest.as_str())
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(&digest).is_err() {
            private_dir(&self.dir)?;
            write_atomically(&self.path(&digest), bytes)?;
        }
        Ok(digest)
    }

    /// The blob's bytes, after checking that they still have that digest.
    pub fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let path = self.path(digest);
        match read_optional(&path)? {
            Some(bytes) if Digest::of(&bytes) == *digest => Ok(bytes),
            Some(_) => Err(tampered(format!("{} was changed", path.display()))),
            None => Err(tampered(format!("{} is missing", path.display()))),
        }
    }
}
