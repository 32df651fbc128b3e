//! A record's blobs: files in its `blobs` folder, each named by its SHA-256.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Digest, Error, IoContext, Result};
use countersign_files::{private_dir, read_optional, write_atomically};

use crate::errors::{leak, tampered};
use crate::keys::Key;

const BLOBS: &str = "blobs";

/// The blobs of the record in a folder, with the key that none of them may hold. It serves
/// before the record's ledger exists too.
pub struct BlobDir<'a>(pub &'a Path, pub &'a Key);

impl BlobDir<'_> {
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.0.join(BLOBS).join(digest.as_str())
    }

    /// Checks that a blob still has its digest, in constant memory.
    pub(super) fn verify(&self, digest: &Digest) -> Result<()> {
        let path = self.path(digest);
        match File::open(&path).and_then(Digest::of_stream) {
            Ok(found) if found == *digest => Ok(()),
            Ok(_) => Err(changed(&path)),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(missing(&path)),
            Err(error) => Err(error).at("read", &path),
        }
    }
}

impl BlobStore for BlobDir<'_> {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        let Self(record_dir, key) = self;
        if key.is_in(bytes) {
            return Err(leak(what));
        }
        let digest = Digest::of(bytes);
        if self.get(&digest).is_err() {
            private_dir(&record_dir.join(BLOBS))?;
            write_atomically(&self.path(&digest), bytes)?;
        }
        Ok(digest)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let path = self.path(digest);
        match read_optional(&path)? {
            Some(bytes) if Digest::of(&bytes) == *digest => Ok(bytes),
            Some(_) => Err(changed(&path)),
            None => Err(missing(&path)),
        }
    }
}

fn changed(path: &Path) -> Error {
    tampered(format!("{} was changed", path.display()))
}

fn missing(path: &Path) -> Error {
    tampered(format!("{} is missing", path.display()))
}
