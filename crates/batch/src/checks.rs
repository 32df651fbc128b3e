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

pub(crate) fn check_job(job: &Job) -> Result<()> {
    let is_sound = |rule: &Rule| {
        let bounds: Vec<f64> = rule.above.into_iter().chain(rule.below).collect();
        matches!(bounds[..], [bound] if bound.is_finite())
            && (1..=job.shards).contains(&rule.min_shards)
    };
    let (what, hint) = if job.timeout_secs == 0 {
        ("its `timeout` is 0".to_owned(), "Give at least a second.")
    } else if job.slurm.bundle == Some(0) {
        ("its `bundle` is 0".to_owned(), "Give at least 1, or leave it out.")
    } else if !job.prune.iter().all(is_sound) {
        let hint =
            "A rule has one of `above` and `below`, and `min_shards` from 1 to the job's `shards`.";
        ("a `prune` rule can never hold".to_owned(), hint)
    } else if !job.prune.is_empty() && job.parameters.is_empty() {
        ("it has `prune` rules and no `variants`".to_owned(), "Only a variant can be pruned.")
    } else if !job.prune.is_empty() && job.variants() > MAX_RULED_VARIANTS {
        (format!("it has `prune` rules and over {MAX_RULED_VARIANTS} variants"), "Split the job.")
    } else {
        return Ok(());
    };
    Err(Error::invalid(what, hint))
}

pub(crate) fn parameters(
    written: BTreeMap<String, Vec<Scalar>>,
) -> Result<Vec<(String, Vec<String>)>> {
    let checked = written.into_iter().map(|(name, values)| {
        let values: Vec<String> = values.into_iter().map(Scalar::text).collect();
        let refuse = |what: &str, hint: String| {
            Err(Error::invalid(format!("the parameter `{}` {what}", shorten(&name, 80)), hint))
        };
        if !is_identifier(&name) || name.starts_with('_') || BUILT_IN.contains(&name.as_str()) {
            refuse(
                "cannot have that name",
                format!(
                    "Start with a letter, go on with letters, digits and `_`, and use none of {}.",
                    BUILT_IN.join(", ")
                ),
            )
        } else if values.is_empty() || BTreeSet::from_iter(&values).len() < values.len() {
            refuse("has no value, or one twice", "List each value once.".into())
        } else if values.iter().any(|value| value.contains('\0')) {
            refuse("has a NUL in a value", "Remove it.".into())
        } else {
            Ok((name, values))
        }
    });
    checked.collect()
}

pub(crate) fn variables(written: BTreeMap<String, Scalar>) -> Result<Variables> {
    let checked = written.into_iter().map(|(name, value)| match value.text() {
        value if is_identifier(&name) && name != KEY_VARIABLE && !value.contains('\0') => {
            Ok((name, value))
        }
        _ => Err(Error::invalid(
            format!("`{}` cannot be set as a variable", shorten(&name, 80)),
            "Remove it.",
        )),
    });
    checked.collect()
}

pub(crate) fn slots(written: Option<Slots>) -> Result<(Option<usize>, Vec<Variables>)> {
    let (count, each) = match written {
        None => return Ok((None, Vec::new())),
        Some(Slots::Count(count)) => (count, Vec::new()),
        Some(Slots::Each(each)) => (each.len(), each),
    };
    if count == 0 {
        return Err(Error::invalid("there are no `slots`", "Give at least one."));
    }
    Ok((Some(count), each.into_iter().map(variables).collect::<Result<_>>()?))
}

/// Each job after those that it waits for, and otherwise as written.
pub(crate) fn in_order(mut waiting: Vec<JobFile>) -> Result<Vec<JobFile>> {
    if !(1..=MAX_JOBS).contains(&waiting.len()) {
        return Err(Error::invalid(
            format!("it must have 1 to {MAX_JOBS} jobs"),
            "Each is a [[jobs]] table.",
        ));
    }
    let mut names = BTreeSet::new();
    for JobFile { name, .. } in &waiting {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.len() > 100 {
            let hint = "It names a folder: use up to 100 letters, digits, `_`, `-` and `.`.";
            return Err(Error::invalid(
                format!("a job cannot be called {:?}", shorten(name, 80)),
                hint,
            ));
        } else if !names.insert(name.to_lowercase()) {
            return Err(Error::invalid(format!("two jobs are called `{name}`"), "Rename one."));
        }
    }
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    while let Some(next) =
        waiting.iter().position(|job| job.after.iter().all(|it| placed.contains(it)))
    {
        placed.insert(waiting[next].name.clone());
        ordered.push(waiting.remove(next));
    }
    let is_known =
        |name: &&String| placed.contains(*name) || waiting.iter().any(|job| job.name == **name);
    if let Some(name) = waiting.iter().flat_map(|job| &job.after).find(|name| !is_known(name)) {
        let known = list(placed.iter().chain(waiting.iter().map(|job| &job.name)), 20);
        return Err(Error::invalid(
            format!("`after` names `{name}`, which is no job"),
            format!("The jobs are {known}."),
        ));
    } else if !waiting.is_empty() {
        let jobs = list(waiting.iter().map(|job| &job.name), 20);
        return Err(Error::invalid(
            format!("these jobs wait in a circle: {jobs}"),
            "Remove an `after`.",
        ));
    }
    Ok(ordered)
}
