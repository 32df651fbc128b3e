//! Merges all reviewers' findings into the review's own, and puts those in order.
//!
//! This is a pure function of the findings and the lead's answers about them. It works out which
//! findings belong together, and `group` turns each such set into one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::document::Document;
use super::group::FindingGroup;
use super::lens_reply::LocatedFinding;
use super::outcome::ReviewFinding;
use super::reconcile::{ReconcileReply, candidate_id};

/// Merges `findings`, sorts them with the gravest first, and numbers them from `f1`.
pub(super) fn synthesise(
    findings: &[LocatedFinding],
    reply: &ReconcileReply,
    document: &Document,
) -> Vec<ReviewFinding> {
    let index_of: BTreeMap<String, usize> =
        (0..findings.len()).map(|index| (candidate_id(index), index)).collect();
    let same = resolve_ids(&reply.same, &index_of);
    let opposed = resolve_ids(&reply.opposed, &index_of);

    let mut merged = Vec::new();
    for indices in group_indices(findings, same.iter().chain(&opposed)) {
        let mut remedies = Vec::new();
        for remedy in &reply.remedies {
            if let Some(index) = index_of.get(&remedy.id)
                && indices.contains(index)
            {
                remedies.push((&findings[*index], remedy));
            }
        }
        let group = FindingGroup {
            members: indices.iter().map(|index| &findings[*index]).collect(),
            remedies,
            is_contradiction: opposed.iter().flatten().any(|index| indices.contains(index)),
            is_unreconciled: reply.is_missing,
            document,
        };
        merged.push(group.merge());
    }
    merged.sort_by_key(|finding| {
        (finding.severity, finding.finding_type, Reverse(finding.confidence), finding.line)
    });
    for (index, finding) in merged.iter_mut().enumerate() {
        finding.id = format!("f{}", index + 1);
    }
    merged
}

/// Turns the lead's sets of ids into sets of indices. Ids that it has made up are dropped, and so
/// are sets that are left with fewer than two findings.
fn resolve_ids(sets: &[Vec<String>], index_of: &BTreeMap<String, usize>) -> Vec<BTreeSet<usize>> {
    let mut resolved = Vec::new();
    for ids in sets {
        let indices: BTreeSet<usize> =
            ids.iter().filter_map(|id| index_of.get(id).copied()).collect();
        if indices.len() > 1 {
            resolved.push(indices);
        }
    }
    resolved
}

/// Divides the indices of `findings` into groups. Two findings share a group if they are in one
/// place or in one of the `linked` sets, directly or by way of others.
fn group_indices<'a>(
    findings: &[LocatedFinding],
    linked: impl Iterator<Item = &'a BTreeSet<usize>>,
) -> Vec<Vec<usize>> {
    // Findings with the same label are in one group.
    let mut labels: Vec<usize> = (0..findings.len()).collect();
    for (index, finding) in findings.iter().enumerate() {
        for (earlier_index, earlier) in findings[..index].iter().enumerate() {
            if finding.is_at(&earlier.raw.section, &earlier.places) {
                join_groups(&mut labels, earlier_index, index);
            }
        }
    }
    for set in linked {
        for (one, next) in set.iter().zip(set.iter().skip(1)) {
            join_groups(&mut labels, *one, *next);
        }
    }
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    for (index, label) in labels.into_iter().enumerate() {
        groups.entry(label).or_default().push(index);
    }
    groups.into_values().collect()
}

/// Gives the whole group of the finding `other` the label of the finding `one`.
fn join_groups(labels: &mut [usize], one: usize, other: usize) {
    let kept = labels[one];
    let replaced = labels[other];
    if kept == replaced {
        return;
    }
    for label in labels {
        if *label == replaced {
            *label = kept;
        }
    }
}

#[cfg(test)]
#[path = "synthesis_tests.rs"]
mod tests;
