//! What a manifest's values must be, beyond their types.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::text::{list, shorten};
use countersign_core::{Error, KEY_VARIABLE, Result};

use crate::manifest::{JobFile, Rule, Scalar, Slots, Variables};
use crate::plan::Job;
use crate::template::BUILT_IN;

/// Each variant of a job with prune rules has a running mean in the campaign's state.
const MAX_RULED_VARIANTS: u64 = 10_000;
const MAX_JOBS: usize = 10_000;

pub(crate) fn is_identifier(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Refuses a job whose settings cannot work, alone or together.
pub(crate) fn check_job(job: &Job) -> Result<()> {
    if job.timeout_secs == 0 {
        return Err(Error::invalid("its `timeout` is 0", "Give at least a second."));
    }
    if job.slurm.bundle == Some(0) {
        return Err(Error::invalid("its `bundle` is 0", "Give at least 1, or leave it out."));
    }
    if !job.prune.iter().all(|rule| can_hold(rule, job)) {
        let hint =
            "A rule has one of `above` and `below`, and `min_shards` from 1 to the job's `shards`.";
        return Err(Error::invalid("a `prune` rule can never hold", hint));
    }
    if !job.prune.is_empty() && job.parameters.is_empty() {
        return Err(Error::invalid(
            "it has `prune` rules and no `variants`",
            "Only a variant can be pruned.",
        ));
    }
    if !job.prune.is_empty() && job.variants() > MAX_RULED_VARIANTS {
        let message = format!("it has `prune` rules and over {MAX_RULED_VARIANTS} variants");
        return Err(Error::invalid(message, "Split the job."));
    }
    Ok(())
}

fn can_hold(rule: &Rule, job: &Job) -> bool {
    match (rule.above, rule.below) {
        (Some(bound), None) | (None, Some(bound)) => {
            bound.is_finite() && (1..=job.shards).contains(&rule.min_shards)
        }
        _ => false,
    }
}

/// Checks a job's `variants`, and returns each parameter with its values as text.
pub(crate) fn parse_parameters(
    written: BTreeMap<String, Vec<Scalar>>,
) -> Result<Vec<(String, Vec<String>)>> {
    let mut parameters = Vec::new();
    for (name, values) in written {
        let values: Vec<String> = values.into_iter().map(Scalar::text).collect();
        let invalid = |what: &str, hint: &str| {
            Error::invalid(format!("the parameter `{}` {what}", shorten(&name, 80)), hint)
        };
        if !is_identifier(&name) || name.starts_with('_') || BUILT_IN.contains(&name.as_str()) {
            let hint = format!(
                "Start with a letter, go on with letters, digits and `_`, and use none of {}.",
                BUILT_IN.join(", ")
            );
            return Err(invalid("cannot have that name", &hint));
        }
        if values.is_empty() || BTreeSet::from_iter(&values).len() < values.len() {
            return Err(invalid("has no value, or one twice", "List each value once."));
        }
        if values.iter().any(|value| value.contains('\0')) {
            return Err(invalid("has a NUL in a value", "Remove it."));
        }
        parameters.push((name, values));
    }
    Ok(parameters)
}

/// Checks the environment variables that a job or a slot sets.
pub(crate) fn parse_variables(written: BTreeMap<String, Scalar>) -> Result<Variables> {
    let mut variables = Variables::new();
    for (name, value) in written {
        let value = value.text();
        if !is_identifier(&name) || name == KEY_VARIABLE || value.contains('\0') {
            let message = format!("`{}` cannot be set as a variable", shorten(&name, 80));
            return Err(Error::invalid(message, "Remove it."));
        }
        variables.insert(name, value);
    }
    Ok(variables)
}

/// The number of slots, if the manifest gives one, and the variables of each, if it gives those.
pub(crate) fn parse_slots(written: Option<Slots>) -> Result<(Option<usize>, Vec<Variables>)> {
    let (count, each) = match written {
        None => return Ok((None, Vec::new())),
        Some(Slots::Count(count)) => (count, Vec::new()),
        Some(Slots::Each(each)) => (each.len(), each),
    };
    if count == 0 {
        return Err(Error::invalid("there are no `slots`", "Give at least one."));
    }
    Ok((Some(count), each.into_iter().map(parse_variables).collect::<Result<_>>()?))
}

/// Sorts the jobs so that each comes after those that it waits for, and otherwise as written.
pub(crate) fn sort_jobs(mut waiting: Vec<JobFile>) -> Result<Vec<JobFile>> {
    if !(1..=MAX_JOBS).contains(&waiting.len()) {
        return Err(Error::invalid(
            format!("it must have 1 to {MAX_JOBS} jobs"),
            "Each is a [[jobs]] table.",
        ));
    }
    check_job_names(&waiting)?;
    let mut sorted = Vec::new();
    let mut placed = BTreeSet::new();
    while let Some(next) =
        waiting.iter().position(|job| job.after.iter().all(|name| placed.contains(name)))
    {
        placed.insert(waiting[next].name.clone());
        sorted.push(waiting.remove(next));
    }
    for name in waiting.iter().flat_map(|job| &job.after) {
        if !placed.contains(name) && !waiting.iter().any(|job| job.name == *name) {
            let known = list(placed.iter().chain(waiting.iter().map(|job| &job.name)), 20);
            return Err(Error::invalid(
                format!("`after` names `{name}`, which is no job"),
                format!("The jobs are {known}."),
            ));
        }
    }
    if !waiting.is_empty() {
        let jobs = list(waiting.iter().map(|job| &job.name), 20);
        return Err(Error::invalid(
            format!("these jobs wait in a circle: {jobs}"),
            "Remove an `after`.",
        ));
    }
    Ok(sorted)
}

/// A job's name is also a folder's, on a file system that may ignore case.
fn check_job_names(jobs: &[JobFile]) -> Result<()> {
    let mut names = BTreeSet::new();
    for JobFile { name, .. } in jobs {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.len() > 100 {
            let hint = "It names a folder: use up to 100 letters, digits, `_`, `-` and `.`.";
            return Err(Error::invalid(
                format!("a job cannot be called {:?}", shorten(name, 80)),
                hint,
            ));
        }
        if !names.insert(name.to_lowercase()) {
            return Err(Error::invalid(format!("two jobs are called `{name}`"), "Rename one."));
        }
    }
    Ok(())
}
