//! The options of `review`.

use std::path::PathBuf;

use clap::Args;
use countersign_core::ModelId;
use countersign_core::text::list;
use countersign_workflows::review::Lens;

const DECISIONS_HEADING: &str = "Deciding on the latest review's findings (no model is called)";

#[derive(Args)]
pub(crate) struct ReviewArgs {
    /// A plan or requirements, in Markdown or HTML
    pub(crate) document: PathBuf,
    /// The model that reads through every lens [default: the registry's first supervisor]
    #[arg(long, value_name = "ID")]
    pub(crate) lead: Option<ModelId>,
    /// The model of another family [default: one from the registry]
    #[arg(long, value_name = "ID")]
    pub(crate) peer: Option<ModelId>,
    /// Send the document to the lead alone
    #[arg(long, conflicts_with = "peer")]
    pub(crate) no_peer: bool,
    /// Use these lenses too
    #[arg(long, value_name = "LENS", value_delimiter = ',', value_parser = parse_lens)]
    pub(crate) lens: Vec<Lens>,
    /// Leave these lenses out
    #[arg(long, value_name = "LENS", value_delimiter = ',', value_parser = parse_lens)]
    pub(crate) skip_lens: Vec<Lens>,
    /// Do not let the feasibility lens read the document's repository
    #[arg(long)]
    pub(crate) no_code: bool,
    /// Report again what you rejected in earlier reviews
    #[arg(long)]
    pub(crate) afresh: bool,
    /// Show the type, the lenses and the recipients, and send nothing
    #[arg(long, conflicts_with_all = ["fix", "out"])]
    pub(crate) dry_run: bool,
    /// Write the fixes that are safe to apply
    #[arg(long)]
    pub(crate) fix: bool,
    /// Write the report to this Markdown file too
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Let the models' programs do whatever you can
    #[arg(long)]
    pub(crate) no_sandbox: bool,
    #[command(flatten, next_help_heading = DECISIONS_HEADING)]
    pub(crate) decisions: ReviewDecisionArgs,
}

#[derive(Args)]
#[group(multiple = true, conflicts_with_all = ["dry_run", "fix", "out", "lens", "skip_lens"])]
pub(crate) struct ReviewDecisionArgs {
    /// Write these findings' fixes; `all` for those to apply and to confirm
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub(crate) accept: Vec<String>,
    /// Leave these out of later reviews
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub(crate) reject: Vec<String>,
    /// Add these to the document's open questions
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub(crate) defer: Vec<String>,
}

impl ReviewDecisionArgs {
    pub(crate) fn is_empty(&self) -> bool {
        self.accept.is_empty() && self.reject.is_empty() && self.defer.is_empty()
    }
}

/// Finds a lens by its name or the first word of it, so that `security` means `security-lens`.
fn parse_lens(text: &str) -> Result<Lens, String> {
    for lens in Lens::LEAD {
        let name = lens.to_string();
        if name == text || name.split('-').next() == Some(text) {
            return Ok(lens);
        }
    }
    Err(format!("the lenses are {}", list(Lens::LEAD, 9)))
}
