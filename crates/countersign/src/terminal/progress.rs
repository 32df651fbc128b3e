//! Shows the progress that the libraries report, a line at a time.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use countersign_core::event::RunEvent;
use countersign_core::state::RunState;
use countersign_core::text::{list, name};
use countersign_report::terminal::indented;
use countersign_session::Progress;

use super::live;
use super::print::say;
use crate::words::events::{describe_call, describe_event};

const MAX_LISTED_FILES: usize = 200;
const FIRST_TALLY_GAP: Duration = Duration::from_secs(2);
const LONGEST_TALLY_GAP: Duration = Duration::from_secs(60);

pub(crate) fn show(progress: Progress) {
    let step = step_prefix();
    update_live_view(&progress, &step);
    let print = |label: &str, text: &str| {
        say(&format!("{label:>10}  {step}{}", indented(text, 12)));
    };
    match progress {
        Progress::Untracked(files) => {
            let names = list(files.iter().map(|file| file.display()), MAX_LISTED_FILES);
            print("untracked", &format!("the models will see these too: {names}"));
        }
        Progress::IgnoredFiles(paths) => {
            let names = list(paths.iter().map(|path| path.display()), 5);
            print(
                "ignored",
                &format!("the copies get these too, as the project uses them: {names}"),
            );
        }
        Progress::Command(command, "") => print("running", &command.to_string()),
        Progress::Command(command, purpose) => print("running", &format!("{command} ({purpose})")),
        Progress::Comparing(what) => print("comparing", &what),
        Progress::Sending { model, purpose, recipient } => {
            print("sending", &format!("the {} packet to {model}: {recipient}", name(&purpose)));
        }
        Progress::Answered(what, call) => {
            print("answered", &format!("{what}: {}", describe_call(call)));
        }
        Progress::Disclosure { notice, .. } if std::io::stderr().is_terminal() => {
            let rule = "=".repeat(72);
            say(&format!("{rule}\n{notice}\n{rule}"));
        }
        Progress::Disclosure { audit_line, .. } => print("audit", &audit_line),
        Progress::Step(label, text) => print(label, &text),
        Progress::Activity(caller, text) => live::show_activity(caller, text),
        Progress::Tally(describe) => {
            if live::is_visible() {
                live::update_step(&describe());
            } else if is_time_for_a_tally() {
                print("progress", &describe());
            }
        }
        Progress::Warning(text) => print("warning", &text),
        Progress::Recorded(event, state) => {
            if deserves_a_line(event, state) {
                let (label, text) = describe_event(event, state);
                print(label, &text);
            }
        }
    }
}

/// The name of the team's step that is at work here. Each step has a thread that is named after it.
fn step_prefix() -> String {
    match std::thread::current().name() {
        None | Some("main") => String::new(),
        Some(step) => format!("[{step}] "),
    }
}

fn update_live_view(progress: &Progress, step: &str) {
    match progress {
        Progress::Sending { model, purpose, .. } => {
            live::begin_step(&format!("{step}{} by {model}", name(purpose)));
        }
        Progress::Command(command, _) => live::begin_step(&format!("{step}running {command}")),
        Progress::Recorded(RunEvent::Waiting { cause, .. }, _) => {
            live::begin_step(&format!("{step}waiting: {}", cause.message));
        }
        Progress::Recorded(RunEvent::Called(call), _) => {
            live::add_cost(call.usage.cost_usd);
            live::end_step();
        }
        Progress::Answered(_, call) => {
            live::add_cost(call.usage.cost_usd);
            live::end_step();
        }
        Progress::Recorded(RunEvent::Gated(_) | RunEvent::Started(_), _) => live::end_step(),
        _ => {}
    }
}

fn deserves_a_line(event: &RunEvent, state: &RunState) -> bool {
    match event {
        // The summary that follows tells of these.
        RunEvent::Stalled(_)
        | RunEvent::KeyLeaked { .. }
        | RunEvent::Landed(_)
        | RunEvent::LeftOut { .. }
        | RunEvent::Applied
        | RunEvent::Resumed => false,
        // A finished change has no worker to choose.
        RunEvent::Routed(_) => state.setup().submission.is_none(),
        _ => true,
    }
}

/// Without a terminal, a tally is printed soon at first, and then more and more seldom.
fn is_time_for_a_tally() -> bool {
    static NEXT: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);
    let mut next = NEXT.lock().unwrap_or_else(PoisonError::into_inner);
    let now = Instant::now();
    let (due, gap) = next.get_or_insert((now + FIRST_TALLY_GAP, FIRST_TALLY_GAP));
    if now < *due {
        return false;
    }
    *gap = (*gap * 2).min(LONGEST_TALLY_GAP);
    *due = now + *gap;
    true
}
