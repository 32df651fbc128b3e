//! The options of `validate`, `note` and `key`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::records::RunSelector;

#[derive(Args)]
pub(crate) struct ValidateArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// Check an attestation against a commit with this PEM key, and no secret; repeat for more
    #[arg(long, value_name = "FILE")]
    pub(crate) public_key: Vec<PathBuf>,
    /// The attestation [default: that of RUN, or else the commit's git note]
    #[arg(long, value_name = "FILE", requires = "public_key", conflicts_with_all = ["name", "run"])]
    pub(crate) attestation: Option<PathBuf>,
    /// The commit that must be what was audited [default: RUN's own, or else HEAD]
    #[arg(long, value_name = "REV", requires = "public_key")]
    pub(crate) commit: Option<String>,
    /// The branch into which the commit may bring nothing unaudited [default: as for `check`]
    #[arg(long, value_name = "REV", requires = "public_key")]
    pub(crate) base: Option<String>,
}

#[derive(Args)]
pub(crate) struct NoteArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// Another commit with the same files, such as your own after `apply`
    #[arg(long, value_name = "REV")]
    pub(crate) commit: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum KeyCommand {
    /// Show the key's id and where it comes from, never the key
    Show,
    /// Print the public key that checks your attestations, as PEM
    Public(PublicKeyArgs),
    /// Replace the key. Runs that the old one signed still open and validate
    Rotate,
}

#[derive(Args)]
pub(crate) struct PublicKeyArgs {
    /// Write the PEM to this file
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// A retired key, by its id in `key show`
    #[arg(long, value_name = "ID")]
    pub(crate) id: Option<String>,
}
