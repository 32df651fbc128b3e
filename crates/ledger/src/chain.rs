//! The format of one line, and the checks that tie it to the line before.

use countersign_core::{Digest, Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use crate::{Key, Keyring, tampered};

const VERSION: u32 = 1;
const LABEL: &str = "countersign ledger entry v1";
const MAC_OPEN: &[u8] = b",\"mac\":\"";
const MAC_CLOSE: &[u8] = b"\"}";
const MAC_LENGTH: usize = MAC_OPEN.len() + 64 + MAC_CLOSE.len();

/// A line without its `mac`, which is always the last field and covers every byte before it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Line<'a> {
    v: u32,
    seq: u64,
    ledger: &'a str,
    key_id: &'a str,
    prev: Option<Digest>,
    pub(crate) at: Timestamp,
    #[serde(borrow)]
    pub(crate) event: &'a RawValue,
}

/// The end of a chain: what the next line must follow.
#[derive(Clone, Default)]
pub(crate) struct Tip {
    pub(crate) id: Option<String>,
    pub(crate) count: u64,
    pub(crate) hash: Option<Digest>,
    /// Of the last line, without its newline.
    pub(crate) length: usize,
    pub(crate) key: Option<Key>,
}

impl Tip {
    /// The next line, without its newline.
    pub(crate) fn write(&mut self, key: &Key, at: Timestamp, event: &RawValue) -> Vec<u8> {
        let ledger = self.id.as_deref().unwrap_or_default();
        let (seq, key_id, prev) = (self.count + 1, key.id(), self.hash.take());
        let line = Line { v: VERSION, seq, ledger, key_id, prev, at, event };
        let mut bytes = serde_json::to_vec(&line).expect("a line serialises");
        bytes.pop();
        let mac = key.sign(LABEL, ledger, &Sha256::digest(&bytes));
        bytes.extend([MAC_OPEN, mac.as_bytes(), MAC_CLOSE].concat());
        (self.count, self.hash, self.key) = (seq, Some(Digest::of(&bytes)), Some(key.clone()));
        self.length = bytes.len();
        bytes
    }

    /// Checks that `bytes` is the next line.
    pub(crate) fn read<'a>(&mut self, keys: &Keyring, bytes: &'a [u8]) -> Result<Line<'a>> {
        let bad = |why: &str| tampered(why.to_owned());
        let line: Line = serde_json::from_slice(bytes).map_err(|_| bad("it is not an entry"))?;
        if line.v != VERSION {
            let message = format!("it has format version {}, which this release lacks", line.v);
            return Err(Error::invalid(message, "Upgrade Countersign."));
        }
        let (signed, end) = bytes.split_at(bytes.len().saturating_sub(MAC_LENGTH));
        let mac = end.strip_prefix(MAC_OPEN).and_then(|end| end.strip_suffix(MAC_CLOSE));
        if self.key.as_ref().is_none_or(|key| key.id() != line.key_id) {
            let was_current = self.key.as_ref().is_some_and(|key| key.id() == keys.key().id());
            self.key = Some(keys.find(line.key_id)?);
            if was_current {
                return Err(bad("a retired key signed it after the current key took over"));
            }
        }
        let hasher = Sha256::new_with_prefix(signed);
        let message = hasher.clone().finalize();
        let signature = self.key.as_ref().zip(mac);
        if !signature.is_some_and(|(key, mac)| key.verify(LABEL, line.ledger, &message, mac)) {
            return Err(bad("its signature does not match, so it was edited"));
        }
        if self.id.get_or_insert_with(|| line.ledger.to_owned()) != line.ledger {
            return Err(bad("it belongs to another ledger"));
        }
        if line.seq != self.count + 1 || line.prev != self.hash {
            return Err(bad("it does not follow the line before: entries were removed or moved"));
        }
        (self.count, self.length) = (line.seq, bytes.len());
        self.hash = Some(Digest::from_bytes(hasher.chain_update(end).finalize().into()));
        Ok(line)
    }
}
