//! A loop's policy, from `[loop]` and the baseline file that it may name.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::Source;
use countersign_core::cycle::LoopFile;
use countersign_core::scope::{Scope, exactly};
use countersign_core::task::{POLICY_FILE, TaskFile, stays_inside};
use countersign_core::{Digest, Error, Result};
use countersign_session::input::resolve;
use countersign_session::{Progress, Session};
use countersign_shell::{Purpose, strict_argv};

use super::demerzel::{self, Baseline, STOP};

const ALWAYS_PROTECTED: [&str; 2] = [".github/workflows/**", ".env*"];
const MOST_LINES: usize = 600;

pub struct Policy {
    pub(super) source: Source,
    pub(super) domain: Option<String>,
    pub(super) oracle: CommandLine,
    pub(super) allow: Vec<String>,
    pub(super) protect: Vec<String>,
    pub(super) doors: Scope,
    /// The patterns under [loop], each with its key.
    written: Vec<(&'static str, String)>,
    pub(super) max_lines: usize,
    pub(super) max_files: usize,
    pub(super) max_failures: usize,
    /// From the artifact root.
    pub(super) backlog: PathBuf,
    /// The branch that the loop builds on.
    pub(super) base: Option<String>,
    pub(super) branch: String,
    pub(super) remote: Option<String>,
    pub(super) merge: Option<CommandLine>,
    pub(super) stop_files: Vec<PathBuf>,
    pub halt_files: Vec<PathBuf>,
    pub overseer: PathBuf,
    pub evidence: PathBuf,
    pub(super) lock: PathBuf,
    pub(super) history: PathBuf,
}

/// In a loop's patterns, a name without a folder is at the top and not anywhere.
fn anchored(patterns: impl IntoIterator<Item = String>) -> Vec<String> {
    let anchor = |pattern: String| {
        if pattern.starts_with('!') {
            pattern
        } else {
            format!("./{}", pattern.trim_start_matches("./").trim_start_matches('/'))
        }
    };
    patterns.into_iter().map(anchor).collect()
}

impl Policy {
    /// `defaults` are the other keys of `countersign.toml`.
    pub(super) fn settle(
        session: &Session,
        source: Source,
        state: &Path,
        written: LoopFile,
        defaults: TaskFile,
    ) -> Result<Self> {
        let (environment, root) = (&session.environment, source.artifact_root());
        let lists = [
            ("allow_edit", &written.allow_edit),
            ("protected_paths", &written.protected_paths),
            ("one_way_doors", &written.one_way_doors),
        ];
        let patterns = lists.iter().flat_map(|(key, all)| all.iter().map(|it| (*key, it.clone())));
        let patterns = patterns.collect();
        let place = |path: &PathBuf| resolve(path, &root, &environment.host);
        let baseline_file = written.baseline.as_ref().map(place);
        let baseline = match &baseline_file {
            Some(file) => Baseline::load(file, &environment.limits)?,
            None => Baseline::default(),
        };
        let named_switches = baseline.kill_switches();
        let Baseline { domain, harness, scope_boundary, .. } = baseline;
        let missing = |key: &str, example: &str| {
            Error::invalid(
                format!("the loop has no `{key}`"),
                format!("Add `{key} = {example}` under [loop]."),
            )
        };
        let oracle = written
            .oracle
            .or(harness.oracle_command)
            .or(defaults.test)
            .ok_or_else(|| missing("oracle", "\"scripts/verify\""))?;
        let allow = if written.allow_edit.is_empty() {
            scope_boundary.allow_edit
        } else {
            written.allow_edit
        };
        if allow.is_empty() {
            return Err(missing("allow_edit", "[\"docs/**\"]"));
        }
        let backlog: PathBuf = written.backlog.unwrap_or("BACKLOG.md".into());
        if !stays_inside(&backlog) {
            return Err(Error::invalid(
                "the `backlog` is outside the project",
                "Write its path from the folder of countersign.toml.",
            ));
        }
        let backlog = backlog.strip_prefix(".").unwrap_or(&backlog).to_owned();
        let max_lines = written.max_lines.unwrap_or(200);
        if max_lines > MOST_LINES {
            (environment.progress)(Progress::Warning(format!(
                "`max_lines` is {max_lines}, but no cycle may change more than {MOST_LINES} lines."
            )));
        }

        let domain = written.domain.or(domain);
        let mut switches = vec![source.root.join(STOP), STOP.into()];
        switches.extend(demerzel::usual_switches(domain.as_deref(), baseline_file.as_deref()));
        switches.extend(written.kill_switches);
        switches.extend(named_switches);
        let (mut halt_files, mut stop_files): (Vec<_>, Vec<_>) =
            switches.iter().map(place).partition(|path| path.ends_with("HALT-ALL"));
        stop_files.sort();
        stop_files.dedup();
        halt_files.splice(
            0..0,
            session.halt_files.iter().cloned().chain(written.halt_all.as_ref().map(place)),
        );
        let own = state.join(&Digest::of(root.as_os_str().as_encoded_bytes()).as_str()[..12]);
        let file =
            |given: Option<PathBuf>, name: &str| given.as_ref().map_or(own.join(name), place);
        if let Some(merge) = &written.merge {
            strict_argv(merge, Purpose::Work)?;
        }
        let mut policy = Self {
            domain,
            oracle,
            allow: anchored(allow),
            protect: anchored(
                ALWAYS_PROTECTED
                    .into_iter()
                    .chain(demerzel::GOVERNANCE_FILES)
                    .map(String::from)
                    .chain(written.protected_paths)
                    .chain(scope_boundary.protected_paths),
            ),
            doors: Scope::new(&[], &anchored(written.one_way_doors))?,
            written: patterns,
            max_lines: max_lines.min(MOST_LINES),
            max_files: written.max_files.unwrap_or(10),
            max_failures: written.max_failures.unwrap_or(3).max(1),
            backlog,
            base: written.base,
            branch: written.branch.unwrap_or("countersign/loop".into()),
            remote: written.remote,
            merge: written.merge,
            stop_files,
            halt_files,
            overseer: file(written.overseer, "overseer.json"),
            evidence: file(written.evidence, "cycle.json"),
            lock: file(written.lock_file.or(harness.lock_file), "lock"),
            history: file(written.history_file.or(harness.history_file), "history.jsonl"),
            source,
        };
        let files = policy
            .own_files()
            .into_iter()
            .chain(&policy.stop_files)
            .chain(&policy.halt_files)
            .chain(&baseline_file);
        let files = files
            .filter_map(|file| file.strip_prefix(&root).ok().filter(|inside| stays_inside(inside)))
            .chain([&policy.backlog, Path::new(POLICY_FILE)]);
        let files: Vec<String> = files
            .map(exactly)
            .chain([format!("./**/{STOP}"), format!("./**/{POLICY_FILE}")])
            .collect();
        policy.protect.extend(files.into_iter().chain(defaults.protect));
        Scope::new(&policy.allow, &policy.protect).map(|_| policy)
    }

    /// Warnings of patterns that match none of `files`.
    pub(super) fn idle_patterns(&self, files: &[PathBuf]) -> impl Iterator<Item = String> {
        let is_idle = |(_, pattern): &&(_, String)| {
            let scope = Scope::new(&[], &anchored([pattern.clone()]));
            scope.is_ok_and(|scope| !files.iter().any(|file| scope.protects(file)))
        };
        self.written.iter().filter(is_idle).map(|(key, pattern)| {
            format!("`{pattern}` in `{key}` matches no file. It starts at the project's folder.")
        })
    }

    /// What the loop itself writes. In the working tree, these are no dirt.
    pub(super) fn own_files(&self) -> [&PathBuf; 4] {
        [&self.overseer, &self.evidence, &self.lock, &self.history]
    }

    /// The branch on which an entry waits for a person.
    pub(super) fn held_branch(&self, id: &str) -> String {
        format!("{}-held/{id}", self.branch)
    }
}
