//! Says why a candidate may have failed, when its copy lacks ignored output that is out of date.

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::list;

use crate::candidate::GateContext;
use crate::executor::sandboxed::SandboxExecutor;

/// A flag about the output that the candidate's copy lacks and that we cannot build, if the
/// `findings` say that something failed or did not run.
pub(crate) fn explain_missing_output(
    context: GateContext,
    executor: &SandboxExecutor,
    findings: &[Finding],
) -> Result<Option<Finding>> {
    let rules = [Rule::TestFailed, Rule::CommandFailed, Rule::TestSkipped, Rule::Untested];
    if !findings.iter().any(|finding| finding.level != Level::Note && rules.contains(&finding.rule))
    {
        return Ok(None);
    }
    let tree = context.candidate.revision.tree;
    let mut missing = Vec::new();
    for group in executor.ignored_files.outdated_for(context.store, tree)? {
        if group.rebuild.is_none() && !executor.reused_copy.tree().join(&group.path).exists() {
            missing.push(context.store.relative(&group.path).display().to_string());
        }
    }
    let Some(first) = missing.first() else { return Ok(None) };
    let message = format!(
        "the tests did not get your ignored {}, since the change edits what that is made from",
        list(&missing, 5)
    );
    let finding = Finding::new(Level::Flag, Rule::Untested, first, 1, message);
    Ok(Some(finding.with_correction("Have the `test` command make it first, or set `setup`.")))
}
