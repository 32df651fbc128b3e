//! Turns the arguments of `check` into a request.

use std::path::PathBuf;

use countersign_core::task::{Grants, TaskFile};
use countersign_core::{Code, Error, Result};
use countersign_run::check::{CheckRequest, Waiver};
use countersign_session::Environment;
use countersign_workspace::Range;

use super::acceptances::read_acceptances;
use super::report_files;
use crate::args::CheckArgs;

/// `grants` are the user's own, to which the task file may add. Options outrank the task file.
pub(super) fn check_request(
    environment: &Environment,
    here: PathBuf,
    grants: Grants,
    args: &CheckArgs,
) -> Result<CheckRequest> {
    let mut task = match &args.task {
        Some(path) => environment.read_task(path)?,
        None => TaskFile::default(),
    };
    task.objective = args.objective.clone().or(task.objective);
    task.test = args.test.clone().or(task.test);
    task.allow_test_changes = args.test_changes.patterns().or(task.allow_test_changes);
    task.sandbox = grants.and(task.sandbox);
    if args.allow_known_failures {
        task.known_failures = Some(vec!["*".to_owned()]);
    }
    let range = parse_range(args)?;
    report_files::ensure_writable(args, &here)?;
    let waiver = match (&args.waive, &args.reason) {
        (Some(commit), Some(reason)) => Some(parse_waiver(commit, reason)?),
        _ => None,
    };
    let acceptances = read_acceptances(environment, &here, args)?;
    Ok(CheckRequest {
        task,
        here,
        range,
        rival: args.rival.clone(),
        waiver,
        acceptances,
        use_cache: !args.no_cache,
        no_sandbox: args.no_sandbox,
    })
}

fn parse_range(args: &CheckArgs) -> Result<Range> {
    let mut range = Range {
        base: args.base.clone(),
        head: args.head.clone(),
        exact: args.exact_base,
        quick: args.only_static,
    };
    let Some(text) = &args.range else { return Ok(range) };
    let Some((base, head)) = text.split_once("...").or(text.split_once("..")) else {
        range.head = Some(text.clone());
        return Ok(range);
    };
    if range.base.is_some() {
        let message = "both the range and --base name a base";
        return Err(Error::new(Code::Usage, message, "Leave one of them out."));
    }
    let or_head = |name: &str| if name.is_empty() { "HEAD" } else { name }.to_owned();
    range.base = Some(or_head(base));
    range.head = Some(or_head(head));
    Ok(range)
}

fn parse_waiver(commit: &str, reason: &str) -> Result<Waiver> {
    let Ok(id) = commit.trim().to_lowercase().parse() else {
        return Err(Error::invalid(
            format!("--waive needs a commit's whole id, not `{commit}`"),
            "A name or a prefix could come to mean another commit. `git rev-parse HEAD` prints the \
             id.",
        ));
    };
    if reason.trim().is_empty() {
        return Err(Error::invalid(
            "the waiver's --reason is empty",
            "Say who waives it, and why.",
        ));
    }
    Ok(Waiver { commit: id, reason: reason.trim().to_owned() })
}
