//! DSSE envelopes with an Ed25519 signature, which anyone can check without the secret.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePublicKey, EncodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::errors::tampered;

const PEM_START: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

/// The Ed25519 key with which an [`Envelope`] is checked.
#[derive(Debug, Clone)]
pub struct PublicKey(pub(super) VerifyingKey);

impl PublicKey {
    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("an Ed25519 key has a PEM form")
    }

    /// Parses every PEM key in `text`, whatever stands between them. There must be at least one.
    pub fn all_in(text: &str) -> Result<Vec<Self>> {
        let blocks = text.split(PEM_START).skip(1);
        match blocks.map(Self::from_pem_body).collect::<Option<Vec<Self>>>() {
            Some(keys) if !keys.is_empty() => Ok(keys),
            _ => Err(Error::new(
                Code::InvalidKey,
                "it is not an Ed25519 public key in PEM",
                "The signer makes the file with `countersign key public --out FILE`.",
            )),
        }
    }

    /// Parses the key in the text that follows a PEM block's first line.
    fn from_pem_body(text: &str) -> Option<Self> {
        let (body, _) = text.split_once(PEM_END)?;
        let der = STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
        VerifyingKey::from_public_key_der(&der).ok().map(Self)
    }

    /// The key's fingerprint as OpenSSH writes it. Sigstore's tools pass over a signature with
    /// any other `keyid`.
    pub fn fingerprint(&self) -> String {
        let wire = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20", &self.0.as_bytes()[..]].concat();
        format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(wire)))
    }
}

/// A payload and its signatures, both in base64.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Serialize, Deserialize)]
struct EnvelopeSignature {
    keyid: String,
    sig: String,
}

impl EnvelopeSignature {
    fn verifies(&self, key: &PublicKey, message: &[u8]) -> bool {
        let Ok(bytes) = STANDARD.decode(&self.sig) else { return false };
        let Ok(signature) = Signature::from_slice(&bytes) else { return false };
        key.0.verify_strict(message, &signature).is_ok()
    }
}

/// DSSE's pre-authentication encoding: what the signature is over.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let header = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [header.as_bytes(), payload].concat()
}

impl Envelope {
    pub(super) fn seal(key: &SigningKey, payload_type: &str, payload: &[u8]) -> Self {
        let sig = STANDARD.encode(key.sign(&signed_bytes(payload_type, payload)).to_bytes());
        Self {
            payload_type: payload_type.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![EnvelopeSignature {
                keyid: PublicKey(key.verifying_key()).fingerprint(),
                sig,
            }],
        }
    }

    /// The payload, if it is of this type and one of `keys` signed it, with that key.
    pub fn open<'k>(
        &self,
        payload_type: &str,
        keys: &'k [PublicKey],
    ) -> Result<(Vec<u8>, &'k PublicKey)> {
        let payload = STANDARD.decode(&self.payload).unwrap_or_default();
        let message = signed_bytes(payload_type, &payload);
        let mut names_given_key = false;
        for signature in &self.signatures {
            let Some(key) = keys.iter().find(|key| key.fingerprint() == signature.keyid) else {
                continue;
            };
            if self.payload_type == payload_type && signature.verifies(key, &message) {
                return Ok((payload, key));
            }
            names_given_key = true;
        }
        if names_given_key {
            return Err(tampered("the attestation's signature does not match, so it was edited"));
        }
        let signers = self.signatures.iter().map(|signature| format!("{:.60}", signature.keyid));
        Err(Error::new(
            Code::InvalidKey,
            format!("the attestation names another key than the one given: {}", list(signers, 3)),
            "If the signer's key has been rotated, `countersign key public --id ID` gives an earlier one.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_byte_of_an_envelope_can_change_unnoticed() {
        let key = SigningKey::from_bytes(&[7; 32]);
        let pem = PublicKey(key.verifying_key()).to_pem().replace('\n', "\r\n");
        let keys = PublicKey::all_in(&format!("# The build machine\n{pem}")).unwrap();
        let other = PublicKey(SigningKey::from_bytes(&[8; 32]).verifying_key());
        let refusal = Envelope::seal(&key, "type", b"").open("type", &[other]).unwrap_err();
        assert_eq!(refusal.code, Code::InvalidKey);
        let check = |bytes: &[u8]| {
            Some(serde_json::from_slice::<Envelope>(bytes).ok()?.open("type", &keys).ok()?.0)
        };
        let sound = serde_json::to_vec(&Envelope::seal(&key, "type", b"payload")).unwrap();
        assert_eq!(check(&sound).unwrap(), b"payload");
        for at in 0..sound.len() {
            let mut changed = sound.clone();
            changed[at] ^= 1;
            assert!(check(&changed).is_none(), "{}", String::from_utf8_lossy(&changed));
        }
    }
}
