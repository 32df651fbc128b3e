//! Where the loop stands: the commit to build on, and the entry to take next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::input::over_limit;
use countersign_core::{Error, Oid, Result};

use super::backlog::{self, Entry};
use super::published::{Freshness, Start};
use super::waiting::Waiting;
use super::{Loop, Skipped};

const UNPUSHED: &str = "it was added or changed in a commit that is not pushed";

pub(super) struct Queue {
    pub(super) start: Start,
    /// It contains the start and all that earlier cycles have put on the loop's branch.
    pub(super) commit: Oid,
    pub(super) local: BTreeMap<String, Oid>,
    pub(super) remote: BTreeMap<String, Oid>,
    pub(super) backlog: String,
    pub(super) entries: Vec<Entry>,
    pub(super) next: Option<Entry>,
    /// The run of `next`, if it has one whose flags a person has accepted.
    pub(super) accepted_run: Option<PathBuf>,
    pub(super) skipped: Vec<Skipped>,
}

impl Loop<'_> {
    pub(super) fn queue(&self, freshness: Freshness) -> Result<Queue> {
        let (policy, branches) = (&self.policy, &self.branches);
        let local = branches.tips(&policy.branch, None)?;
        let remote = policy
            .remote
            .as_ref()
            .map(|remote| branches.tips(&policy.branch, Some(remote)))
            .transpose()?
            .unwrap_or_default();
        let start = self.start(freshness, &remote)?;
        if let Some(tip) = local.get(&policy.branch) {
            self.ensure_pushable(&policy.branch, tip, &start)?;
        }
        let tips = [local.get(&policy.branch), remote.get(&policy.branch)];
        let join =
            |commit, tip| branches.join(tip, &commit, (&policy.backlog, backlog::with_ticks));
        let commit = tips.into_iter().flatten().try_fold(start.commit.clone(), join);
        let commit = commit.map_err(|error| error.within(format!("{} and HEAD", policy.branch)))?;
        if start.leaves_commits_out && branches.read(&commit, &policy.backlog)?.is_none() {
            let message = format!("{} is in no commit that is pushed", policy.backlog.display());
            return Err(Error::invalid(message, "Commit and push it."));
        }
        let backlog = self.backlog_at(&commit)?;
        if let Some(line) = backlog::spoilt_checkbox(&backlog) {
            let file = policy.backlog.display();
            let message = format!("{file}, line {line}: a no-break space hides this entry");
            return Err(Error::invalid(message, "Type ordinary spaces around its checkbox."));
        }
        let doubts = backlog::malformed_checkbox(&backlog).map(|line| {
            format!(
                "{}, line {line}, is no entry. Begin it with `- [ ] `.",
                policy.backlog.display()
            )
        });
        for text in policy.idle_patterns(&branches.files(&commit)?).chain(doubts) {
            self.session.environment.warn(text);
        }
        let (entries, history) = (backlog::parse(&backlog), self.history());
        let done: BTreeSet<&String> =
            entries.iter().filter(|entry| entry.is_done).map(|entry| &entry.id).collect();
        let (mut open, mut skipped) = (Vec::new(), Vec::new());
        let mut accepted = Vec::new();
        let unpushed = self.entries_changed_since(&start)?;
        for id in unpushed.iter().filter(|id| !entries.iter().any(|entry| entry.id == **id)) {
            skipped.push(Skipped { id: id.clone(), reason: UNPUSHED.to_owned() });
        }
        for entry in entries.iter().filter(|entry| !entry.is_done) {
            let held = policy.held_branch(&entry.id);
            let waiting = self.waiting(&history, entry);
            let reason = if entry.is_for_people {
                Some("it is for people only".to_owned())
            } else if unpushed.contains(&entry.id) {
                Some(UNPUSHED.to_owned())
            } else if entry.is_struck_out {
                Some("it is struck out".to_owned())
            } else if local.contains_key(&held) || remote.contains_key(&held) {
                Some(format!("it waits for a person on the branch {held}"))
            } else if let Some(needed) = entry.needs.iter().find(|id| !done.contains(id)) {
                let is_entry = entries.iter().any(|other| other.id == *needed);
                Some(format!(
                    "it needs {needed}, which is {}",
                    if is_entry { "not done" } else { "no entry of the backlog" }
                ))
            } else if let Some(Waiting::ForAPerson(reason)) = &waiting {
                Some(reason.clone())
            } else {
                self.set_aside(&history, entry)
            };
            match (reason, waiting) {
                (Some(reason), _) => skipped.push(Skipped { id: entry.id.clone(), reason }),
                (None, Some(Waiting::Accepted(run))) => accepted.push((entry, run)),
                (None, _) => open.push(entry),
            }
        }
        let smallest = open.into_iter().min_by_key(|entry| entry.lines.unwrap_or(u64::MAX));
        let (next, accepted_run) = match accepted.into_iter().next() {
            Some((entry, run)) => (Some(entry.clone()), Some(run)),
            None => (smallest.cloned(), None),
        };
        Ok(Queue { start, commit, local, remote, backlog, entries, next, accepted_run, skipped })
    }

    /// The ids of the open entries that the user's unpushed commits add, rewrite, tick or remove.
    fn entries_changed_since(&self, start: &Start) -> Result<BTreeSet<String>> {
        if !start.leaves_commits_out {
            return Ok(BTreeSet::new());
        }
        let open_at = |commit: &Oid| -> Result<BTreeSet<_>> {
            let bytes = self.branches.read(commit, &self.policy.backlog)?.unwrap_or_default();
            let entries = backlog::parse(&String::from_utf8_lossy(&bytes));
            let open = entries.into_iter().filter(|entry| !entry.is_done);
            Ok(open.map(|entry| (entry.fingerprint(), entry.id)).collect())
        };
        let (pushed, local) = (open_at(&start.commit)?, open_at(&self.branches.head()?)?);
        Ok(pushed.symmetric_difference(&local).map(|(_, id)| id.clone()).collect())
    }

    fn backlog_at(&self, commit: &Oid) -> Result<String> {
        let (file, limit) = (&self.policy.backlog, self.session.environment.limits.document_bytes);
        let missing = || {
            Error::invalid(
                format!("{} is not committed", file.display()),
                "Commit it, or name another `backlog` under [loop].",
            )
        };
        let bytes = self.branches.read(commit, file)?.ok_or_else(missing)?;
        if bytes.len() > limit {
            return Err(over_limit("the size of the backlog", "document_bytes", limit));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| {
            Error::invalid(
                format!("{} is not UTF-8 text", file.display()),
                "Save it as UTF-8, and commit it.",
            )
        })
    }
}
