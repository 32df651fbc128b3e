//! A team's final report.
//!
//! [`page`] is the one source of the team's `report.md` and of what `countersign report` writes.
//! The terminal shows the [`summary`] at its head.

use std::path::{Path, PathBuf};

use countersign_core::budget::Spent;
use countersign_core::caveat::CaveatCode;
use countersign_core::team::TeamRole;
use countersign_core::text::{excerpt, in_words, list, name, shorten};
use countersign_report::{Block, Facts, Page, Table, Tone};

use super::dispute::Dispute;
use super::judgment::Judgment;
use super::outcome::{TeamOutcome, TeamStatus};
use super::plan::Reason;
use super::record::REPORT;
use super::step_result::{GateSummary, Independence, StepResult};

const MAX_TITLE_BYTES: usize = 300;

/// The evidence from the records of a team's runs. The team's own `report.md` goes without it.
#[derive(Default)]
pub struct RunEvidence {
    /// A block for each run but the verifier's.
    pub steps: Vec<Block>,
    pub verifier: Vec<Block>,
}

/// The path of the report in the folder of a team that has ended.
pub fn report_file(team_dir: &Path) -> PathBuf {
    team_dir.join(REPORT)
}

/// Builds the report of a team that has ended.
pub fn page(outcome: &TeamOutcome, evidence: RunEvidence) -> Page {
    let mut blocks = vec![Block::Facts(summary(outcome))];
    if verifier(outcome).is_none() {
        let caveat = "The verifier has not run, so nothing is proved of the whole.".to_owned();
        blocks.push(Block::section("Not proved", [Block::List(vec![caveat])]));
    }
    blocks.push(Block::section("Steps", evidence.steps));
    blocks.extend(evidence.verifier);
    blocks.extend([
        Block::section("Disagreements", outcome.disagreements.iter().map(disagreement)),
        Block::section("Alternatives", outcome.judgments.iter().map(scores)),
        Block::section("Plan", [plan(outcome)]),
        Block::section("Plan gate", [plan_gate(outcome)]),
        Block::section("Roles", [roles(outcome)]),
        Block::section("Artifacts", [artifacts(outcome)]),
        Block::section("Validation", [validation(outcome)]),
        Block::section("Independence", [independence(outcome)]),
    ]);
    Page {
        status: name(&outcome.status),
        tone: Tone::good_if(outcome.status == TeamStatus::Pass),
        title: shorten(&outcome.goal, MAX_TITLE_BYTES),
        subject: format!("team {}", outcome.team),
        blocks,
    }
}

/// What matters most about a team's ending, for the terminal and the head of the report.
pub fn summary(outcome: &TeamOutcome) -> Facts {
    let mut facts = Facts::default();
    for error in &outcome.blockers {
        facts.add("why", format!("{}\n{}", excerpt(&error.message, 3000), error.hint));
    }
    for finding in outcome.findings.iter().take(10) {
        let evidence = excerpt(&finding.evidence, 1200);
        facts.add("finding", format!("{}: {evidence}\n{}", finding.artifact, finding.correction));
    }
    add_steps(&mut facts, outcome);
    for flag in &outcome.accepted_flags {
        facts.add("accepted", flag);
    }
    if let Some(collapse) = &outcome.collapsed {
        facts.add("collapsed", format!("to one worker and one verifier: {}", collapse.why));
    }
    for judgment in &outcome.judgments {
        facts.add("judged", format!("{} wins: {}", judgment.winner, judgment.why));
    }
    for dispute in &outcome.disagreements {
        facts.add("objection", dispute.in_words());
    }
    for risk in &outcome.open_risks {
        facts.add("open risk", risk);
    }
    for follow_up in &outcome.follow_ups {
        facts.add("follow-up", follow_up);
    }
    let mut spent = amount(outcome.spent);
    if outcome.calls_of_unknown_cost > 0 {
        spent += &format!("; the cost of {} call(s) is unknown", outcome.calls_of_unknown_cost);
    }
    facts.add("spent", spent);
    facts.add("added", format!("{}, beyond one worker and one verifier", amount(outcome.overhead)));
    facts.add_optional("branch", outcome.branch.as_ref());
    if !outcome.uncommitted.is_empty() {
        facts.add("carries", format!("your uncommitted work: {}", list(&outcome.uncommitted, 20)));
    }
    facts.add("left out", list(outcome.left_out.iter().map(|file| &file.path), 20));
    facts
}

/// Adds how each step ended, and then the verifier.
fn add_steps(facts: &mut Facts, outcome: &TeamOutcome) {
    for step in &outcome.steps {
        let model = step.model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
        facts.add(name(&step.role), format!("{}{model}: {}", step.id, name(&step.status)));
    }
    let Some(verifier) = verifier(outcome) else { return };
    let mut text = format!("{}: {}", verifier.supervisor, in_words(&verifier.status));
    if let Some(level) = verifier.independence {
        text += &format!("; {}", independence_in_words(level));
    }
    facts.add("verifier", text);
    for caveat in &verifier.not_proved {
        if caveat.code == CaveatCode::TestsSkipped {
            facts.add("not run", &caveat.message);
        }
    }
}

fn verifier(outcome: &TeamOutcome) -> Option<&StepResult> {
    outcome.runs.iter().find(|result| Some(&result.run) == outcome.verifier_run.as_ref())
}

fn amount(spent: Spent) -> String {
    let Spent { cost_usd, tokens, millis } = spent;
    format!("${cost_usd:.4}, {tokens} tokens, {:.1} s of calls and gates", millis as f64 / 1000.0)
}

fn disagreement(dispute: &Dispute) -> Block {
    let Dispute { finding, model, step, why, .. } = dispute;
    let mut facts = Facts::default();
    facts.add(&dispute.id, in_words(&dispute.kind));
    let claim = excerpt(&finding.evidence, 2000);
    facts.add("claim", format!("{step} ({model}) on {}: {claim}", finding.artifact));
    facts.add("passed by", list(&dispute.passed_by, 9));
    if let (Some(command), Some(experiment)) = (&dispute.reproduction, &dispute.experiment) {
        facts.add("evidence", format!("{command}: {}", experiment.output));
    } else {
        facts.add("evidence", "no command was run");
    }
    facts.add("decision", format!("{}, as {why}", in_words(&dispute.decision)));
    facts.add_optional("uncertain", dispute.uncertain.as_ref());
    Block::details(Tone::Warning, shorten(&dispute.in_words(), 200), [Block::Facts(facts)])
}

fn scores(judgment: &Judgment) -> Block {
    let mut facts = Facts::default();
    for criterion in &judgment.rubric {
        facts.add(&criterion.id, &criterion.text);
    }
    if !judgment.differences.is_empty() {
        for (label, step) in &judgment.labels {
            facts.add(label, step);
        }
    }
    for difference in &judgment.differences {
        facts.add("difference", difference);
    }
    for score in &judgment.scores {
        let step = judgment.labels.get(&score.label).unwrap_or(&score.label);
        let label = format!("{step} on {}", score.criterion);
        facts.add(label, format!("{}. {}", score.score, score.why));
    }
    let summary = format!("{}: {} wins", judgment.step, judgment.winner);
    Block::details(Tone::Plain, summary, [Block::Facts(facts)])
}

fn plan(outcome: &TeamOutcome) -> Block {
    let reason = match outcome.reason {
        Reason::None => "none, so one worker and one verifier".to_owned(),
        reason => name(&reason),
    };
    let why = outcome.why.as_deref().unwrap_or_default();
    let mut facts = Facts::default();
    facts.add("goal", &outcome.goal);
    facts.add("reason for a team", format!("{reason}. {why}"));
    facts.add("merging is for", outcome.owner.as_deref().unwrap_or("the user"));
    facts.add("by the clock", format!("{:.1} s", outcome.elapsed_millis as f64 / 1000.0));
    Block::Facts(facts)
}

fn plan_gate(outcome: &TeamOutcome) -> Block {
    let mut table = Table::new(&["State", "Topic", "What"]);
    for row in &outcome.plan_gate {
        let (tone, state) =
            if row.verified { (Tone::Good, "checked") } else { (Tone::Warning, "marked") };
        table.add(tone, [state.to_owned(), in_words(&row.topic), row.text.clone()]);
    }
    Block::Table(table)
}

fn roles(outcome: &TeamOutcome) -> Block {
    let mut facts = Facts::default();
    for result in &outcome.runs {
        let models = if result.role == TeamRole::Builder {
            let builders = list(result.builders.keys(), 9);
            format!("built by {builders}, audited by {}", result.supervisor)
        } else {
            format!("{} {}", name(&result.role), result.supervisor)
        };
        let status = in_words(&result.status);
        facts.add(&result.step, format!("{models}; {status}; run {}", result.run));
    }
    for moved in &outcome.reassignments {
        let text = format!("reassigned from {} to {}: {}", moved.from, moved.to, moved.why);
        facts.add(&moved.step, text);
    }
    Block::Facts(facts)
}

fn artifacts(outcome: &TeamOutcome) -> Block {
    let mut facts = Facts::default();
    for result in &outcome.runs {
        if let Some(patch) = &result.patch {
            let files = list(&result.files, 50);
            facts.add(&result.step, format!("{}, which changes {files}", patch.file.display()));
        }
    }
    Block::Facts(facts)
}

fn validation(outcome: &TeamOutcome) -> Block {
    let mut facts = Facts::default();
    for result in &outcome.runs {
        facts.add(&result.step, gate_results(result));
    }
    if let Some(verifier) = verifier(outcome) {
        for caveat in &verifier.not_proved {
            facts.add("not proved", &caveat.message);
        }
    } else {
        facts.add("not run", "the verifier");
    }
    Block::Facts(facts)
}

fn gate_results(result: &StepResult) -> String {
    if result.checks.is_empty() {
        return "no gate ran".to_owned();
    }
    let (passed, failed): (Vec<_>, Vec<_>) = result.checks.iter().partition(|gate| gate.passed);
    format!("failed: {}; passed: {}", gate_names(&failed), gate_names(&passed))
}

fn gate_names(gates: &[&GateSummary]) -> String {
    if gates.is_empty() { "none".to_owned() } else { list(gates.iter().map(|gate| &gate.name), 99) }
}

fn independence(outcome: &TeamOutcome) -> Block {
    let mut facts = Facts::default();
    for result in &outcome.runs {
        if let Some(level) = result.independence {
            let label = format!("{}, by {}", result.step, result.supervisor);
            facts.add(label, independence_in_words(level));
        }
    }
    for judgment in &outcome.judgments {
        if let (Some(judge), Some(level)) = (&judgment.judge, judgment.independence) {
            facts.add(format!("{}, by {judge}", judgment.step), independence_in_words(level));
        }
    }
    Block::Facts(facts)
}

fn independence_in_words(level: Independence) -> &'static str {
    match level {
        Independence::Attested => "independent, as the receipts attest",
        Independence::Declared => "another family by the registry's word, which nothing attests",
        Independence::Unknown => "not known to be independent: a family is unknown",
        Independence::SameFamily => "not independent: it is of a builder's family",
    }
}
