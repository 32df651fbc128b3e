//! Short phrases for counts, costs, times and statuses.

use std::path::Path;

use countersign_core::finding::Tally;
use countersign_core::proof::Proof;
use countersign_core::state::RunStatus;
use countersign_core::text::{list, name};
use countersign_core::usage::Usage;
use countersign_core::{Code, Error};
use countersign_report::terminal::row;
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub(crate) fn test_counts(tests: &Tally) -> String {
    if tests.runners.is_empty() {
        return "no test results".to_owned();
    }
    let Tally { passed, failed, skipped, .. } = tests;
    format!("{passed} passed, {failed} failed, {skipped} skipped ({})", list(&tests.runners, 10))
}

pub(crate) fn cost(usage: &Usage) -> String {
    let tokens = match usage.input_tokens.zip(usage.output_tokens) {
        Some((input, output)) => format!("{input} tokens in, {output} out"),
        None => "tokens unknown".to_owned(),
    };
    match usage.cost_usd {
        Some(dollars) => format!("{tokens}; ${dollars:.4}"),
        None => format!("{tokens}; cost unknown"),
    }
}

/// A run's status, and for a BLOCKED one whether its work is held or was rejected.
pub(crate) fn status_in_words(status: RunStatus, blockers: &[Error]) -> String {
    name(&status) + blocked_remark(blockers)
}

/// The words that follow the status of a run whose work is held or was rejected.
pub(crate) fn blocked_remark(blockers: &[Error]) -> &'static str {
    let has = |code| blockers.iter().any(|blocker| blocker.code == code);
    if has(Code::Rejected) {
        ", rejected"
    } else if has(Code::Held) || has(Code::HumanHold) {
        ", held"
    } else {
        ""
    }
}

pub(crate) fn local_time(moment: Timestamp) -> String {
    moment.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// A path as one word of a command that the user can paste into a shell.
pub(crate) fn shell_quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

/// Words as a command that the user can paste into a shell.
pub(crate) fn shell_command(words: &[impl AsRef<str>]) -> String {
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

/// The row of a summary that gives the proof, if there is one.
pub(crate) fn proof_row(proof: Option<&Proof>) -> String {
    proof.map_or(String::new(), |proof| row("proof", &proof.in_words().join("\n")))
}
