//! Which project each run belongs to. Reading that from thousands of ledgers is slow, so what was
//! read is kept beside them. It is only a shortcut, and may be missing.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use countersign_files::write_atomically;
use countersign_ledger::first_event;

const FILE: &str = "projects.json";
/// Fewer ledgers than this are quick to read again.
const WORTH_KEEPING: usize = 100;

/// Those of `runs` whose project `here` is in. One whose ledger does not say is included, so that a
/// damaged run is reported and not passed over.
pub(crate) fn runs_of(
    runs_dir: &Path,
    runs: Vec<PathBuf>,
    here: &Path,
    most: usize,
) -> Vec<PathBuf> {
    let file = runs_dir.join(FILE);
    // Each project's root, and its runs' ids with spaces between.
    let stored = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut known: BTreeMap<String, String> = stored.unwrap_or_default();
    let others = known.iter().filter(|(root, _)| !here.starts_with(root));
    let elsewhere: HashSet<&str> = others.flat_map(|(_, ids)| ids.split(' ')).collect();
    let mut learnt = Vec::new();
    let is_ours = |dir: &PathBuf| {
        let id = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let Some(first) = (!elsewhere.contains(id)).then(|| first_event(dir)).flatten() else {
            return false;
        };
        let other = first["source"]["root"].as_str().filter(|root| !here.starts_with(root));
        learnt.extend(other.map(|root| (root.to_owned(), format!("{id} "))));
        other.is_none()
    };
    let found = runs.into_iter().filter(is_ours).take(most).collect();
    if learnt.len() >= WORTH_KEEPING {
        learnt.into_iter().for_each(|(root, id)| *known.entry(root).or_default() += &id);
        let _ = write_atomically(&file, serde_json::json!(known).to_string().as_bytes());
    }
    found
}
