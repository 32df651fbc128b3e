//! What is stored and signed: `validate`, `report`, attestations and the key.

mod any_sequence;
mod attestation;
mod attestation_base;
mod keys;
mod reports;
mod stored;
mod tampering;
