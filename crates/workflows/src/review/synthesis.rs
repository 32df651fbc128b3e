//! Steps 3 to 8 of the synthesis. It is a pure function of the findings and the lead's answers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use countersign_core::packet::or_default;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::outcome::{Aside, Finding, Route};
use super::reading::{Located, Side};
use super::remark::{Anchor, Autofix, Edit, Remark};

/// A finding that is put before the lead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub(super) id: String,
    pub(super) reviewer: String,
    pub(super) needs_remedy: bool,
    #[serde(flatten)]
    pub(super) finding: Remark,
}

/// The lead's answers about the findings.
#[derive(Default, PartialEq, Deserialize)]
pub(super) struct Reconciled {
    /// The lead was asked, and gave no answer.
    #[serde(skip)]
    is_missing: bool,
    #[serde(default, deserialize_with = "or_default")]
    same: Vec<Vec<String>>,
    #[serde(default, deserialize_with = "or_default")]
    opposed: Vec<Vec<String>>,
    #[serde(deserialize_with = "or_default")]
    remedies: Vec<Remedy>,
}

#[derive(PartialEq, Deserialize)]
struct Remedy {
    id: String,
    evidence_holds: bool,
    needs_author: bool,
    edit: Option<Edit>,
}

impl Reconciled {
    pub(super) fn missing() -> Self {
        Self { is_missing: true, ..Self::default() }
    }
}

fn id(index: usize) -> String {
    format!("c{}", index + 1)
}

/// What to put before the lead, if there is anything to ask.
pub(super) fn candidates(found: &[Located], document: &Document) -> Option<Vec<Candidate>> {
    let candidate = |(index, one): (usize, &Located)| {
        let remark = &one.remark;
        let has_edit = remark.edit.as_ref().is_some_and(|edit| document.target(edit).is_ok());
        let could_be_fixed = remark.autofix_class != Autofix::Manual
            && (remark.suggested_fix.is_some() || remark.edit.is_some());
        let needs_remedy = could_be_fixed && !(one.is_leads() && has_edit);
        Candidate {
            id: id(index),
            reviewer: one.reviewer.name.clone(),
            needs_remedy,
            finding: remark.clone(),
        }
    };
    let all: Vec<_> = found.iter().enumerate().map(candidate).collect();
    let matters = |it: &Candidate| it.needs_remedy && it.finding.confidence > Anchor::Advisory;
    (all.len() > 1 || all.iter().any(matters)).then_some(all)
}

pub(super) fn synthesise(
    found: &[Located],
    answers: &Reconciled,
    document: &Document,
) -> Vec<Finding> {
    let indices: BTreeMap<String, usize> =
        (0..found.len()).map(|index| (id(index), index)).collect();
    let known = |sets: &[Vec<String>]| -> Vec<BTreeSet<usize>> {
        let sets =
            sets.iter().map(|set| set.iter().filter_map(|it| indices.get(it).copied()).collect());
        sets.filter(|set: &BTreeSet<_>| set.len() > 1).collect()
    };
    let (same, opposed) = (known(&answers.same), known(&answers.opposed));
    let mut findings: Vec<_> = groups(found, same.iter().chain(&opposed))
        .into_iter()
        .map(|group| {
            let is_contradiction =
                opposed.iter().any(|set| group.iter().any(|it| set.contains(it)));
            let remedies = answers.remedies.iter().filter_map(|remedy| {
                let index = indices.get(&remedy.id).filter(|index| group.contains(index))?;
                Some((&found[*index], remedy))
            });
            let (remedies, is_unchecked) = (remedies.collect(), answers.is_missing);
            let members = group.iter().map(|index| &found[*index]).collect();
            Group { members, remedies, is_contradiction, is_unchecked, document }.finding()
        })
        .collect();
    findings.sort_by_key(|it| (it.severity, it.finding_type, Reverse(it.confidence), it.line));
    (1..).zip(&mut findings).for_each(|(number, finding)| finding.id = format!("f{number}"));
    findings
}

fn groups<'a>(
    found: &[Located],
    sets: impl Iterator<Item = &'a BTreeSet<usize>>,
) -> Vec<Vec<usize>> {
    let mut labels: Vec<usize> = (0..found.len()).collect();
    let mut join = |a: usize, b: usize| {
        let (kept, gone) = (labels[a], labels[b]);
        if kept != gone {
            labels.iter_mut().filter(|label| **label == gone).for_each(|label| *label = kept);
        }
    };
    for (a, one) in found.iter().enumerate() {
        let earlier = found[..a].iter().enumerate();
        earlier
            .filter(|(_, it)| one.coincides(&it.remark.section, &it.places))
            .for_each(|(b, _)| join(b, a));
    }
    sets.for_each(|set| set.iter().zip(set.iter().skip(1)).for_each(|(a, b)| join(*a, *b)));
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    labels
        .into_iter()
        .enumerate()
        .for_each(|(index, label)| groups.entry(label).or_default().push(index));
    groups.into_values().collect()
}

/// Findings that become one. It is never empty.
struct Group<'a> {
    members: Vec<&'a Located>,
    /// Each with the finding that it is for.
    remedies: Vec<(&'a Located, &'a Remedy)>,
    is_contradiction: bool,
    /// Nobody has looked whether they are opposed.
    is_unchecked: bool,
    document: &'a Document,
}

impl Group<'_> {
    fn leads(&self) -> impl Iterator<Item = &Remark> {
        self.members.iter().filter(|it| it.is_leads()).map(|it| &it.remark)
    }

    fn finding(mut self) -> Finding {
        // The lead speaks for the group, with its weightiest finding.
        self.members
            .sort_by_key(|it| (!it.is_leads(), it.remark.severity, Reverse(it.remark.confidence)));
        let (members, first) = (&self.members, &self.members[0].remark);
        let remarks = || members.iter().map(|it| &it.remark);
        let lenses: BTreeSet<_> =
            members.iter().filter(|it| it.is_leads()).map(|it| it.reviewer.lens).collect();
        let independent_agreement = !self.is_contradiction
            && !lenses.is_empty()
            && members.iter().any(|it| it.reviewer.side == Side::Peer { is_independent: true });
        let is_agreed = independent_agreement || (lenses.len() > 1 && !self.is_contradiction);
        let raise = |anchor: Anchor| if is_agreed { anchor.promoted() } else { anchor };
        let highest = remarks().map(|it| it.confidence).fold(first.confidence, Anchor::max);
        let confidence = raise(highest);

        let suggested_fix =
            remarks().find_map(|it| it.suggested_fix.clone()).filter(|_| !self.is_contradiction);
        let Fix { class: autofix_class, edit, note } = self.fix();
        // Neither a peer's certainty nor that of another finding makes a replacement safe.
        let is_proven = match &edit {
            Some((author, _)) => {
                author.is_leads() && raise(author.remark.confidence) == Anchor::Proven
            }
            None => self.leads().any(|it| raise(it.confidence) == Anchor::Proven),
        };
        let edit = edit.map(|(_, edit)| edit.clone());
        let route = match autofix_class {
            _ if confidence == Anchor::Advisory => Route::Information,
            _ if suggested_fix.is_none() && edit.is_none() => Route::Decision,
            Autofix::Manual => Route::Decision,
            Autofix::SafeAuto if is_proven => Route::Apply,
            _ => Route::Confirm,
        };
        let quoted = members.iter().flat_map(|it| it.places.iter().zip(&it.remark.evidence));
        let quoted: BTreeMap<_, _> =
            quoted.map(|(place, text)| ((place.start, place.end), text)).collect();
        let evidence_lines: Vec<_> =
            quoted.keys().map(|(start, _)| self.document.line(*start)).collect();
        let sources = self.sources();
        let mut reviewers: Vec<String> = Vec::new();
        for member in members {
            if !reviewers.contains(&member.reviewer.name) {
                reviewers.push(member.reviewer.name.clone());
            }
        }
        Finding {
            id: String::new(),
            title: first.title.clone(),
            severity: remarks().map(|it| it.severity).fold(first.severity, Ord::min),
            section: first.section.clone(),
            line: evidence_lines[0],
            why_it_matters: match self.is_contradiction {
                true => sources.iter().fold("The reviewers disagree.".into(), |all, side| {
                    format!("{all}\n{}: {}", side.reviewer, side.text)
                }),
                false => first.why_it_matters.clone(),
            },
            finding_type: remarks().map(|it| it.finding_type).fold(first.finding_type, Ord::min),
            autofix_class,
            confidence,
            promoted: confidence > highest,
            route,
            evidence: quoted.into_values().cloned().collect(),
            evidence_lines,
            suggested_fix,
            edit,
            reviewers,
            peer_only: lenses.is_empty(),
            independent_agreement,
            contradiction: self.is_contradiction,
            sources,
            note: note.map(String::from),
        }
    }

    fn sources(&self) -> Vec<Aside> {
        let source = |Located { reviewer, remark, .. }: &Located| {
            let fix = remark.suggested_fix.as_ref().map(|fix| format!(" Fix: {fix}"));
            let (title, why) = (remark.title.trim_end_matches('.'), &remark.why_it_matters);
            Aside {
                reviewer: reviewer.name.clone(),
                text: format!("{title}. {why}{}", fix.unwrap_or_default()),
            }
        };
        self.members.iter().filter(|_| self.members.len() > 1).map(|it| source(it)).collect()
    }

    /// Only a replacement that the lead wrote is ever made.
    fn fix(&self) -> Fix<'_> {
        let (document, remedies) =
            (self.document, || self.remedies.iter().map(|(_, remedy)| remedy));
        let manual = |note| Fix { class: Autofix::Manual, edit: None, note };
        if self.is_contradiction
            || self.members.iter().any(|it| it.remark.autofix_class == Autofix::Manual)
            || remedies().any(|it| it.needs_author)
        {
            return manual(None);
        } else if remedies().any(|it| !it.evidence_holds) {
            return manual(Some("on a second look, the lead doubts it"));
        }
        let own = self.members.iter().filter(|it| it.is_leads()).map(|it| (*it, &it.remark.edit));
        let offered = own.chain(self.remedies.iter().map(|(of, remedy)| (*of, &remedy.edit)));
        let offered = offered.filter_map(|(of, edit)| Some((of, edit.as_ref()?)));
        let mut tried: Vec<_> =
            offered.map(|(of, edit)| (of, edit, document.target(edit))).collect();
        tried.sort_by_key(|(of, _, place)| {
            (place.is_err(), !of.is_leads(), Reverse(of.remark.confidence))
        });
        let (class, places) = (self.leads().map(|it| it.autofix_class).max(), || {
            self.members.iter().flat_map(|it| &it.places)
        });
        let Some((of, edit, Ok(place))) = tried.first() else {
            let why = tried.first().and_then(|(.., place)| place.clone().err());
            return match class {
                None => manual(Some("only the peer found it, and the lead has settled no remedy")),
                Some(_) if places().any(|it| document.is_settled(it)) => {
                    manual(Some("settled text is never edited"))
                }
                Some(class) => Fix {
                    class,
                    edit: None,
                    note: why.or(Some("it came with no exact replacement")),
                },
            };
        };
        let lines = |it: &Range<usize>| document.line(it.start)..=document.line(it.end - 1);
        let is_quoted = |line| places().any(|quoted| lines(quoted).contains(&line));
        let is_other = |it: &&Located| it.remark.suggested_fix != of.remark.suggested_fix;
        let doubt = if tried.iter().any(|(_, other, place)| place.is_ok() && other != edit) {
            Some("its reviewers wrote different replacements")
        } else if self.is_unchecked && self.members.iter().any(is_other) {
            Some("its reviewers suggest different fixes, and may be opposed")
        } else {
            (!lines(place).all(is_quoted)).then_some("it replaces lines that it does not quote")
        };
        let is_safe = class == Some(Autofix::SafeAuto);
        let class = if is_safe && doubt.is_none() { Autofix::SafeAuto } else { Autofix::GatedAuto };
        Fix { class, edit: Some((of, edit)), note: doubt.filter(|_| is_safe) }
    }
}

struct Fix<'a> {
    class: Autofix,
    /// A replacement that can be made, with the finding that it was written for.
    edit: Option<(&'a Located, &'a Edit)>,
    /// What holds it back.
    note: Option<&'static str>,
}

#[cfg(test)]
#[path = "synthesis_tests.rs"]
mod tests;
