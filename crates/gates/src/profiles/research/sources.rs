//! The files that a claim may quote: hashed at the start, and never the worker's to write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::gate::Observation;
use countersign_core::input::{Limits, over_limit};
use countersign_core::research::Research;
use countersign_core::scope::Scope;
use countersign_core::task::{GateSettings, POLICY_FILE};
use countersign_core::text::list;
use countersign_core::{Digest, Error, Oid, Result};
use countersign_source::prose::decoded;
use countersign_workspace::Store;

use crate::candidate::Candidate;
use crate::profiles::without_current_dir;
use crate::reading::files::what_happened;

/// The text files of `base` that `sources` names, each with its SHA-256.
pub fn hash_sources(
    store: &Store,
    base: &Oid,
    terms: &GateSettings,
    limits: &Limits,
    warn: &dyn Fn(String),
) -> Result<BTreeMap<PathBuf, Digest>> {
    let mut hashes = BTreeMap::new();
    let Some(claims) = terms.claims.as_deref().map(without_current_dir) else { return Ok(hashes) };
    let files = store.listing(base)?.select(|_, is_link| !is_link);
    for pattern in &terms.sources {
        let scope = Scope::new(std::slice::from_ref(pattern), &[])?;
        let own = files.iter().filter(|(file, _)| {
            let path = store.relative(file);
            scope.allows(&path)
                && path != claims
                && path.as_os_str() != POLICY_FILE
                && path.to_str().is_some()
        });
        let (mut has_text, mut others) = (false, Vec::new());
        for (file, bytes) in store.read(own.cloned().collect())? {
            let path = store.relative(&file);
            if decoded(&bytes).is_none() {
                others.push(path.display().to_string());
            } else if bytes.len() > limits.input_bytes {
                let what = format!("the size of the source {}", path.display());
                return Err(over_limit(&what, "input_bytes", limits.input_bytes));
            } else {
                // Quotations could not be matched against characters that were not decoded.
                countersign_core::text::decode(&bytes)
                    .map_err(|error| error.in_file(path.display()))?;
                has_text = true;
                hashes.insert(path, Digest::of(bytes));
            }
        }
        if !has_text {
            return Err(Error::invalid(
                format!("`{pattern}` in `sources` matches no text file of the project"),
                "Copy the sources into the project, where no ignore rule matches them. Turn a PDF into text first, as with `pdftotext`.",
            ));
        }
        if !others.is_empty() {
            warn(format!(
                "These sources are not text, so they cannot be quoted: {}",
                list(others, 10)
            ));
        }
    }
    Ok(hashes)
}

/// A new file among the sources would be taken for one by a later run, unless it is an artifact.
pub(crate) fn edited_sources(
    candidate: &Candidate,
    terms: &GateSettings,
    research: &Research,
) -> Result<Vec<Observation>> {
    let scope = Scope::new(&terms.sources, &[])?;
    let is_delivered = |path: &Path| {
        terms.claims.as_deref().map(without_current_dir).as_deref() == Some(path)
            || research.claims.iter().any(|each| Path::new(&each.claim.path) == path)
    };
    let edited = candidate.changes.list.iter().filter_map(|change| {
        let (text, fix) = match candidate.sources.get(&change.path) {
            Some(hash) => (
                format!(
                    "this source was {}; the contract has it as SHA-256 {hash}",
                    what_happened(change)
                ),
                "Restore it, and quote what it says.",
            ),
            None if change.old.is_none()
                && scope.allows(&change.path)
                && !is_delivered(&change.path) =>
            {
                ("it was added to the sources".to_owned(), "Delete it.")
            }
            None => return None,
        };
        Some(Observation::fail(change.path.display(), text, fix))
    });
    Ok(edited.collect())
}
