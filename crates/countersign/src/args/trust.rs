use clap::Args;

#[derive(Args)]
pub(crate) struct Trust {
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
