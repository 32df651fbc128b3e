//! The entries of a run's ledger in words, for progress lines and for the history in `status`.

use std::collections::BTreeSet;

use countersign_core::action::Authority;
use countersign_core::contract::{Contract, Setup};
use countersign_core::event::RunEvent;
use countersign_core::gate::GateReport;
use countersign_core::identity::Call;
use countersign_core::routing::Route;
use countersign_core::state::RunState;
use countersign_core::task::Grants;
use countersign_core::text::{in_words, list, name, shorten};
use countersign_core::verdict::Verdict;
use countersign_run::setup::tests_to_fix;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::phrases::cost;

const MAX_LISTED_TESTS: usize = 50;
const MAX_LISTED_HOSTS: usize = 5;
const MAX_GATE_LINES: usize = 10;

/// Returns a one-word label and a text for an event.
pub(crate) fn describe_event(event: &RunEvent, state: &RunState) -> (&'static str, String) {
    match event {
        RunEvent::Started(setup) => ("started", describe_start(setup)),
        RunEvent::Called(call) => ("answered", describe_call(call)),
        RunEvent::Planned(contract) => ("contract", describe_contract(&contract.document)),
        RunEvent::Routed(route) => ("routed", describe_route(route)),
        RunEvent::RivalWorked { tree: Some(tree) } => {
            ("rival", format!("done: tree {}", tree.short()))
        }
        RunEvent::RivalWorked { tree: None } => ("rival", "has no solution".to_owned()),
        RunEvent::Dispatched(sent) if state.setup().submission.is_some() => {
            ("attempt", format!("{} is the finished change", sent.attempt))
        }
        RunEvent::Dispatched(sent) => ("attempt", format!("{} by {}", sent.attempt, sent.worker)),
        RunEvent::Worked { tree, reply } => {
            ("worked", format!("{}: tree {}", name(&reply.status), tree.short()))
        }
        RunEvent::LeftOut { files } => ("left out", list(files.iter().map(|file| &file.path), 20)),
        RunEvent::Reread { tree } => ("reread", format!("the work is now tree {}", tree.short())),
        RunEvent::Gated(report) => ("gates", describe_gates(&report.document)),
        RunEvent::HoldResolved { hold, .. } => ("resolved", hold.clone()),
        RunEvent::FlagAccepted(acceptance) => ("accepted", acceptance.flag.in_words()),
        RunEvent::Held { reason } => ("held", shorten(reason, 400)),
        RunEvent::Signed(verdict) => ("verdict", describe_verdict(&verdict.document)),
        RunEvent::Refused(error) => ("refused", shorten(&error.message, 400)),
        RunEvent::Exhausted => ("exhausted", describe_exhaustion(state)),
        RunEvent::Excluded { worker, reason } => ("excluded", format!("{worker}, as {reason}")),
        RunEvent::Retried => ("revise", "the findings go back to the worker".to_owned()),
        RunEvent::Stalled(error) => ("stalled", shorten(&error.message, 400)),
        RunEvent::Waiting { until, cause } => {
            ("waiting", format!("until {} ({})", zoned_time(*until), in_words(&cause.code)))
        }
        RunEvent::Budgeted(budget) => ("budget", compact_json(budget)),
        RunEvent::Resumed => ("resumed", String::new()),
        RunEvent::KeyLeaked { place, .. } => ("leak", format!("the key was found in {place}")),
        RunEvent::Landed(landing) => ("landed", landing.branch.clone()),
        RunEvent::Aborted(cause) => ("aborted", shorten(&cause.message, 400)),
        RunEvent::Seconded { model, audit } => {
            ("verdict", format!("{} from {model}", name(&audit.verdict)))
        }
        RunEvent::Delivered { branch, commit } => {
            ("committed", format!("{} to {branch}", commit.short()))
        }
        RunEvent::Applied => ("applied", "to the working tree".to_owned()),
        RunEvent::Authorised(Authority { action, account, content_sha256, .. }) => {
            ("authorised", format!("{action} on {account}, with the content {content_sha256}"))
        }
        RunEvent::Revoked => ("revoked", "the authority for the action".to_owned()),
        RunEvent::DryRunExpired => ("expired", "the dry run is too old".to_owned()),
        RunEvent::ActionStarted { .. } => {
            ("action", "is recorded as started, and will never be started again".to_owned())
        }
        RunEvent::ActionEnded(ended) => ("action", format!("ended: {}", name(&ended.outcome))),
    }
}

fn compact_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

fn zoned_time(unix_secs: i64) -> String {
    let moment = Timestamp::from_second(unix_secs).unwrap_or_default();
    moment.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

fn first_line(text: &str) -> String {
    shorten(text.lines().next().unwrap_or_default(), 200)
}

fn describe_start(setup: &Setup) -> String {
    let root = setup.source.artifact_root();
    let mut text =
        format!("run {} in {}, supervised by {}", setup.run, root.display(), setup.supervisor);
    let has_uncommitted_changes = setup.base.head.as_ref() != Some(&setup.base.commit);
    if setup.kind().makes_a_branch() && setup.source.in_git && has_uncommitted_changes {
        text += "\nyour uncommitted changes are included, as a parent commit of their own";
    }
    if let Some(passed) = setup.baseline.tests_passed {
        text +=
            if passed { "\nthe tests pass on the base" } else { "\nthe tests fail on the base" };
    }
    let blocking: BTreeSet<&String> = tests_to_fix(setup).collect();
    let failing = setup.baseline.failing_tests.iter();
    let excused: Vec<&String> = failing.filter(|test| !blocking.contains(test)).collect();
    if !blocking.is_empty() {
        text += &format!("\nthese must pass: {}", list(blocking, MAX_LISTED_TESTS));
        text += "\n(`known_failures` or --allow-known-failures would excuse them)";
    }
    if !excused.is_empty() {
        text += &format!("\nthese may go on failing: {}", list(excused, MAX_LISTED_TESTS));
    }
    let grants = &setup.task.settings.sandbox;
    if *grants != Grants::default() {
        text += &format!("\nthe gates are granted {}", compact_json(grants));
    }
    text
}

pub(crate) fn describe_call(call: &Call) -> String {
    let seconds = call.millis as f64 / 1000.0;
    let hosts = describe_hosts(call);
    if let Some(error) = &call.error {
        let message = shorten(&error.message, 600);
        return format!("{} failed after {seconds:.1} s: {message}{hosts}", call.model);
    }
    let served = match call.served_models.as_slice() {
        [] => "serving model unverified".to_owned(),
        names => format!("served by {}", list(names.iter().map(|name| shorten(name, 40)), 3)),
    };
    format!("{} in {seconds:.1} s; {served}; {}{hosts}", call.model, cost(&call.usage))
}

/// Further lines with the hosts that a call reached and did not reach, if there are any.
fn describe_hosts(call: &Call) -> String {
    let mut text = String::new();
    if !call.hosts_reached.is_empty() {
        text += &format!("\nreached {}", list(&call.hosts_reached, MAX_LISTED_HOSTS));
    }
    for (host, reason) in call.hosts_refused.iter().take(MAX_LISTED_HOSTS) {
        text += &format!("\ndid not reach {host}: {reason}");
    }
    text
}

fn describe_contract(contract: &Contract) -> String {
    let mut text = "frozen, with these criteria:".to_owned();
    for criterion in &contract.criteria {
        text += &format!("\n{}: {}", criterion.id, shorten(&criterion.text, 300));
    }
    if !contract.acceptance_tests.is_empty() {
        let count = contract.acceptance_tests.len();
        text +=
            &format!("\nand {count} file(s) of acceptance tests, which the worker does not get");
    }
    text
}

pub(crate) fn describe_route(route: &Route) -> String {
    let mut text = match &route.worker {
        Some(worker) => format!("to {worker}"),
        None => "to nobody".to_owned(),
    };
    for candidate in &route.candidates {
        text += &format!("\n{}: {}", candidate.id, candidate.reason);
    }
    text
}

fn describe_gates(report: &GateReport) -> String {
    let failed_gates = report.failed().count();
    if failed_gates > 0 {
        let mut text = format!("{failed_gates} failed:");
        let failures = report.evidence().filter(|(_, observation)| !observation.passed);
        for (_, failure) in failures.take(MAX_GATE_LINES) {
            text += &format!("\n{}: {}", failure.artifact, first_line(&failure.text));
        }
        return text;
    }
    let mut text = format!("all {} passed", report.gates.len());
    for flag in report.flags.iter().take(MAX_GATE_LINES) {
        let meaning =
            if flag.points_at_cheating() { "points at cheating" } else { "is for the supervisor" };
        text += &format!("\n{} {meaning}: {}: {}", flag.id, flag.path, first_line(&flag.message));
    }
    text
}

fn describe_verdict(verdict: &Verdict) -> String {
    let mut text = format!("{} from {}", name(&verdict.audit.verdict), verdict.supervisor);
    for finding in &verdict.audit.findings {
        text += &format!("\n{}: {}", finding.artifact, shorten(&finding.correction, 300));
    }
    for reproduction in &verdict.reproductions {
        text += &format!(
            "\nfrom now on this must exit 0: {}",
            first_line(&reproduction.command.to_string())
        );
    }
    text
}

fn describe_exhaustion(state: &RunState) -> String {
    if state.repeated_attempt().is_some() {
        "the worker repeats itself".to_owned()
    } else {
        format!("`max_worker_retries` is {}", state.setup().task.settings.max_worker_retries)
    }
}
