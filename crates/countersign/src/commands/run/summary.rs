//! The text that ends a command which concerns one run.

use countersign_core::Digest;
use countersign_core::action::{ActionOutcome, PreconditionState};
use countersign_core::finding::SkippedTests;
use countersign_core::research::{Claim, Figure, Research};
use countersign_core::state::RunStatus;
use countersign_core::text::{excerpt, in_words, list, name};
use countersign_core::visual::Viewed;
use countersign_report::terminal::{indented, row};

use crate::results::next_command::NextCommand;
use crate::results::run::{LandingView, RunResult};
use crate::words::phrases::{cost, proof_row, shell_command};

const MAX_FINDINGS: usize = 10;

pub(crate) fn summarize(result: &RunResult) -> String {
    let mut text = history(result);
    text += &format!("\n{}  run {}, attempt {}", name(&result.status), result.run, result.attempts);
    text += &proof_row(result.proof);
    if let Some(team) = result.step_of_team {
        let note = format!("this is one step of {team}; only its verifier passes the whole");
        text += &row("team", &note);
    }
    text += &action_rows(result);
    text += &obstacle_rows(result);
    for flag in &result.accepted_flags {
        text += &row("accepted", &flag.to_string());
    }
    if result.next.contains(&NextCommand::Sign) {
        text += &signing_rows(result);
    }
    if result.status == RunStatus::AwaitingWork
        && let Some(workspace) = &result.workspace
    {
        text += &row("packet", &format!("{}/worker-packet.md", result.run_dir));
        text += &row("work in", &workspace.display().to_string());
    }
    if let Some(landing) = &result.landing {
        text += &landing_rows(result, landing);
    } else if let Some(skipped) = SkippedTests::in_words(result.skipped_tests) {
        text += &row("not run", &skipped);
    }
    let has_stopped = matches!(result.status, RunStatus::Pass | RunStatus::Blocked);
    if has_stopped && result.usage.input_tokens != Some(0) {
        text += &row("usage", &cost(&result.usage));
    }
    if !result.left_out.is_empty() {
        text += &row("left out", &list(result.left_out.iter().map(|file| &file.path), 20));
    }
    text += &row("folder", &result.run_dir);
    if let Some(command) = next_command_line(result) {
        text += &row("next", &command);
    }
    text + &authorization_row(result)
}

fn history(result: &RunResult) -> String {
    let mut text = String::new();
    for entry in result.history.iter().flat_map(|history| &history.events) {
        let line = format!("{:>4}  {:<13} {}", entry.seq, entry.kind, indented(&entry.text, 20));
        text += line.trim_end();
        text += "\n";
    }
    text
}

/// Describes the outside action, its preconditions and how far it has come.
fn action_rows(result: &RunResult) -> String {
    let (Some(preconditions), Some(action)) = (result.external_action, &result.action) else {
        return String::new();
    };
    let mut text =
        row("action", &format!("{} on {}: {}", action.name, action.account, action.command));
    if let Some(hash) = action.content_sha256 {
        text += &row("content", &format!("{hash}\n{}/change.diff", result.run_dir));
    }
    if let Some(dry_run) = action.dry_run
        && preconditions.dry_run == PreconditionState::Satisfied
        && action.outcome == ActionOutcome::NotStarted
    {
        text += &row("dry run", &excerpt(dry_run, 1200));
    }
    let states = preconditions.named().map(|(what, state)| format!("{what:<17} {}", name(&state)));
    text += &row("rows", &states.join("\n"));
    let outcome = match action.outcome {
        ActionOutcome::Unknown => {
            "unknown: it was started, and no end of its own is on record".to_owned()
        }
        outcome => in_words(&outcome),
    };
    let output = excerpt(action.output.unwrap_or_default(), 1200);
    text += &row("outcome", &format!("{outcome}\n{output}"));
    for earlier in &action.performed_before {
        let note = format!("already performed by {earlier}; allowing it takes --again");
        text += &row("repeats", &note);
    }
    text
}

/// Lists what stands between the run and PASS.
fn obstacle_rows(result: &RunResult) -> String {
    let mut text = String::new();
    for (label, errors) in [("refused", result.refused.as_slice()), ("why", &result.blockers)] {
        for error in errors {
            text += &row(label, &format!("{}\n{}", excerpt(&error.message, 3000), error.hint));
        }
    }
    for finding in result.findings.iter().take(MAX_FINDINGS) {
        let place = format!("{}: {}", finding.gate, finding.artifact);
        let evidence = excerpt(&finding.evidence, 1200);
        text += &row("finding", &format!("{place}\n{evidence}\n{}", finding.correction));
    }
    for hold in result.holds.iter().filter(|hold| !hold.resolved) {
        text += &row(&format!("hold {}", hold.number), &hold.text);
    }
    text
}

/// Lists what a person must look at before they sign.
fn signing_rows(result: &RunResult) -> String {
    let mut text = String::new();
    for criterion in result.criteria {
        text += &row(&criterion.id, &criterion.text);
    }
    for flag in result.flags {
        text += &row(&flag.id, &format!("{}: {}", flag.path, flag.message));
    }
    text += &row("diff", &format!("{}/change.diff", result.run_dir));
    for image in &result.images {
        text += &row("look at", &image.file.display().to_string());
    }
    if let Some(research) = result.research {
        text += &research_rows(research);
    }
    text + &row("evidence", &result.evidence_refs.join("\n"))
}

fn research_rows(research: &Research) -> String {
    let mut text = String::new();
    for Claim { claim, quotation } in &research.claims {
        let claimed = format!("{}:{}: {}", claim.path, claim.line, claim.text);
        let quoted = format!("{}:{}: {}", quotation.path, quotation.line, quotation.context);
        text += &row("claim", &format!("{claimed}\n{quoted}"));
    }
    for Figure { passage, .. } in &research.uncovered_figures {
        let place = format!("{}:{}", passage.path, passage.line);
        text += &row("no quote", &format!("{}, {place}: {}", passage.text, passage.context));
    }
    text
}

/// Says where a passed run's work is, and what its verdict does not prove.
fn landing_rows(result: &RunResult, landing: &LandingView) -> String {
    let commit = landing.commit.short();
    let mut text =
        row("branch", &format!("{} ({commit}) in {}", landing.branch, landing.repository));
    if !landing.uncommitted.is_empty() {
        let files = list(landing.uncommitted, 20);
        text += &row("carries", &format!("your uncommitted work: {files}"));
    }
    for judged in &result.images {
        let how = match judged.viewed {
            Some(Viewed::File) => "sent as it is",
            Some(Viewed::Tiles) => "sent at full resolution",
            Some(Viewed::Person) => "looked at by a person",
            None => continue,
        };
        text += &row("image", &format!("{}, {how}", judged.image.path));
    }
    if let Some(file) = &landing.attestation {
        text += &row("attestation", &file.display().to_string());
    }
    text +=
        &row("auditor", &format!("{}: {}", result.assignments.supervisor, result.supervisor_exam));
    let caveats: Vec<&str> = result.not_proved.iter().map(|caveat| &*caveat.message).collect();
    text + &row("not proved", &caveats.join("\n"))
}

/// The command to type next. Authorising an action has a row of its own.
fn next_command_line(result: &RunResult) -> Option<String> {
    let run = result.run;
    let can_resume = result.next.contains(&NextCommand::Resume);
    // A stalled run is best taken up as a whole.
    let command = if can_resume && result.status == RunStatus::Blocked {
        Some(NextCommand::Resume)
    } else {
        result.next.first().copied()
    };
    Some(match command {
        None => format!("countersign report --run {run} --open"),
        Some(NextCommand::AuthorizeAction) => return None,
        Some(NextCommand::Sign) => format!("countersign sign --run {run} --verdict VERDICT ..."),
        Some(NextCommand::ResolveHold) => format!("countersign hold resolve NUMBER --run {run}"),
        Some(NextCommand::RotateKey) => "countersign key rotate".to_owned(),
        Some(command) if can_resume && command != NextCommand::Resume => {
            format!("countersign {command} --run {run} (or `resume`, to go on to the end)")
        }
        Some(command) => format!("countersign {command} --run {run}"),
    })
}

fn authorization_row(result: &RunResult) -> String {
    let Some(action) = &result.action else { return String::new() };
    if !result.next.contains(&NextCommand::AuthorizeAction) {
        return String::new();
    }
    let content = action.content_sha256.map_or("", Digest::as_str);
    let options = shell_command(&[
        "--action",
        action.name,
        "--account",
        action.account,
        "--content",
        content,
    ]);
    row("to allow it", &format!("countersign action authorize --run {} {options}", result.run))
}
