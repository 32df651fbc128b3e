//! The readable ending of a command that concerns one run.

use countersign_core::action::{ActionOutcome, Row};
use countersign_core::finding::{SkippedTests, Tally};
use countersign_core::identity::Usage;
use countersign_core::research::{Claim, Figure};
use countersign_core::state::Status;
use countersign_core::text::{excerpt, in_words, list, name};
use countersign_core::visual::Viewed;
use countersign_core::{Code, Digest, Error};
pub(crate) use countersign_report::terminal::{indented, row};

use crate::view::View;

pub(crate) fn tally(tests: &Tally) -> String {
    match tests.runners.as_slice() {
        [] => "no test results".to_owned(),
        runners => format!(
            "{} passed, {} failed, {} skipped ({})",
            tests.passed,
            tests.failed,
            tests.skipped,
            list(runners, 10)
        ),
    }
}

pub(crate) fn cost(usage: &Usage) -> String {
    let tokens = match usage.input_tokens.zip(usage.output_tokens) {
        Some((input, output)) => format!("{input} tokens in, {output} out"),
        None => "tokens unknown".to_owned(),
    };
    let money =
        usage.cost_usd.map_or("cost unknown".to_owned(), |dollars| format!("${dollars:.4}"));
    format!("{tokens}; {money}")
}

/// A run's status, and for a BLOCKED one whether its work is held or was rejected.
pub(crate) fn status_in_words(status: Status, blockers: &[Error]) -> String {
    let has = |code| blockers.iter().any(|blocker| blocker.code == code);
    if has(Code::Rejected) {
        format!("{}, rejected", name(&status))
    } else if has(Code::Held) || has(Code::HumanHold) {
        format!("{}, held", name(&status))
    } else {
        name(&status)
    }
}

pub(crate) fn of(view: &View) -> String {
    let mut lines = Vec::new();
    for event in view.history.iter().flat_map(|history| &history.events) {
        lines.push(
            format!("{:>4}  {:<13} {}", event.seq, event.kind, indented(&event.text, 20))
                .trim_end()
                .to_owned(),
        );
    }
    lines.push(format!("\n{}  run {}, attempt {}", name(&view.status), view.run, view.attempts));
    let mut summary = lines.join("\n");
    let mut add = |label: &str, text: &str| summary += &row(label, text);
    if let Some(team) = view.step_of_team {
        add("team", &format!("this is one step of {team}; only its verifier passes the whole"));
    }
    if let Some((rows, action)) = view.external_action.zip(view.action.as_ref()) {
        add("action", &format!("{} on {}: {}", action.name, action.account, action.command));
        action
            .content_sha256
            .into_iter()
            .for_each(|hash| add("content", &format!("{hash}\n{}/change.diff", view.run_dir)));
        action
            .dry_run
            .filter(|_| {
                rows.dry_run == Row::Satisfied && action.outcome == ActionOutcome::NotStarted
            })
            .into_iter()
            .for_each(|text| add("dry run", &excerpt(text, 1200)));
        add(
            "rows",
            &rows.named().map(|(row, state)| format!("{row:<17} {}", name(&state))).join("\n"),
        );
        let outcome = match action.outcome {
            ActionOutcome::Unknown => {
                "unknown: it was started, and no end of its own is on record".to_owned()
            }
            outcome => in_words(&outcome),
        };
        add("outcome", &format!("{outcome}\n{}", excerpt(action.output.unwrap_or_default(), 1200)));
        for earlier in &action.performed_before {
            add("repeats", &format!("already performed by {earlier}; allowing it takes --again"));
        }
    }
    for (label, error) in
        view.refused.iter().map(|e| ("refused", e)).chain(view.blockers.iter().map(|e| ("why", e)))
    {
        add(label, &format!("{}\n{}", excerpt(&error.message, 3000), error.hint));
    }
    for finding in view.findings.iter().take(10) {
        let evidence = excerpt(&finding.evidence, 1200);
        add(
            "finding",
            &format!("{}: {}\n{evidence}\n{}", finding.gate, finding.artifact, finding.correction),
        );
    }
    for hold in view.holds.iter().filter(|hold| !hold.resolved) {
        add(&format!("hold {}", hold.number), &hold.text);
    }
    for flag in &view.accepted_flags {
        add("accepted", &flag.to_string());
    }
    if view.next.contains(&"sign") {
        view.criteria.iter().for_each(|criterion| add(&criterion.id, &criterion.text));
        view.flags
            .iter()
            .for_each(|flag| add(&flag.id, &format!("{}: {}", flag.path, flag.message)));
        add("diff", &format!("{}/change.diff", view.run_dir));
        for shown in &view.images {
            add("look at", &shown.file.display().to_string());
        }
        for Claim { claim, quotation } in view.research.iter().flat_map(|it| &it.claims) {
            add(
                "claim",
                &format!(
                    "{}:{}: {}\n{}:{}: {}",
                    claim.path,
                    claim.line,
                    claim.text,
                    quotation.path,
                    quotation.line,
                    quotation.context
                ),
            );
        }
        for Figure { passage, .. } in view.research.iter().flat_map(|it| &it.uncovered_figures) {
            add(
                "no quote",
                &format!(
                    "{}, {}:{}: {}",
                    passage.text, passage.path, passage.line, passage.context
                ),
            );
        }
        add("evidence", &view.evidence_refs.join("\n"));
    }
    if let Some(workspace) = view.workspace.as_ref().filter(|_| view.status == Status::AwaitingWork)
    {
        add("packet", &format!("{}/worker-packet.md", view.run_dir));
        add("work in", &workspace.display().to_string());
    }
    if let Some(landing) = &view.landing {
        add(
            "branch",
            &format!("{} ({}) in {}", landing.branch, landing.commit.short(), landing.repository),
        );
        if !landing.uncommitted.is_empty() {
            add("carries", &format!("your uncommitted work: {}", list(landing.uncommitted, 20)));
        }
        for shown in &view.images {
            let how = match shown.viewed {
                Some(Viewed::File) => "sent as it is",
                Some(Viewed::Tiles) => "sent at full resolution",
                Some(Viewed::Person) => "looked at by a person",
                None => continue,
            };
            add("image", &format!("{}, {how}", shown.image.path));
        }
        landing.attestation.iter().for_each(|file| add("attestation", &file.display().to_string()));
        let caveats: Vec<&str> =
            view.not_proved.iter().map(|caveat| caveat.message.as_str()).collect();
        add("not proved", &caveats.join("\n"));
    } else if let Some(skips) = SkippedTests::in_words(view.skipped_tests) {
        add("not run", &skips);
    }
    if view.usage.input_tokens != Some(0) && matches!(view.status, Status::Pass | Status::Blocked) {
        add("usage", &cost(&view.usage));
    }
    if !view.left_out.is_empty() {
        add("left out", &list(view.left_out.iter().map(|file| &file.path), 20));
    }
    add("folder", &view.run_dir);
    // A stalled run is best taken up as a whole.
    let stalled =
        view.next.iter().find(|next| **next == "resume" && view.status == Status::Blocked);
    match stalled.or(view.next.first()).copied() {
        Some("sign") => {
            add("next", &format!("countersign sign --run {} --verdict VERDICT ...", view.run))
        }
        Some("hold resolve") => {
            add("next", &format!("countersign hold resolve NUMBER --run {}", view.run))
        }
        Some("action authorize") => {}
        Some("key rotate") => add("next", "countersign key rotate"),
        Some(command) => {
            let can_resume = command != "resume" && view.next.contains(&"resume");
            let or = if can_resume { " (or `resume`, to go on to the end)" } else { "" };
            add("next", &format!("countersign {command} --run {}{or}", view.run));
        }
        None => add("next", &format!("countersign report --run {} --open", view.run)),
    }
    if let Some(action) = view.action.as_ref().filter(|_| view.next.contains(&"action authorize")) {
        let content = action.content_sha256.map_or("", Digest::as_str);
        let words = ["--action", action.name, "--account", action.account, "--content", content];
        let options = shlex::try_join(words).unwrap_or_default();
        add("to allow it", &format!("countersign action authorize --run {} {options}", view.run));
    }
    summary
}
