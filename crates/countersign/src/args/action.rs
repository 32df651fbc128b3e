//! The options of `action`.

use clap::{Args, Subcommand};
use countersign_core::Digest;

use super::records::RunSelector;

#[derive(Subcommand)]
pub(crate) enum ActionCommand {
    /// Allow exactly this action, on this account, with this content
    #[command(alias = "authorise")]
    Authorize(AuthorizeArgs),
    /// Take that authority back
    Revoke(RunSelector),
    /// Perform the action, if all four rows are satisfied and it has never been started
    Perform(RunSelector),
}

#[derive(Args)]
pub(crate) struct AuthorizeArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// The action's name in the task
    #[arg(long, value_name = "NAME")]
    pub(crate) action: String,
    /// The account in the task
    #[arg(long, value_name = "ACCOUNT")]
    pub(crate) account: String,
    /// The content's hash, from `status`
    #[arg(long, value_name = "SHA256")]
    pub(crate) content: Digest,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub(crate) note: Option<String>,
    /// Allow it although another run has already performed this content on this account
    #[arg(long)]
    pub(crate) again: bool,
}
