//! The supervision key. The secret itself signs nothing: each use has a key of its own, derived
//! from it with HKDF.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use countersign_core::{Code, Error, Result};
use ed25519_dalek::SigningKey;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use memchr::memmem;
use sha2::Sha256;
use zeroize::Zeroizing;

use super::envelope::PublicKey;

/// The supervision key. It has no `Debug` and no way to be printed.
#[derive(Clone)]
pub struct Key {
    secret: Zeroizing<[u8; 32]>,
    id: String,
    /// An HMAC that is keyed and has no input yet, to be cloned for each use.
    mac: Hmac<Sha256>,
}

/// The key for the use that `label` names.
fn derive(secret: &[u8; 32], label: &str) -> Zeroizing<[u8; 32]> {
    let mut derived = Zeroizing::new([0; 32]);
    let hkdf = Hkdf::<Sha256>::new(None, secret);
    hkdf.expand(label.as_bytes(), &mut *derived).expect("32 bytes is a valid length");
    derived
}

impl Key {
    /// Reads 64 hex digits. `origin` says where they are from, for the error.
    pub(super) fn parse(text: &[u8], origin: &str) -> Result<Self> {
        let mut secret = Zeroizing::new([0; 32]);
        hex::decode_to_slice(text.trim_ascii(), &mut *secret).map_err(|_| {
            let hint = "`openssl rand -hex 32` makes a key. Earlier runs need the key they had.";
            Error::new(Code::InvalidKey, format!("{origin} does not hold 64 hex digits"), hint)
        })?;
        Ok(Self::from_secret(secret))
    }

    pub(super) fn generate() -> Result<Self> {
        let mut secret = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *secret).map_err(|error| {
            Error::new(Code::Io, format!("no randomness for a new key: {error}"), "Try again.")
        })?;
        Ok(Self::from_secret(secret))
    }

    fn from_secret(secret: Zeroizing<[u8; 32]>) -> Self {
        let id = hex::encode(&derive(&secret, "countersign key id v1")[..8]);
        let mac = Hmac::new_from_slice(&*derive(&secret, "countersign hmac v1"))
            .expect("any length will do");
        Self { secret, id, mac }
    }

    pub(super) fn ed25519(&self) -> SigningKey {
        SigningKey::from_bytes(&derive(&self.secret, "countersign ed25519 v1"))
    }

    /// The key with which anyone can check an attestation.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.ed25519().verifying_key())
    }

    /// A public name for the key, from which the key cannot be worked out.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn to_hex(&self) -> Zeroizing<String> {
        Zeroizing::new(hex::encode(*self.secret))
    }

    /// The label and the ledger's id are signed too, so that no signature serves another purpose.
    fn mac_of(&self, label: &str, ledger: &str, message: &[u8]) -> Hmac<Sha256> {
        let mut mac = self.mac.clone();
        for part in [label.as_bytes(), b"\0", ledger.as_bytes(), b"\0", message] {
            mac.update(part);
        }
        mac
    }

    /// The HMAC of `message`, in lower-case hex.
    pub(crate) fn sign(&self, label: &str, ledger: &str, message: &[u8]) -> String {
        hex::encode(self.mac_of(label, ledger, message).finalize().into_bytes())
    }

    /// Whether `mac` is what [`sign`](Self::sign) returns. The comparison takes constant time.
    pub(crate) fn verify(&self, label: &str, ledger: &str, message: &[u8], mac: &[u8]) -> bool {
        let mut tag = [0; 32];
        // One tag has one spelling, so that no byte of a record can change unnoticed.
        !mac.iter().any(u8::is_ascii_uppercase)
            && hex::decode_to_slice(mac, &mut tag).is_ok()
            && self.mac_of(label, ledger, message).verify_slice(&tag).is_ok()
    }

    /// The ways in which the key could be written down by accident or by a simple trick.
    fn spellings(&self) -> Vec<Zeroizing<Vec<u8>>> {
        let hex = self.to_hex();
        let mut spellings = vec![hex.as_bytes().to_vec(), hex.to_uppercase().into_bytes()];
        // A made-up key such as all zeroes is, as raw bytes, part of many honest files.
        let distinct: BTreeSet<u8> = self.secret.iter().copied().collect();
        if distinct.len() > 16 {
            spellings.push(self.secret.to_vec());
            spellings.push(STANDARD_NO_PAD.encode(&self.secret[..30]).into_bytes());
            spellings.push(URL_SAFE_NO_PAD.encode(&self.secret[..30]).into_bytes());
        }
        // Inside longer base64 the digits can start at any of three offsets.
        for offset in 0..3 {
            spellings.push(STANDARD_NO_PAD.encode(&hex[offset..offset + 60]).into_bytes());
        }
        spellings.into_iter().map(Zeroizing::new).collect()
    }

    /// Whether `bytes` hold the key, in hex, raw or in base64.
    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.detector()(bytes)
    }

    /// A reusable form of [`is_in`](Self::is_in), which does not borrow the key.
    pub fn detector(&self) -> impl Fn(&[u8]) -> bool + Send + Sync + use<> {
        let spellings = self.spellings();
        move |bytes| spellings.iter().any(|spelling| memmem::find(bytes, spelling).is_some())
    }

    /// `text` with every spelling of the key replaced.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for spelling in self.spellings() {
            if let Ok(spelling) = std::str::from_utf8(&spelling) {
                text = text.replace(spelling, "[key removed]");
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_is_found_in_its_usual_spellings_and_can_be_removed() {
        let key = Key::generate().unwrap();
        let found = key.detector();
        let hex = key.to_hex().to_string();
        let mut texts = vec![hex.to_uppercase(), STANDARD_NO_PAD.encode(*key.secret)];
        for before in ["", "K", "K="] {
            texts.push(STANDARD_NO_PAD.encode(format!("{before}{hex}\n")));
        }
        for text in texts.into_iter().chain([format!("a {hex} b")]) {
            assert!(found(text.as_bytes()), "{text}");
            assert!(!found(key.redact(&text).as_bytes()));
        }
        assert_eq!(key.redact(&format!("a {hex} b")), "a [key removed] b");
        assert!(found(&*key.secret));
        assert!(!found(Key::generate().unwrap().to_hex().as_bytes()));
    }
}
