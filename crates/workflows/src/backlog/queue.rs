//! Where the loop stands: the commit to build on, and the entry to take next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::input::over_limit;
use countersign_core::{Digest, Error, Oid, Result};

use super::context::LoopContext;
use super::entries::{self, BacklogEntry};
use super::evidence::SkippedEntry;
use super::history;
use super::unpushed::{Freshness, StartPoint, ensure_pushable};
use super::waiting::WaitingRun;

const UNPUSHED: &str = "it was added or changed in a commit that is not pushed";

/// The backlog as the next cycle finds it.
pub(super) struct Queue {
    pub(super) start: StartPoint,
    /// The commit to build on. It contains `start` and all that is on the loop's branch.
    pub(super) commit: Oid,
    /// The tips of the loop's branches in this repository, by name.
    pub(super) local_tips: BTreeMap<String, Oid>,
    /// The tips of the loop's branches on the remote, by name.
    pub(super) remote_tips: BTreeMap<String, Oid>,
    /// The text of the backlog at `commit`.
    pub(super) backlog: String,
    pub(super) entries: Vec<BacklogEntry>,
    pub(super) next: Option<BacklogEntry>,
    /// The folder of an earlier run of `next`, whose flags a person has accepted.
    pub(super) accepted_run: Option<PathBuf>,
    pub(super) skipped: Vec<SkippedEntry>,
}

pub(super) fn load(context: &LoopContext, freshness: Freshness) -> Result<Queue> {
    let LoopContext { branches, policy, .. } = context;
    let local_tips = branches.tips(&policy.branch, None)?;
    let remote_tips = match &policy.remote {
        Some(remote) => branches.tips(&policy.branch, Some(remote))?,
        None => BTreeMap::new(),
    };
    let start = StartPoint::find(context, freshness, &remote_tips)?;
    if let Some(tip) = local_tips.get(&policy.branch) {
        ensure_pushable(context, &policy.branch, tip, &start)?;
    }
    let mut commit = start.commit.clone();
    for tips in [&local_tips, &remote_tips] {
        if let Some(tip) = tips.get(&policy.branch) {
            commit = branches
                .join(tip, &commit, (&policy.backlog, entries::merge_ticks))
                .map_err(|error| error.within(format!("{} and HEAD", policy.branch)))?;
        }
    }
    if start.leaves_commits_out && branches.read(&commit, &policy.backlog)?.is_none() {
        let message = format!("{} is in no commit that is pushed", policy.backlog.display());
        return Err(Error::invalid(message, "Commit and push it."));
    }
    let backlog = read_backlog(context, &commit)?;
    check_for_typos(context, &backlog, &commit)?;
    let mut queue = Queue {
        start,
        commit,
        local_tips,
        remote_tips,
        entries: entries::parse(&backlog),
        backlog,
        next: None,
        accepted_run: None,
        skipped: Vec::new(),
    };
    queue.choose_next(context)?;
    Ok(queue)
}

impl Queue {
    /// Sets `next`, `accepted_run` and `skipped`. An entry whose run only has to be finished goes
    /// first. Otherwise the smallest is taken, and entries without a size come last.
    fn choose_next(&mut self, context: &LoopContext) -> Result<()> {
        let history = history::read(&context.policy);
        let unpushed = entries_changed_since(context, &self.start)?;
        let mut skipped = Vec::new();
        for id in &unpushed {
            if !self.has_entry(id) {
                skipped.push(SkippedEntry { id: id.clone(), reason: UNPUSHED.to_owned() });
            }
        }
        let done = self.entries.iter().filter(|entry| entry.is_done);
        let done: BTreeSet<&String> = done.map(|entry| &entry.id).collect();
        let mut open = Vec::new();
        let mut accepted = Vec::new();
        for entry in self.entries.iter().filter(|entry| !entry.is_done) {
            let waiting = WaitingRun::find(context, &history, entry);
            let reason =
                self.reason_to_skip(context, entry, &unpushed, &done).or_else(|| match &waiting {
                    Some(WaitingRun::Undecided(reason)) => Some(reason.clone()),
                    _ => history::reason_to_set_aside(&context.policy, &history, entry),
                });
            if let Some(reason) = reason {
                skipped.push(SkippedEntry { id: entry.id.clone(), reason });
            } else if let Some(WaitingRun::Accepted(dir)) = waiting {
                accepted.push((entry, dir));
            } else {
                open.push(entry);
            }
        }
        if let Some((entry, dir)) = accepted.into_iter().next() {
            self.next = Some(entry.clone());
            self.accepted_run = Some(dir);
        } else {
            let smallest = open.into_iter().min_by_key(|entry| entry.lines.unwrap_or(u64::MAX));
            self.next = smallest.cloned();
        }
        self.skipped = skipped;
        Ok(())
    }

    /// Why `entry` cannot be taken, going by the backlog and the branches but not by the history.
    fn reason_to_skip(
        &self,
        context: &LoopContext,
        entry: &BacklogEntry,
        unpushed: &BTreeSet<String>,
        done: &BTreeSet<&String>,
    ) -> Option<String> {
        if entry.is_for_people {
            return Some("it is for people only".to_owned());
        }
        if unpushed.contains(&entry.id) {
            return Some(UNPUSHED.to_owned());
        }
        if entry.is_struck_out {
            return Some("it is struck out".to_owned());
        }
        let held = context.policy.held_branch(&entry.id);
        if self.local_tips.contains_key(&held) || self.remote_tips.contains_key(&held) {
            return Some(format!("it waits for a person on the branch {held}"));
        }
        let needed = entry.needs.iter().find(|id| !done.contains(id))?;
        let state = if self.has_entry(needed) { "not done" } else { "no entry of the backlog" };
        Some(format!("it needs {needed}, which is {state}"))
    }

    fn has_entry(&self, id: &str) -> bool {
        self.entries.iter().any(|entry| entry.id == id)
    }
}

fn read_backlog(context: &LoopContext, commit: &Oid) -> Result<String> {
    let file = &context.policy.backlog;
    let Some(bytes) = context.branches.read(commit, file)? else {
        let message = format!("{} is not committed", file.display());
        return Err(Error::invalid(message, "Commit it, or name another `backlog` under [loop]."));
    };
    let limit = context.session.environment.limits.document_bytes;
    if bytes.len() > limit {
        return Err(over_limit("the size of the backlog", "document_bytes", limit));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => {
            let message = format!("{} is not UTF-8 text", file.display());
            Err(Error::invalid(message, "Save it as UTF-8, and commit it."))
        }
    }
}

/// Refuses a backlog with an invisible mistake, and warns of likely ones in it and in the policy.
fn check_for_typos(context: &LoopContext, backlog: &str, commit: &Oid) -> Result<()> {
    let LoopContext { session, branches, policy } = context;
    let file = policy.backlog.display();
    if let Some(line) = entries::line_with_no_break_space(backlog) {
        let message = format!("{file}, line {line}: a no-break space hides this entry");
        return Err(Error::invalid(message, "Type ordinary spaces around its checkbox."));
    }
    for warning in policy.unmatched_pattern_warnings(&branches.files(commit)?) {
        session.environment.warn(warning);
    }
    if let Some(line) = entries::line_with_malformed_checkbox(backlog) {
        let warning = format!("{file}, line {line}, is no entry. Begin it with `- [ ] `.");
        session.environment.warn(warning);
    }
    Ok(())
}

/// The ids of the open entries that the user's unpushed commits add, rewrite, tick or remove.
fn entries_changed_since(context: &LoopContext, start: &StartPoint) -> Result<BTreeSet<String>> {
    if !start.leaves_commits_out {
        return Ok(BTreeSet::new());
    }
    let pushed = open_entries_at(context, &start.commit)?;
    let local = open_entries_at(context, &context.branches.head()?)?;
    Ok(pushed.symmetric_difference(&local).map(|(_, id)| id.clone()).collect())
}

/// The fingerprint and the id of each entry that is not ticked at `commit`.
fn open_entries_at(context: &LoopContext, commit: &Oid) -> Result<BTreeSet<(Digest, String)>> {
    let bytes = context.branches.read(commit, &context.policy.backlog)?.unwrap_or_default();
    let entries = entries::parse(&String::from_utf8_lossy(&bytes));
    let open = entries.into_iter().filter(|entry| !entry.is_done);
    Ok(open.map(|entry| (entry.fingerprint(), entry.id)).collect())
}
