//! Looks claims up in the artifacts: the text files that the worker delivers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::gate::Observation;
use countersign_core::input::{Limits, over_limit};
use countersign_core::research::{Figure, Passage};
use countersign_core::task::stays_inside;
use countersign_core::text::shorten;
use countersign_source::is_parsed;
use countersign_source::prose::{Document, Markup, decoded};
use countersign_workspace::Changes;

use super::claims_file::{ClaimEntry, ClaimProblem};
use super::figures::{ClaimedSpan, uncovered_figures};
use crate::candidate::GateContext;
use crate::profiles::paths::without_current_dir;

/// How much of the artifact around a claim the supervisor is shown.
const CONTEXT_BYTES: usize = 120;

struct Artifact {
    document: Document,
    /// The numbers of the lines that the base does not have. If the change leaves the file as it
    /// is, this is `None`, and every line counts.
    new_lines: Option<BTreeSet<usize>>,
    claimed_spans: Vec<ClaimedSpan>,
}

/// The text files that have changed or that a claim names, but for the sources and the claims file.
pub(super) struct Artifacts {
    by_path: BTreeMap<PathBuf, Artifact>,
}

impl Artifacts {
    /// Reads the candidate's artifacts. Returns a failure too for each that is too long to read.
    pub(super) fn load(
        context: GateContext,
        claims_file: &Path,
        entries: &[ClaimEntry],
        limits: &Limits,
    ) -> Result<(Self, Vec<Observation>)> {
        let changes = context.candidate.changes;
        let mut by_path = BTreeMap::new();
        let mut failures = Vec::new();
        for path in changed_or_named_paths(changes, entries) {
            if path == claims_file || context.candidate.sources.contains_key(&path) {
                continue;
            }
            let Some(text) = context.read_candidate_file(&path)?.as_deref().and_then(decoded)
            else {
                tracing::debug!(?path, "it is no artifact, as it is missing or is not text");
                continue;
            };
            if text.len() > limits.document_bytes {
                let error = over_limit("its size", "document_bytes", limits.document_bytes);
                failures.push(Observation::fail(path.display(), error.message, "Make it shorter."));
                continue;
            }
            let artifact = Artifact {
                document: Document::new(&text, Markup::of(&path)),
                new_lines: new_lines(changes, &path, &text),
                claimed_spans: Vec::new(),
            };
            by_path.insert(path, artifact);
        }
        Ok((Self { by_path }, failures))
    }

    /// Marks each place that makes the claim of `entry` as backed by `quotation`, and returns the
    /// first.
    pub(super) fn mark_claim(
        &mut self,
        entry: &ClaimEntry,
        quotation: &str,
    ) -> Result<Passage, ClaimProblem> {
        let named_path = entry.artifact.as_deref().map(without_current_dir);
        let mut first_passage = None;
        for (path, artifact) in &mut self.by_path {
            if named_path.as_ref().is_some_and(|named| named != path) {
                continue;
            }
            for span in artifact.document.find(&entry.claim) {
                if first_passage.is_none() {
                    let prose = &artifact.document.prose;
                    first_passage = Some(prose.passage(path, &span, CONTEXT_BYTES));
                }
                artifact.claimed_spans.push(ClaimedSpan::new(span, quotation));
            }
        }
        if let Some(passage) = first_passage {
            return Ok(passage);
        }
        let place = match named_path {
            Some(path) => format!("no artifact {}", path.display()),
            None => "no changed text file".to_owned(),
        };
        Err(ClaimProblem {
            text: format!("{place} shows its reader the claim {:?}", shorten(&entry.claim, 300)),
            fix: "Copy the claim from the artifact, word for word. A source is no artifact.".into(),
        })
    }

    /// The figures that no marked claim's quotation backs. Source code counts only if it has a
    /// claim.
    pub(super) fn uncovered_figures(&self) -> Vec<Figure> {
        let mut figures = Vec::new();
        for (path, Artifact { document, new_lines, claimed_spans }) in &self.by_path {
            if is_parsed(path) && claimed_spans.is_empty() {
                continue;
            }
            let is_new = |line| new_lines.as_ref().is_none_or(|lines| lines.contains(&line));
            figures.extend(uncovered_figures(path, &document.prose, claimed_spans, is_new));
        }
        figures
    }
}

fn changed_or_named_paths(changes: &Changes, entries: &[ClaimEntry]) -> BTreeSet<PathBuf> {
    let mut paths: BTreeSet<PathBuf> =
        changes.list.iter().map(|change| change.path.clone()).collect();
    for path in entries.iter().filter_map(|entry| entry.artifact.as_deref()) {
        // A model wrote the path, and it will be given to git.
        if stays_inside(path) && !path.as_os_str().as_encoded_bytes().contains(&0) {
            paths.insert(without_current_dir(path));
        }
    }
    paths
}

/// The numbers of the lines of `text` that the base's file at `path` does not have, if that file
/// is among the `changes`.
fn new_lines(changes: &Changes, path: &Path, text: &str) -> Option<BTreeSet<usize>> {
    let change = changes.list.iter().find(|change| change.path == path)?;
    let old_text = decoded(changes.contents(&change.old)).unwrap_or_default();
    let old_lines: BTreeSet<&str> = old_text.lines().collect();
    let numbered = (1..).zip(text.lines());
    Some(numbered.filter(|(_, line)| !old_lines.contains(line)).map(|(number, _)| number).collect())
}
