//! Ids and digests, each a string whose form is checked when it is made or read.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::Error;
use crate::text::shorten;

/// Declares a string that was checked on the way in.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $what:literal, $hint:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                let valid: fn(&str) -> bool = $valid;
                if valid(&text) {
                    return Ok(Self(text));
                }
                Err(Error::invalid(format!("{:?} is not {}", shorten(&text, 80), $what), $hint))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.0)
            }
        }
    };
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

checked_string!(
    /// A SHA-256 digest.
    Digest,
    "a SHA-256 digest",
    "A digest is 64 lower-case hex digits.",
    |text| text.len() == 64 && is_hex(text)
);

checked_string!(
    /// The id of a git object.
    Oid,
    "a git object id",
    "Give the full id.",
    |text| matches!(text.len(), 40 | 64) && is_hex(text)
);

checked_string!(
    /// A run's id: `YYYYMMDD-HHMMSS-` in UTC, then milliseconds and five random hex digits.
    RunId,
    "a run id",
    "`countersign list` shows the runs.",
    |text| text.split('-').all(is_hex) && text.split('-').map(str::len).eq([8, 6, 8])
);

checked_string!(
    /// A model's name in the registry.
    ModelId,
    "a model id (1 to 200 characters on one line)",
    "Give the model a short name.",
    |text| !text.trim().is_empty() && text.len() <= 200 && !text.contains(char::is_control)
);

checked_string!(
    /// Names a finding by what it says and by the code that it is about.
    FindingId,
    "a finding's id",
    "Copy all 40 digits of the id that `countersign check` prints beside the finding.",
    |text| text.len() == FindingId::DIGITS && is_hex(text)
);

impl FindingId {
    /// An author writes both the finding that gets accepted and the one to put in its place, so the
    /// id must resist collisions. These 160 bits take 2^80 tries.
    const DIGITS: usize = 40;

    /// The id of the finding that `facts` describe.
    pub fn of(facts: &impl Serialize) -> Self {
        Self(Digest::of_document(facts).0[..Self::DIGITS].to_owned())
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::from_bytes(Sha256::digest(bytes).into())
    }

    /// The digest of all that `stream` yields, which need not fit in memory.
    pub fn of_stream(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::with_capacity(1 << 18, stream);
        let mut hasher = Sha256::new();
        while let piece @ [_, ..] = reader.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            reader.consume(length);
        }
        Ok(Self::from_bytes(hasher.finalize().into()))
    }

    /// Wraps a hash that has been computed already.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(hex::encode(bytes))
    }

    /// The digest of the file that holds `value`.
    pub fn of_document(value: &impl Serialize) -> Self {
        Self::of(crate::text::document(value))
    }
}

impl Oid {
    /// The start of the id, as it is shown to people.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}
