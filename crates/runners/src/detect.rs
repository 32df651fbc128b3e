//! Works out a project's test commands from its files, by asking each runner.

use std::path::Path;

use countersign_core::command::CommandLine;
use countersign_core::task::POLICY_FILE;
use countersign_sandbox::Host;
use countersign_source::LanguageFamily;
use serde::Deserialize;

use crate::project::{Placement, Project};
use crate::runner::Runner;
use crate::runners::pytest;
use crate::test_target::test_target_command;

/// A folder with several languages belongs to the first of these that it has. Any other language
/// comes after them.
const PREFERRED_FAMILIES: [LanguageFamily; 4] =
    [LanguageFamily::Rust, LanguageFamily::Go, LanguageFamily::JavaScript, LanguageFamily::Python];

/// The test command for one language of a folder.
#[derive(Clone)]
pub struct DetectedCommand {
    /// `None` if the folder's own `countersign.toml` names the command.
    pub family: Option<LanguageFamily>,
    pub command: CommandLine,
}

/// The usual test command of the project in the artifact root.
///
/// A language's own command comes before a `test` target of Make or just, which often installs
/// dependencies or runs a whole matrix too. The target wins where that command is only a guess.
pub fn test_command(project: &Project, host: &Host) -> Option<CommandLine> {
    let line = match usual_commands(project, Placement::ArtifactRoot, host).next() {
        Some((Some(LanguageFamily::Python), guess)) if pytest::is_only_guessed(project, host) => {
            test_target_command(project, host).unwrap_or(guess)
        }
        Some((_, line)) => line,
        None => test_target_command(project, host)?,
    };
    line.parse().ok()
}

/// The usual command of each runner that recognises the project, the preferred language first.
fn usual_commands<'a>(
    project: &'a Project,
    placement: Placement,
    host: &'a Host,
) -> impl Iterator<Item = (Option<LanguageFamily>, String)> + 'a {
    let mut runners: Vec<Runner> = Runner::all().collect();
    runners.sort_by_key(|runner| {
        let family = runner.facts().family;
        let rank = PREFERRED_FAMILIES.iter().position(|preferred| Some(*preferred) == family);
        rank.unwrap_or(PREFERRED_FAMILIES.len())
    });
    runners.into_iter().filter_map(move |runner| {
        Some((runner.facts().family, runner.0.detect(project, placement, host)?))
    })
}

/// Turns a command for `folder` into one that is run in the artifact root.
pub fn run_in_folder(folder: &Path, line: &str) -> Option<String> {
    if folder.as_os_str().is_empty() {
        return Some(line.to_owned());
    }
    let folder = folder.to_string_lossy();
    let folder = shlex::try_quote(&folder).ok()?;
    let dot = if folder.starts_with('-') { "./" } else { "" };
    Some(format!("cd {dot}{folder} && {line}"))
}

impl Project<'_> {
    /// Whether this folder or one in it has a test command that can be detected.
    pub fn has_tests_anywhere(&self, host: &Host) -> bool {
        self.subfolders().iter().any(|folder| {
            let project = Project { root: &self.root.join(folder), tree: self.tree };
            !project.detect_from(folder, host).is_empty()
        })
    }

    /// The folder's test commands, written to be run in the artifact root. `folder` is the way
    /// from there to this project.
    pub fn detect_from(&self, folder: &Path, host: &Host) -> Vec<DetectedCommand> {
        let lines = if folder.as_os_str().is_empty() {
            usual_commands(self, Placement::ArtifactRoot, host).collect()
        } else if let Ok(Some(command)) = self.policy_command() {
            vec![(None, command.to_string())]
        } else {
            usual_commands(self, Placement::Nested, host).collect()
        };
        let mut detected = Vec::new();
        for (family, line) in lines {
            match run_in_folder(folder, &line).and_then(|line| line.parse().ok()) {
                Some(command) => detected.push(DetectedCommand { family, command }),
                None => tracing::debug!(?folder, "no command can be written for the folder"),
            }
        }
        detected
    }

    /// The `test` key of the folder's own `countersign.toml`, or why that file cannot be read.
    pub fn policy_command(&self) -> Result<Option<CommandLine>, toml::de::Error> {
        #[derive(Deserialize)]
        struct Policy {
            test: Option<CommandLine>,
        }
        let Some(text) = self.read_text(POLICY_FILE) else { return Ok(None) };
        let policy: Policy = toml::from_str(&text)?;
        Ok(policy.test)
    }
}

#[cfg(test)]
#[path = "detect_tests.rs"]
mod tests;
