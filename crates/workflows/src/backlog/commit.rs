//! The cycle's one commit, and its message.

use std::path::Path;

use countersign_core::Result;
use countersign_core::state::RunState;
use countersign_core::text::{printable, shorten};
use countersign_run::Run;

use super::context::LoopContext;
use super::entries::BacklogEntry;
use super::evidence::{CycleEvidence, ExitReason, ReviewerVote};
use super::publish::push_and_merge;
use super::queue::Queue;

/// The types of a Conventional Commit.
const COMMIT_TYPES: [&str; 11] =
    ["feat", "fix", "docs", "test", "refactor", "perf", "style", "build", "ci", "chore", "revert"];
const PROSE_EXTENSIONS: [&str; 3] = ["md", "rst", "adoc"];
const MAX_SUBJECT_CHARS: usize = 72;

/// Commits the run's signed tree, and then pushes and merges it as the policy says. A kill switch
/// that has appeared since the run's last step still prevents the commit.
pub(super) fn commit_and_publish(
    context: &LoopContext,
    run: &mut Run,
    entry: &BacklogEntry,
    queue: &Queue,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    let policy = &context.policy;
    if let Some(switch) = context.active_kill_switches().into_iter().next() {
        // The switch replaces any earlier exit reason.
        evidence.exit_reason = None;
        evidence.held = false;
        evidence.refuse(switch);
        return Ok(());
    }
    let message = commit_message(entry, policy.domain.as_deref(), run.state(), &evidence.reviews)?;
    let branch = if evidence.held { policy.held_branch(&entry.id) } else { policy.branch.clone() };
    let commit = run.deliver(&branch, queue.local_tips.get(&branch), &message)?;
    evidence.exit_reason.get_or_insert(ExitReason::Completed);
    evidence.branch = Some(branch.clone());
    evidence.head_sha = Some(commit.clone());
    if let Err(error) = push_and_merge(context, &branch, &commit, entry, &queue.start, evidence) {
        let hint = format!("The commit is on {branch}. {}", error.hint);
        evidence.refuse(ExitReason::Completed.because(error.message, hint));
    }
    Ok(())
}

fn commit_message(
    entry: &BacklogEntry,
    scope: Option<&str>,
    state: &RunState,
    reviews: &[ReviewerVote],
) -> Result<String> {
    let mut message = format!(
        "{}\n\n{}\n\nBacklog-Entry: {}\nCountersign-Run: {}\nCountersign-Worker: {}",
        subject(&entry.title, scope, &state.verdict_inputs()?.report.change.files),
        printable(&entry.text),
        entry.id,
        state.setup().run,
        state.worker()?.id,
    );
    for review in reviews {
        message += &format!("\nCountersign-Reviewer: {}", review.model);
    }
    Ok(message)
}

/// The first line of a Conventional Commit, for an entry with this `title` that changed `files`.
fn subject(title: &str, scope: Option<&str>, files: &[String]) -> String {
    if is_conventional(title) {
        return shorten(&printable(title), MAX_SUBJECT_CHARS);
    }
    let mut subject = commit_type(title, files).to_owned();
    if let Some(scope) = scope {
        subject += &format!("({})", scope.replace(['(', ')', '\n'], ""));
    }
    subject += &format!(": {}", description(title));
    shorten(&printable(&subject), MAX_SUBJECT_CHARS)
}

/// Whether `title` already starts as `fix: ` or `perf(db): ` does.
fn is_conventional(title: &str) -> bool {
    let Some((prefix, _)) = title.split_once(": ") else { return false };
    COMMIT_TYPES.contains(&prefix.split(['(', '!']).next().unwrap_or_default())
}

fn commit_type(title: &str, files: &[String]) -> &'static str {
    if files.iter().all(|file| is_prose(Path::new(file))) {
        return "docs";
    }
    let first_word = title.split(' ').next().unwrap_or_default().to_lowercase();
    match first_word.as_str() {
        "fix" | "mend" | "correct" | "repair" => "fix",
        "add" | "implement" | "support" => "feat",
        _ => "chore",
    }
}

fn is_prose(file: &Path) -> bool {
    file.extension().is_some_and(|found| PROSE_EXTENSIONS.iter().any(|known| found == *known))
}

/// The title with a small first letter, unless that starts a name such as README.
fn description(title: &str) -> String {
    let mut chars = title.chars();
    let Some(first) = chars.next() else { return "do an entry of the backlog".to_owned() };
    let rest = chars.as_str();
    if rest.starts_with(char::is_lowercase) {
        format!("{}{rest}", first.to_ascii_lowercase())
    } else {
        title.to_owned()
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
