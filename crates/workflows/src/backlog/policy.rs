//! A loop's policy, from the `[loop]` table and the baseline file that it may name.
//!
//! Where both give a setting, the table wins. Protected paths and kill switches add up.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::ProjectLocation;
use countersign_core::cycle::LoopFile;
use countersign_core::scope::{Scope, exactly};
use countersign_core::task::{POLICY_FILE, TaskFile, stays_inside};
use countersign_core::{Digest, Error, Result};
use countersign_session::input::resolve;
use countersign_session::{Environment, Session};
use countersign_shell::{Purpose, strict_argv};

use super::demerzel::{self, Baseline, STOP};

/// The branches that a loop may build on if the policy names no `base`. `HEAD` stands for a
/// remote's default branch.
pub(super) const USUAL_BASES: [&str; 5] = ["HEAD", "main", "master", "trunk", "develop"];

const ALWAYS_PROTECTED: [&str; 2] = [".github/workflows/**", ".env*"];
const DEFAULT_MAX_LINES: usize = 200;
const DEFAULT_MAX_FILES: usize = 10;
const DEFAULT_MAX_FAILURES: usize = 3;
/// No policy lifts `max_lines` past this.
const MOST_LINES: usize = 600;

/// A loop's settings, checked and with their defaults. Paths are absolute unless a field says not.
pub struct LoopPolicy {
    pub(super) source: ProjectLocation,
    /// The scope of the commits' subjects.
    pub(super) domain: Option<String>,
    /// The test command.
    pub(super) oracle: CommandLine,
    pub(super) allow: Vec<String>,
    pub(super) protect: Vec<String>,
    /// The paths that need reviewers from two vendors are those that this scope protects.
    pub(super) one_way_doors: Scope,
    /// The patterns as they stand in the table, each with its key, for warnings.
    written_patterns: Vec<(&'static str, String)>,
    pub(super) max_lines: usize,
    pub(super) max_files: usize,
    pub(super) max_failures: usize,
    /// The backlog's file, relative to the project's folder.
    pub(super) backlog: PathBuf,
    /// The branch that the loop builds on.
    pub(super) base: Option<String>,
    /// The branch that the loop commits to.
    pub(super) branch: String,
    pub(super) remote: Option<String>,
    pub(super) merge: Option<CommandLine>,
    /// The kill switches that stop the loop by merely existing.
    pub(super) stop_files: Vec<PathBuf>,
    /// The HALT-ALL markers, whose contents say what they stop and for how long.
    pub halt_files: Vec<PathBuf>,
    /// The file of the overseer's report.
    pub overseer: PathBuf,
    /// The file of the latest cycle's evidence.
    pub evidence: PathBuf,
    pub(super) lock: PathBuf,
    pub(super) history: PathBuf,
}

impl LoopPolicy {
    /// Builds the policy of `table`. `defaults` are the other keys of `countersign.toml`.
    pub(super) fn load(
        session: &Session,
        source: ProjectLocation,
        state_dir: &Path,
        table: LoopFile,
        defaults: TaskFile,
    ) -> Result<Self> {
        let environment = &session.environment;
        let root = source.artifact_root();
        let absolute = |path: &PathBuf| resolve(path, &root, &environment.host);
        let baseline_file = table.baseline.as_ref().map(absolute);
        let baseline = match &baseline_file {
            Some(file) => Baseline::load(file, &environment.limits)?,
            None => Baseline::default(),
        };
        let written_patterns = written_patterns(&table);
        let table = baseline.apply_to(table);

        let Some(oracle) = table.oracle.or(defaults.test) else {
            return Err(missing_key("oracle", "\"scripts/verify\""));
        };
        if table.allow_edit.is_empty() {
            return Err(missing_key("allow_edit", "[\"docs/**\"]"));
        }
        let backlog = backlog_path(table.backlog)?;
        let max_lines = capped_max_lines(environment, table.max_lines);
        if let Some(merge) = &table.merge {
            strict_argv(merge, Purpose::Work)?;
        }
        let own_dir =
            state_dir.join(&Digest::of(root.as_os_str().as_encoded_bytes()).as_str()[..12]);
        let own_file = |named: Option<PathBuf>, name: &str| {
            named.as_ref().map_or(own_dir.join(name), absolute)
        };
        let mut policy = Self {
            source,
            domain: table.domain,
            oracle,
            allow: anchored(&table.allow_edit),
            protect: protected_patterns(&table.protected_paths),
            one_way_doors: Scope::new(&[], &anchored(&table.one_way_doors))?,
            written_patterns,
            max_lines,
            max_files: table.max_files.unwrap_or(DEFAULT_MAX_FILES),
            max_failures: table.max_failures.unwrap_or(DEFAULT_MAX_FAILURES).max(1),
            backlog,
            base: table.base,
            branch: table.branch.unwrap_or("countersign/loop".into()),
            remote: table.remote,
            merge: table.merge,
            stop_files: Vec::new(),
            halt_files: session.halt_files.to_vec(),
            overseer: own_file(table.overseer, "overseer.json"),
            evidence: own_file(table.evidence, "cycle.json"),
            lock: own_file(table.lock_file, "lock"),
            history: own_file(table.history_file, "history.jsonl"),
        };
        policy.halt_files.extend(table.halt_all.as_ref().map(absolute));
        policy.add_kill_switches(environment, table.kill_switches, baseline_file.as_deref());
        policy.protect_control_files(baseline_file.as_ref());
        policy.protect.extend(defaults.protect);
        // A pattern that does not compile is reported now, and not amid a cycle.
        Scope::new(&policy.allow, &policy.protect)?;
        Ok(policy)
    }

    /// Adds the usual kill switches and the `named` ones, each to the list for its kind.
    fn add_kill_switches(
        &mut self,
        environment: &Environment,
        named: Vec<PathBuf>,
        baseline_file: Option<&Path>,
    ) {
        let root = self.source.artifact_root();
        let mut switches = vec![self.source.root.join(STOP), STOP.into()];
        switches.extend(demerzel::usual_switches(self.domain.as_deref(), baseline_file));
        switches.extend(named);
        for switch in &switches {
            let path = resolve(switch, &root, &environment.host);
            if path.ends_with("HALT-ALL") {
                self.halt_files.push(path);
            } else {
                self.stop_files.push(path);
            }
        }
        self.stop_files.sort();
        self.stop_files.dedup();
    }

    /// Protects every file in the project by which a producer could steer or stop the loop.
    fn protect_control_files(&mut self, baseline_file: Option<&PathBuf>) {
        let root = self.source.artifact_root();
        let mut files = self.own_files().to_vec();
        files.extend(&self.stop_files);
        files.extend(&self.halt_files);
        files.extend(baseline_file);
        let mut patterns = Vec::new();
        for file in files {
            if let Ok(relative) = file.strip_prefix(&root)
                && stays_inside(relative)
            {
                patterns.push(exactly(relative));
            }
        }
        patterns.push(exactly(&self.backlog));
        patterns.push(exactly(Path::new(POLICY_FILE)));
        patterns.push(format!("./**/{STOP}"));
        patterns.push(format!("./**/{POLICY_FILE}"));
        self.protect.extend(patterns);
    }

    /// A warning for each pattern of the table that matches none of `files`.
    pub(super) fn unmatched_pattern_warnings(&self, files: &[PathBuf]) -> Vec<String> {
        let mut warnings = Vec::new();
        for (key, pattern) in &self.written_patterns {
            let scope = Scope::new(&[], &[anchor(pattern)]);
            if scope.is_ok_and(|scope| !files.iter().any(|file| scope.protects(file))) {
                warnings.push(format!(
                    "`{pattern}` in `{key}` matches no file. It starts at the project's folder."
                ));
            }
        }
        warnings
    }

    /// The files that the loop itself writes.
    pub(super) fn own_files(&self) -> [&PathBuf; 4] {
        [&self.overseer, &self.evidence, &self.lock, &self.history]
    }

    /// The branch on which the commit for the entry `id` waits for a person.
    pub(super) fn held_branch(&self, id: &str) -> String {
        format!("{}-held/{id}", self.branch)
    }

    pub(super) fn is_held_branch(&self, name: &str) -> bool {
        name.starts_with(&self.held_branch(""))
    }
}

fn missing_key(key: &str, example: &str) -> Error {
    let hint = format!("Add `{key} = {example}` under [loop].");
    Error::invalid(format!("the loop has no `{key}`"), hint)
}

fn backlog_path(named: Option<PathBuf>) -> Result<PathBuf> {
    let path = named.unwrap_or("BACKLOG.md".into());
    if !stays_inside(&path) {
        return Err(Error::invalid(
            "the `backlog` is outside the project",
            "Write its path from the folder of countersign.toml.",
        ));
    }
    Ok(path.strip_prefix(".").unwrap_or(&path).to_owned())
}

fn capped_max_lines(environment: &Environment, written: Option<usize>) -> usize {
    let max_lines = written.unwrap_or(DEFAULT_MAX_LINES);
    if max_lines > MOST_LINES {
        environment.warn(format!(
            "`max_lines` is {max_lines}, but no cycle may change more than {MOST_LINES} lines."
        ));
    }
    max_lines.min(MOST_LINES)
}

fn written_patterns(table: &LoopFile) -> Vec<(&'static str, String)> {
    let mut written = Vec::new();
    for (key, patterns) in [
        ("allow_edit", &table.allow_edit),
        ("protected_paths", &table.protected_paths),
        ("one_way_doors", &table.one_way_doors),
    ] {
        written.extend(patterns.iter().map(|pattern| (key, pattern.clone())));
    }
    written
}

/// The patterns that every loop protects, followed by the `named` ones.
fn protected_patterns(named: &[String]) -> Vec<String> {
    let always = ALWAYS_PROTECTED.into_iter().chain(demerzel::GOVERNANCE_FILES);
    always.map(anchor).chain(anchored(named)).collect()
}

fn anchored(patterns: &[String]) -> Vec<String> {
    patterns.iter().map(|pattern| anchor(pattern)).collect()
}

/// Makes `pattern` start at the project's folder. In a task's patterns a bare name matches in any
/// folder, but in a loop's it matches only at the top.
fn anchor(pattern: &str) -> String {
    if pattern.starts_with('!') {
        return pattern.to_owned();
    }
    format!("./{}", pattern.trim_start_matches("./").trim_start_matches('/'))
}
