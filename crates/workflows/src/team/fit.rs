//! Whether a plan fits the project: the second half of the plan gate.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::scope::{Scope, overlap};
use countersign_core::text::list;
use countersign_core::{Error, Result};
use countersign_run::setup::TeamStores;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Step};

/// One thing that the plan gate looked at and did not refuse.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub topic: Topic,
    /// If not, it is marked, and the team goes on.
    pub verified: bool,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Assumption,
    Criterion,
    Scope,
    Migration,
    Risk,
}

pub(super) fn examine(plan: &Plan, stores: &TeamStores) -> Result<Vec<Row>> {
    let (ground, mut rows) = (&stores.ground, Vec::new());
    let mut add = |topic, verified, text| rows.push(Row { topic, verified, text });
    let files: Vec<PathBuf> = {
        let store = stores.store();
        store.files(&ground.base.tree)?.iter().map(|file| store.relative(file)).collect()
    };
    for step in &plan.steps {
        let within = |error: Error| error.within(format!("step `{}`", step.id));
        check_inputs(plan, step, &files, ground.finished.is_some()).map_err(within)?;
        if step.builds() {
            let count = check_scope(step, stores, &files).map_err(within)?;
            let scope =
                if step.allow.is_empty() { "anything".into() } else { list(&step.allow, 9) };
            let text = format!("`{}` may change {scope}, which is {count} file(s) today", step.id);
            add(Topic::Scope, count > 0, text);
        }
    }
    let limit = Duration::from_secs(ground.task.terms.command_timeout_secs);
    for assumption in &plan.assumptions {
        let Some(check) = assumption.check() else {
            add(Topic::Assumption, false, assumption.text().to_owned());
            continue;
        };
        let trial = stores.try_command(&ground.base.tree, check, limit)?;
        if trial.passed != Some(true) {
            let text = assumption.text();
            let message =
                format!("the assumption {text:?} does not hold: `{check}`: {}", trial.output);
            return Err(Error::invalid(
                message,
                "Mend the plan, or the project. No model was called.",
            ));
        }
        add(Topic::Assumption, true, format!("{} (`{check}` passed)", assumption.text()));
    }
    for (topic, claims) in [(Topic::Criterion, &plan.criteria), (Topic::Risk, &plan.risks)] {
        for claim in claims {
            let how = claim
                .check()
                .map_or("it has no check of its own".into(), |it| format!("`{it}` must pass"));
            add(topic, claim.check().is_some(), format!("{} ({how})", claim.text()));
        }
    }
    if plan.criteria.is_empty() {
        add(Topic::Criterion, false, "none is stated, so the goal is the criterion".into());
    }
    if plan.risks.is_empty() {
        add(Topic::Risk, false, "none is stated".into());
    }
    let migration = plan.migration.as_deref().unwrap_or("none is stated");
    let rollback = plan.rollback.as_deref().unwrap_or("leave the branch unmerged");
    add(Topic::Migration, false, format!("{migration}; to roll back: {rollback}"));
    Ok(rows)
}

fn check_inputs(plan: &Plan, step: &Step, files: &[PathBuf], may_be_new: bool) -> Result<()> {
    let earlier = plan.before(step).into_iter().filter(|it| it.builds());
    let scopes = earlier.map(|it| Scope::new(&it.allow, &[])).collect::<Result<Vec<_>>>()?;
    for input in &step.inputs {
        let path = input.strip_prefix(".").unwrap_or(input);
        let exists = files.iter().any(|file| file.starts_with(path));
        if !(exists || may_be_new || scopes.iter().any(|scope| scope.allows(path))) {
            let message = format!(
                "its input `{}` is not there, and no step before it may write that",
                input.display()
            );
            return Err(Error::invalid(
                message,
                "Check the path, from the artifact root. Ignored files are left out.",
            ));
        }
    }
    Ok(())
}

/// Gives the number of files that the step may change.
fn check_scope(step: &Step, stores: &TeamStores, files: &[PathBuf]) -> Result<usize> {
    let terms = &stores.ground.task.terms;
    let (own, teams) = (Scope::new(&step.allow, &[])?, Scope::new(&terms.allow, &terms.protect)?);
    let mine: Vec<_> = files.iter().filter(|file| own.allows(file)).collect();
    let stray = step.allow.iter().find(|it| overlap(&[(*it).clone()], &terms.allow).is_none());
    let outside = mine.iter().find(|file| !step.allow.is_empty() && !teams.allows(file));
    if let Some(what) = stray.cloned().or(outside.map(|file| file.display().to_string())) {
        let message = format!("it may change `{what}`, which is outside the team's `allow`");
        return Err(Error::invalid(message, "Narrow the one, or widen the other."));
    }
    Ok(mine.iter().filter(|file| teams.allows(file) && !teams.protects(file)).count())
}
