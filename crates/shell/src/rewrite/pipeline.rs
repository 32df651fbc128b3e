//! Writes the code that gives a pipeline the exit code of the stage that failed.
//!
//! Each stage runs in a subshell, and writes its exit code to a pipe that `_cs_collect` reads.

use countersign_core::Result;

use super::context::{CommandContext, ExitCodeUse, Substitution};
use super::refusal::refusal;
use crate::script::Script;
use crate::syntax::Pipeline;

/// The exit code of a program whose reader has gone.
const BROKEN_PIPE: u8 = 141;
/// The exit code of a search that has found nothing.
const NO_MATCH: u8 = 1;

/// The code that goes around a pipeline, and around each of its stages.
pub(super) struct PipelineWrapper {
    pub(super) before: &'static str,
    pub(super) stages: Vec<StageWrapper>,
    pub(super) after: String,
}

/// The code that goes around one stage.
pub(super) struct StageWrapper {
    pub(super) before: String,
    /// The context of the commands inside the stage.
    pub(super) context: CommandContext,
    pub(super) after: String,
}

pub(super) fn wrap_pipeline(
    script: &Script,
    pipeline: &Pipeline,
    context: CommandContext,
) -> Result<PipelineWrapper> {
    let Some([output, codes]) = script.free_descriptors() else {
        return Err(refusal("it uses too many file descriptors"));
    };
    if (1..=9).any(|index| script.text.contains(&format!("PIPESTATUS[{index}]"))) {
        return Err(refusal("it reads PIPESTATUS of a stage other than the first"));
    }
    // A search that matches makes `! tests | grep FAIL` fail, and so must the tests' failure.
    let ends_in_search = script.command(pipeline.last().node).is_search();
    let forbids_match = ends_in_search && pipeline.negation.is_some();
    let counts_for_script = match context.exit_code {
        ExitCodeUse::Ignored => "never",
        ExitCodeUse::Tested if ends_in_search => "if_last_passed",
        _ if forbids_match || context.substitution == Some(Substitution::Argument) => "always",
        _ => "never",
    };

    let mut stages = Vec::new();
    let mut input_is_endless = false;
    for (index, stage) in pipeline.stages.iter().enumerate() {
        let command = script.command(stage.node);
        let is_last = index + 1 == pipeline.stages.len();
        let is_endless = script.is_endless(stage) || (input_is_endless && command.is_filter());
        let harmless_code = if is_last {
            0
        } else if is_endless {
            BROKEN_PIPE
        } else if command.is_search() && (forbids_match || context.substitution.is_some()) {
            NO_MATCH
        } else {
            0
        };
        let position = if is_last { "last" } else { "early" };
        let drain = if index == 0 || input_is_endless { "" } else { "_cs_drain; " };
        let report = format!("_cs_report {position} {harmless_code} >&{codes}");
        let mut trap = format!("trap '{report}; {drain}exit 0' EXIT");
        if script.text[stage.range.clone()].contains('?') {
            // The stage may read `$?`, which `trap` sets.
            trap = format!("_cs_code=$?; {trap}; (exit \"$_cs_code\") && :");
        }
        let exit_code = if is_endless { ExitCodeUse::Ignored } else { ExitCodeUse::Used };
        stages.push(StageWrapper {
            before: format!("( {trap}; ( "),
            context: context.subshell().with(exit_code),
            after: format!(" ) {codes}>&- {output}>&- )"),
        });
        input_is_endless = is_endless;
    }
    let collect = format!("_cs_collect {} {counts_for_script}", stages.len());
    let after = format!("; }} {codes}>&1 >&{output} | {collect} ) {output}>&1 ");
    Ok(PipelineWrapper { before: " ( { ", stages, after })
}
