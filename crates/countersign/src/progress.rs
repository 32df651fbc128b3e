//! Shows what a run is doing, a line at a time.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::contract::Setup;
use countersign_core::event::Event;
use countersign_core::identity::Call;
use countersign_core::routing::Route;
use countersign_core::state::State;
use countersign_core::task::Grants;
use countersign_core::text::{in_words, list, name, shorten};
use countersign_run::setup::commands_to_fix;
use countersign_session::Progress;

use crate::live;
use crate::output::say;
use crate::summary::{cost, indented};

const MAX_LISTED_FILES: usize = 200;
const TALLIES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
const MAX_LISTED_TESTS: usize = 50;

/// Keeps the live view up to date.
fn follow(progress: &Progress, step: &str) {
    match progress {
        Progress::Sending { model, purpose, .. } => {
            live::begin(&format!("{step}{} by {model}", name(purpose)))
        }
        Progress::Command(command, _) => live::begin(&format!("{step}running {command}")),
        Progress::Recorded(Event::Waiting { cause, .. }, _) => {
            live::begin(&format!("{step}waiting: {}", cause.message))
        }
        Progress::Recorded(Event::Called(call), _) => live::spend(call.usage.cost_usd),
        Progress::Answered(_, call) => live::spend(call.usage.cost_usd),
        _ => {}
    }
    if matches!(
        progress,
        Progress::Answered(..)
            | Progress::Recorded(Event::Called(_) | Event::Gated(_) | Event::Started(_), _)
    ) {
        live::end();
    }
}

pub(crate) fn show(progress: Progress) {
    // A team's steps each have a thread, which is named after the step.
    let thread = std::thread::current();
    let step = thread.name().filter(|name| *name != "main").map(|name| format!("[{name}] "));
    let step = step.unwrap_or_default();
    follow(&progress, &step);
    let (label, text) = match progress {
        Progress::Untracked(files) => {
            let names = list(files.iter().map(|file| file.display()), MAX_LISTED_FILES);
            ("untracked", format!("the models will see these too: {names}"))
        }
        Progress::Command(command, "") => ("running", command.to_string()),
        Progress::Command(command, purpose) => ("running", format!("{command} ({purpose})")),
        Progress::Comparing(what) => ("comparing", what),
        Progress::Sending { model, purpose, recipient } => {
            ("sending", format!("the {} packet to {model}: {recipient}", name(&purpose)))
        }
        Progress::Answered(what, call) => ("answered", format!("{what}: {}", called(call))),
        Progress::Disclosure { notice, .. } if std::io::stderr().is_terminal() => {
            let rule = "=".repeat(72);
            return say(&format!("{rule}\n{notice}\n{rule}"));
        }
        Progress::Disclosure { audit_line, .. } => ("audit", audit_line),
        Progress::Step(label, text) => (label, text),
        Progress::Activity(caller, text) => return live::activity(caller, text),
        Progress::Tally(words) if !live::update(words) && is_time_for_a_tally() => {
            ("progress", words())
        }
        Progress::Tally(_) => return,
        Progress::Warning(text) => ("warning", text),
        // The summary that follows says these.
        Progress::Recorded(
            Event::Stalled(_)
            | Event::KeyLeaked { .. }
            | Event::Landed(_)
            | Event::LeftOut { .. }
            | Event::Applied
            | Event::Resumed,
            _,
        ) => return,
        Progress::Recorded(Event::Routed(_), state) if state.setup().submission.is_some() => return,
        Progress::Recorded(event, state) => describe(event, state),
    };
    say(&format!("{label:>10}  {step}{}", indented(&text, 12)));
}

/// Soon at first, and then more and more seldom.
fn is_time_for_a_tally() -> bool {
    static NEXT: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);
    let (mut next, now) = (NEXT.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    let (at, gap) = next.get_or_insert((now + TALLIES[0], TALLIES[0]));
    let is_time = now >= *at;
    if is_time {
        *gap = (*gap * 2).min(TALLIES[1]);
        *at = now + *gap;
    }
    is_time
}

/// A label and a text for an event.
pub(crate) fn describe(event: &Event, state: &State) -> (&'static str, String) {
    match event {
        Event::Started(setup) => ("started", started(setup)),
        Event::Called(call) => ("answered", called(call)),
        Event::Planned(contract) => {
            let criteria = contract
                .document
                .criteria
                .iter()
                .map(|c| format!("\n{}: {}", c.id, shorten(&c.text, 300)));
            ("contract", format!("frozen, with these criteria:{}", criteria.collect::<String>()))
        }
        Event::Routed(route) => ("routed", routed(route)),
        Event::Dispatched(sent) if state.setup().submission.is_some() => {
            ("attempt", format!("{} is the finished change", sent.attempt))
        }
        Event::Dispatched(sent) => ("attempt", format!("{} by {}", sent.attempt, sent.worker)),
        Event::Worked { tree, reply } => {
            ("worked", format!("{}: tree {}", name(&reply.status), tree.short()))
        }
        Event::LeftOut { files } => ("left out", list(files.iter().map(|file| &file.path), 20)),
        Event::Reread { tree } => ("reread", format!("the work is now tree {}", tree.short())),
        Event::Gated(report) => {
            let report = &report.document;
            let failed = report.evidence().filter(|(_, seen)| !seen.passed).map(|(_, seen)| {
                format!(
                    "\n{}: {}",
                    seen.artifact,
                    shorten(seen.text.lines().next().unwrap_or_default(), 200)
                )
            });
            match report.failed().count() {
                0 => {
                    let flags = report.flags.iter().map(|flag| {
                        let what = if flag.points_at_cheating() {
                            "points at cheating"
                        } else {
                            "is for the supervisor"
                        };
                        format!(
                            "\n{} {what}: {}: {}",
                            flag.id,
                            flag.path,
                            shorten(flag.message.lines().next().unwrap_or_default(), 200)
                        )
                    });
                    (
                        "gates",
                        format!(
                            "all {} passed{}",
                            report.gates.len(),
                            flags.take(10).collect::<String>()
                        ),
                    )
                }
                count => {
                    ("gates", format!("{count} failed:{}", failed.take(10).collect::<String>()))
                }
            }
        }
        Event::HoldResolved { hold, .. } => ("resolved", hold.clone()),
        Event::FlagAccepted(acceptance) => ("accepted", acceptance.flag.in_words()),
        Event::Held { reason } => ("held", shorten(reason, 400)),
        Event::Signed(verdict) => {
            let verdict = &verdict.document;
            let findings = verdict
                .audit
                .findings
                .iter()
                .map(|f| format!("\n{}: {}", f.artifact, shorten(&f.correction, 300)));
            (
                "verdict",
                format!(
                    "{} from {}{}",
                    name(&verdict.audit.verdict),
                    verdict.supervisor,
                    findings.collect::<String>()
                ),
            )
        }
        Event::Refused(error) => ("refused", shorten(&error.message, 400)),
        Event::Exhausted => {
            let retries = state.setup().task.terms.max_worker_retries;
            let why = state
                .repeated_attempt()
                .map_or(format!("`max_worker_retries` is {retries}"), |_| {
                    "the worker repeats itself".to_owned()
                });
            ("exhausted", why)
        }
        Event::Excluded { worker, reason } => ("excluded", format!("{worker}, as {reason}")),
        Event::Retried => ("revise", "the findings go back to the worker".to_owned()),
        Event::Stalled(error) => ("stalled", shorten(&error.message, 400)),
        Event::Waiting { until, cause } => {
            let time = jiff::Timestamp::from_second(*until)
                .unwrap_or_default()
                .to_zoned_datetime(jiff::tz::TimeZone::system());
            ("waiting", format!("until {} ({})", time.strftime("%F %T %Z"), in_words(&cause.code)))
        }
        Event::Budgeted(budget) => ("budget", serde_json::json!(budget).to_string()),
        Event::Resumed => ("resumed", String::new()),
        Event::KeyLeaked { place, .. } => ("leak", format!("the key was found in {place}")),
        Event::Landed(landing) => ("landed", landing.branch.clone()),
        Event::Aborted(cause) => ("aborted", shorten(&cause.message, 400)),
        Event::Seconded { model, audit } => {
            ("verdict", format!("{} from {model}", name(&audit.verdict)))
        }
        Event::Delivered { branch, commit } => {
            ("committed", format!("{} to {branch}", commit.short()))
        }
        Event::Applied => ("applied", "to the working tree".to_owned()),
        Event::Authorised(given) => (
            "authorised",
            format!(
                "{} on {}, with the content {}",
                given.action, given.account, given.content_sha256
            ),
        ),
        Event::Revoked => ("revoked", "the authority for the action".to_owned()),
        Event::DryRunExpired => ("expired", "the dry run is too old".to_owned()),
        Event::ActionStarted { .. } => {
            ("action", "is recorded as started, and will never be started again".to_owned())
        }
        Event::ActionEnded(ended) => ("action", format!("ended: {}", name(&ended.outcome))),
    }
}

fn started(setup: &Setup) -> String {
    let mut text = format!(
        "run {} in {}, supervised by {}",
        setup.run,
        setup.source.artifact_root().display(),
        setup.supervisor
    );
    if !setup.lands_apart()
        && setup.source.in_git
        && setup.base.head.as_ref() != Some(&setup.base.commit)
    {
        text += "\nyour uncommitted changes are included, as a parent commit of their own";
    }
    if let Some(passed) = setup.baseline.tests_passed {
        text +=
            if passed { "\nthe tests pass on the base" } else { "\nthe tests fail on the base" };
    }
    let failing = &setup.baseline.failing_tests;
    let blocking: BTreeSet<&String> = commands_to_fix(setup).collect();
    let excused: Vec<&String> = failing.iter().filter(|test| !blocking.contains(test)).collect();
    if !blocking.is_empty() {
        text += &format!("\nthese must come to pass: {}", list(blocking, MAX_LISTED_TESTS));
        text += "\n(`known_failures` or --allow-known-failures would excuse them)";
    }
    if !excused.is_empty() {
        text += &format!("\nthese may go on failing: {}", list(excused, MAX_LISTED_TESTS));
    }
    let grants = &setup.task.terms.sandbox;
    if *grants != Grants::default() {
        text += &format!("\nthe gates are granted {}", serde_json::json!(grants));
    }
    text
}

fn called(call: &Call) -> String {
    let seconds = call.millis as f64 / 1000.0;
    if let Some(error) = &call.error {
        return format!(
            "{} failed after {seconds:.1} s: {}",
            call.model,
            shorten(&error.message, 400)
        );
    }
    let served = match call.served_models.as_slice() {
        [] => "serving model unverified".to_owned(),
        names => format!("served by {}", list(names.iter().map(|name| shorten(name, 40)), 3)),
    };
    format!("{} in {seconds:.1} s; {served}; {}", call.model, cost(&call.usage))
}

pub(crate) fn routed(route: &Route) -> String {
    let chosen = route.worker.as_ref().map_or("nobody".to_owned(), ToString::to_string);
    let reasons = route.candidates.iter().map(|each| format!("\n{}: {}", each.id, each.reason));
    format!("to {chosen}{}", reasons.collect::<String>())
}
