//! DSSE envelopes with an Ed25519 signature, which anyone can check without the secret.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use countersign_core::{Code, Error, Result};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePublicKey, EncodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

const PEM_START: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

#[derive(Debug, Clone)]
pub struct PublicKey(pub(crate) VerifyingKey);

impl PublicKey {
    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("an Ed25519 key has a PEM form")
    }

    /// Every key in `text`, whatever stands between them. There is at least one.
    pub fn all_in(text: &str) -> Result<Vec<Self>> {
        let read = |block: &str| {
            let body: String = block.split_once(PEM_END)?.0.split_whitespace().collect();
            VerifyingKey::from_public_key_der(&STANDARD.decode(body).ok()?).ok().map(Self)
        };
        let keys: Option<Vec<Self>> = text.split(PEM_START).skip(1).map(read).collect();
        keys.filter(|keys| !keys.is_empty()).ok_or_else(|| {
            let hint = "The signer makes the file with `countersign key public --out FILE`.";
            Error::new(Code::InvalidKey, "it is not an Ed25519 public key in PEM", hint)
        })
    }

    /// As OpenSSH writes it. Sigstore's tools pass over a signature with any other `keyid`.
    pub fn fingerprint(&self) -> String {
        let wire = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20", &self.0.as_bytes()[..]].concat();
        format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(wire)))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signed>,
}

#[derive(Serialize, Deserialize)]
struct Signed {
    keyid: String,
    sig: String,
}

/// DSSE's pre-authentication encoding: what the signature is over.
fn encoded(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let header = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [header.as_bytes(), payload].concat()
}

impl Envelope {
    pub(crate) fn seal(key: &SigningKey, payload_type: &str, payload: &[u8]) -> Self {
        let sig = STANDARD.encode(key.sign(&encoded(payload_type, payload)).to_bytes());
        Self {
            payload_type: payload_type.to_owned(),
            payload: STANDARD.encode(payload),
            signatures: vec![Signed { keyid: PublicKey(key.verifying_key()).fingerprint(), sig }],
        }
    }

    /// The payload, if it is of this type and one of `keys` signed it, with that key.
    pub fn open<'k>(
        &self,
        payload_type: &str,
        keys: &'k [PublicKey],
    ) -> Result<(Vec<u8>, &'k PublicKey)> {
        let payload = STANDARD.decode(&self.payload).unwrap_or_default();
        let message = encoded(payload_type, &payload);
        let mut named = self
            .signatures
            .iter()
            .filter_map(|signed| {
                Some((signed, keys.iter().find(|key| key.fingerprint() == signed.keyid)?))
            })
            .peekable();
        if named.peek().is_none() {
            let signers = self.signatures.iter().map(|signed| format!("{:.60}", signed.keyid));
            let signers = countersign_core::text::list(signers, 3);
            return Err(Error::new(
                Code::InvalidKey,
                format!("the attestation names another key than the one given: {signers}"),
                "If the signer's key has been rotated, `countersign key public --id ID` gives an earlier one.",
            ));
        }
        let sound = named.find(|(signed, key)| {
            let bytes = STANDARD.decode(&signed.sig).unwrap_or_default();
            Signature::from_slice(&bytes)
                .is_ok_and(|sig| key.0.verify_strict(&message, &sig).is_ok())
        });
        match sound.filter(|_| self.payload_type == payload_type) {
            Some((_, key)) => Ok((payload, key)),
            None => Err(crate::tampered(
                "the attestation's signature does not match, so it was edited".into(),
            )),
        }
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
