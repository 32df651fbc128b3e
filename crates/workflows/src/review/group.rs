//! Merges findings that belong together into one, and decides how safe its fix is.
//!
//! Only a replacement that the lead wrote is ever made. It is made without asking only if the
//! lead's own finding, for which it was written, is proven.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::document::Document;
use super::lens_reply::{LocatedFinding, Side};
use super::outcome::{FindingRoute, ReviewFinding, ReviewerNote};
use super::raw_finding::{Autofix, Confidence, Edit, RawFinding};
use super::reconcile::Remedy;

/// One or more findings that become one.
pub(super) struct FindingGroup<'a> {
    pub(super) members: Vec<&'a LocatedFinding>,
    /// The lead's remedies, each with the member that it is for.
    pub(super) remedies: Vec<(&'a LocatedFinding, &'a Remedy)>,
    pub(super) is_contradiction: bool,
    /// Whether the lead has failed to say if the members are opposed.
    pub(super) is_unreconciled: bool,
    pub(super) document: &'a Document,
}

/// A replacement that the lead wrote.
#[derive(Clone)]
struct Proposal<'a> {
    edit: &'a Edit,
    written_for: &'a LocatedFinding,
    /// What it would replace, or why it may not be made.
    target: Result<Range<usize>, &'static str>,
}

/// How a group's finding can be fixed.
struct Fix<'a> {
    class: Autofix,
    /// The replacement to make, if one can be made.
    proposal: Option<Proposal<'a>>,
    /// Why there is no replacement, or why it needs a confirmation.
    note: Option<&'static str>,
}

impl Fix<'_> {
    fn manual(note: Option<&'static str>) -> Self {
        Self { class: Autofix::Manual, proposal: None, note }
    }
}

impl<'a> FindingGroup<'a> {
    /// Makes the group's one finding. Its `id` is left empty, to be given once all are sorted.
    pub(super) fn merge(mut self) -> ReviewFinding {
        // The first member speaks for the group. That is the lead's weightiest finding, if any.
        self.members.sort_by_key(|member| {
            (!member.is_from_lead(), member.raw.severity, Reverse(member.raw.confidence))
        });
        let first = &self.members[0].raw;
        let all = || self.members.iter().map(|member| &member.raw);
        let highest = all().map(|raw| raw.confidence).fold(first.confidence, Ord::max);
        let confidence = self.after_agreement(highest);
        let suggested_fix = if self.is_contradiction {
            None
        } else {
            all().find_map(|raw| raw.suggested_fix.clone())
        };
        let fix = self.choose_fix();
        let route = if confidence == Confidence::Advisory {
            FindingRoute::Information
        } else if fix.class == Autofix::Manual
            || (suggested_fix.is_none() && fix.proposal.is_none())
        {
            FindingRoute::Decision
        } else if fix.class == Autofix::SafeAuto && self.is_proven(&fix) {
            FindingRoute::Apply
        } else {
            FindingRoute::Confirm
        };
        let (evidence_lines, evidence) = self.quotations();
        let sources = self.sources();
        let why_it_matters = if self.is_contradiction {
            describe_disagreement(&sources)
        } else {
            first.why_it_matters.clone()
        };
        ReviewFinding {
            id: String::new(),
            title: first.title.clone(),
            severity: all().map(|raw| raw.severity).fold(first.severity, Ord::min),
            section: first.section.clone(),
            line: evidence_lines[0],
            why_it_matters,
            finding_type: all().map(|raw| raw.finding_type).fold(first.finding_type, Ord::min),
            autofix_class: fix.class,
            confidence,
            promoted: confidence > highest,
            route,
            evidence,
            evidence_lines,
            suggested_fix,
            edit: fix.proposal.map(|proposal| proposal.edit.clone()),
            reviewers: self.reviewer_names(),
            peer_only: self.lead_members().next().is_none(),
            independent_agreement: self.has_independent_agreement(),
            contradiction: self.is_contradiction,
            sources,
            note: fix.note.map(String::from),
        }
    }

    fn lead_members(&self) -> impl Iterator<Item = &'a LocatedFinding> {
        self.members.iter().copied().filter(|member| member.is_from_lead())
    }

    /// Whether one of the lead's lenses and an independent peer have both found this.
    fn has_independent_agreement(&self) -> bool {
        let independent_peer = Side::Peer { is_independent: true };
        !self.is_contradiction
            && self.lead_members().next().is_some()
            && self.members.iter().any(|member| member.reviewer.side == independent_peer)
    }

    /// Raises `confidence` one step if two of the lead's lenses agree, or one and an independent
    /// peer.
    fn after_agreement(&self, confidence: Confidence) -> Confidence {
        let lenses: BTreeSet<_> = self.lead_members().map(|member| member.reviewer.lens).collect();
        let lenses_agree = lenses.len() > 1 && !self.is_contradiction;
        if lenses_agree || self.has_independent_agreement() {
            confidence.promoted()
        } else {
            confidence
        }
    }

    /// Whether the lead is certain of the finding that `fix` is for. Neither a peer's certainty nor
    /// that of another member makes a replacement safe.
    fn is_proven(&self, fix: &Fix) -> bool {
        let is_certain = |member: &LocatedFinding| {
            member.is_from_lead()
                && self.after_agreement(member.raw.confidence) == Confidence::Proven
        };
        match &fix.proposal {
            Some(proposal) => is_certain(proposal.written_for),
            None => self.lead_members().any(is_certain),
        }
    }

    /// The line and the text of each distinct quotation, in the document's order.
    fn quotations(&self) -> (Vec<usize>, Vec<String>) {
        let mut by_place = BTreeMap::new();
        for member in &self.members {
            for (place, text) in member.places.iter().zip(&member.raw.evidence) {
                by_place.insert((place.start, place.end), text);
            }
        }
        let lines = by_place.keys().map(|(start, _)| self.document.line(*start)).collect();
        (lines, by_place.into_values().cloned().collect())
    }

    fn quoted_places(&self) -> impl Iterator<Item = &Range<usize>> {
        self.members.iter().flat_map(|member| &member.places)
    }

    fn reviewer_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for member in &self.members {
            if !names.contains(&member.reviewer.name) {
                names.push(member.reviewer.name.clone());
            }
        }
        names
    }

    /// What each member says in its own words. A finding that stands alone has no sources.
    fn sources(&self) -> Vec<ReviewerNote> {
        if self.members.len() == 1 {
            return Vec::new();
        }
        let source = |member: &&LocatedFinding| ReviewerNote {
            reviewer: member.reviewer.name.clone(),
            text: summarize(&member.raw),
        };
        self.members.iter().map(source).collect()
    }

    fn choose_fix(&self) -> Fix<'a> {
        if self.is_contradiction
            || self.members.iter().any(|member| member.raw.autofix_class == Autofix::Manual)
            || self.remedies.iter().any(|(_, remedy)| remedy.needs_author)
        {
            return Fix::manual(None);
        }
        if self.remedies.iter().any(|(_, remedy)| !remedy.evidence_holds) {
            return Fix::manual(Some("on a second look, the lead doubts it"));
        }
        // Of the classes that the lead has given, the most careful one counts.
        let lead_class = self.lead_members().map(|member| member.raw.autofix_class).max();
        let proposals = self.proposals();
        let Some(best) = proposals.first() else {
            return self.fix_without_edit(lead_class, "it came with no exact replacement");
        };
        let target = match &best.target {
            Ok(target) => target,
            Err(why) => return self.fix_without_edit(lead_class, why),
        };
        let proposal = Some(best.clone());
        if lead_class != Some(Autofix::SafeAuto) {
            return Fix { class: Autofix::GatedAuto, proposal, note: None };
        }
        match self.doubt_about(best, target, &proposals) {
            Some(doubt) => Fix { class: Autofix::GatedAuto, proposal, note: Some(doubt) },
            None => Fix { class: Autofix::SafeAuto, proposal, note: None },
        }
    }

    /// The replacements that the lead wrote, in its lenses or as remedies. The best comes first:
    /// one that can be made, for a finding of the lead's own, with the highest confidence.
    fn proposals(&self) -> Vec<Proposal<'a>> {
        let from_lenses = self.lead_members().map(|member| (member, &member.raw.edit));
        let from_remedies = self.remedies.iter().map(|&(member, remedy)| (member, &remedy.edit));
        let mut proposals = Vec::new();
        for (written_for, edit) in from_lenses.chain(from_remedies) {
            if let Some(edit) = edit {
                proposals.push(Proposal { edit, written_for, target: self.document.target(edit) });
            }
        }
        proposals.sort_by_key(|Proposal { written_for, target, .. }| {
            (target.is_err(), !written_for.is_from_lead(), Reverse(written_for.raw.confidence))
        });
        proposals
    }

    /// The fix of a group that has no replacement that can be made, for the reason `why`.
    fn fix_without_edit(&self, lead_class: Option<Autofix>, why: &'static str) -> Fix<'a> {
        let Some(class) = lead_class else {
            return Fix::manual(Some("only the peer found it, and the lead has settled no remedy"));
        };
        if self.quoted_places().any(|place| self.document.is_settled(place)) {
            return Fix::manual(Some("settled text is never edited"));
        }
        Fix { class, proposal: None, note: Some(why) }
    }

    /// Why `best`, which replaces `target`, needs a confirmation although the lead calls it safe.
    fn doubt_about(
        &self,
        best: &Proposal,
        target: &Range<usize>,
        proposals: &[Proposal],
    ) -> Option<&'static str> {
        if proposals.iter().any(|other| other.target.is_ok() && other.edit != best.edit) {
            return Some("its reviewers wrote different replacements");
        }
        let suggested_fix = &best.written_for.raw.suggested_fix;
        if self.is_unreconciled
            && self.members.iter().any(|member| member.raw.suggested_fix != *suggested_fix)
        {
            return Some("its reviewers suggest different fixes, and may be opposed");
        }
        let lines =
            |span: &Range<usize>| self.document.line(span.start)..=self.document.line(span.end - 1);
        let is_quoted = |line| self.quoted_places().any(|place| lines(place).contains(&line));
        if !lines(target).all(is_quoted) {
            return Some("it replaces lines that it does not quote");
        }
        None
    }
}

fn summarize(finding: &RawFinding) -> String {
    let mut text = format!("{}. {}", finding.title.trim_end_matches('.'), finding.why_it_matters);
    if let Some(fix) = &finding.suggested_fix {
        text += &format!(" Fix: {fix}");
    }
    text
}

fn describe_disagreement(sides: &[ReviewerNote]) -> String {
    let mut text = "The reviewers disagree.".to_owned();
    for side in sides {
        text += &format!("\n{}: {}", side.reviewer, side.text);
    }
    text
}
