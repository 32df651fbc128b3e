//! Gives a pipeline the exit code of the stage that failed.

use countersign_core::Result;

use super::{Fate, Place, Rewriter};
use crate::refusal;
use crate::syntax::Pipeline;

/// The exit codes of a program whose reader has gone, and of a search that has found nothing.
const BROKEN_PIPE: u8 = 141;
const NO_MATCH: u8 = 1;

impl Rewriter<'_> {
    /// Each stage runs in a subshell, and writes its exit code to a pipe that `_cs_collect` reads.
    pub(super) fn stages(&mut self, pipeline: &Pipeline, place: Place) -> Result<()> {
        let Some([output, codes]) = self.script.free_descriptors() else {
            return Err(refusal("it uses too many file descriptors"));
        };
        let text = self.script.text;
        if (1..=9).any(|index| text.contains(&format!("PIPESTATUS[{index}]"))) {
            return Err(refusal("it reads PIPESTATUS of a stage other than the first"));
        }
        // A search that matches makes `! tests | grep FAIL` fail, and so must the tests' failure.
        let ends_in_search = self.script.call(pipeline.last().node).is_search();
        let forbids_match = ends_in_search && pipeline.negation.is_some();
        let counts_for_script = match place.fate {
            Fate::Ignored => "never",
            Fate::Tested if ends_in_search => "if_last_passed",
            _ if forbids_match || place.in_argument => "always",
            _ => "never",
        };

        self.insert(pipeline.range().start, " ( { ");
        let mut input_is_endless = false;
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let call = self.script.call(stage.node);
            let is_last = index + 1 == pipeline.stages.len();
            let is_endless =
                self.script.is_endless(stage) || (input_is_endless && call.is_filter());
            let harmless_code = if is_last {
                0
            } else if is_endless {
                BROKEN_PIPE
            } else if call.is_search() && (forbids_match || place.in_substitution) {
                NO_MATCH
            } else {
                0
            };
            let position = if is_last { "last" } else { "early" };
            let drain = if index == 0 || input_is_endless { "" } else { "_cs_drain; " };
            let report = format!("_cs_report {position} {harmless_code} >&{codes}");
            let mut trap = format!("trap '{report}; {drain}exit 0' EXIT");
            if text[stage.range.clone()].contains('?') {
                // The stage may read `$?`, which `trap` sets.
                trap = format!("_cs_code=$?; {trap}; (exit \"$_cs_code\") && :");
            }
            self.insert(stage.range.start, format!("( {trap}; ( "));
            let inside = place.subshell();
            self.stage(stage, if is_endless { inside.with(Fate::Ignored) } else { inside })?;
            self.insert(stage.range.end, format!(" ) {codes}>&- {output}>&- )"));
            input_is_endless = is_endless;
        }
        let collect = format!("_cs_collect {} {counts_for_script}", pipeline.stages.len());
        let end = format!("; }} {codes}>&1 >&{output} | {collect} ) {output}>&1 ");
        self.insert(pipeline.range().end, end);
        Ok(())
    }
}
