//! The command line's own description, from which come `--help`, completions, man pages and the
//! reference.

use std::collections::BTreeMap;

use clap::{Command, CommandFactory};
use serde::Deserialize;

use crate::args::Cli;

const ENDING: &str = "Exit codes: 0 success; 1 the work needs revision or supervision, or is blocked or \
    refused, or the check is not CLEAN; 2 invalid configuration, authentication or input.";
/// How many groups have their first example in the top-level help.
const FIRST_EXAMPLES: usize = 5;

#[derive(Deserialize)]
struct Group {
    title: String,
    /// Each with a list of examples.
    commands: toml::Table,
}

fn groups() -> Vec<Group> {
    let file: BTreeMap<String, Vec<Group>> =
        toml::from_str(include_str!("help.toml")).expect("help.toml parses");
    file.into_values().flatten().collect()
}

fn examples(listed: &toml::Value) -> impl Iterator<Item = String> {
    listed.as_array().into_iter().flatten().filter_map(|it| Some(format!("\n  {}", it.as_str()?)))
}

/// With its commands in groups, and with examples.
pub(crate) fn described() -> Command {
    let (mut command, mut listing, groups) = (Cli::command(), String::new(), groups());
    for Group { title, commands } in &groups {
        listing += &format!("{title}:\n");
        for (name, listed) in commands {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            listing +=
                &format!("  {name:<12} {}\n", about.map(ToString::to_string).unwrap_or_default());
            let all: String = examples(listed).collect();
            if !all.is_empty() {
                command =
                    command.mut_subcommand(name, |it| it.after_help(format!("Examples:{all}")));
            }
        }
        listing.push('\n');
    }
    let first = groups
        .iter()
        .take(FIRST_EXAMPLES)
        .filter_map(|it| examples(it.commands.values().next()?).next());
    command
        .help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}Options of every command:\n{{options}}{{after-help}}"))
        .after_help(format!("Examples:{}\n\n{ENDING}", first.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use clap::Parser;

    use super::*;

    fn repository() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
    }

    fn visible(command: &Command) -> impl Iterator<Item = &Command> {
        command.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
    }

    #[test]
    fn every_command_is_in_one_group() {
        let mut grouped: Vec<String> =
            groups().iter().flat_map(|it| it.commands.keys().cloned()).collect();
        let mut all: Vec<String> =
            visible(&Cli::command()).map(|it| it.get_name().into()).collect();
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
    }

    /// The lines of its code blocks that call the binary, up to any shell operator.
    fn calls(page: &str) -> Vec<Vec<String>> {
        let blocks = page.split("```").skip(1).step_by(2).map(|block| block.replace("\\\n", " "));
        let lines: Vec<String> =
            blocks.flat_map(|it| it.lines().map(String::from).collect::<Vec<_>>()).collect();
        let lines = lines.iter().map(|line| line.trim_start_matches([' ', '$']));
        let words = lines
            .filter(|line| line.starts_with("countersign "))
            .map(|line| shlex::split(&line.replace("SHA256", &"0".repeat(64))).expect(line));
        words
            .map(|words| {
                words.into_iter().take_while(|it| !it.starts_with(['>', '|', '&', '['])).collect()
            })
            .collect()
    }

    #[test]
    fn the_binary_takes_every_command_in_the_help_the_docs_and_the_skill() {
        let docs =
            fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let pages = docs.filter(|it| {
            it.extension().is_some_and(|it| it == "md") && !it.ends_with("reference.md")
        });
        let pages =
            pages.chain(["README.md", "CONTRIBUTING.md"].map(|name| repository().join(name)));
        let help: String =
            groups().iter().flat_map(|it| it.commands.values().flat_map(examples)).collect();
        let own = [format!("```{help}```"), crate::agents::SKILL.to_owned()];
        assert!(own.iter().all(|text| calls(text).len() >= 5));
        let all = pages
            .map(|page| fs::read_to_string(page).unwrap())
            .chain(own)
            .flat_map(|text| calls(&text));
        let refused = all.filter_map(|words| {
            Some(format!(
                "{words:?}: {}",
                Cli::try_parse_from(&words).err().filter(clap::Error::use_stderr)?
            ))
        });
        assert_eq!(refused.collect::<String>(), "");
    }

    fn section(command: &Command, path: &str, level: usize) -> String {
        let own = command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help");
        let rows = own
            .filter(|it| {
                level == 1
                    || !Cli::command().get_arguments().any(|global| global.get_id() == it.get_id())
            })
            .map(|arg| {
                let default =
                    arg.get_default_values().first().filter(|_| arg.get_action().takes_values());
                let default =
                    default.map(|it| format!(" [default: {}]", it.display())).unwrap_or_default();
                let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
                format!("| `{arg}` | {help}{default} |\n")
            });
        let rows: String = rows.collect();
        let table = if rows.is_empty() {
            rows
        } else {
            format!("\n| Argument | Means |\n|---|---|\n{rows}")
        };
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let within =
            visible(command).map(|it| section(it, &format!("{path} {}", it.get_name()), level + 1));
        format!(
            "\n{} `{path}`\n\n{}.\n{table}{}",
            "#".repeat(level.max(2)),
            about.trim_end_matches('.'),
            within.collect::<String>()
        )
    }

    #[test]
    fn the_reference_and_the_schemas_are_up_to_date() {
        let mut command = described();
        command.build();
        let reference = format!(
            "# Command reference\n\nIt is generated from the binary. {ENDING}\n{}",
            section(&command, "countersign", 1)
        );
        let schemas = crate::schemas::INPUTS
            .iter()
            .map(|(name, make)| (format!("schemas/{name}.json"), crate::schemas::text(*make)));
        for (name, text) in schemas.chain([("docs/reference.md".to_owned(), reference)]) {
            let path = repository().join(&name);
            if std::env::var_os("COUNTERSIGN_TEST_UPDATE").is_some() {
                fs::write(&path, &text).unwrap();
            }
            assert!(
                fs::read_to_string(path).unwrap() == text,
                "{name} is stale; COUNTERSIGN_TEST_UPDATE=1 writes it"
            );
        }
    }
}
