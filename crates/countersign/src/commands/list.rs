//! `list`: the latest runs.

use std::path::PathBuf;

use countersign_core::text::shorten;
use countersign_ledger::RecordKind;
use countersign_run::records::Journal;
use serde_json::json;

use crate::args::List;
use crate::config::Config;
use crate::output::Outcome;
use crate::summary::status_in_words;

pub(super) fn list(config: &Config, args: &List) -> Outcome {
    let index = config.session.index();
    let dirs: Vec<PathBuf> = if args.all {
        index.dirs(RecordKind::Run).take(args.limit).collect()
    } else {
        index.latest(RecordKind::Run, &config.here, args.limit)
    };
    let (mut runs, mut lines) = (Vec::new(), Vec::new());
    for dir in dirs {
        let id = dir.file_name().unwrap_or_default().to_string_lossy();
        let (status, text) = match Journal::open(&dir, &config.session.keys) {
            Ok(journal) => {
                let (state, setup) = (journal.state(), journal.state().setup());
                let part = setup.team.as_ref();
                runs.push(json!({
                    "run": id,
                    "run_dir": dir,
                    "status": state.status(),
                    "blocker": state.blockers().first().map(|blocker| blocker.code),
                    "objective": setup.task.objective,
                    "artifact_root": setup.source.artifact_root(),
                    "started": journal.entries().first().map(|entry| entry.at),
                    "attempts": state.attempts().len(),
                    "branch": state.landing().map(|landing| &landing.branch),
                    "applied": state.applied(),
                    "team": part.map(|it| &it.team),
                    "step": part.map(|it| &it.step),
                }));
                let applied = if state.applied() { ", applied" } else { "" };
                let step = part.map(|it| format!("[{}] ", it.step)).unwrap_or_default();
                (
                    status_in_words(state.status(), &state.blockers()) + applied,
                    step + &setup.task.objective,
                )
            }
            Err(error) => {
                runs.push(json!({"run": id, "run_dir": dir, "status": "INVALID", "error": error}));
                ("INVALID".to_owned(), "see `countersign validate`".to_owned())
            }
        };
        lines.push(format!(
            "{id}  {status:<18}  {}",
            shorten(text.lines().next().unwrap_or_default(), 60)
        ));
    }
    if lines.is_empty() {
        lines.push(format!(
            "There are no runs{}.",
            if args.all { "" } else { " of this project; --all shows every project's" }
        ));
    }
    Outcome::new(true, &json!({"runs": runs}), lines.join("\n"))
}
