//! Where the loop stands: the commit to build on, and the entry to take next.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::input::over_limit;
use countersign_core::{Error, Oid, Result};

use super::backlog::{self, Entry};
use super::{Loop, Skipped};

pub(super) struct Queue {
    /// It contains HEAD and all that earlier cycles have put on the loop's branch.
    pub(super) commit: Oid,
    pub(super) local: BTreeMap<String, Oid>,
    pub(super) remote: BTreeMap<String, Oid>,
    pub(super) backlog: String,
    pub(super) entries: Vec<Entry>,
    pub(super) next: Option<Entry>,
    pub(super) skipped: Vec<Skipped>,
}

impl Loop<'_> {
    pub(super) fn queue(&self) -> Result<Queue> {
        let (policy, branches) = (&self.policy, &self.branches);
        let local = branches.tips(&policy.branch, None)?;
        let remote = policy
            .remote
            .as_ref()
            .map(|remote| branches.tips(&policy.branch, Some(remote)))
            .transpose()?
            .unwrap_or_default();
        let tips = [local.get(&policy.branch), remote.get(&policy.branch)];
        let join =
            |commit, tip| branches.join(tip, &commit, (&policy.backlog, backlog::with_ticks));
        let commit = tips.into_iter().flatten().try_fold(branches.head()?, join);
        let commit = commit.map_err(|error| error.within(format!("{} and HEAD", policy.branch)))?;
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
            self.context.machine.warn(text);
        }
        let (entries, history) = (backlog::parse(&backlog), self.history());
        let done: BTreeSet<&String> =
            entries.iter().filter(|entry| entry.is_done).map(|entry| &entry.id).collect();
        let (mut open, mut skipped) = (Vec::new(), Vec::new());
        for entry in entries.iter().filter(|entry| !entry.is_done) {
            let held = policy.held_branch(&entry.id);
            let reason = if entry.is_for_people {
                Some("it is for people only".to_owned())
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
            } else {
                self.set_aside(&history, entry)
            };
            match reason {
                Some(reason) => skipped.push(Skipped { id: entry.id.clone(), reason }),
                None => open.push(entry),
            }
        }
        let next = open.into_iter().min_by_key(|entry| entry.lines.unwrap_or(u64::MAX)).cloned();
        Ok(Queue { commit, local, remote, backlog, entries, next, skipped })
    }

    fn backlog_at(&self, commit: &Oid) -> Result<String> {
        let (file, limit) = (&self.policy.backlog, self.context.machine.limits.document_bytes);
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
