//! What an agent calls when a session starts, and each time that it stops. It needs no key, and
//! never exits 2, which would send the agent back for ever.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::text::printable;
use countersign_core::{Error, Result};
use countersign_run::setup::repository_of;
use countersign_session::Environment;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hook_check::WatchedFolder;
use super::hook_state::{HookState, HookStateFile};
use super::worktrees::{folders_in_transcript, head_at, same_folder_in_worktree};
use crate::args::{GlobalArgs, HookCheckArgs};
use crate::config::KeylessConfig;
use crate::output::CommandOutput;

/// What every agent sends on stdin.
#[derive(Deserialize)]
struct HookCall {
    session_id: String,
    cwd: PathBuf,
    transcript_path: Option<PathBuf>,
    hook_event_name: String,
}

/// What the agent reads on stdout. Without a `decision`, it may stop.
#[derive(Default, Serialize)]
pub(super) struct HookAnswer {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    /// What the agent is told when it is sent back.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// What the user is told.
    #[serde(rename = "systemMessage", skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

impl HookAnswer {
    pub(super) fn tell_user(message: &str) -> Self {
        Self { message: Some(printable(message)), ..Self::default() }
    }

    pub(super) fn send_back(reason: &str) -> Self {
        Self { decision: Some("block"), reason: Some(printable(reason)), message: None }
    }

    fn could_not_check(error: Error) -> Self {
        Self::tell_user(&format!("Countersign could not check this work: {error}\n{}", error.hint))
    }

    /// Adds the answer about the work in `worktree`.
    fn add(&mut self, worktree: &Path, other: Self) {
        let place = printable(&worktree.to_string_lossy());
        self.decision = self.decision.or(other.decision);
        for (own, more) in [(&mut self.reason, other.reason), (&mut self.message, other.message)] {
            if let Some(more) = more {
                let before = own.take().map(|text| text + "\n").unwrap_or_default();
                *own = Some(format!("{before}In the worktree {place}:\n{more}"));
            }
        }
    }
}

pub(crate) fn run(
    global: &GlobalArgs,
    project: Option<&Path>,
    args: &HookCheckArgs,
) -> CommandOutput {
    CommandOutput::message(
        &answer(global, project, args).unwrap_or_else(HookAnswer::could_not_check),
    )
}

fn answer(global: &GlobalArgs, project: Option<&Path>, args: &HookCheckArgs) -> Result<HookAnswer> {
    let mut config = KeylessConfig::load(global)?;
    config.environment.progress = Arc::new(|_| {});
    let input = io::stdin().lock().take(config.environment.limits.input_bytes as u64);
    let call: HookCall = serde_json::from_reader(input)
        .map_err(|error| Error::invalid(error.to_string(), "An agent calls this."))?;
    let is_start = call.hook_event_name == "SessionStart";
    let file = HookStateFile::new(&config.environment, &call.session_id, project);
    let cwd = call.cwd.canonicalize().unwrap_or(call.cwd);
    let (dir, mut state) = match file.load() {
        // A session that is resumed keeps its base.
        Some(_) if is_start => return Ok(HookAnswer::default()),
        Some(known) => known,
        None if is_watched(&config.environment, project, &cwd) => {
            let started = Some(Timestamp::now().as_second());
            (cwd.clone(), HookState { started, ..HookState::default() })
        }
        None => {
            tracing::debug!(?cwd, "the session is in no watched repository");
            return Ok(HookAnswer::default());
        }
    };
    let answer = if is_start {
        file.remove_old_sessions();
        WatchedFolder { config: &config, args, dir: &dir, state: &mut state }.start()?
    } else {
        let mut visited =
            call.transcript_path.as_deref().map(folders_in_transcript).unwrap_or_default();
        visited.insert(cwd);
        for folder in visited {
            watch_worktree(&config.environment, &dir, &folder, &mut state);
        }
        check_each_folder(&config, args, &dir, &mut state)
    };
    // If this fails the agent is let go, as nothing would count its revisions.
    file.save(&dir, &state)?;
    Ok(answer)
}

/// Whether `cwd` is in a repository, and in `project` or one of its worktrees if one is named.
fn is_watched(environment: &Environment, project: Option<&Path>, cwd: &Path) -> bool {
    match project {
        Some(root) if !cwd.starts_with(root) => {
            same_folder_in_worktree(environment, root, cwd).is_some()
        }
        _ => repository_of(environment, cwd).is_ok(),
    }
}

/// Adds the worktree that `cwd` is in to those of the session that began in `dir`.
fn watch_worktree(environment: &Environment, dir: &Path, cwd: &Path, state: &mut HookState) {
    state.worktrees.retain(|worktree, _| worktree.exists());
    let Some(worktree) = same_folder_in_worktree(environment, dir, cwd) else { return };
    if worktree != dir && !state.worktrees.contains_key(&worktree) {
        // The agent may have committed there already.
        let base = state.started.and_then(|started| head_at(environment, &worktree, started));
        let base = base.or(state.base.clone());
        state.worktrees.insert(worktree, HookState { base, ..HookState::default() });
    }
}

/// Judges the work in `dir`, where the session began, and in each worktree that it has moved to.
fn check_each_folder(
    config: &KeylessConfig,
    args: &HookCheckArgs,
    dir: &Path,
    state: &mut HookState,
) -> HookAnswer {
    let check = |dir: &Path, state: &mut HookState| {
        WatchedFolder { config, args, dir, state }
            .stop()
            .unwrap_or_else(HookAnswer::could_not_check)
    };
    let mut answer = check(dir, state);
    for (worktree, state) in &mut state.worktrees {
        answer.add(worktree, check(worktree, state));
    }
    answer
}
