//! The first half of the plan gate: what a plan must be like, whatever the project.

use std::collections::BTreeSet;

use countersign_core::scope::{Scope, overlap};
use countersign_core::task::stays_inside;
use countersign_core::text::{nearest, shorten};
use countersign_core::{Error, Result};

use super::plan::{Change, Claim, Plan, Reason, Role, Step};

const MAX_STEPS: usize = 64;
const MAX_ALTERNATIVES: usize = 8;
const MAX_ID_BYTES: usize = 40;

/// Fills in what the plan leaves implied, and refuses what cannot be carried out.
pub(super) fn validate_plan(mut plan: Plan) -> Result<Plan> {
    check_top_level_keys(&plan)?;
    let mut ids = BTreeSet::new();
    for step in &plan.steps {
        check_id(&step.id)?;
        if !ids.insert(step.id.to_lowercase()) {
            return refuse(format!("two steps have the id `{}`", step.id), "Rename one.");
        }
        check_step(&plan, step).map_err(|error| step.locate(error))?;
    }
    absorb_verifier_step(&mut plan)?;

    let has_builder = plan.builders().next().is_some();
    if has_builder && plan.change.is_some() {
        let message = "[change] verifies finished work, and takes no builder";
        return refuse(message, "Remove the builders or [change].");
    }
    if !has_builder && !plan.steps.is_empty() {
        plan.change.get_or_insert_with(Change::default);
    }
    put_reviewers_after_builders(&mut plan);
    check_order(&plan)?;
    // With no reason for a team, one worker takes all the steps, so their scopes may overlap.
    if plan.reason() != Reason::None {
        check_scopes_are_disjoint(&plan)?;
    }
    Ok(plan)
}

fn refuse<T>(message: impl Into<String>, hint: impl Into<String>) -> Result<T> {
    Err(Error::invalid(message.into(), hint.into()))
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn check_top_level_keys(plan: &Plan) -> Result<()> {
    if is_blank(&plan.goal) {
        return refuse("the plan has no `goal`", "Say what is to be done.");
    }
    if plan.steps.len() > MAX_STEPS {
        let message = format!("the plan has more than {MAX_STEPS} steps");
        return refuse(message, "Split it into several plans.");
    }
    if plan.slots == Some(0) {
        return refuse("`slots` is 0", "Give it at least 1.");
    }
    plan.overhead.check()?;
    let is_stated = |text: &Option<String>| text.as_ref().is_some_and(|text| !is_blank(text));
    if is_stated(&plan.migration) && !is_stated(&plan.rollback) {
        let hint = "Say under `rollback` how it is undone, or that it cannot be.";
        return refuse("the plan has a `migration` and no `rollback`", hint);
    }
    Ok(())
}

/// An id can hold no `.` or `:`, which mark the names of alternatives and of the team's own steps.
fn check_id(id: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    if id.is_empty() || id.len() > MAX_ID_BYTES || !id.chars().all(is_allowed) {
        let hint =
            format!("Give each step an `id` of up to {MAX_ID_BYTES} letters, digits, - and _.");
        return refuse(format!("{:?} is no id for a step", shorten(id, 60)), hint);
    }
    Ok(())
}

fn check_step(plan: &Plan, step: &Step) -> Result<()> {
    for id in &step.after {
        if !plan.steps.iter().any(|other| other.id == *id) {
            let hint = match nearest(id, plan.steps.iter().map(|other| other.id.as_str())) {
                Some(near) => format!("Did you mean `{near}`?"),
                None => "Name the id of a step.".to_owned(),
            };
            return refuse(format!("there is no step `{id}`"), hint);
        }
    }
    if step.criteria.iter().chain(&step.rubric).any(|text| is_blank(text)) {
        return refuse("`criteria` or `rubric` has an empty item", "Remove it.");
    }
    for path in step.inputs.iter().chain(&step.required_files) {
        if !stays_inside(path) {
            let message = format!("`{}` is outside the project", path.display());
            return refuse(message, "Write it relative to the artifact root.");
        }
    }
    if step.builds() { check_builder(step) } else { check_read_only(step) }
}

fn check_builder(step: &Step) -> Result<()> {
    if is_blank(&step.objective) {
        return refuse("it has no `objective`", "Say what it is to build.");
    }
    let count = step.alternatives.len();
    if count == 1 || count > MAX_ALTERNATIVES {
        let hint = format!("Give from 2 to {MAX_ALTERNATIVES}, or none.");
        return refuse(format!("it has {count} alternative(s)"), hint);
    }
    // This refuses a pattern that is not valid.
    Scope::new(&step.allow, &[])?;
    Ok(())
}

fn check_read_only(step: &Step) -> Result<()> {
    let has_builders_keys = !step.allow.is_empty()
        || !step.alternatives.is_empty()
        || !step.required_files.is_empty()
        || step.has_checks();
    if has_builders_keys {
        let hint = "Remove `allow`, `alternatives`, `required_files`, `test` and `commands`.";
        return refuse("only a builder writes or has gates of its own", hint);
    }
    Ok(())
}

/// Moves what a step with the role `verifier` says into the plan's own keys. Every team ends with
/// its verifier, so such a step only describes it.
fn absorb_verifier_step(plan: &mut Plan) -> Result<()> {
    let mut verifiers: Vec<_> =
        plan.steps.extract_if(.., |step| step.role == Role::Verifier).collect();
    if verifiers.len() > 1 {
        return refuse("a team has one verifier", "Make the others reviewers.");
    }
    let Some(verifier) = verifiers.pop() else { return Ok(()) };
    if plan.steps.iter().any(|step| step.after.contains(&verifier.id)) {
        return refuse("nothing comes after the verifier", "Make it a reviewer.");
    }
    if verifier.model.is_some() {
        plan.supervisor = verifier.model;
    }
    plan.local_only |= verifier.local_only;
    // The goal is the criterion of a plan that states none, and must stay one beside these.
    if plan.criteria.is_empty() && !verifier.criteria.is_empty() {
        plan.criteria.push(Claim::Plain(plan.goal.clone()));
    }
    plan.criteria.extend(verifier.criteria.into_iter().map(Claim::Plain));
    Ok(())
}

/// Makes a reviewer or breaker with no `after` wait for all the builders that do not wait for it.
fn put_reviewers_after_builders(plan: &mut Plan) {
    for index in 0..plan.steps.len() {
        let step = &plan.steps[index];
        if !step.builds() && step.after.is_empty() {
            let earlier = plan.builders().filter(|builder| !plan.waits_for(builder, step));
            plan.steps[index].after = earlier.map(|builder| builder.id.clone()).collect();
        }
    }
}

fn check_order(plan: &Plan) -> Result<()> {
    for step in &plan.steps {
        if plan.waits_for(step, step) {
            let message = format!("the step `{}` waits for itself, by way of `after`", step.id);
            return refuse(message, "Break the circle.");
        }
        let has_work = step.builds()
            || plan.change.is_some()
            || plan.predecessors(step).iter().any(|earlier| earlier.builds());
        if !has_work {
            let message =
                format!("the step `{}` comes before any work that it could check", step.id);
            return refuse(message, "Put it `after` a builder.");
        }
    }
    Ok(())
}

fn check_scopes_are_disjoint(plan: &Plan) -> Result<()> {
    let Some(ScopeOverlap { first, second, patterns }) = find_scope_overlap(plan) else {
        return Ok(());
    };
    let first = &plan.steps[first].id;
    let second = &plan.steps[second].id;
    let message = format!(
        "the steps `{first}` and `{second}` would run at once, and their write scopes overlap: \
         `{}` and `{}` can match one path",
        patterns.0, patterns.1
    );
    refuse(message, format!("Narrow `allow`, or give `{second}` the key after = [\"{first}\"]."))
}

/// Two builders that could write one file at the same time, by their indexes in the plan's steps.
pub(super) struct ScopeOverlap {
    pub(super) first: usize,
    pub(super) second: usize,
    /// A pattern of each that can match the same path.
    patterns: (String, String),
}

/// Finds two builders, of which neither waits for the other, whose scopes may overlap.
pub(super) fn find_scope_overlap(plan: &Plan) -> Option<ScopeOverlap> {
    for (first, a) in plan.steps.iter().enumerate() {
        for (second, b) in plan.steps.iter().enumerate().skip(first + 1) {
            if a.builds()
                && b.builds()
                && let Some(patterns) = overlap(&a.allow, &b.allow)
                && !plan.waits_for(a, b)
                && !plan.waits_for(b, a)
            {
                return Some(ScopeOverlap { first, second, patterns });
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(steps: Value) -> Result<Plan> {
        validate_plan(serde_json::from_value(json!({"goal": "g", "steps": steps})).unwrap())
    }

    fn builder(id: &str, allow: &str, after: &[&str]) -> Value {
        json!({"id": id, "objective": "o", "allow": [allow], "after": after})
    }

    #[test]
    fn a_plan_that_cannot_be_carried_out_is_refused() {
        for (steps, expected) in [
            (json!([builder("a", "x", &["b"]), builder("b", "y", &["a"])]), "waits for itself"),
            (json!([builder("a", "x", &["c"])]), "no step `c`"),
            (json!([builder("a", "x", &[]), builder("A", "y", &[])]), "two steps"),
            (json!([builder("a/b", "x", &[])]), "no id"),
            (json!([builder("a", "x/**", &[]), {"id": "b", "objective": "o"}]), "overlap"),
            (json!([{"id": "r", "role": "reviewer", "allow": ["x"]}]), "only a builder"),
            (
                json!([{"id": "r", "role": "reviewer"}, builder("a", "x", &["r"])]),
                "before any work",
            ),
            (json!([{"id": "a", "objective": "o", "alternatives": [{}]}]), "1 alternative"),
        ] {
            let error = check(steps).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_reviewer_waits_for_the_builders_that_do_not_wait_for_it() {
        let reviewer = json!({"id": "r", "role": "reviewer"});
        let plan = check(json!([builder("a", "x", &[]), reviewer, builder("b", "x", &["r"])]));
        assert_eq!(plan.unwrap().steps[1].after, ["a"]);
    }

    #[test]
    fn whoever_could_see_a_local_step_is_local() {
        let plan = check(json!([
            {"id": "secret", "objective": "o", "allow": ["s"], "local_only": true},
            builder("next", "s", &["secret"]),
            builder("apart", "x", &[]),
            {"id": "r", "role": "reviewer", "after": ["apart"]},
            builder("late", "x", &["r"]),
        ]))
        .unwrap();
        let local: Vec<_> = plan.steps.iter().map(|step| plan.is_local(step)).collect();
        assert_eq!(local, [true, true, false, true, true]);
    }
}
