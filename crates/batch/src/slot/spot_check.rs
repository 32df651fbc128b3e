//! Compares the output of a spot check with that of the shard's first run.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use countersign_core::Digest;
use countersign_core::text::shorten;

use super::folder::{EARLIER, LOG, METRICS, open_regular_file};
use super::metrics::read_metrics;

const MAX_DIFFERENCES: usize = 10;

/// The metrics and files that differ between two output folders. The logs count only where there
/// is nothing else.
pub(super) fn differences(first: &Path, second: &Path) -> Vec<String> {
    let mut names = &output_files(first) | &output_files(second);
    if names.len() > 1 {
        names.remove(Path::new(LOG));
    }
    let mut differing = Vec::new();
    // Metrics that cannot all be read are compared as files.
    if let [(before, None), (after, None)] = [first, second].map(read_metrics) {
        names.remove(Path::new(METRICS));
        let keys: BTreeSet<_> = before
            .keys()
            .chain(after.keys())
            .filter(|key| before.get(*key) != after.get(*key))
            .collect();
        differing.extend(keys.into_iter().map(|key| format!("the metric {key}")));
    }
    let changed = names.iter().filter(|name| !are_the_same(first, second, name));
    differing
        .extend(changed.take(MAX_DIFFERENCES).map(|name| shorten(&name.to_string_lossy(), 200)));
    differing.truncate(MAX_DIFFERENCES);
    differing
}

/// The files and links in `folder`, relative to it, without those of earlier attempts.
fn output_files(folder: &Path) -> BTreeSet<PathBuf> {
    let mut names = BTreeSet::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
        if (entry.file_type().is_file() || entry.file_type().is_symlink())
            && let Ok(name) = entry.path().strip_prefix(folder)
            && !name.starts_with(EARLIER)
        {
            names.insert(name.to_owned());
        }
    }
    names
}

/// Compares a file of two output folders. One that cannot be read is not known to be the same.
fn are_the_same(first: &Path, second: &Path, name: &Path) -> bool {
    let link_target = |folder: &Path| {
        let target = fs::read_link(folder.join(name)).ok()?;
        Some(target.strip_prefix(folder).unwrap_or(&target).to_owned())
    };
    let digest = |folder: &Path| {
        open_regular_file(&folder.join(name), OpenOptions::new().read(true))
            .and_then(Digest::of_stream)
            .ok()
    };
    match (link_target(first), link_target(second)) {
        (None, None) => digest(first).is_some_and(|one| digest(second) == Some(one)),
        (one, other) => one == other,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_spot_check_compares_links_and_does_not_pass_over_what_it_cannot_read() {
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        let [first, second] = folders.each_ref().map(|folder| folder.path());
        for (folder, best) in [(first, "epoch-1"), (second, "epoch-2")] {
            symlink(best, folder.join("best")).unwrap();
            symlink(folder.join("epoch-9"), folder.join("last")).unwrap();
        }
        assert_eq!(differences(first, second), ["best"]);
        assert!(!are_the_same(first, second, Path::new("unreadable")));
    }
}
