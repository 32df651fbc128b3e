//! Carries out what the user decides about a review's findings: an accepted fix is written into the
//! document, a deferred finding is listed at its end, and a rejected one is only recorded.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::text::{list, name};
use countersign_core::{BlobStore, Error, Result};
use countersign_report::markdown;
use countersign_report::text::one_line;
use countersign_session::Session;
use countersign_source::prose::Markup;

use super::document::Document;
use super::file::{Replacement, SavedFile, changed_meanwhile};
use super::outcome::{FindingRoute, ReviewFinding};
use super::outline::{DEFERRED, Outline, overlap};
use super::record::{Disposition, Review, ReviewEvent, Rewrite};

/// The ids of the findings that the user accepts, rejects and defers.
#[derive(Default)]
pub struct Decisions {
    pub accept: Vec<String>,
    pub reject: Vec<String>,
    pub defer: Vec<String>,
}

/// What came of writing the user's decisions into the document.
#[derive(Default)]
pub struct DecisionResult {
    /// The accepted findings that could not be written, each with the reason.
    pub not_applied: BTreeMap<String, &'static str>,
    /// The document as it was before, if it was changed.
    pub backup: Option<PathBuf>,
}

/// What is to become of each finding, by its id. It is recorded only once that has happened.
type Dispositions = BTreeMap<String, Disposition>;

impl Review {
    /// The ids of the findings that have an exact replacement and no decision yet, among those on
    /// `routes`. A route says whether a fix may be made without asking the user.
    pub fn open_fixes(&self, routes: &[FindingRoute]) -> Vec<String> {
        let open = self.outcome.findings.iter().filter(|finding| {
            routes.contains(&finding.route)
                && finding.edit.is_some()
                && !self.dispositions.contains_key(&finding.id)
        });
        open.map(|finding| finding.id.clone()).collect()
    }

    /// Records `decisions`. All their changes to the document are made in one write, and none is
    /// made if the document has changed since the review.
    pub fn decide(&mut self, session: &Session, decisions: &Decisions) -> Result<DecisionResult> {
        let mut dispositions = self.new_dispositions(decisions)?;
        let mut result = DecisionResult::default();
        let mut written = None;
        if dispositions.values().any(|disposition| *disposition != Disposition::Rejected) {
            let file = SavedFile::read(&self.plan.document, &session.environment.limits)?;
            if file.digest() != self.expected_digest {
                return Err(changed_meanwhile(&file.path));
            }
            let document = Document::new(file.text.clone());
            let replacements = self.replacements(&document, &dispositions, &mut result)?;
            dispositions.retain(|id, _| !result.not_applied.contains_key(id));
            if !replacements.is_empty() {
                let rewrite = self.rewrite(&file, &replacements)?;
                result.backup = Some(self.record.blob_dir().path(&rewrite.before));
                written = Some(rewrite);
            }
        }
        if !dispositions.is_empty() {
            self.dispositions.extend(dispositions.clone());
            self.record.add(ReviewEvent::Decided { dispositions, edit: written })?;
        }
        Ok(result)
    }

    /// Writes the document, once both of its versions are safe in the record. If the process dies
    /// before the decision is recorded, the next `decide` refuses the document as changed.
    fn rewrite(&mut self, file: &SavedFile, replacements: &[Replacement]) -> Result<Rewrite> {
        let bytes = file.with_replacements(replacements);
        let before = self.record.put("the document", &file.bytes)?;
        let after = self.record.put("the document", &bytes)?;
        file.write(&bytes)?;
        self.expected_digest = after.clone();
        Ok(Rewrite { before, after })
    }

    /// Checks `decisions`, and returns those that are not on record yet. A rejection can be taken
    /// back, but what was written into the document cannot.
    fn new_dispositions(&self, decisions: &Decisions) -> Result<Dispositions> {
        let mut dispositions = Dispositions::new();
        for (ids, wanted) in [
            (&decisions.accept, Disposition::Applied),
            (&decisions.reject, Disposition::Rejected),
            (&decisions.defer, Disposition::Deferred),
        ] {
            for id in ids {
                self.ensure_finding_exists(id)?;
                if let Some(other) = dispositions.insert(id.clone(), wanted)
                    && other != wanted
                {
                    return Err(conflict(id, other, wanted, "Give each finding one decision."));
                }
                if let Some(&recorded) = self.dispositions.get(id)
                    && recorded != Disposition::Rejected
                    && recorded != wanted
                {
                    let hint = "It is in the document already, so change that by hand.";
                    return Err(conflict(id, recorded, wanted, hint));
                }
            }
        }
        dispositions.retain(|id, disposition| self.dispositions.get(id) != Some(disposition));
        Ok(dispositions)
    }

    fn ensure_finding_exists(&self, id: &str) -> Result<()> {
        let findings = &self.outcome.findings;
        if findings.iter().any(|finding| finding.id == id) {
            return Ok(());
        }
        let known = if findings.is_empty() {
            "none".to_owned()
        } else {
            list(findings.iter().map(|finding| &finding.id), 30)
        };
        let message = format!("the latest review has no finding `{id}`");
        Err(Error::invalid(message, format!("Its findings are: {known}.")))
    }

    /// The changes that `dispositions` make to the document, in order. Accepted findings that
    /// cannot be written are added to `result` instead.
    fn replacements(
        &self,
        document: &Document,
        dispositions: &Dispositions,
        result: &mut DecisionResult,
    ) -> Result<Vec<Replacement>> {
        let findings_with = |wanted| {
            let findings = self.outcome.findings.iter();
            findings.filter(move |finding| dispositions.get(&finding.id) == Some(&wanted))
        };
        let mut replacements = Vec::new();
        let deferred: Vec<_> = findings_with(Disposition::Deferred).collect();
        if !deferred.is_empty() {
            replacements.push(deferral(document, &deferred)?);
        }
        for finding in findings_with(Disposition::Applied) {
            if let Err(why) = add_fix(&mut replacements, document, finding) {
                result.not_applied.insert(finding.id.clone(), why);
            }
        }
        replacements.sort_by_key(|replacement| (replacement.span.start, replacement.span.end));
        Ok(replacements)
    }
}

fn conflict(id: &str, first: Disposition, second: Disposition, hint: &str) -> Error {
    Error::invalid(format!("{id} cannot be both {} and {}", name(&first), name(&second)), hint)
}

/// Adds the fix of `finding` to `replacements`, or says why it cannot be made.
fn add_fix(
    replacements: &mut Vec<Replacement>,
    document: &Document,
    finding: &ReviewFinding,
) -> Result<(), &'static str> {
    let edit = finding.edit.as_ref().ok_or("it has no exact replacement, so make it by hand")?;
    let fix = Replacement { span: document.target(edit)?, text: edit.new.clone() };
    if replacements.contains(&fix) {
        return Ok(());
    }
    if replacements.iter().any(|other| overlap(&other.span, &fix.span)) {
        return Err("another fix changes the same text");
    }
    replacements.push(fix);
    Ok(())
}

/// The insertion that puts `findings` at the end of the section of deferred questions. It starts
/// that section if the document has none.
fn deferral(document: &Document, findings: &[&ReviewFinding]) -> Result<Replacement> {
    let is_html = document.markup == Markup::Html;
    let section = document.outline.deferred();
    let end = section.map_or(document.outline.end, |section| section.span.end);
    let before = document.text[..end].trim_end();
    let continues_list = before.lines().last().is_some_and(|line| line.starts_with("- "));
    let mut text = match section {
        None if is_html => format!("\n<h2>{DEFERRED}</h2>\n"),
        None => format!("\n\n## {DEFERRED}\n\n"),
        Some(_) if is_html || continues_list => "\n".to_owned(),
        Some(_) => "\n\n".to_owned(),
    };
    let items = findings.iter().map(|finding| deferred_item(finding, document.markup));
    text += &Vec::from_iter(items).join("\n");
    if before.len() == document.text.len() {
        text.push('\n');
    }
    // The new section must be found when the document is read again, and not be swallowed by a
    // block that was left open.
    if Outline::of(&[before, &text].concat(), document.markup).deferred().is_none() {
        let message =
            "the document ends inside a code block or a comment, where nothing can be added";
        return Err(Error::invalid(message, "Close it, and review the document again."));
    }
    Ok(Replacement { span: before.len()..before.len(), text })
}

/// One deferred finding as a list item or a paragraph. A model wrote its words, so they are escaped.
fn deferred_item(finding: &ReviewFinding, markup: Markup) -> String {
    let title = finding.title.trim_end_matches('.');
    let severity = name(&finding.severity);
    let text = format!("{severity}, {}: {title}. {}", finding.section, finding.why_it_matters);
    if markup != Markup::Html {
        return format!("- {}", markdown::escape(&text));
    }
    let mut escaped = String::new();
    // Writing to a string cannot fail.
    let _ = pulldown_cmark_escape::escape_html(&mut escaped, &one_line(&text));
    format!("<p>{escaped}</p>")
}
