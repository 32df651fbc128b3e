//! The options of `setup`, `trust` and `graph`.

use std::path::PathBuf;

use clap::Args;

#[derive(Args)]
pub(crate) struct SetupArgs {
    /// Write without asking
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// A GGUF file to serve with llama-server; repeat for more
    #[arg(long, value_name = "FILE")]
    pub(crate) gguf: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct TrustArgs {
    /// Take the settings from this revision, as `check` takes its base's [default: the file on disk]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// Only show the settings, and whether they are trusted
    #[arg(long)]
    pub(crate) show: bool,
    /// Take back all trust in this project
    #[arg(long, conflicts_with_all = ["show", "base"])]
    pub(crate) revoke: bool,
}

#[derive(Args)]
pub(crate) struct GraphArgs {
    /// Write the SVG to this file
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Write the graph's JSON to this new file, to start your own from
    #[arg(long, value_name = "FILE")]
    pub(crate) source: Option<PathBuf>,
    /// Draw this run's graph, with the path that it took
    #[arg(long, value_name = "RUN")]
    pub(crate) run: Option<PathBuf>,
}
