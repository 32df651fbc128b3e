//! The overseer's report: whether the repository is fit for a loop.

use countersign_core::scope::Scope;
use countersign_core::task::{Grants, TaskFile};
use countersign_core::text::{list, name};
use countersign_core::{Code, Oid, Result};
use countersign_run::check::tests_pass;
use countersign_session::halt::{Halt, HaltScope};
use countersign_session::input::read_input;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::write_json;
use super::{ExitReason, Loop, Refusal, lock};

const VERSION: &str = "0.1";
const VALID: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    LoopEligible,
    SupervisedGoal,
    Pause,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Block,
    Warn,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    schema_version: &'static str,
    #[schemars(with = "String")]
    emitted_at: Timestamp,
    repo: Repo,
    pub workflow_mode: Mode,
    counts: Counts,
    halt_all: Option<Halt>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
struct Repo {
    root: String,
    branch: Option<String>,
    head: Oid,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Counts {
    dirty_files: usize,
    blocks: usize,
    warnings: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    code: &'static str,
    pub message: String,
    pub recommendation: String,
}

/// What a cycle reads of a report, whoever wrote it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema_version: String,
    emitted_at: Timestamp,
    workflow_mode: Mode,
}

impl Loop<'_> {
    /// Writes the report. The oracle runs with `grants`, unless there are none.
    pub fn oversee(&self, grants: Option<Grants>, no_sandbox: bool) -> Result<Report> {
        use Severity::{Block, Warn};
        let (policy, root, mut findings) =
            (&self.policy, self.policy.source.artifact_root(), Vec::new());
        let head = self.branches.head()?;
        let mut add = |severity, code, message: String, recommendation: &str| {
            findings.push(Finding {
                severity,
                code,
                message,
                recommendation: recommendation.to_owned(),
            })
        };
        let switches = self.switches();
        for switch in &switches {
            add(
                Block,
                if switch.exit_reason == ExitReason::HaltAll { "halt_all" } else { "kill_switch" },
                switch.message.clone(),
                &switch.hint,
            );
        }
        let (dirt, scope) = (self.dirt()?, Scope::new(&policy.allow, &policy.protect)?);
        let inside = |path: &std::path::PathBuf| {
            path.strip_prefix(&policy.source.prefix).map(ToOwned::to_owned).ok()
        };
        let (protected, others): (Vec<_>, Vec<_>) =
            dirt.iter().partition(|path| inside(path).is_some_and(|path| scope.protects(&path)));
        let outside: Vec<_> = others
            .into_iter()
            .filter(|path| inside(path).is_none_or(|path| !scope.allows(&path)))
            .collect();
        for (code, place, files) in [
            ("dirty_protected_path", "in a protected path", protected),
            ("dirty_outside_scope", "outside `allow_edit`", outside),
        ] {
            if !files.is_empty() {
                add(
                    Block,
                    code,
                    format!(
                        "there are uncommitted changes {place}: {}",
                        list(files.iter().map(|file| file.display()), 10)
                    ),
                    "Commit or stash them.",
                );
            }
        }
        let task = grants.filter(|_| switches.is_empty()).map(|sandbox| TaskFile {
            objective: Some("-".into()),
            artifact_root: Some(root.clone()),
            test: Some(policy.oracle.clone()),
            commands: Some(Vec::new()),
            sandbox,
            ..TaskFile::default()
        });
        match task.map(|task| tests_pass(&self.session.environment, task, &root, no_sandbox)) {
            Some(Ok(true)) => {}
            Some(Ok(false)) => add(
                Block,
                "oracle_failing",
                format!("`{}` fails", policy.oracle),
                "Mend that first: a loop starts from a sound tree.",
            ),
            Some(Err(error)) if error.code == Code::CommandCannotRun => {
                add(Warn, "no_oracle_result", error.message, &error.hint)
            }
            Some(Err(error)) => return Err(error),
            None => add(
                Warn,
                "no_oracle_result",
                "the oracle was not run".into(),
                "Run `countersign loop oversee` with no kill switch set, and without --no-oracle.",
            ),
        }
        if lock::is_stale(&policy.lock) {
            add(
                Warn,
                "stale_lock",
                format!("{} is more than 90 minutes old", policy.lock.display()),
                "See whether a cycle hangs. If none runs, remove the file.",
            );
        }
        let now = Timestamp::now();
        if let Some(line) = self
            .history()
            .pop()
            .filter(|line| line.oracle_unreliable && now.duration_since(line.at) < VALID)
        {
            let hint = format!(
                "Mend the flaky tests, then run `countersign loop retry {}`.",
                line.slice_id
            );
            add(
                Warn,
                "oracle_unreliable",
                format!(
                    "the last cycle, on {}, failed with an oracle that both passed and failed",
                    line.slice_id
                ),
                &hint,
            );
        }
        let count =
            |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let counts =
            Counts { dirty_files: dirt.len(), blocks: count(Block), warnings: count(Warn) };
        let report = Report {
            schema_version: VERSION,
            emitted_at: now,
            repo: Repo { root: root.display().to_string(), branch: self.branches.current()?, head },
            workflow_mode: match (counts.blocks, counts.warnings) {
                (1.., _) => Mode::Pause,
                (_, 1..) => Mode::SupervisedGoal,
                _ => Mode::LoopEligible,
            },
            counts,
            halt_all: Halt::stopping(&policy.halt_files, HaltScope::LoopsOnly),
            findings,
        };
        write_json(&policy.overseer, &report).map(|()| report)
    }

    /// Why the stored report allows no cycle, if it does not.
    pub(super) fn overseers_objection(&self) -> Option<Refusal> {
        let file = &self.policy.overseer;
        let why = match read_input::<Stored>(file, &self.session.environment.limits)
            .map(|(stored, _)| (Timestamp::now().duration_since(stored.emitted_at), stored))
        {
            _ if !file.exists() => "is missing".to_owned(),
            Err(error) => format!("cannot be read: {error}"),
            Ok((_, stored)) if stored.schema_version != VERSION => {
                format!("is not of version {VERSION}")
            }
            Ok((age, _)) if age.is_negative() => "is dated in the future".to_owned(),
            Ok((age, _)) if age > VALID => "is more than 24 hours old".to_owned(),
            Ok((_, stored)) if stored.workflow_mode != Mode::LoopEligible => {
                format!("says `{}`", name(&stored.workflow_mode))
            }
            Ok(_) => return None,
        };
        Some(ExitReason::OverseerBlocked.because(
            format!("the overseer's report {} {why}", file.display()),
            "Run `countersign loop oversee`.",
        ))
    }
}
