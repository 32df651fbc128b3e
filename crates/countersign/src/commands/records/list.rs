//! `list`: the latest runs.

use std::path::{Path, PathBuf};

use countersign_core::state::RunState;
use countersign_core::text::shorten;
use countersign_ledger::RecordKind;
use countersign_run::records::RunRecord;

use crate::args::ListArgs;
use crate::config::Config;
use crate::config::paths::folder_name;
use crate::output::CommandOutput;
use crate::results::records::{InvalidRecord, ListedRun, RunListResult};
use crate::words::phrases::status_in_words;

pub(crate) fn list(config: &Config, args: &ListArgs) -> CommandOutput {
    let index = config.session.index();
    let dirs: Vec<PathBuf> = if args.all {
        index.dirs(RecordKind::Run).take(args.limit).collect()
    } else {
        index.latest(RecordKind::Run, &config.here, args.limit)
    };
    let mut runs = Vec::new();
    let mut summary = String::new();
    for dir in dirs {
        let run = folder_name(&dir);
        match RunRecord::open(&dir, &config.session.keys) {
            Ok(record) => {
                summary += &describe(&run, record.state());
                runs.push(listed_run(run, &dir, &record));
            }
            Err(error) => {
                summary += &line(&run, "INVALID", "see `countersign validate`");
                runs.push(ListedRun::Invalid { run, record: InvalidRecord::new(dir, error) });
            }
        }
    }
    if runs.is_empty() {
        let scope = if args.all { "" } else { " of this project; --all shows every project's" };
        summary = format!("There are no runs{scope}.");
    }
    CommandOutput::new(&RunListResult { runs }, summary)
}

fn listed_run(run: String, dir: &Path, record: &RunRecord) -> ListedRun {
    let state = record.state();
    let setup = state.setup();
    ListedRun::Valid {
        run,
        run_dir: dir.to_owned(),
        status: state.status(),
        blocker: state.blockers().first().map(|blocker| blocker.code),
        objective: setup.task.objective.clone(),
        artifact_root: setup.source.artifact_root(),
        started: record.entries().first().map(|entry| entry.at),
        attempts: state.attempts().len(),
        branch: state.landing().map(|landing| landing.branch.clone()),
        applied: state.applied(),
        team: setup.team.as_ref().map(|part| part.team.clone()),
        step: setup.team.as_ref().map(|part| part.step.clone()),
    }
}

fn describe(run: &str, state: &RunState) -> String {
    let mut status = status_in_words(state.status(), &state.blockers());
    if state.applied() {
        status += ", applied";
    }
    let objective = &state.setup().task.objective;
    match &state.setup().team {
        Some(part) => line(run, &status, &format!("[{}] {objective}", part.step)),
        None => line(run, &status, objective),
    }
}

fn line(run: &str, status: &str, text: &str) -> String {
    format!("{run}  {status:<18}  {}\n", shorten(text.lines().next().unwrap_or_default(), 60))
}
