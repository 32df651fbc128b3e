//! A team's final report.

use std::path::{Path, PathBuf};

use countersign_core::budget::Spent;
use countersign_core::caveat::CaveatCode;
use countersign_core::team::TeamRole;
use countersign_core::text::{excerpt, in_words, list, name};

use super::dispute::Dispute;
use super::judge::Judgment;
use super::outcome::Outcome;
use super::plan::Reason;
use super::ran::{Independence, StepResult};
use super::record::REPORT;
use crate::style::Style;

/// A label and a text.
type Line = (String, String);

pub fn report_file(team: &Path) -> PathBuf {
    team.join(REPORT)
}

fn amount(spent: Spent) -> String {
    let Spent { cost_usd, tokens, millis } = spent;
    format!("${cost_usd:.4}, {tokens} tokens, {:.1} s of calls and gates", millis as f64 / 1000.0)
}

fn independence(level: Independence) -> &'static str {
    match level {
        Independence::Attested => "independent, as the receipts attest",
        Independence::Declared => "another family by the registry's word, which nothing attests",
        Independence::Unknown => "not known to be independent: a family is unknown",
        Independence::SameFamily => "not independent: it is of a builder's family",
    }
}

/// What matters most, for the terminal and the head of the report.
pub fn summary(outcome: &Outcome) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |label: &str, text: String| lines.push((label.to_owned(), text));
    for error in &outcome.blockers {
        add("why", format!("{}\n{}", excerpt(&error.message, 3000), error.hint));
    }
    for it in outcome.findings.iter().take(10) {
        add(
            "finding",
            format!("{}: {}\n{}", it.artifact, excerpt(&it.evidence, 1200), it.correction),
        );
    }
    for step in &outcome.steps {
        let by = step.model.iter().map(|model| format!(" ({model})")).collect::<String>();
        add(&name(&step.role), format!("{}{by}: {}", step.id, name(&step.status)));
    }
    if let Some(ran) = outcome.verifier() {
        let level = ran.independence.map(|it| format!("; {}", independence(it)));
        add(
            "verifier",
            format!("{}: {}{}", ran.supervisor, in_words(&ran.status), level.unwrap_or_default()),
        );
        for caveat in ran.not_proved.iter().filter(|it| it.code == CaveatCode::TestsSkipped) {
            add("not run", caveat.message.clone());
        }
    }
    for flag in &outcome.accepted_flags {
        add("accepted", flag.to_string());
    }
    if let Some(collapse) = &outcome.collapsed {
        add("collapsed", format!("to one worker and one verifier: {}", collapse.why));
    }
    outcome
        .judgments
        .iter()
        .for_each(|it| add("judged", format!("{} wins: {}", it.winner, it.why)));
    outcome.disagreements.iter().for_each(|it| add("objection", it.in_words()));
    outcome.open_risks.iter().for_each(|it| add("open risk", it.clone()));
    outcome.follow_ups.iter().for_each(|it| add("follow-up", it.clone()));
    let unknown = match outcome.calls_of_unknown_cost {
        0 => String::new(),
        count => format!("; the cost of {count} call(s) is unknown"),
    };
    add("spent", amount(outcome.spent) + &unknown);
    add("added", format!("{}, beyond one worker and one verifier", amount(outcome.overhead)));
    outcome.branch.iter().for_each(|branch| add("branch", branch.clone()));
    if !outcome.uncommitted.is_empty() {
        add("carries", format!("your uncommitted work: {}", list(&outcome.uncommitted, 20)));
    }
    if !outcome.left_out.is_empty() {
        add("left out", list(outcome.left_out.iter().map(|file| &file.path), 20));
    }
    lines
}

impl Outcome {
    fn verifier(&self) -> Option<&StepResult> {
        self.runs.iter().find(|ran| Some(&ran.run) == self.verifier_run.as_ref())
    }
}

fn role(ran: &StepResult) -> Line {
    let (run, status) = (&ran.run, in_words(&ran.status));
    let who = match ran.role {
        TeamRole::Builder => {
            format!("built by {}, audited by {}", list(ran.builders.keys(), 9), ran.supervisor)
        }
        duty => format!("{} {}", name(&duty), ran.supervisor),
    };
    (ran.step.clone(), format!("{who}; {status}; run {run}"))
}

fn validation(ran: &StepResult) -> Line {
    let named = |passed| {
        let names = ran.checks.iter().filter(|it| it.passed == passed).map(|it| &it.name);
        Some(list(names, 99)).filter(|it| !it.is_empty()).unwrap_or("none".into())
    };
    let text = match ran.checks.is_empty() {
        true => "no gate ran".to_owned(),
        false => format!("failed: {}; passed: {}", named(false), named(true)),
    };
    (ran.step.clone(), text)
}

pub fn disagreement(dispute: &Dispute) -> Vec<Line> {
    let Dispute { finding, model, step, why, .. } = dispute;
    let against = list(&dispute.passed_by, 9);
    let trial = dispute.reproduction.as_ref().zip(dispute.experiment.as_ref());
    let lines = [
        (
            "claim",
            Some(format!(
                "{step} ({model}) on {}: {}",
                finding.artifact,
                excerpt(&finding.evidence, 2000)
            )),
        ),
        ("passed by", Some(against).filter(|it| !it.is_empty())),
        (
            "evidence",
            Some(trial.map_or("no command was run".into(), |(command, it)| {
                format!("{command}: {}", it.output)
            })),
        ),
        ("decision", Some(format!("{}, as {why}", in_words(&dispute.decision)))),
        ("uncertain", dispute.uncertain.clone()),
    ];
    lines.into_iter().filter_map(|(label, text)| Some((label.to_owned(), text?))).collect()
}

pub fn scores(judgment: &Judgment) -> Vec<Line> {
    let rubric = judgment.rubric.iter().map(|it| (it.id.clone(), it.text.clone()));
    let scores = judgment.scores.iter().map(|it| {
        let step = judgment.labels.get(&it.label).unwrap_or(&it.label);
        (format!("{step} on {}", it.criterion), format!("{}. {}", it.score, it.why))
    });
    rubric.chain(scores).collect()
}

pub(super) fn markdown(outcome: &Outcome) -> String {
    let style = Style::Markdown;
    let item = |(label, text): Line| style.item(&label, &text);
    let section = |title: &str, lines: Vec<Line>| style.section(title, lines.into_iter().map(item));
    let part = |title: String, lines: Vec<Line>| {
        style.heading(3, &style.text(&title)) + &lines.into_iter().map(item).collect::<String>()
    };
    let (runs, why) = (&outcome.runs, outcome.why.as_deref().unwrap_or_default());
    let reason = match outcome.reason {
        Reason::None => "none, so one worker and one verifier".to_owned(),
        reason => name(&reason),
    };
    let mut text = style.heading(1, &format!("{}: team {}", name(&outcome.status), outcome.team));
    text += &style.item("goal", &outcome.goal);
    text += &style.item("reason for a team", &format!("{reason}. {why}"));
    text += &style.item("merging is for", outcome.owner.as_deref().unwrap_or("the user"));
    text.extend(summary(outcome).into_iter().map(item));
    text +=
        &style.item("by the clock", &format!("{:.1} s", outcome.elapsed_millis as f64 / 1000.0));

    let rows = outcome.plan_gate.iter().map(|row| {
        (
            format!("{}, {}", name(&row.topic), if row.verified { "checked" } else { "marked" }),
            row.text.clone(),
        )
    });
    text += &section("Plan gate", rows.collect());
    let moved = outcome.reassignments.iter().map(|it| {
        (it.step.clone(), format!("reassigned from {} to {}: {}", it.from, it.to, it.why))
    });
    text += &section("Roles", runs.iter().map(role).chain(moved).collect());
    let patches = runs.iter().filter_map(|ran| {
        Some((
            ran.step.clone(),
            format!(
                "{}, which changes {}",
                ran.patch.as_ref()?.file.display(),
                list(&ran.files, 50)
            ),
        ))
    });
    text += &section("Artifacts", patches.collect());
    let doubts = outcome.verifier().into_iter().flat_map(|ran| &ran.not_proved);
    let doubts = doubts.map(|it| ("not proved".to_owned(), it.message.clone()));
    let unverified =
        outcome.verifier().is_none().then(|| ("not run".to_owned(), "the verifier".to_owned()));
    text += &section(
        "Validation",
        runs.iter().map(validation).chain(doubts).chain(unverified).collect(),
    );
    let judged = outcome.judgments.iter().filter(|it| it.judge.is_some());
    text +=
        &style.section("Alternatives", judged.clone().map(|it| part(it.step.clone(), scores(it))));
    let disputes = outcome
        .disagreements
        .iter()
        .map(|it| part(format!("{}: {}", it.id, in_words(&it.kind)), disagreement(it)));
    text += &style.section("Disagreements", disputes);
    let audits =
        runs.iter().filter_map(|ran| Some((&ran.step, &ran.supervisor, ran.independence?)));
    let checks = audits
        .chain(judged.filter_map(|it| Some((&it.step, it.judge.as_ref()?, it.independence?))));
    let checks = checks.map(|(step, model, level)| {
        (format!("{step}, by {model}"), independence(level).to_owned())
    });
    text += &section("Independence", checks.collect());
    text.trim_start().replace("\n\n\n", "\n\n")
}
