//! The adapters for the user's own programs: `command`, one process that reads a packet and prints
//! a reply, and `cli`, an agent that reads a prompt.

use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::input::over_limit;
use countersign_core::packet::{Packet, Purpose};
use countersign_core::registry::Adapter;
use countersign_core::text::excerpt;
use countersign_core::{Error, Result, reply};
use countersign_sandbox::{ANSWER_GRACE, Ending, Policy, Process};
use serde_json::{Value, json};

use crate::caller::{Caller, failed, in_time};
use crate::fault;
use crate::job::{CallRequest, Receipt};
use crate::vendors::fill;

/// An agent may print its answer before it writes its edits.
const AGENT_GRACE: Duration = Duration::from_secs(15);
const ANSWER_BYTES: usize = 1 << 16;

/// How shells and language runtimes report that they could not start a process.
const NO_FORK: [&str; 4] = ["fork", "operation not permitted", "eperm", "spawn"];

pub(crate) fn argv(adapter: &Adapter) -> Result<Vec<String>> {
    adapter
        .argv
        .as_ref()
        .ok_or_else(|| Error::invalid("the adapter has no `argv`", "Add it."))?
        .split()
}

fn process(
    caller: &Caller,
    job: &CallRequest,
    argv: &[String],
    single_process: bool,
) -> Result<Process> {
    let adapter = &job.model.adapter;
    let program = caller.host.find(&argv[0], Path::new("/"))?;
    let files = argv.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
    let read =
        files.filter(|file| caller.host.hides(file)).flat_map(|file| neighbours(caller, &file));
    let policy = Policy { read: read.collect(), single_process, ..Policy::default() };
    let key = adapter.api_key_env.iter().zip(caller.api_key(adapter)?);
    let own_code_only = if job.is_work() { None } else { keep_candidate_out(argv, job)? };
    Ok(caller.process(job, &program, policy)?.args(&argv[1..]).envs(key).envs(own_code_only))
}

/// The `cli` adapter. Such a program has no last event, so all that it prints is its reply.
pub(crate) fn call_agent(
    caller: &Caller,
    job: &CallRequest,
    notes: &mut Receipt,
) -> Result<String> {
    let (adapter, limit, prompt) =
        (&job.model.adapter, caller.limits.reply_bytes, crate::prompt(job.packet)?);
    let argv = fill(&argv(adapter)?, &[("model", adapter.model.as_deref().unwrap_or_default())]);
    let process = process(caller, job, &argv, false)?.envs(job.place.variables.iter().cloned());
    let (mut tail, marker, echo) = (Vec::new(), marker(job.packet), prompt.clone());
    let report = job.reporter(notes);
    // It may think aloud, so only an answer on a line of its own ends it.
    let has_answered = move |piece: &[u8]| {
        tail.extend(piece);
        tail.drain(..tail.len().saturating_sub(ANSWER_BYTES));
        let text = String::from_utf8_lossy(&tail);
        let last = text.trim_end().lines().last().filter(|line| !echo.contains(line))?;
        report(last);
        serde_json::from_str::<Value>(last).ok()?.get(marker).map(|_| AGENT_GRACE)
    };
    let output = process.input(prompt.clone()).keep(limit.div_ceil(2)).until(has_answered).run()?;
    notes.log_output(&output);
    in_time(&output)?;
    let stdout = output.stdout.text().replace(prompt.trim(), "");
    if let Some(error) = fault::reported(&stdout) {
        return Err(error);
    }
    if !matches!(output.ending, Ending::Exited(0) | Ending::Answered) {
        let said = excerpt(&format!("{stdout}\n{}", output.stderr.text()), 1200);
        return Err(failed(format!("{} {}: {said}", argv[0], output.ending)));
    }
    if !job.is_work() && output.stdout.total() > limit as u64 {
        return Err(over_limit("the reply", "reply_bytes", limit));
    }
    Ok(stdout)
}

pub(crate) fn marker(packet: &Packet) -> &'static str {
    match packet.purpose() {
        Purpose::Plan => "plan",
        Purpose::Work => "status",
        Purpose::Audit => "verdict",
        Purpose::Lens => "findings",
        Purpose::Reconcile => "remedies",
        Purpose::Propose => "steps",
        Purpose::Judge => "scores",
        Purpose::Foreman => "action",
    }
}

pub(crate) fn call(caller: &Caller, job: &CallRequest, notes: &mut Receipt) -> Result<String> {
    let argv = argv(&job.model.adapter)?;
    let limit = caller.limits.reply_bytes;
    let marker = marker(job.packet);
    let mut so_far = Vec::new();
    let is_complete = move |piece: &[u8]| {
        so_far.extend(piece);
        let could_end = matches!(piece.trim_ascii_end().last(), Some(b'}' | b'"' | b'`'));
        let parses = || reply::extract::<Value>(&String::from_utf8_lossy(&so_far), marker).is_ok();
        (so_far.len() > limit || (could_end && parses())).then_some(ANSWER_GRACE)
    };
    let process = process(caller, job, &argv, true)?;
    let mut packet = json!(job.packet);
    for (index, picture) in job.attachments(notes).iter().enumerate() {
        packet["pictures"][index]["data"] = picture.base64().into();
    }
    let output =
        process.input(format!("{packet}\n")).keep(limit.div_ceil(2)).until(is_complete).run()?;
    notes.log_output(&output);
    in_time(&output)?;
    if output.stdout.total() > limit as u64 {
        return Err(over_limit("the reply", "reply_bytes", limit));
    }
    let (stdout, stderr) = (output.stdout.text(), output.stderr.text());
    if let Some(error) = fault::reported(&stdout) {
        return Err(error);
    }
    let answer = reply::extract::<Value>(&stdout, marker);
    let tried_to_fork = NO_FORK.iter().any(|sign| stderr.to_lowercase().contains(sign));
    let crashed = !matches!(output.ending, Ending::Exited(0) | Ending::Answered);
    if crashed || (answer.is_err() && tried_to_fork) {
        let mut error =
            failed(format!("{} {}: {}", argv[0], output.ending, excerpt(&stderr, 1200)));
        if tried_to_fork {
            error.message +=
                "\nA `command` adapter is one process, and cannot start a child process.";
            error.hint =
                "If `argv` names a launcher script or a shim (pyenv, asdf, npx), name the \
                          real interpreter instead, such as /usr/bin/python3. Threads work."
                    .to_owned();
        }
        return Err(error);
    }
    if let Ok(answer) = answer {
        notes.served(answer["served_model"].as_str().unwrap_or_default());
        notes.usage = serde_json::from_value(answer["usage"].clone()).unwrap_or_default();
    }
    Ok(stdout)
}

/// The endings of files that a program is given to read, and not to run.
const DATA: [&str; 6] = ["md", "txt", "json", "toml", "yaml", "yml"];

/// A reviewer runs in the candidate's folder, and must not take its own code from there. Gives
/// the variable that stops `python -c` and `python -m` from doing so.
fn keep_candidate_out(
    argv: &[String],
    job: &CallRequest,
) -> Result<Option<(&'static str, &'static str)>> {
    // Once its own script has been named, the rest is for that script to read.
    let is_its_script = |word: &str| Path::new(word).is_absolute() && Path::new(word).is_file();
    let leading = || argv[1..].iter().take_while(|word| !is_its_script(word));
    let is_data =
        |path: &Path| path.extension().is_some_and(|it| DATA.iter().any(|end| it == *end));
    let values = leading().filter_map(|word| word.rsplit('=').next()).map(Path::new);
    let first = argv[1..].iter().find(|word| !word.starts_with('-')).map(Path::new);
    let mut scripts = first.into_iter().chain(values.filter(|path| !is_data(path)));
    if let Some(script) =
        scripts.find(|it| it.is_relative() && job.place.workdir.join(it).is_file())
    {
        return Err(Error::invalid(
            format!("it would run the project's {}, which a worker can rewrite", script.display()),
            "Give the script's absolute path in `argv`, or put it beside the registry.",
        ));
    }
    // Short options can be joined, as in `-um` or `-mjudge`.
    let is_joined = |word: &String| {
        word.starts_with('-') && !word.starts_with("--") && word.contains(['c', 'm'])
    };
    let imports = argv.iter().any(|word| word == "-c" || word == "-m") || leading().any(is_joined);
    Ok(imports.then_some(("PYTHONSAFEPATH", "1")))
}

/// What a script in the user's checkout may need: its folder, or at the top only files of its kind.
fn neighbours(caller: &Caller, script: &Path) -> Vec<PathBuf> {
    let Some(folder) = script.parent() else { return Vec::new() };
    if folder.parent().is_some_and(|above| caller.host.hides(above)) {
        return vec![folder.to_owned()];
    }
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| {
            file == script || (file.extension().is_some() && file.extension() == script.extension())
        })
        .collect()
}
