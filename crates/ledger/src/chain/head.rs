//! The signed record of a ledger's last entry, which is kept beside the key. A hash chain alone
//! cannot show that its end was cut off.

use std::path::PathBuf;

use countersign_core::{Digest, Result, text};
use countersign_files::{private_dir, read_optional, write_atomically};
use serde::{Deserialize, Serialize};

use super::line::other_version;
use crate::errors::tampered;
use crate::keys::Keyring;

const VERSION: u32 = 1;
const LABEL: &str = "countersign ledger head v1";

/// The number and the digest of the last entry that is known to have been written.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    v: u32,
    pub(super) seq: u64,
    pub(super) hash: Digest,
    key_id: String,
    mac: String,
}

impl Head {
    /// Reads and verifies the head of `ledger`, if this machine has one. The id becomes a file
    /// name, so it must come from an entry that was verified.
    pub(super) fn read(keys: &Keyring, ledger: &str) -> Result<Option<Self>> {
        let path = head_path(keys, ledger);
        let Some(bytes) = read_optional(&path)? else {
            tracing::debug!(ledger, "no head is recorded here, so a cut-off end would not show");
            return Ok(None);
        };
        if let Some(error) = other_version(&bytes, VERSION) {
            return Err(error.within(path.display()));
        }
        let edited = || tampered(format!("{} was changed", path.display()));
        let head: Self = serde_json::from_slice(&bytes).map_err(|_| edited())?;
        let key = keys.find(&head.key_id).map_err(|error| error.within(path.display()))?;
        if !key.verify(LABEL, ledger, &signed_part(head.seq, &head.hash), head.mac.as_bytes()) {
            return Err(edited());
        }
        Ok(Some(head))
    }

    pub(super) fn write(keys: &Keyring, ledger: &str, seq: u64, hash: Digest) -> Result<()> {
        let key = keys.signing_key()?;
        let mac = key.sign(LABEL, ledger, &signed_part(seq, &hash));
        let head = Self { v: VERSION, seq, hash, key_id: key.id().to_owned(), mac };
        private_dir(&heads_dir(keys))?;
        write_atomically(&head_path(keys, ledger), text::document(&head).as_bytes())
    }
}

fn heads_dir(keys: &Keyring) -> PathBuf {
    keys.dir().join("heads")
}

fn head_path(keys: &Keyring, ledger: &str) -> PathBuf {
    heads_dir(keys).join(format!("{ledger}.json"))
}

fn signed_part(seq: u64, hash: &Digest) -> Vec<u8> {
    format!("{seq}:{hash}").into_bytes()
}
