//! Picks out the settings of a `countersign.toml` that reach outside the sandbox.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::ProjectLocation;
use countersign_core::cycle::LoopFile;
use countersign_core::task::{Grants, TaskFile};
use countersign_sandbox::real_path;
use serde_json::{Value, json};

use super::setting::{Setting, Use};
use super::store::ProjectSettings;
use crate::environment::Environment;
use crate::input::{read_input, resolve};
use crate::trust::home_paths::{gate_commands, hidden_paths_in, words_of};

/// The settings of `policy` that take trust, in the order in which they are shown.
fn of_policy(
    environment: &Environment,
    policy: &TaskFile,
    source: &ProjectLocation,
) -> Vec<Setting> {
    let mut collector = Collector { environment, source, settings: Vec::new() };
    collector.add_grants("sandbox", &policy.sandbox, Use::Gates);
    collector.add_command("setup", policy.setup.as_ref(), Use::Setup);
    let held_out = policy.held_out.iter().filter(|path| collector.is_outside(path));
    collector.add_paths("held_out", &Vec::from_iter(held_out.cloned()), Use::Gates);
    collector.add_named_paths(
        "paths that its commands read",
        gate_commands(policy),
        Use::NamedPaths,
    );
    if let Some(action) = &policy.action {
        collector.add_command("action.command", Some(&action.command), Use::Action);
        collector.add_grants("action", &action.grants(), Use::Action);
        collector.add_named_paths("paths that its action reads", [&action.command], Use::Action);
    }
    if let Some(cycle) = &policy.cycle {
        collector.add_loop(cycle, policy.test.as_ref());
    }
    collector.settings
}

/// Gathers the settings of one project's policy.
struct Collector<'a> {
    environment: &'a Environment,
    source: &'a ProjectLocation,
    settings: Vec<Setting>,
}

impl Collector<'_> {
    /// Adds a setting, unless its value asks for nothing.
    fn add(&mut self, key: &str, value: Value, used_for: Use) {
        if ![json!(null), json!(false), json!([])].contains(&value) {
            self.settings.push(Setting { key: key.to_owned(), value, used_for });
        }
    }

    fn add_command(&mut self, key: &str, command: Option<&CommandLine>, used_for: Use) {
        self.add(key, json!(command.map(ToString::to_string)), used_for);
    }

    fn add_paths(&mut self, key: &str, paths: &[PathBuf], used_for: Use) {
        let real = paths.iter().map(|path| real_path(path).display().to_string());
        self.add(key, real.collect(), used_for);
    }

    /// Adds the hidden paths in the home folder that `commands` name.
    fn add_named_paths<'c>(
        &mut self,
        key: &str,
        commands: impl IntoIterator<Item = &'c CommandLine>,
        used_for: Use,
    ) {
        let paths = hidden_paths_in(&words_of(commands), &self.environment.host, self.source);
        self.add_paths(key, &paths, used_for);
    }

    fn add_grants(&mut self, table: &str, grants: &Grants, used_for: Use) {
        // Every field is named, so that a new kind of grant cannot be forgotten here.
        let Grants { env, read, write, network, ports, sockets } = grants;
        self.add(&format!("{table}.env"), json!(env), used_for);
        self.add_paths(&format!("{table}.read"), read, used_for);
        self.add_paths(&format!("{table}.write"), write, used_for);
        self.add(&format!("{table}.network"), json!(network), used_for);
        self.add(&format!("{table}.ports"), json!(ports), used_for);
        self.add_paths(&format!("{table}.sockets"), sockets, used_for);
    }

    /// Adds the settings of `[loop]` and its baseline. `test` is the oracle of a loop that names none.
    fn add_loop(&mut self, cycle: &LoopFile, test: Option<&CommandLine>) {
        self.add_command("loop.merge", cycle.merge.as_ref(), Use::Publishing);
        if !pushes_only_its_own_branch_to_origin(cycle) {
            self.add("loop.remote", json!(cycle.remote), Use::Publishing);
            self.add("loop.branch", json!(cycle.branch), Use::Publishing);
        }
        let harness = self.baseline_harness(cycle);
        let in_harness = |key: &str| harness[key].as_str().map(PathBuf::from);
        for (key, file) in [
            ("loop.baseline", cycle.baseline.clone()),
            ("loop.overseer", cycle.overseer.clone()),
            ("loop.evidence", cycle.evidence.clone()),
            ("loop.lock_file", cycle.lock_file.clone().or(in_harness("lock_file"))),
            ("loop.history_file", cycle.history_file.clone().or(in_harness("history_file"))),
        ] {
            let file = file.map(|file| self.resolve(&file)).filter(|file| self.is_outside(file));
            self.add_paths(key, file.as_slice(), Use::Loop);
        }
        let from_baseline = serde_json::from_value(harness["oracle_command"].clone()).ok();
        let oracle = cycle.oracle.as_ref().or(from_baseline.as_ref()).or(test);
        self.add_named_paths("paths that its oracle reads", oracle, Use::Loop);
    }

    /// The `_harness` table of the loop's baseline. The loop itself reports a baseline that cannot
    /// be read, and does not start.
    fn baseline_harness(&self, cycle: &LoopFile) -> Value {
        let file = cycle.baseline.as_ref().map(|file| self.resolve(file));
        let Some(file) = file.filter(|file| file.is_file()) else { return Value::Null };
        match read_input::<Value>(&file, &self.environment.limits) {
            Ok((baseline, _)) => baseline["_harness"].clone(),
            Err(error) => {
                tracing::debug!(file = %file.display(), ?error.code, "the baseline is unreadable");
                Value::Null
            }
        }
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        resolve(path, &self.source.artifact_root(), &self.environment.host)
    }

    /// Whether `path` is anywhere but in the working tree. Git's own folder counts as outside, as
    /// what is written there can run as the user.
    fn is_outside(&self, path: &Path) -> bool {
        match real_path(path).strip_prefix(&self.source.root) {
            Ok(inside) => {
                inside.iter().any(|part| part == ".." || part.eq_ignore_ascii_case(".git"))
            }
            Err(_) => true,
        }
    }
}

/// Whether the loop pushes at most a `countersign/` branch to where the repository came from,
/// which tells that remote nothing new.
fn pushes_only_its_own_branch_to_origin(cycle: &LoopFile) -> bool {
    let is_own_branch = cycle.branch.as_ref().is_none_or(|name| name.starts_with("countersign/"));
    cycle.remote.as_ref().is_none_or(|remote| remote == "origin" && is_own_branch)
}

impl Environment {
    /// The settings of `policy`, which is the `countersign.toml` in the artifact root of `source`.
    pub fn settings_to_trust(
        &self,
        policy: &TaskFile,
        source: &ProjectLocation,
    ) -> ProjectSettings {
        let settings = of_policy(self, policy, source);
        let project = source.artifact_root().components().collect();
        ProjectSettings { project, settings }
    }
}
