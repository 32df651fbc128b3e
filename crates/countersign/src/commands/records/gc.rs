//! `gc`: frees the space of private copies and caches.

use countersign_core::Result;
use countersign_run::records::{GcOptions, collect_garbage};

use crate::args::GcArgs;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::records::GcResult;

pub(crate) fn gc(config: &Config, args: &GcArgs) -> Result<CommandOutput> {
    let dry_run = args.dry_run;
    let collection = collect_garbage(&config.session, GcOptions { all: args.all, dry_run })?;
    let removed = if dry_run { "would go" } else { "removed" };
    let mut summary = String::new();
    for path in &collection.removed {
        summary += &format!("{removed:>10}  {}\n", path.display());
    }
    for kept in &collection.kept {
        summary += &format!("      kept  {}: {}\n", kept.path.display(), kept.reason);
    }
    for store in &collection.saved {
        summary += &format!("     saved  the branch `unfinished` of {}\n", store.display());
    }
    let freed = if dry_run { "Would free" } else { "Freed" };
    let megabytes = collection.freed_bytes as f64 / 1e6;
    summary += &format!("{freed} {megabytes:.1} MB. Every run's evidence and attempts stay.");
    Ok(CommandOutput::new(&GcResult { dry_run, collection: &collection }, summary))
}
