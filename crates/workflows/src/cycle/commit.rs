//! The cycle's one commit, its push, and the merge command.

use std::path::Path;
use std::time::Duration;

use countersign_core::text::{excerpt, printable, shorten};
use countersign_core::{Code, Error, Oid, Result};
use countersign_run::Run;
use countersign_shell::{Purpose, strict_argv};

use super::backlog::Entry;
use super::published::Start;
use super::queue::Queue;
use super::{Evidence, ExitReason, Loop};

const TYPES: [&str; 11] =
    ["feat", "fix", "docs", "test", "refactor", "perf", "style", "build", "ci", "chore", "revert"];
const MERGE_TIMEOUT: Duration = Duration::from_secs(1800);

/// The first line of a Conventional Commit.
fn subject(title: &str, scope: Option<&str>, files: &[String]) -> String {
    let own = title
        .split_once(": ")
        .filter(|(prefix, _)| TYPES.contains(&prefix.split(['(', '!']).next().unwrap_or_default()));
    let is_prose = |file: &String| {
        Path::new(file)
            .extension()
            .is_some_and(|ending| ["md", "rst", "adoc"].iter().any(|known| ending == *known))
    };
    let kind = match &*title.split(' ').next().unwrap_or_default().to_lowercase() {
        _ if files.iter().all(is_prose) => "docs",
        "fix" | "mend" | "correct" | "repair" => "fix",
        "add" | "implement" | "support" => "feat",
        _ => "chore",
    };
    let scope =
        scope.map(|scope| format!("({})", scope.replace(['(', ')', '\n'], ""))).unwrap_or_default();
    // A capital that starts a name such as README stays.
    let is_word = title.chars().nth(1).is_some_and(char::is_lowercase);
    let words: String = title
        .chars()
        .enumerate()
        .map(|(at, c)| if at == 0 && is_word { c.to_ascii_lowercase() } else { c })
        .collect();
    let words = if words.is_empty() { "do an entry of the backlog" } else { &words };
    shorten(&printable(&own.map_or(format!("{kind}{scope}: {words}"), |_| title.to_owned())), 72)
}

impl Loop<'_> {
    pub(super) fn catch_up(&self, remote: &str) -> Result<()> {
        self.branches.fetch(remote, &self.policy.branch)?;
        for (branch, kept) in self.branches.follow_withdrawals(remote, &self.policy.branch)? {
            self.session.environment.warn(format!(
                "{branch} was deleted or rewound on {remote}, and now here too. What it had is at {kept}."
            ));
        }
        Ok(())
    }

    /// Pushes what an earlier cycle committed and could not push.
    pub(super) fn push_arrears(&self, queue: &Queue) -> Result<()> {
        let (policy, head) = (&self.policy, self.branches.head()?);
        let Some(remote) = &policy.remote else { return Ok(()) };
        let is_ours =
            |name: &String| *name == policy.branch || name.starts_with(&policy.held_branch(""));
        for (branch, tip) in queue.local.iter().filter(|(name, _)| is_ours(name)) {
            let is_behind = queue.remote.get(branch).map_or(Ok(true), |theirs| {
                Ok::<_, Error>(
                    *branch == policy.branch
                        && theirs != tip
                        && self.branches.contains(tip, theirs)?,
                )
            })?;
            if !is_behind || self.branches.contains(&head, tip)? {
                continue;
            }
            match self.ensure_pushable(branch, tip, &queue.start) {
                Ok(()) => self.branches.push(remote, branch, tip)?,
                Err(error) => self.session.environment.warn(format!("{error}. It is not pushed.")),
            }
        }
        Ok(())
    }

    pub(super) fn commit(
        &self,
        run: &mut Run,
        entry: &Entry,
        queue: &Queue,
        evidence: &mut Evidence,
    ) -> Result<()> {
        let (policy, state) = (&self.policy, run.state());
        if let Some(switch) = self.switches().into_iter().next() {
            (evidence.exit_reason, evidence.held) = (None, false);
            evidence.refuse(switch);
            return Ok(());
        }
        let reviews: String = evidence
            .reviews
            .iter()
            .map(|review| format!("\nCountersign-Reviewer: {}", review.model))
            .collect();
        let message = format!(
            "{}\n\n{}\n\nBacklog-Entry: {}\nCountersign-Run: {}\nCountersign-Worker: {}{reviews}",
            subject(&entry.title, policy.domain.as_deref(), &state.case()?.report.change.files),
            printable(&entry.text),
            entry.id,
            state.setup().run,
            state.worker()?.id,
        );
        let branch =
            if evidence.held { policy.held_branch(&entry.id) } else { policy.branch.clone() };
        let commit = run.deliver(&branch, queue.local.get(&branch), &message)?;
        evidence.exit_reason.get_or_insert(ExitReason::Completed);
        (evidence.branch, evidence.head_sha) = (Some(branch.clone()), Some(commit.clone()));
        if let Err(error) = self.publish(&branch, &commit, entry, &queue.start, evidence) {
            evidence.refuse(
                ExitReason::Completed
                    .because(error.message, format!("The commit is on {branch}. {}", error.hint)),
            );
        }
        Ok(())
    }

    fn publish(
        &self,
        branch: &str,
        commit: &Oid,
        entry: &Entry,
        start: &Start,
        evidence: &mut Evidence,
    ) -> Result<()> {
        if let Some(remote) = &self.policy.remote {
            self.ensure_pushable(branch, commit, start)?;
            self.branches.push(remote, branch, commit)?;
            evidence.pushed = true;
        }
        let Some(merge) =
            self.policy.merge.as_ref().filter(|_| !evidence.held && self.switches().is_empty())
        else {
            return Ok(());
        };
        let (host, root) = (&self.session.environment.host, self.policy.source.artifact_root());
        (self.session.environment.progress)(countersign_session::Progress::Command(
            merge, "to merge",
        ));
        let variables = [
            ("COUNTERSIGN_BRANCH", branch),
            ("COUNTERSIGN_COMMIT", commit.as_str()),
            ("COUNTERSIGN_SLICE", &entry.id),
        ];
        let private = self.private_commits(commit, start)?;
        let guard =
            if private.is_empty() { None } else { Some(self.branches.guard_pushes(&private)?) };
        let argv = strict_argv(merge, Purpose::Work)?;
        let process = host
            .users_own(&host.find(&argv[0], &root)?, &root)
            .args(&argv[1..])
            .envs(variables)
            .envs(guard.iter().flat_map(|guard| guard.variables.clone()));
        let output = process.merge_streams().timeout(MERGE_TIMEOUT).run()?;
        evidence.merge_driven = output.succeeded();
        if output.succeeded() {
            return Ok(());
        }
        let said = host.secrets.redact(&output.stdout.text());
        Err(Error::new(
            Code::CommandCannotRun,
            format!("`{merge}` {}: {}", output.ending, excerpt(&said, 600)),
            "Merge it yourself.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subject_is_conventional() {
        let check = |title, scope, file: &str| subject(title, scope, &[file.to_owned()]);
        assert_eq!(
            check("Fix the rounding", Some("billing"), "a.py"),
            "fix(billing): fix the rounding"
        );
        assert_eq!(check("README needs a title", None, "README.md"), "docs: README needs a title");
        assert_eq!(check("perf(db): cache it", Some("billing"), "a.py"), "perf(db): cache it");
        assert_eq!(check("Note: trim it", None, "a.py"), "chore: note: trim it");
    }
}
