//! Guards the files that a claim may quote: they are hashed at the start, and are never the
//! worker's to write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::gate::Observation;
use countersign_core::input::{Limits, over_limit};
use countersign_core::research::Research;
use countersign_core::scope::Scope;
use countersign_core::task::{GateSettings, POLICY_FILE};
use countersign_core::text::{decode, list};
use countersign_core::{Digest, Error, Oid, Result};
use countersign_source::prose::decoded;
use countersign_workspace::Store;

use crate::candidate::Candidate;
use crate::profiles::paths::without_current_dir;
use crate::reading::files::what_happened;

/// The text files of `base` that the setting `sources` names, each with its SHA-256.
pub fn hash_sources(
    store: &Store,
    base: &Oid,
    settings: &GateSettings,
    limits: &Limits,
    warn: &dyn Fn(String),
) -> Result<BTreeMap<PathBuf, Digest>> {
    let mut digests = BTreeMap::new();
    let Some(claims_file) = &settings.claims else { return Ok(digests) };
    let claims_file = without_current_dir(claims_file);
    let mut files = store.listing(base)?.select(|_, is_link| !is_link);
    files.retain(|(file, _)| {
        let path = store.relative(file);
        path != claims_file && path.as_os_str() != POLICY_FILE && path.to_str().is_some()
    });
    for pattern in &settings.sources {
        let scope = Scope::new(std::slice::from_ref(pattern), &[])?;
        let matched = files.iter().filter(|(file, _)| scope.allows(&store.relative(file)));
        let mut has_text = false;
        let mut binary_files = Vec::new();
        for (file, bytes) in store.read(matched.cloned().collect())? {
            let path = store.relative(&file);
            if decoded(&bytes).is_none() {
                binary_files.push(path.display().to_string());
                continue;
            }
            ensure_quotable(&path, &bytes, limits)?;
            has_text = true;
            digests.insert(path, Digest::of(bytes));
        }
        if !has_text {
            return Err(Error::invalid(
                format!("`{pattern}` in `sources` matches no text file of the project"),
                "Copy the sources into the project, where no ignore rule matches them. Turn a PDF \
                 into text first, as with `pdftotext`.",
            ));
        }
        if !binary_files.is_empty() {
            let names = list(binary_files, 10);
            warn(format!("These sources are not text, so they cannot be quoted: {names}"));
        }
    }
    Ok(digests)
}

fn ensure_quotable(path: &Path, bytes: &[u8], limits: &Limits) -> Result<()> {
    if bytes.len() > limits.input_bytes {
        let what = format!("the size of the source {}", path.display());
        return Err(over_limit(&what, "input_bytes", limits.input_bytes));
    }
    // Quotations could not be matched against characters that were not decoded.
    decode(bytes).map_err(|error| error.in_file(path.display()))?;
    Ok(())
}

/// Returns a failure for each source that the candidate changes, and for each file that it adds to
/// the sources, which a later run would take for one. An artifact or the claims file may lie there.
pub(crate) fn edited_sources(
    candidate: &Candidate,
    settings: &GateSettings,
    research: &Research,
) -> Result<Vec<Observation>> {
    let scope = Scope::new(&settings.sources, &[])?;
    let claims_file = settings.claims.as_deref().map(without_current_dir);
    let is_delivered = |path: &Path| {
        claims_file.as_deref() == Some(path)
            || research.claims.iter().any(|verified| Path::new(&verified.claim.path) == path)
    };
    let mut failures = Vec::new();
    for change in &candidate.changes.list {
        let name = change.path.display();
        if let Some(digest) = candidate.sources.get(&change.path) {
            let event = what_happened(change);
            let text = format!("this source was {event}; the contract has it as SHA-256 {digest}");
            failures.push(Observation::fail(name, text, "Restore it, and quote what it says."));
        } else if change.old.is_none() && scope.allows(&change.path) && !is_delivered(&change.path)
        {
            failures.push(Observation::fail(name, "it was added to the sources", "Delete it."));
        }
    }
    Ok(failures)
}
