//! The page of a supervised run.

use std::collections::BTreeSet;

use countersign_core::graph::StepOutcome;
use countersign_core::packet::Audit;
use countersign_core::state::{RunState, RunStatus};
use countersign_core::text::{excerpt, in_words, list, name, shorten};
use countersign_core::{BlobStore, Result};
use countersign_report::{Block, Facts, Page, PathStep, Table, Tone};
use countersign_run::records::RunRecord;
use countersign_session::Session;

use super::{attempt, proof};
use crate::results::run::RunResult;
use crate::words::phrases::{cost, status_in_words};

/// The size of all the images in one report.
const MAX_IMAGE_BYTES: usize = 24 << 20;
const MAX_CLAIMS: usize = 500;

pub(crate) fn page(session: &Session, record: &RunRecord) -> Result<Page> {
    let state = record.state();
    let result = RunResult::new(record, session);
    let (title, rest) = result.objective.split_once('\n').unwrap_or((result.objective, ""));
    let mut blocks = vec![Block::Text(rest.to_owned()), overview(&result, state)];
    blocks.extend(evidence(record, &result)?);
    let tone = match result.status {
        RunStatus::Pass if result.is_on_track() && result.blockers.is_empty() => Tone::Good,
        RunStatus::Blocked | RunStatus::Revise => Tone::Bad,
        _ => Tone::Warning,
    };
    let subject = match &state.setup().team {
        Some(part) => format!("run {}, the step {} of team {}", result.run, part.step, part.team),
        None => format!("run {}", result.run),
    };
    Ok(Page { status: name(&result.status), tone, title: shorten(title, 300), subject, blocks })
}

fn overview(result: &RunResult, state: &RunState) -> Block {
    let mut facts = Facts::default();
    for blocker in &result.blockers {
        facts.add("Why", format!("{}\n{}", excerpt(&blocker.message, 2000), blocker.hint));
    }
    facts.add("Status", status_in_words(result.status, &result.blockers));
    facts.add_optional("Worker", state.attempt().map(|attempt| &attempt.worker.id));
    facts.add("Supervisor", result.assignments.supervisor);
    facts.add("Its exam", result.supervisor_exam);
    facts.add_optional("Rival", state.setup().rival.as_ref());
    if let Some(landing) = &result.landing {
        facts.add("Branch", format!("{}, at {}", landing.branch, landing.commit.short()));
    }
    if let Some(action) = &result.action {
        let outcome = in_words(&action.outcome);
        facts.add("Action", format!("{} on {}: {outcome}", action.name, action.account));
        facts.add("Performed before", list(&action.performed_before, 10));
    }
    let open_holds = result.holds.iter().filter(|hold| !hold.resolved);
    facts.add("Open holds", list(open_holds.map(|hold| &hold.text), 9));
    let hosts = BTreeSet::from_iter(state.all_calls().iter().flat_map(|call| &call.hosts_reached));
    facts.add("Hosts reached", list(hosts, 50));
    let seconds = result.spent.millis as f64 / 1000.0;
    facts.add("Spent", format!("{}; {seconds:.1} s", cost(&result.usage)));
    if let Some(command) = result.next.first() {
        facts.add("Next", format!("countersign {command} --run {}", result.run));
    }
    Block::Facts(facts)
}

/// All of a run's page that follows its overview. A team's page shows this for each of its runs.
pub(super) fn evidence(record: &RunRecord, result: &RunResult) -> Result<Vec<Block>> {
    let state = record.state();
    let verdict = state.attempt().and_then(|attempt| attempt.verdict.as_ref());
    let audit = verdict.map(|verdict| &verdict.document.audit);
    let mut attempts = Vec::new();
    for each in state.attempts() {
        attempts.push(attempt::block(record, each)?);
    }
    let latest_attempt = attempts.pop();

    let mut blocks = vec![
        proof::section(result.proof),
        Block::section("Accepted flags", [accepted_flags(result)]),
        Block::section("Path", [path(state)]),
        Block::section("Criteria", [criteria(result, audit)]),
        Block::section("Not proved", [not_proved(result, audit)]),
        Block::section("Earlier attempts", attempts),
    ];
    blocks.extend(latest_attempt);
    blocks.push(Block::section("Images", images(record, result)?));
    blocks.push(Block::section("Claims", claims(result)));
    Ok(blocks)
}

fn accepted_flags(result: &RunResult) -> Block {
    let mut table = Table::new(&["Rule", "Where", "By", "Why"]);
    for flag in &result.accepted_flags {
        let why = flag.why.clone().unwrap_or_default();
        table.add(Tone::Warning, [flag.rule.clone(), flag.place(), flag.acceptor(), why]);
    }
    Block::Table(table)
}

fn path(state: &RunState) -> Block {
    let mut steps = Vec::new();
    for step in state.path() {
        let tone = match step.outcome {
            StepOutcome::Failed
            | StepOutcome::Revise
            | StepOutcome::Blocked
            | StepOutcome::Exhausted => Tone::Bad,
            _ => Tone::Plain,
        };
        steps.push(PathStep { tone, node: step.from.clone(), outcome: in_words(&step.outcome) });
    }
    let tone = if state.status() == RunStatus::Pass { Tone::Good } else { Tone::Warning };
    steps.push(PathStep { tone, node: state.node().to_owned(), outcome: String::new() });
    Block::Path(steps)
}

fn criteria(result: &RunResult, audit: Option<&Audit>) -> Block {
    let answers = audit.map_or(&[][..], |audit| &audit.criteria);
    let mut table = Table::new(&["Verdict", "Criterion", "The supervisor's reason"]);
    for criterion in result.criteria {
        let (tone, verdict, why) = match answers.iter().find(|answer| answer.id == criterion.id) {
            Some(answer) if answer.met => (Tone::Good, "met", answer.why.as_str()),
            Some(answer) => (Tone::Bad, "not met", answer.why.as_str()),
            None => (Tone::Warning, "not judged", ""),
        };
        table.add(tone, [verdict, &criterion.text, why].map(String::from));
    }
    Block::Table(table)
}

fn not_proved(result: &RunResult, audit: Option<&Audit>) -> Block {
    let items = if audit.is_none() {
        vec!["No supervisor has signed a verdict on the latest attempt, so nothing is proved."]
    } else if result.not_proved.is_empty() {
        vec!["The verdict records no caveat."]
    } else {
        result.not_proved.iter().map(|caveat| caveat.message.as_str()).collect()
    };
    Block::List(items.into_iter().map(String::from).collect())
}

fn images(record: &RunRecord, result: &RunResult) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut room = MAX_IMAGE_BYTES;
    for judged in &result.images {
        let image = judged.image;
        let viewed = match judged.viewed {
            Some(how) => format!("viewed: {}", in_words(&how)),
            None => "not viewed".to_owned(),
        };
        let caption = format!("{}, {} × {}; {viewed}", image.path, image.width, image.height);
        let bytes = record.get(&image.sha256)?;
        if bytes.len() <= room {
            room -= bytes.len();
            blocks.push(Block::Image { caption, media_type: image.media_type.clone(), bytes });
        } else {
            let file = judged.file.display();
            blocks.push(Block::Text(format!("{caption}. It is too large to show here: {file}")));
        }
    }
    Ok(blocks)
}

fn claims(result: &RunResult) -> Vec<Block> {
    let mut table = Table::new(&["Claim", "Quotation", "Source"]);
    for claim in result.research.iter().flat_map(|research| &research.claims) {
        let quotation = &claim.quotation;
        let source = format!("{}:{}", quotation.path, quotation.line);
        table.add(Tone::Plain, [claim.claim.text.clone(), quotation.text.clone(), source]);
    }
    table.truncated(MAX_CLAIMS, "in gate-report.json")
}
