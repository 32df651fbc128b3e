//! The gate for claims: each must be in its artifact, and its quotation in its source.

mod figures;
mod sources;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::gate::Observation;
use countersign_core::input::{self, Limits, over_limit};
use countersign_core::research::{Claim, Passage, Research};
use countersign_core::task::stays_inside;
use countersign_core::text::{list, shorten};
use countersign_core::{Code, Digest, Error, Result};
use countersign_source::is_parsed;
use countersign_source::prose::{Document, Markup, decoded};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::sources::edited_sources;
pub use self::sources::hash_sources;
use super::without_current_dir;
use crate::candidate::{Candidate, GateContext};

const CLAIM_CONTEXT_BYTES: usize = 120;
const QUOTATION_CONTEXT_BYTES: usize = 300;
/// A longer quotation backs anything, and so shows nothing.
const MAX_PASSAGE_BYTES: usize = 2000;
const MAX_CLAIMS: usize = 2000;
const SHAPE: &str = r#"Write it as {"claims": [{"claim": "WORDS OF THE ARTIFACT", "artifact": "FILE", "quotation": "WORDS OF THE SOURCE", "source": "FILE"}]}."#;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimsFile {
    claims: Vec<Written>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Written {
    claim: String,
    /// Any changed file, if it is left out.
    artifact: Option<PathBuf>,
    #[serde(alias = "quote")]
    quotation: String,
    source: PathBuf,
}

struct Artifact {
    document: Document,
    /// The lines of the file that the base does not have. `None` for all of them.
    new_lines: Option<BTreeSet<usize>>,
    /// Each place that is claimed, with its quotation.
    claimed: Vec<(Range<usize>, String)>,
}

/// What is wrong with a claim, and what to do about it.
type Objection = (String, String);

/// Judges the claims in the candidate's `claims_file`.
pub(crate) fn judge_claims(
    context: GateContext,
    claims_file: &Path,
    limits: &Limits,
) -> Result<(Vec<Observation>, Research)> {
    ClaimsGate { context, limits }.judge(claims_file, &context.candidate)
}

struct ClaimsGate<'a> {
    context: GateContext<'a>,
    limits: &'a Limits,
}

impl ClaimsGate<'_> {
    fn judge(&self, path: &Path, candidate: &Candidate) -> Result<(Vec<Observation>, Research)> {
        let (path, mut research) = (without_current_dir(path), Research::default());
        let name = path.display().to_string();
        let written = match self.read_claims(&path)? {
            Ok(written) => written,
            Err(why) => return Ok((vec![Observation::fail(name, why, SHAPE)], research)),
        };
        let mut seen = Vec::new();
        let mut artifacts = self.artifacts(&path, &written, candidate, &mut seen)?;
        let mut sources = BTreeMap::new();
        for (number, each) in (1..).zip(&written) {
            let quotation = self.quoted(each, candidate, &mut sources)?;
            match quotation.and_then(|quotation| claimed(each, quotation, &mut artifacts)) {
                Ok(claim) => research.claims.push(claim),
                Err((text, fix)) => {
                    seen.push(Observation::fail(format!("{name}, claim {number}"), text, fix))
                }
            }
        }
        for (path, Artifact { document, new_lines, claimed }) in &artifacts {
            if !is_parsed(path) || !claimed.is_empty() {
                let is_new = |line| new_lines.as_ref().is_none_or(|lines| lines.contains(&line));
                research.uncovered_figures.extend(figures::uncovered(
                    path,
                    &document.prose,
                    claimed,
                    is_new,
                ));
            }
        }
        if seen.is_empty() {
            let (claims, figures) = (research.claims.len(), research.uncovered_figures.len());
            let text = format!(
                "all {claims} claim(s) are in the artifact and their quotations in the sources; {figures} figure(s) have no quotation"
            );
            seen.push(Observation::pass(name, text));
        }
        Ok((seen, research))
    }

    fn read_claims(&self, path: &Path) -> Result<Result<Vec<Written>, String>> {
        let Some(bytes) = self.context.read_candidate_file(path)? else {
            return Ok(Err("the claims file is missing".into()));
        };
        Ok(match input::parse::<ClaimsFile>(&path.display().to_string(), &bytes, self.limits) {
            Ok(file) if (1..=MAX_CLAIMS).contains(&file.claims.len()) => Ok(file.claims),
            Ok(file) => {
                Err(format!("it has {} claims, and needs 1 to {MAX_CLAIMS}", file.claims.len()))
            }
            Err(error) => Err(error.message),
        })
    }

    /// The text files that have changed or that a claim names, but for the sources and the claims.
    fn artifacts(
        &self,
        claims_file: &Path,
        written: &[Written],
        candidate: &Candidate,
        seen: &mut Vec<Observation>,
    ) -> Result<BTreeMap<PathBuf, Artifact>> {
        let changes = candidate.changes;
        let named = written.iter().filter_map(|each| each.artifact.as_deref());
        let named = named
            .filter(|path| stays_inside(path) && !path.as_os_str().as_encoded_bytes().contains(&0));
        let paths: BTreeSet<PathBuf> = named
            .map(without_current_dir)
            .chain(changes.list.iter().map(|c| c.path.clone()))
            .collect();
        let mut artifacts = BTreeMap::new();
        for path in paths
            .into_iter()
            .filter(|path| path != claims_file && !candidate.sources.contains_key(path))
        {
            let Some(text) = self.context.read_candidate_file(&path)?.as_deref().and_then(decoded)
            else {
                continue;
            };
            if text.len() > self.limits.document_bytes {
                let error = over_limit("its size", "document_bytes", self.limits.document_bytes);
                seen.push(Observation::fail(path.display(), error.message, "Make it shorter."));
                continue;
            }
            let new_lines = changes.list.iter().find(|change| change.path == path).map(|change| {
                let old = decoded(changes.contents(&change.old)).unwrap_or_default();
                let old: BTreeSet<&str> = old.lines().collect();
                (1..)
                    .zip(text.lines())
                    .filter(|(_, line)| !old.contains(line))
                    .map(|(n, _)| n)
                    .collect()
            });
            let document = Document::new(&text, Markup::of(&path));
            artifacts.insert(path, Artifact { document, new_lines, claimed: Vec::new() });
        }
        Ok(artifacts)
    }

    /// Looks the quotation up in the source as the contract has it. `read` keeps the sources.
    fn quoted(
        &self,
        written: &Written,
        candidate: &Candidate,
        read: &mut BTreeMap<PathBuf, Document>,
    ) -> Result<Result<Passage, Objection>> {
        let path = without_current_dir(&written.source);
        let Some(hash) = candidate.sources.get(&path) else {
            let known = list(candidate.sources.keys().map(|path| path.display()), 20);
            let text =
                format!("{} was not among the sources when the contract was made", path.display());
            return Ok(Err((text, format!("Quote one of these, or drop the claim: {known}."))));
        };
        if written.quotation.len().max(written.claim.len()) > MAX_PASSAGE_BYTES {
            let text =
                format!("the claim or its quotation is longer than {MAX_PASSAGE_BYTES} bytes");
            return Ok(Err((
                text,
                "Make a claim of each statement, and quote what backs it.".into(),
            )));
        }
        let source = match read.entry(path.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => {
                let entry = self
                    .context
                    .store
                    .entry(self.context.base.tree, &path)?
                    .map(|entry| (path.clone(), entry));
                let bytes =
                    self.context.store.read(Vec::from_iter(entry))?.pop().map(|(_, bytes)| bytes);
                let text =
                    bytes.filter(|bytes| Digest::of(bytes) == *hash).as_deref().and_then(decoded);
                let message =
                    format!("the base's {} is not the source that was hashed", path.display());
                unread.insert(Document::new(
                    &text.ok_or(Error::new(Code::Tampered, message, "Start a new run."))?,
                    Markup::of(&path),
                ))
            }
        };
        let found = source.find(&written.quotation);
        Ok(found.first().map(|span| source.prose.passage(&path, span, QUOTATION_CONTEXT_BYTES)).ok_or_else(|| {
            let text = format!("{} does not have the quotation {:?}", path.display(), shorten(&written.quotation, 300));
            (text, "Copy one unbroken passage of the source, in whole words, or take the claim out of the artifact.".into())
        }))
    }
}

fn claimed(
    written: &Written,
    quotation: Passage,
    artifacts: &mut BTreeMap<PathBuf, Artifact>,
) -> Result<Claim, Objection> {
    let (named, mut first) = (written.artifact.as_deref().map(without_current_dir), None);
    for (path, artifact) in
        artifacts.iter_mut().filter(|(path, _)| named.as_ref().is_none_or(|named| named == *path))
    {
        for span in artifact.document.find(&written.claim) {
            first.get_or_insert_with(|| {
                artifact.document.prose.passage(path, &span, CLAIM_CONTEXT_BYTES)
            });
            artifact.claimed.push((span, quotation.text.clone()));
        }
    }
    first.map(|claim| Claim { claim, quotation }).ok_or_else(|| {
        let place = named.map_or("no changed text file".to_owned(), |path| {
            format!("no artifact {}", path.display())
        });
        let text = format!("{place} shows its reader the claim {:?}", shorten(&written.claim, 300));
        (text, "Copy the claim from the artifact, word for word. A source is no artifact.".into())
    })
}
