//! The record of a ledger's last entry, kept beside the key. A hash chain alone cannot show
//! that its end was cut off.

use std::path::PathBuf;

use countersign_core::{Digest, Result, text};
use countersign_files::{private_dir, read_optional, write_atomically};
use serde::{Deserialize, Serialize};

use crate::{Keyring, tampered};

const LABEL: &str = "countersign ledger head v1";

#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    v: u32,
    pub(crate) seq: u64,
    pub(crate) hash: Digest,
    key_id: String,
    mac: String,
}

fn path(keys: &Keyring, ledger: &str) -> PathBuf {
    keys.dir().join("heads").join(format!("{ledger}.json"))
}

fn message(seq: u64, hash: &Digest) -> Vec<u8> {
    format!("{seq}:{hash}").into_bytes()
}

impl Head {
    /// `ledger` becomes a file name, so it must come from an entry that was verified.
    pub(crate) fn read(keys: &Keyring, ledger: &str) -> Result<Option<Self>> {
        let path = path(keys, ledger);
        let Some(bytes) = read_optional(&path)? else { return Ok(None) };
        let edited = || tampered(format!("{} was changed", path.display()));
        let head: Self = serde_json::from_slice(&bytes).map_err(|_| edited())?;
        let key = keys.find(&head.key_id).map_err(|error| error.within(path.display()))?;
        let sound = key.verify(LABEL, ledger, &message(head.seq, &head.hash), head.mac.as_bytes());
        if sound && head.v == 1 { Ok(Some(head)) } else { Err(edited()) }
    }

    pub(crate) fn write(keys: &Keyring, ledger: &str, seq: u64, hash: Digest) -> Result<()> {
        let key = keys.signing()?;
        let mac = key.sign(LABEL, ledger, &message(seq, &hash));
        let head = Self { v: 1, seq, hash, key_id: key.id().to_owned(), mac };
        private_dir(&keys.dir().join("heads"))?;
        write_atomically(&path(keys, ledger), text::document(&head).as_bytes())
    }
}
