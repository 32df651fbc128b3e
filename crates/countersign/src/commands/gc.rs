//! `gc`: frees space.

use countersign_core::Result;
use countersign_run::records::{Sweep, collect_garbage};
use serde_json::json;

use crate::args::Gc;
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn gc(config: &Config, &Gc { all, dry_run }: &Gc) -> Result<Outcome> {
    let found = collect_garbage(&config.session, Sweep { all, dry_run })?;
    let (removed, freed) = if dry_run { ("would go", "Would free") } else { ("removed", "Freed") };
    let gone = found.removed.iter().map(|path| format!("{removed:>10}  {}\n", path.display()));
    let kept = found
        .kept
        .iter()
        .map(|kept| format!("      kept  {}: {}\n", kept.path.display(), kept.reason));
    let saved = found
        .saved
        .iter()
        .map(|store| format!("     saved  the branch `unfinished` of {}\n", store.display()));
    let total = format!(
        "{freed} {:.1} MB. Every run's evidence and attempts stay.",
        found.freed_bytes as f64 / 1e6
    );
    let result = json!({"dry_run": dry_run, "freed_bytes": found.freed_bytes, "removed": found.removed, "kept": found.kept, "saved": found.saved});
    Ok(Outcome::new(true, &result, gone.chain(kept).chain(saved).chain([total]).collect()))
}
