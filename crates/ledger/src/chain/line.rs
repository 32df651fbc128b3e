//! The format of one line of a ledger, and the checks that tie it to the line before.

use countersign_core::{Digest, Error, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use crate::errors::{newer_format, tampered};
use crate::keys::{Key, Keyring};

const VERSION: u32 = 1;
const LABEL: &str = "countersign ledger entry v1";
const MAC_OPEN: &[u8] = b",\"mac\":\"";
const MAC_CLOSE: &[u8] = b"\"}";
const MAC_LENGTH: usize = MAC_OPEN.len() + 64 + MAC_CLOSE.len();

/// A line without its `mac`, which is always the last field and covers every byte before it.
#[derive(Serialize, Deserialize)]
pub(super) struct Line<'a> {
    v: u32,
    seq: u64,
    ledger: &'a str,
    key_id: &'a str,
    prev: Option<Digest>,
    pub(super) at: Timestamp,
    #[serde(borrow)]
    pub(super) event: &'a RawValue,
}

impl<'a> Line<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        match serde_json::from_slice::<Self>(bytes) {
            Ok(line) if line.v == VERSION => Ok(line),
            _ => Err(other_version(bytes, VERSION).unwrap_or(tampered("it is not an entry"))),
        }
    }
}

/// The error for JSON whose `v` is not `known`. Only `v` is read, since another version may have
/// any other fields.
pub(super) fn other_version(json: &[u8], known: u32) -> Option<Error> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    match serde_json::from_slice(json) {
        Ok(Versioned { v }) if v != known => Some(newer_format(v)),
        _ => None,
    }
}

/// The end of a chain, which the next line must follow.
#[derive(Clone, Default)]
pub(super) struct Tip {
    /// The ledger's id, once the first line has been read.
    pub(super) id: Option<String>,
    /// The number of lines so far.
    pub(super) count: u64,
    /// The digest of the last line, without its newline.
    pub(super) hash: Option<Digest>,
    /// The length of the last line, without its newline.
    pub(super) length: usize,
    /// The key that signed the last line.
    pub(super) key: Option<Key>,
}

impl Tip {
    /// Signs the next line and moves past it. The result has no newline.
    pub(super) fn sign_next(&mut self, key: &Key, at: Timestamp, event: &RawValue) -> Vec<u8> {
        let ledger = self.id.as_deref().unwrap_or_default();
        let seq = self.count + 1;
        let prev = self.hash.take();
        let line = Line { v: VERSION, seq, ledger, key_id: key.id(), prev, at, event };
        let mut bytes = serde_json::to_vec(&line).expect("a line serialises");
        // The closing brace makes way for the `mac`.
        bytes.pop();
        let mac = key.sign(LABEL, ledger, &Sha256::digest(&bytes));
        bytes.extend([MAC_OPEN, mac.as_bytes(), MAC_CLOSE].concat());
        self.count = seq;
        self.hash = Some(Digest::of(&bytes));
        self.length = bytes.len();
        self.key = Some(key.clone());
        bytes
    }

    /// Checks that `bytes` is the next line, and moves past it.
    pub(super) fn verify_next<'a>(&mut self, keys: &Keyring, bytes: &'a [u8]) -> Result<Line<'a>> {
        let line = Line::parse(bytes)?;
        let key = self.switch_key(keys, line.key_id)?;
        let (signed, end) = bytes.split_at(bytes.len().saturating_sub(MAC_LENGTH));
        let mac = end.strip_prefix(MAC_OPEN).and_then(|end| end.strip_suffix(MAC_CLOSE));
        // One pass over the line serves both its signature and its digest.
        let hasher = Sha256::new_with_prefix(signed);
        let message = hasher.clone().finalize();
        if !mac.is_some_and(|mac| key.verify(LABEL, line.ledger, &message, mac)) {
            return Err(tampered("its signature does not match, so it was edited"));
        }
        if self.id.get_or_insert_with(|| line.ledger.to_owned()) != line.ledger {
            return Err(tampered("it belongs to another ledger"));
        }
        if line.seq != self.count + 1 || line.prev != self.hash {
            let message = "it does not follow the line before: entries were removed or moved";
            return Err(tampered(message));
        }
        self.count = line.seq;
        self.hash = Some(Digest::from_bytes(hasher.chain_update(end).finalize().into()));
        self.length = bytes.len();
        Ok(line)
    }

    /// Finds the key that the next line names. A retired key may have leaked, so no line may
    /// go back to one once the current key has signed.
    fn switch_key(&mut self, keys: &Keyring, key_id: &str) -> Result<&Key> {
        let key = match self.key.take() {
            Some(previous) if previous.id() == key_id => previous,
            Some(previous) if previous.id() == keys.key().id() => {
                self.key = Some(previous);
                keys.find(key_id)?;
                return Err(tampered("a retired key signed it after the current key took over"));
            }
            _ => keys.find(key_id)?,
        };
        Ok(self.key.insert(key))
    }
}
