//! Decides what a script, as it is written, does with the exit code of each command.

use crate::kind;
use crate::purpose::Purpose;
use crate::script::Script;
use crate::syntax::{ListOperator, Pipeline, descendants};

/// What the script does with a command's exit code.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExitCodeUse {
    /// The code becomes that of what is around the command, or the script deals with it.
    Used,
    /// The code chooses a branch, and either answer may be the good one.
    Tested,
    /// Nothing reads the code.
    Lost,
    /// The script says that the code does not matter, as in `rm x || true; tests`.
    Ignored,
}

/// Where the output of a substitution such as `$(...)` goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Substitution {
    /// Into an assignment, which takes on its exit code.
    Assigned,
    /// Into a word, so that nothing reads its exit code, as in `test -z "$(a | b)"`.
    Argument,
}

/// Where in the script a command stands.
#[derive(Clone, Copy)]
pub(super) struct CommandContext {
    pub(super) exit_code: ExitCodeUse,
    pub(super) in_subshell: bool,
    /// The innermost substitution around the command.
    pub(super) substitution: Option<Substitution>,
}

impl CommandContext {
    /// The context of the script as a whole.
    pub(super) const TOP: Self =
        Self { exit_code: ExitCodeUse::Used, in_subshell: false, substitution: None };

    /// This context with another use of the exit code. Nothing inside an ignored command counts.
    pub(super) fn with(self, exit_code: ExitCodeUse) -> Self {
        if self.exit_code == ExitCodeUse::Ignored { self } else { Self { exit_code, ..self } }
    }

    pub(super) fn subshell(self) -> Self {
        Self { in_subshell: true, ..self.with(ExitCodeUse::Used) }
    }
}

/// Whether `list` begins as in `tests && break`, and nothing later looks at how the loop ended.
pub(super) fn is_retried_check(script: &Script, purpose: Purpose, list: &[Pipeline]) -> bool {
    let [first, second, ..] = list else { return false };
    purpose == Purpose::Check
        && first.operator == Some(ListOperator::And)
        && script.command(second.last().node).program() == "break"
        && !script.has_check_after(first.range().end)
}

/// What becomes of the exit code of the first pipeline in `list`. `None` if it is passed on as that
/// of the whole list.
pub(super) fn use_of_first(
    script: &Script,
    purpose: Purpose,
    list: &[Pipeline],
) -> Option<ExitCodeUse> {
    let [first, second, ..] = list else { return None };
    if first.operator == Some(ListOperator::And) && is_condition(script, purpose, first, second) {
        return Some(ExitCodeUse::Tested);
    }
    let before_or = list.iter().position(|pipeline| pipeline.operator == Some(ListOperator::Or))?;
    let fallback = list.get(before_or + 1)?;
    if !fallback.stages.iter().all(|stage| script.is_passive(stage.node)) {
        Some(ExitCodeUse::Used)
    } else if purpose == Purpose::Work || script.has_check_after(fallback.range().end) {
        Some(ExitCodeUse::Ignored)
    } else {
        Some(ExitCodeUse::Lost)
    }
}

/// Whether `first && second` is a short way to write an `if`.
fn is_condition(script: &Script, purpose: Purpose, first: &Pipeline, second: &Pipeline) -> bool {
    let next = script.command(second.last().node);
    // In work, `cat old && echo found` asks a question too.
    let is_incidental = purpose == Purpose::Work
        && first.stages.len() == 1
        && !script.command(first.last().node).could_be_a_check();
    let has_more_to_do = purpose == Purpose::Work
        || script.has_check_after(first.range().end)
        || matches!(next.program(), "break" | "continue")
        || !script.is_passive(second.last().node);
    (script.is_question(first) || next.is_jump() || is_incidental) && has_more_to_do
}

/// Whether a failure of `pipeline` must be remembered when the script loses its exit code. That of
/// a compound command is remembered at the commands inside it.
pub(super) fn needs_counting(script: &Script, purpose: Purpose, pipeline: &Pipeline) -> bool {
    if pipeline.stages.len() > 1 || pipeline.negation.is_some() {
        return true;
    }
    let node = pipeline.last().node;
    match node.kind() {
        kind::COMMAND => {
            let command = script.command(node);
            let only_shows = purpose == Purpose::Work && command.is_passive();
            !command.may_fail() && !only_shows
        }
        kind::SUBSHELL | kind::TEST_COMMAND => true,
        kind::VARIABLE_ASSIGNMENT | kind::VARIABLE_ASSIGNMENTS => {
            let last = descendants(node).into_iter().rfind(|inner| inner.kind() == kind::COMMAND);
            last.is_some_and(|command| !script.command(command).is_question())
        }
        _ => false,
    }
}
