//! Refuses the commands whose failures cannot be made to count.

use countersign_core::{Code, Error, Result};

use crate::kind;
use crate::purpose::Purpose;
use crate::script::Script;
use crate::syntax::{Stage, words_of};

pub(super) fn refusal(reason: &str) -> Error {
    Error::new(
        Code::CommandCannotRun,
        format!("a part of it could fail unnoticed, as {reason}"),
        "Write it as plain `sh`, or move it into a script file that exits non-zero on any failure.",
    )
}

/// Refuses a simple command that runs other commands where they cannot be rewritten.
pub(super) fn refuse_hidden_commands(
    script: &Script,
    stage: &Stage,
    purpose: Purpose,
) -> Result<()> {
    let command = script.command(stage.node);
    if command.program() == "eval"
        && command.arguments().iter().any(|word| has_several_commands(word))
    {
        return Err(refusal("it gives a pipeline or a list to `eval`"));
    }
    if script.gives_pipeline_to_shell(stage) {
        return Err(refusal("it gives a pipeline to a shell in a here-document"));
    }
    let reads_a_process =
        words_of(stage.node).iter().any(|word| word.kind() == kind::PROCESS_SUBSTITUTION);
    if purpose == Purpose::Check && command.is_passive() && reads_a_process {
        return Err(refusal("it only prints the output of a `<(...)`, whose exit code is lost"));
    }
    Ok(())
}

/// Whether a script that is not parsed may hold a pipeline or a list.
pub(super) fn has_several_commands(script: &str) -> bool {
    script.contains(['|', ';', '\n'])
}
