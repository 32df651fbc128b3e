//! `apply`, which brings a signed change into the user's working tree.

mod interrupted;
mod merging;
