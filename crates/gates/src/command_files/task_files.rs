//! Finds the shell commands behind a target of a Makefile or a justfile, or behind a script of
//! a `package.json`. Only what that target reaches counts: another may start the product itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_source::shell::guess_value;
use regex::{Captures, Regex};
use serde_json::Value;

/// How often the variables in a variable's value are replaced in their turn.
const MAX_VARIABLE_DEPTH: usize = 4;
/// A line that variables make longer than this is expanded no further.
const MAX_LINE_BYTES: usize = 1 << 16;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:export +)?([[:word:].-]+) *[:?+]*= *(.*)").expect("the pattern compiles")
});
static SHELL_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^((export|override) +)*(\.?SHELL(FLAGS|OPTS)?|set shell) *[:?+]*=")
        .expect("the pattern compiles")
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$[({]([^(){}]*)[)}]|\{\{ *([^{} ]*) *\}\}").expect("the pattern compiles")
});

#[derive(Default)]
struct Target {
    prerequisites: Vec<String>,
    commands: Vec<String>,
    /// It has a shell of its own, as in `test: SHELL = bash -o pipefail`.
    has_pipefail: bool,
}

/// The rules of a Makefile or a justfile, which are laid out alike.
#[derive(Default)]
pub(super) struct Makefile {
    variables: BTreeMap<String, String>,
    targets: BTreeMap<String, Target>,
    first_target: Option<String>,
    /// The shell of every recipe is started with `pipefail`.
    has_pipefail: bool,
    /// All lines of a recipe run in one shell.
    is_one_shell: bool,
    /// The files that it names after `include` or `import`.
    pub(super) includes: Vec<String>,
}

impl Makefile {
    /// Adds the rules in `text`.
    pub(super) fn add(&mut self, text: &str) {
        let mut current: Vec<String> = Vec::new();
        for line in text.replace("\\\n", " ").lines() {
            let first_word = line.split(' ').next().unwrap_or_default();
            self.has_pipefail |=
                SHELL_SETTING.is_match(line) && self.expand(line).contains("pipefail");
            self.is_one_shell |= line.starts_with(".ONESHELL");
            if line.starts_with(['\t', ' ']) {
                for name in &current {
                    let command = line.trim_start().trim_start_matches(['@', '-', '+']);
                    self.targets.entry(name.clone()).or_default().commands.push(command.into());
                }
            } else if let Some(found) = ASSIGNMENT.captures(line) {
                self.variables.insert(found[1].to_owned(), found[2].to_owned());
            } else if ["include", "-include", "import"].contains(&first_word) {
                let names = self.expand(&line[first_word.len()..]);
                let names = names.split_whitespace().map(|name| name.trim_matches(['"', '\'']));
                self.includes.extend(names.map(String::from));
            } else if !line.starts_with(['#', '.'])
                && let Some((names, rest)) = line.split_once(':')
            {
                current = self.add_rule(names, rest);
            }
        }
    }

    /// Adds the rule `names: rest`, and returns its targets.
    fn add_rule(&mut self, names: &str, rest: &str) -> Vec<String> {
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        let prerequisites = self.expand(prerequisites);
        let names: Vec<String> = self.expand(names).split_whitespace().map(String::from).collect();
        for name in &names {
            self.first_target.get_or_insert_with(|| name.clone());
            let target = self.targets.entry(name.clone()).or_default();
            target.prerequisites.extend(prerequisites.split_whitespace().map(String::from));
            target.commands.push(command.to_owned());
            target.has_pipefail |= prerequisites.contains("pipefail");
        }
        names
    }

    /// Replaces each variable by its value, or by `*` if only running would tell.
    fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_VARIABLE_DEPTH {
            let value = |found: &Captures| match found.get(1).or(found.get(2)) {
                None => "$$".to_owned(),
                Some(name) => match self.variables.get(name.as_str()) {
                    Some(value) => value.clone(),
                    None => guess_value(name.as_str()),
                },
            };
            if text.len() < MAX_LINE_BYTES {
                text = VARIABLE.replace_all(&text, value).into_owned();
            }
        }
        text.replace("$$", "$")
    }

    /// The commands that making `goals` runs, as one shell script. With no goal of its own
    /// among them, the first target is made.
    pub(super) fn script(&self, goals: &[String]) -> String {
        let mut waiting: Vec<&String> =
            goals.iter().filter(|goal| self.targets.contains_key(*goal)).collect();
        if waiting.is_empty() {
            waiting.extend(&self.first_target);
        }
        let mut seen = BTreeSet::new();
        let mut script = String::new();
        while let Some(name) = waiting.pop() {
            let Some(target) = self.targets.get(name) else { continue };
            if !seen.insert(name) {
                continue;
            }
            waiting.extend(&target.prerequisites);
            let first = target.prerequisites.first().map_or("*", String::as_str);
            let is_one_shell =
                self.is_one_shell || target.commands.iter().any(|line| line.starts_with("#!"));
            for (index, command) in target.commands.iter().enumerate() {
                if index == 0 || !is_one_shell {
                    // A new shell starts here, and has none of the options of the one before.
                    let sign = if self.has_pipefail || target.has_pipefail { '-' } else { '+' };
                    script += &format!("set {sign}o pipefail\n");
                }
                let command = command.replace("$<", first);
                script += &self.expand(&command.replace("$^", &target.prerequisites.join(" ")));
                script.push('\n');
            }
        }
        script
    }
}

/// The commands of the scripts that `arguments` name in a `package.json` or a `composer.json`,
/// with those that run before and after them, as one shell script.
pub(super) fn package_script(manifest: &str, arguments: &[String]) -> String {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let mut script = String::new();
    for argument in arguments {
        let name = if argument == "t" { "test" } else { argument };
        for stage in ["pre", "", "post"] {
            let entry = &manifest["scripts"][format!("{stage}{name}")];
            let commands = entry.as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
            for command in commands.iter().filter_map(Value::as_str) {
                script += command;
                script.push('\n');
            }
        }
    }
    script
}
