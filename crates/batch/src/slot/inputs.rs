//! What a job's shards need to read of the hidden home folder: what their manifest names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_sandbox::Host;
use countersign_workspace::{Git, locate};

use crate::campaign::Campaign;
use crate::lines::Lines;
use crate::plan::Job;
use crate::sealed::Sealed;
use crate::template::{Piece, Template};

/// Each grant is a mount. When a job's lines name more files than this, their folders are granted.
const MAX_FILES_FROM_LINES: usize = 200;

/// The paths to grant for reading. `argv` is the job's command.
pub(super) fn readable(
    campaign: &Campaign,
    job: &Job,
    argv: &[Template],
    sealed: &Sealed,
) -> Result<Vec<PathBuf>> {
    let plan = campaign.state().plan();
    let host = &campaign.session.environment.host;
    let folder = plan.project();

    let mut words: Vec<String> = argv.iter().map(with_wildcards).collect();
    words.extend(job.parameters.iter().flat_map(|(_, values)| values.clone()));
    for variables in plan.slot_variables.iter().chain([&job.variables]) {
        words.extend(variables.values().cloned());
    }
    for value in job.grants.env.iter().filter_map(|name| host.var(name)) {
        words.push(value.to_string_lossy().into_owned());
    }
    let mut paths = host.home_paths_in(&words, folder);
    paths.extend(named_by_lines(campaign, job)?);
    paths.extend(sealed.covering_paths().chain(&plan.history).cloned());

    for project in [folder.to_owned()].into_iter().chain(repository_around(folder, host)) {
        paths.extend([".venv/bin/python", "venv/bin/python"].map(|python| project.join(python)));
        paths.push(project);
    }
    Ok(host.grants_for(&paths))
}

/// An argument with `*` in the place of each placeholder.
fn with_wildcards(word: &Template) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Value(_) => "*".to_owned(),
    };
    word.0.iter().map(text).collect()
}

fn repository_around(folder: &Path, host: &Host) -> Option<PathBuf> {
    Some(locate(&Git::find_any_version(host).ok()?, folder).ok()?.root)
}

/// The paths in the home folder that the lines of a job's shards name.
fn named_by_lines(campaign: &Campaign, job: &Job) -> Result<BTreeSet<PathBuf>> {
    let Some(digest) = &job.lines else { return Ok(BTreeSet::new()) };
    let host = &campaign.session.environment.host;
    let folder = campaign.state().plan().project();
    let mut lines = Lines::open(&campaign.dir, digest)?;
    let mut named = BTreeSet::new();
    for number in 0..job.shards {
        let line = lines.get(number)?;
        let is_covered = Path::new(&line).ancestors().any(|above| named.contains(above));
        if !line.contains('/') || is_covered {
            continue;
        }
        for path in host.home_paths_in(&[line], folder) {
            let parent = path.parent().filter(|parent| !host.is_general_folder(parent));
            match parent {
                Some(parent) if named.len() >= MAX_FILES_FROM_LINES => {
                    named.insert(parent.to_owned())
                }
                _ => named.insert(path),
            };
        }
    }
    Ok(named)
}
