//! The argument that names a run, and the options of `list`, `report` and `gc`.

use std::path::{Path, PathBuf};

use clap::Args;

#[derive(Args)]
pub(crate) struct RunSelector {
    /// A run's folder, or the start of its id [default: this project's latest run]
    #[arg(value_name = "RUN", conflicts_with = "run")]
    name: Option<PathBuf>,
    /// The same, as an option
    #[arg(long, value_name = "RUN")]
    run: Option<PathBuf>,
}

impl RunSelector {
    pub(crate) fn name(&self) -> Option<&Path> {
        self.name.as_deref().or(self.run.as_deref())
    }
}

#[derive(Args)]
pub(crate) struct ListArgs {
    /// The runs of every project
    #[arg(long)]
    pub(crate) all: bool,
    /// How many of the latest to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(crate) limit: usize,
}

#[derive(Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// Write Markdown for a pull request, and not HTML
    #[arg(long)]
    pub(crate) markdown: bool,
    /// The file to write [default: report.html or pull-request.md in the run's folder]
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Show it in your browser
    #[arg(long)]
    pub(crate) open: bool,
}

#[derive(Args)]
pub(crate) struct GcArgs {
    /// Remove the workers' copies of unfinished runs too, after saving their files, and ended jobs
    #[arg(long)]
    pub(crate) all: bool,
    /// Only say what would be removed
    #[arg(long)]
    pub(crate) dry_run: bool,
}
