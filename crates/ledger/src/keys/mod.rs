//! The supervision key, the folder that it is kept in, and the public signatures made with it.

mod action_claims;
mod envelope;
mod key;
mod keyring;

pub use action_claims::ActionClaim;
pub use envelope::{Envelope, PublicKey};
pub use key::Key;
pub use keyring::{KeySource, Keyring};
