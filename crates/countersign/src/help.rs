//! The command line's own description, from which come `--help`, completions, man pages and the
//! reference. `help.toml` puts the commands in groups and gives their examples.

use std::collections::BTreeMap;

use clap::{Command, CommandFactory};
use serde::Deserialize;

use crate::args::Cli;

pub(crate) const EXIT_CODES: &str = "Exit codes: 0 success; 1 the work needs revision or \
    supervision, or is blocked or refused, or the check is not CLEAN; 2 invalid configuration, \
    authentication or input.";
/// How many groups have their first example in the top-level help.
const GROUPS_WITH_AN_EXAMPLE: usize = 5;

/// Commands that the help lists under one title.
#[derive(Deserialize)]
pub(crate) struct CommandGroup {
    title: String,
    /// The name of each command, with a list of examples.
    pub(crate) commands: toml::Table,
}

pub(crate) fn groups() -> Vec<CommandGroup> {
    let file: BTreeMap<String, Vec<CommandGroup>> =
        toml::from_str(include_str!("help.toml")).expect("help.toml parses");
    file.into_values().flatten().collect()
}

/// The examples in one entry of [`CommandGroup::commands`].
pub(crate) fn examples(entry: &toml::Value) -> Vec<&str> {
    entry.as_array().into_iter().flatten().filter_map(toml::Value::as_str).collect()
}

fn examples_section(examples: &[&str]) -> String {
    format!("Examples:\n  {}", examples.join("\n  "))
}

/// The command line, with its commands in groups and with examples.
pub(crate) fn described() -> Command {
    let mut command = Cli::command();
    let mut listing = String::new();
    let groups = groups();
    for group in &groups {
        listing += &format!("{}:\n", group.title);
        for (name, entry) in &group.commands {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            listing += &format!("  {name:<12} {about}\n");
            let examples = examples(entry);
            if !examples.is_empty() {
                let section = examples_section(&examples);
                command = command.mut_subcommand(name, |subcommand| subcommand.after_help(section));
            }
        }
        listing.push('\n');
    }
    let first_examples: Vec<&str> = groups
        .iter()
        .take(GROUPS_WITH_AN_EXAMPLE)
        .filter_map(|group| examples(group.commands.values().next()?).first().copied())
        .collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}\
         Options of every command:\n{{options}}{{after-help}}"
    );
    command
        .help_template(template)
        .after_help(format!("{}\n\n{EXIT_CODES}", examples_section(&first_examples)))
}
