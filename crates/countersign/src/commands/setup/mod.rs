//! The commands that set up and inspect the user's installation.

mod compare;
pub(super) mod doctor;
pub(super) mod key;
mod readiness;
pub(super) mod registry;
pub(super) mod sandbox_trial;
pub(super) mod trust;
