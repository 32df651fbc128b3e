//! Tests that the files made from this binary are up to date, and that the docs' commands parse.
//! `COUNTERSIGN_TEST_UPDATE=1` rewrites the files.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory, Parser};

use crate::args::Cli;
use crate::{help, schemas};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|each| !each.is_hide_set() && each.get_name() != "help")
}

#[test]
fn every_command_is_in_one_group() {
    let mut grouped: Vec<String> =
        help::groups().iter().flat_map(|group| group.commands.keys().cloned()).collect();
    let mut all: Vec<String> =
        visible_subcommands(&Cli::command()).map(|command| command.get_name().into()).collect();
    grouped.sort();
    all.sort();
    assert_eq!(grouped, all);
}

/// The lines of a page's code blocks that call the binary, as words, up to any shell operator.
fn calls_in(page: &str) -> Vec<Vec<String>> {
    let mut calls = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        for line in block.replace("\\\n", " ").lines() {
            let line = line.trim_start_matches([' ', '$']);
            if line.starts_with("countersign ") {
                let words = shlex::split(&line.replace("SHA256", &"0".repeat(64))).expect(line);
                let is_argument = |word: &String| !word.starts_with(['>', '|', '&', '[']);
                calls.push(words.into_iter().take_while(is_argument).collect());
            }
        }
    }
    calls
}

#[test]
fn the_binary_takes_every_command_in_the_help_the_docs_and_the_skill() {
    let mut examples = Vec::new();
    for group in help::groups() {
        examples.extend(group.commands.values().flat_map(help::examples).map(String::from));
    }
    let mut pages = vec![format!("```{}```", examples.join("\n")), crate::agents::SKILL.to_owned()];
    assert!(pages.iter().all(|page| calls_in(page).len() >= 5));

    let mut paths = vec![repository().join("README.md"), repository().join("CONTRIBUTING.md")];
    for entry in fs::read_dir(repository().join("docs")).unwrap() {
        paths.push(entry.unwrap().path());
    }
    for path in paths {
        if path.extension().is_some_and(|ending| ending == "md") && !path.ends_with("reference.md")
        {
            pages.push(fs::read_to_string(path).unwrap());
        }
    }

    let mut refused = String::new();
    for words in pages.iter().flat_map(|page| calls_in(page)) {
        if let Err(error) = Cli::try_parse_from(&words)
            && error.use_stderr()
        {
            refused += &format!("{words:?}: {error}");
        }
    }
    assert_eq!(refused, "");
}

fn reference_row(argument: &Arg) -> String {
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values()
        && let Some(default) = argument.get_default_values().first()
    {
        help += &format!(" [default: {}]", default.display());
    }
    format!("| `{argument}` | {help} |\n")
}

/// The reference of a command and its subcommands. Global options are listed only at depth 1.
fn reference_section(command: &Command, path: &str, depth: usize) -> String {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let heading = "#".repeat(depth.max(2));
    let mut text = format!("\n{heading} `{path}`\n\n{}.\n", about.trim_end_matches('.'));
    let top = Cli::command();
    let mut rows = String::new();
    for argument in command.get_arguments() {
        let is_global = top.get_arguments().any(|global| global.get_id() == argument.get_id());
        if !argument.is_hide_set() && argument.get_id() != "help" && (depth == 1 || !is_global) {
            rows += &reference_row(argument);
        }
    }
    if !rows.is_empty() {
        text += &format!("\n| Argument | Means |\n|---|---|\n{rows}");
    }
    for each in visible_subcommands(command) {
        text += &reference_section(each, &format!("{path} {}", each.get_name()), depth + 1);
    }
    text
}

#[track_caller]
fn assert_up_to_date(name: &str, text: &str) {
    let path = repository().join(name);
    if std::env::var_os("COUNTERSIGN_TEST_UPDATE").is_some() {
        fs::write(&path, text).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap_or_default();
    assert!(stored == text, "{name} is stale; COUNTERSIGN_TEST_UPDATE=1 writes it");
}

#[test]
fn the_reference_and_the_schemas_are_up_to_date() {
    let mut command = help::described();
    command.build();
    let reference = format!(
        "# Command reference\n\nIt is generated from the binary. {}\n{}",
        help::EXIT_CODES,
        reference_section(&command, "countersign", 1)
    );
    assert_up_to_date("docs/reference.md", &reference);

    let results = schemas::result_names();
    for name in schemas::input_names().into_iter().chain(results.iter().map(String::as_str)) {
        assert_up_to_date(&format!("schemas/{name}.json"), &schemas::find(name).unwrap());
    }
    let stored_results = fs::read_dir(repository().join("schemas/results")).unwrap().count();
    assert_eq!(stored_results, results.len(), "schemas/results has a file that no result has");
}
