//! Reads the rules of a Makefile or a justfile, and gives the shell commands behind a target.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_source::shell::guess_value;
use regex::{Captures, Regex};

use crate::formats::text::regex;

/// Make reads the first of these that exists, so a new one could take the place of another.
pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
/// How often the variables in a variable's value are replaced in their turn.
const MAX_VARIABLE_DEPTH: usize = 4;
/// A line that variables make longer than this is expanded no further.
const MAX_LINE_BYTES: usize = 1 << 16;

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:export +)?([[:word:].-]+) *[:?+]*= *(.*)"));
static SHELL_SETTING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^((export|override) +)*(\.?SHELL(FLAGS|OPTS)?|set shell) *[:?+]*="));
/// `$$`, or a variable in the form `$(NAME)`, `${NAME}` or `{{NAME}}`.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\$\$|\$[({]([^(){}]*)[)}]|\{\{ *([^{} ]*) *\}\}"));

#[derive(Default)]
struct MakeTarget {
    prerequisites: Vec<String>,
    commands: Vec<String>,
    /// The target has a shell of its own, as in `test: SHELL = bash -o pipefail`.
    has_pipefail: bool,
}

/// The rules of a Makefile or a justfile, which are laid out alike.
#[derive(Default)]
pub struct Makefile {
    variables: BTreeMap<String, String>,
    targets: BTreeMap<String, MakeTarget>,
    first_target: Option<String>,
    /// The targets that are declared to be no files.
    phony_targets: BTreeSet<String>,
    /// The shell of every recipe is started with `pipefail`.
    has_pipefail: bool,
    /// All lines of a recipe run in one shell.
    is_one_shell: bool,
}

impl Makefile {
    /// Adds the rules in `text`, and returns the names of the files that it includes.
    pub fn add_file(&mut self, text: &str) -> Vec<String> {
        let mut included_names = Vec::new();
        let mut current_targets: Vec<String> = Vec::new();
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let first_word = line.split(' ').next().unwrap_or_default();
            self.has_pipefail |=
                SHELL_SETTING.is_match(line) && self.expand(line).contains("pipefail");
            self.is_one_shell |= line.starts_with(".ONESHELL");
            if line.starts_with(['\t', ' ']) {
                let command = line.trim_start().trim_start_matches(['@', '-', '+']);
                for name in &current_targets {
                    self.targets.entry(name.clone()).or_default().commands.push(command.into());
                }
            } else if let Some(assignment) = ASSIGNMENT.captures(line) {
                self.variables.insert(assignment[1].to_owned(), assignment[2].to_owned());
            } else if ["include", "-include", "import"].contains(&first_word) {
                for name in self.expand(&line[first_word.len()..]).split_whitespace() {
                    included_names.push(name.trim_matches(['"', '\'']).to_owned());
                }
            } else if let Some((".PHONY", names)) =
                line.split_once(':').map(|(target, names)| (target.trim_end(), names))
            {
                let names = self.expand(names);
                self.phony_targets.extend(names.split_whitespace().map(String::from));
            } else if !line.starts_with(['#', '.'])
                && let Some((names, rest)) = line.split_once(':')
            {
                current_targets = self.add_rule(names, rest);
            }
        }
        included_names
    }

    /// Adds the rule `names: rest`, and returns its targets.
    fn add_rule(&mut self, names: &str, rest: &str) -> Vec<String> {
        let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
        let prerequisites = self.expand(prerequisites);
        // In a justfile, an `@` before its name keeps a recipe from printing its commands.
        let names = names.trim_start_matches('@');
        let names: Vec<String> = self.expand(names).split_whitespace().map(String::from).collect();
        if self.first_target.is_none() {
            self.first_target = names.first().cloned();
        }
        for name in &names {
            let target = self.targets.entry(name.clone()).or_default();
            target.prerequisites.extend(prerequisites.split_whitespace().map(String::from));
            target.commands.push(command.to_owned());
            target.has_pipefail |= prerequisites.contains("pipefail");
        }
        names
    }

    /// Replaces each variable by its value, or by `*` if only running would tell.
    fn expand(&self, text: &str) -> String {
        let value_of = |variable: &Captures| {
            let Some(name) = variable.get(1).or(variable.get(2)) else { return "$$".to_owned() };
            match self.variables.get(name.as_str()) {
                Some(value) => value.clone(),
                None => guess_value(name.as_str()),
            }
        };
        let mut text = text.to_owned();
        for _ in 0..MAX_VARIABLE_DEPTH {
            if text.len() < MAX_LINE_BYTES {
                text = VARIABLE.replace_all(&text, value_of).into_owned();
            }
        }
        text.replace("$$", "$")
    }

    pub(crate) fn has_target(&self, name: &str) -> bool {
        self.targets.contains_key(name)
    }

    pub(crate) fn is_phony(&self, name: &str) -> bool {
        self.phony_targets.contains(name)
    }

    /// The commands that making `goals` runs, as one shell script. If none of them is a target,
    /// the first target is made.
    pub fn script(&self, goals: &[String]) -> String {
        let mut unmade: Vec<&String> =
            goals.iter().filter(|goal| self.targets.contains_key(*goal)).collect();
        if unmade.is_empty() {
            unmade.extend(&self.first_target);
        }
        let mut made = BTreeSet::new();
        let mut script = String::new();
        while let Some(name) = unmade.pop() {
            if let Some(target) = self.targets.get(name)
                && made.insert(name)
            {
                unmade.extend(&target.prerequisites);
                script += &self.recipe(target);
            }
        }
        script
    }

    /// The commands of one target, as a shell script.
    fn recipe(&self, target: &MakeTarget) -> String {
        let first_prerequisite = target.prerequisites.first().map_or("*", String::as_str);
        let is_one_shell =
            self.is_one_shell || target.commands.iter().any(|line| line.starts_with("#!"));
        let mut script = String::new();
        for (index, command) in target.commands.iter().enumerate() {
            if index == 0 || !is_one_shell {
                // A new shell starts here, and has none of the options of the one before.
                let sign = if self.has_pipefail || target.has_pipefail { '-' } else { '+' };
                script += &format!("set {sign}o pipefail\n");
            }
            let command = command.replace("$<", first_prerequisite);
            script += &self.expand(&command.replace("$^", &target.prerequisites.join(" ")));
            script.push('\n');
        }
        script
    }
}
