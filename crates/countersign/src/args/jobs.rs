//! The options of `jobs`.

use clap::Subcommand;
use countersign_core::input::seconds;

#[derive(Subcommand)]
pub(crate) enum JobsCommand {
    /// Start a command, and give its job's id at once
    Start {
        /// A name to tell it by
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
        /// End it after this long
        #[arg(long, value_name = "TIME", default_value = "1200", value_parser = parse_time_limit)]
        hard_secs: u64,
        /// End it when it has printed nothing for this long; 0 for never
        #[arg(long, value_name = "TIME", default_value = "480", value_parser = seconds)]
        idle_secs: u64,
        /// The program and its arguments; no shell reads them
        #[arg(last = true, required = true)]
        argv: Vec<String>,
    },
    /// Show the state of jobs
    Status {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Wait until jobs have ended
    Wait {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Return after this long, even if some still run
        #[arg(long, value_name = "TIME", default_value = "1200", value_parser = seconds)]
        max_secs: u64,
    },
    /// Show what a job that is done has printed
    Result { id: String },
    /// End jobs that still run, with all that they started
    Reap {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// List the jobs, the latest first
    List,
}

fn parse_time_limit(text: &str) -> Result<u64, &'static str> {
    match seconds(text)? {
        0 => Err("a job needs at least a second"),
        secs => Ok(secs),
    }
}
