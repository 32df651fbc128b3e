//! Carries out what the user decides about a review's findings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use countersign_core::text::{list, name};
use countersign_core::{BlobStore, Error, Result};
use countersign_report::markdown;
use countersign_report::text::one_line;
use countersign_session::Session;
use countersign_source::prose::Markup;

use super::document::Document;
use super::file::{SavedFile, changed_meanwhile};
use super::outline::{DEFERRED, Outline, overlap};
use super::record::{Event, Fate, Review, Rewrite};
use super::{Finding, Route};

/// Each is a list of the ids of findings.
#[derive(Default)]
pub struct Decisions {
    pub accept: Vec<String>,
    pub reject: Vec<String>,
    pub defer: Vec<String>,
}

#[derive(Default)]
pub struct Written {
    /// The accepted findings that could not be written, each with the reason.
    pub not_applied: BTreeMap<String, &'static str>,
    /// The document as it was before, if it was changed.
    pub backup: Option<PathBuf>,
}

impl Review {
    /// The ids of the findings on `routes` that have a replacement, and no decision yet.
    pub fn open_fixes(&self, routes: &[Route]) -> Vec<String> {
        let open = self.outcome.findings.iter().filter(|finding| {
            routes.contains(&finding.route)
                && finding.edit.is_some()
                && !self.fates.contains_key(&finding.id)
        });
        open.map(|finding| finding.id.clone()).collect()
    }

    /// Makes all the changes in one write, and none if the document has changed.
    pub fn decide(&mut self, session: &Session, decisions: &Decisions) -> Result<Written> {
        let mut fates = self.fates_for(decisions)?;
        let (mut written, mut edit) = (Written::default(), None);
        if fates.values().any(|fate| *fate != Fate::Rejected) {
            let file = SavedFile::read(&self.plan.document, &session.environment.limits)?;
            if file.digest() != self.expected {
                return Err(changed_meanwhile(&file.path));
            }
            let parts =
                self.replacements(&Document::new(file.text.clone()), &fates, &mut written)?;
            fates.retain(|id, _| !written.not_applied.contains_key(id));
            if !parts.is_empty() {
                let bytes = file.replaced(&parts)?;
                let before = self.book.put("the document", &file.bytes)?;
                let after = self.book.put("the document", &bytes)?;
                file.write(&bytes)?;
                written.backup = Some(self.book.blob_dir().path(&before));
                self.expected = after.clone();
                edit = Some(Rewrite { before, after });
            }
        }
        if !fates.is_empty() {
            self.fates.extend(fates.clone());
            self.book.add(Event::Decided { fates, edit })?;
        }
        Ok(written)
    }

    /// Those that are new. A rejection can be taken back; what was written cannot.
    fn fates_for(&self, decisions: &Decisions) -> Result<BTreeMap<String, Fate>> {
        let Decisions { accept, reject, defer } = decisions;
        let (known, mut fates) =
            (|| self.outcome.findings.iter().map(|it| &it.id), BTreeMap::new());
        for (ids, fate) in
            [(accept, Fate::Applied), (reject, Fate::Rejected), (defer, Fate::Deferred)]
        {
            for id in ids {
                if !known().any(|known| known == id) {
                    let hint = format!(
                        "Its findings are: {}.",
                        Some(list(known(), 30))
                            .filter(|it| !it.is_empty())
                            .unwrap_or("none".into())
                    );
                    return Err(Error::invalid(
                        format!("the latest review has no finding `{id}`"),
                        hint,
                    ));
                }
                let standing = self.fates.get(id).copied().filter(|it| *it != Fate::Rejected);
                if let Some(other) =
                    fates.insert(id.clone(), fate).or(standing).filter(|it| *it != fate)
                {
                    let message =
                        format!("{id} cannot be both {} and {}", name(&other), name(&fate));
                    return Err(Error::invalid(message, "Give each finding one decision."));
                }
            }
        }
        fates.retain(|id, fate| self.fates.get(id) != Some(fate));
        Ok(fates)
    }

    fn replacements(
        &self,
        document: &Document,
        fates: &BTreeMap<String, Fate>,
        written: &mut Written,
    ) -> Result<Vec<(Range<usize>, String)>> {
        let with =
            |fate| self.outcome.findings.iter().filter(move |it| fates.get(&it.id) == Some(&fate));
        let mut parts = Vec::from_iter(deferral(document, with(Fate::Deferred)));
        if let [(at, new)] = &parts[..]
            && Outline::of(&[&document.text[..at.start], new].concat(), document.markup)
                .deferred()
                .is_none()
        {
            let message =
                "the document ends inside a code block or a comment, where nothing can be added";
            return Err(Error::invalid(message, "Close it, and review the document again."));
        }
        for finding in with(Fate::Applied) {
            let edit =
                finding.edit.as_ref().ok_or("it has no exact replacement, so make it by hand");
            match edit.and_then(|edit| Ok((document.target(edit)?, edit.new.clone()))) {
                Ok(part) if parts.contains(&part) => {}
                Ok((span, _)) if parts.iter().any(|(taken, _)| overlap(taken, &span)) => {
                    written
                        .not_applied
                        .insert(finding.id.clone(), "another fix changes the same text");
                }
                Ok(part) => parts.push(part),
                Err(why) => drop(written.not_applied.insert(finding.id.clone(), why)),
            }
        }
        parts.sort_by_key(|(span, _)| (span.start, span.end));
        Ok(parts)
    }
}

/// What to insert so that `findings` end the section of deferred questions.
fn deferral<'a>(
    document: &Document,
    findings: impl Iterator<Item = &'a Finding>,
) -> Option<(Range<usize>, String)> {
    let is_html = document.markup == Markup::Html;
    let item = |finding: &Finding| {
        let (title, severity) = (finding.title.trim_end_matches('.'), name(&finding.severity));
        let text = format!("{severity}, {}: {title}. {}", finding.section, finding.why_it_matters);
        if !is_html {
            return format!("- {}", markdown::escape(&text));
        }
        let mut escaped = String::new();
        // Writing to a string cannot fail.
        let _ = pulldown_cmark_escape::escape_html(&mut escaped, &one_line(&text));
        format!("<p>{escaped}</p>")
    };
    let items = findings.map(item).reduce(|all, one| all + "\n" + &one)?;
    let section = document.outline.deferred();
    let end = section.map_or(document.outline.end, |section| section.span.end);
    let before = document.text[..end].trim_end();
    let lead_in = match (section, is_html) {
        (None, true) => format!("\n<h2>{DEFERRED}</h2>\n"),
        (None, false) => format!("\n\n## {DEFERRED}\n\n"),
        _ if is_html || before.lines().last().is_some_and(|line| line.starts_with("- ")) => {
            "\n".into()
        }
        _ => "\n\n".into(),
    };
    let ending = if before.len() == document.text.len() { "\n" } else { "" };
    Some((before.len()..before.len(), lead_in + &items + ending))
}
