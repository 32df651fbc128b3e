//! Looks quotations up in the sources as the contract has them, never as the candidate does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::research::Passage;
use countersign_core::text::{list, shorten};
use countersign_core::{Code, Digest, Error, Result};
use countersign_source::prose::{Document, Markup, decoded};

use super::claims_file::{ClaimEntry, ClaimProblem};
use crate::candidate::GateContext;
use crate::profiles::paths::without_current_dir;

/// How much of the source around a quotation the supervisor is shown.
const CONTEXT_BYTES: usize = 300;
/// A longer quotation backs anything, and so shows nothing.
const MAX_PASSAGE_BYTES: usize = 2000;

/// Sources that are ready to be searched, by their path from the artifact root.
pub(super) type SourceDocuments = BTreeMap<PathBuf, Document>;

/// Reads those sources of the contract that `entries` quote.
pub(super) fn load_quoted_sources(
    context: GateContext,
    entries: &[ClaimEntry],
) -> Result<SourceDocuments> {
    let mut documents = SourceDocuments::new();
    for entry in entries {
        let path = without_current_dir(&entry.source);
        if let Some(digest) = context.candidate.sources.get(&path)
            && !documents.contains_key(&path)
        {
            let document = load_source(context, &path, digest)?;
            documents.insert(path, document);
        }
    }
    Ok(documents)
}

/// Reads the base's file at `path`, which must have the `digest` that the contract gives it.
fn load_source(context: GateContext, path: &Path, digest: &Digest) -> Result<Document> {
    if let Some(entry) = context.store.entry(context.base.tree, path)?
        && let Some((_, bytes)) = context.store.read(vec![(path.to_owned(), entry)])?.pop()
        && Digest::of(&bytes) == *digest
        && let Some(text) = decoded(&bytes)
    {
        return Ok(Document::new(&text, Markup::of(path)));
    }
    let message = format!("the base's {} is not the source that was hashed", path.display());
    Err(Error::new(Code::Tampered, message, "Start a new run."))
}

/// The first passage of its source that `entry` quotes.
pub(super) fn find_quotation(
    context: GateContext,
    entry: &ClaimEntry,
    sources: &SourceDocuments,
) -> Result<Passage, ClaimProblem> {
    let path = without_current_dir(&entry.source);
    let name = path.display();
    let Some(source) = sources.get(&path) else {
        let known = list(context.candidate.sources.keys().map(|path| path.display()), 20);
        return Err(ClaimProblem {
            text: format!("{name} was not among the sources when the contract was made"),
            fix: format!("Quote one of these, or drop the claim: {known}."),
        });
    };
    if entry.quotation.len().max(entry.claim.len()) > MAX_PASSAGE_BYTES {
        return Err(ClaimProblem {
            text: format!("the claim or its quotation is longer than {MAX_PASSAGE_BYTES} bytes"),
            fix: "Make a claim of each statement, and quote what backs it.".into(),
        });
    }
    if let Some(span) = source.find(&entry.quotation).first() {
        return Ok(source.prose.passage(&path, span, CONTEXT_BYTES));
    }
    Err(ClaimProblem {
        text: format!("{name} does not have the quotation {:?}", shorten(&entry.quotation, 300)),
        fix: "Copy one unbroken passage of the source, in whole words, or take the claim out of \
              the artifact."
            .into(),
    })
}
