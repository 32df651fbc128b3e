//! What a plan must be like, whatever the project: the first half of the plan gate.

use std::collections::BTreeSet;

use countersign_core::scope::{Scope, overlap};
use countersign_core::task::stays_inside;
use countersign_core::text::{nearest, shorten};
use countersign_core::{Error, Result};

use super::plan::{Change, Claim, Plan, Reason, Role, Step};

const MAX_STEPS: usize = 64;
const MAX_ALTERNATIVES: usize = 8;

fn require(holds: bool, message: impl Into<String>, hint: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(message, hint)) }
}

impl Plan {
    /// Fills in what the plan leaves to be understood, and refuses what cannot be carried out.
    pub(super) fn settled(mut self) -> Result<Self> {
        self.check_contract()?;
        let mut ids = BTreeSet::new();
        for step in &self.steps {
            let is_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
            let is_id = (1..=40).contains(&step.id.len()) && step.id.chars().all(is_name);
            let message = format!("{:?} is no id for a step", shorten(&step.id, 60));
            require(
                is_id,
                message,
                "Give each step an `id` of up to 40 letters, digits, - and _.",
            )?;
            let message = format!("two steps have the id `{}`", step.id);
            require(ids.insert(step.id.to_lowercase()), message, "Rename one.")?;
            self.check_step(step).map_err(|error| error.within(format!("step `{}`", step.id)))?;
        }
        self.take_verifier()?;
        if self.builders().count() == 0 && !self.steps.is_empty() {
            self.change.get_or_insert_with(Change::default);
        }
        let is_either = self.change.is_none() || self.builders().count() == 0;
        let hint = "Remove the builders or [change].";
        require(is_either, "[change] verifies finished work, and takes no builder", hint)?;
        for index in 0..self.steps.len() {
            let step = &self.steps[index];
            if !step.builds() && step.after.is_empty() {
                let others = self.builders().filter(|builder| !self.waits_for(builder, step));
                self.steps[index].after = others.map(|builder| builder.id.clone()).collect();
            }
        }
        for step in &self.steps {
            let message = format!("the step `{}` waits for itself, by way of `after`", step.id);
            require(!self.waits_for(step, step), message, "Break the circle.")?;
            let has_work = step.builds() || self.before(step).iter().any(|it| it.builds());
            let message =
                format!("the step `{}` comes before any work that it could check", step.id);
            require(has_work || self.change.is_some(), message, "Put it `after` a builder.")?;
        }
        match self.clash().filter(|_| self.reason() != Reason::None) {
            Some(Clash { steps: [a, b], patterns }) => Err(Error::invalid(
                format!(
                    "the steps `{}` and `{}` would run at once, and their write scopes overlap: \
                     `{}` and `{}` can match one path",
                    self.steps[a].id, self.steps[b].id, patterns.0, patterns.1
                ),
                format!(
                    "Narrow `allow`, or give `{}` the key after = [\"{}\"].",
                    self.steps[b].id, self.steps[a].id
                ),
            )),
            None => Ok(self),
        }
    }

    fn check_contract(&self) -> Result<()> {
        require(!self.goal.trim().is_empty(), "the plan has no `goal`", "Say what is to be done.")?;
        let message = format!("the plan has more than {MAX_STEPS} steps");
        require(self.steps.len() <= MAX_STEPS, message, "Split it into several plans.")?;
        require(self.slots != Some(0), "`slots` is 0", "Give it at least 1.")?;
        self.overhead.check()?;
        let says = |text: &Option<String>| text.as_ref().is_some_and(|it| !it.trim().is_empty());
        let hint = "Say under `rollback` how it is undone, or that it cannot be.";
        let is_covered = !says(&self.migration) || says(&self.rollback);
        require(is_covered, "the plan has a `migration` and no `rollback`", hint)
    }

    fn check_step(&self, step: &Step) -> Result<()> {
        for id in &step.after {
            let ids = || self.steps.iter().map(|it| it.id.as_str());
            let hint = nearest(id, ids())
                .map_or("Name the id of a step.".into(), |near| format!("Did you mean `{near}`?"));
            require(ids().any(|known| known == id), format!("there is no step `{id}`"), &hint)?;
        }
        let is_said = |text: &String| !text.trim().is_empty();
        let are_said = step.criteria.iter().chain(&step.rubric).all(is_said);
        require(are_said, "`criteria` or `rubric` has an empty item", "Remove it.")?;
        for path in step.inputs.iter().chain(&step.required_files) {
            let message = format!("`{}` is outside the project", path.display());
            require(stays_inside(path), message, "Write it relative to the artifact root.")?;
        }
        if !step.builds() {
            let only_reads = step.allow.is_empty()
                && step.alternatives.is_empty()
                && step.required_files.is_empty()
                && step.checks().next().is_none();
            let hint = "Remove `allow`, `alternatives`, `required_files`, `test` and `commands`.";
            return require(only_reads, "only a builder writes or has gates of its own", hint);
        }
        require(is_said(&step.objective), "it has no `objective`", "Say what it is to build.")?;
        let count = step.alternatives.len();
        let hint = format!("Give from 2 to {MAX_ALTERNATIVES}, or none.");
        require(
            count != 1 && count <= MAX_ALTERNATIVES,
            format!("it has {count} alternative(s)"),
            &hint,
        )?;
        Scope::new(&step.allow, &[]).map(drop)
    }

    /// Every team ends with its verifier, so a step with that role only describes it.
    fn take_verifier(&mut self) -> Result<()> {
        let verifiers: Vec<_> = self.steps.extract_if(.., |it| it.role == Role::Verifier).collect();
        require(verifiers.len() < 2, "a team has one verifier", "Make the others reviewers.")?;
        for step in verifiers {
            let is_last = self.steps.iter().all(|other| !other.after.contains(&step.id));
            require(is_last, "nothing comes after the verifier", "Make it a reviewer.")?;
            self.supervisor = step.model.or(self.supervisor.take());
            self.local_only |= step.local_only;
            if self.criteria.is_empty() && !step.criteria.is_empty() {
                self.criteria.push(Claim::Plain(self.goal.clone()));
            }
            self.criteria.extend(step.criteria.into_iter().map(Claim::Plain));
        }
        Ok(())
    }

    /// Two builders, of which neither waits for the other, whose scopes cannot be proved disjoint.
    pub(super) fn clash(&self) -> Option<Clash> {
        let builders = || self.steps.iter().enumerate().filter(|(_, step)| step.builds());
        let mut pairs = builders().flat_map(|a| builders().map(move |b| (a, b)));
        pairs.find_map(|((first, a), (second, b))| {
            let patterns = overlap(&a.allow, &b.allow).filter(|_| first < second)?;
            let are_ordered = self.waits_for(a, b) || self.waits_for(b, a);
            (!are_ordered).then_some(Clash { steps: [first, second], patterns })
        })
    }
}

pub(super) struct Clash {
    pub(super) steps: [usize; 2],
    patterns: (String, String),
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(steps: Value) -> Result<Plan> {
        serde_json::from_value::<Plan>(json!({"goal": "g", "steps": steps})).unwrap().settled()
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
