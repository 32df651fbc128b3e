//! The user's own configuration, and where things are kept.
//!
//! Only this module reads the user's folders. Loading a [`Config`] makes the supervision key if
//! there is none, so a command that signs nothing loads a [`KeylessConfig`].

pub(crate) mod child_options;
pub(crate) mod file;
pub(crate) mod home;
mod keyed;
mod keyless;
pub(crate) mod paths;
mod work_dir;

pub(crate) use keyed::Config;
pub(crate) use keyless::KeylessConfig;
