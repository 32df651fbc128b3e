//! The `countersign` command: arguments, configuration and all that is printed.
//!
//! [`args`] parses the command line, and [`commands`] hands it to a library with the user's
//! [`config`]. Meanwhile [`terminal`] shows progress. The command ends with one of the typed
//! [`results`] and a summary, which [`output`] prints.

mod agents;
mod args;
mod commands;
mod config;
#[cfg(test)]
mod generated_files;
mod help;
mod output;
mod pages;
mod results;
mod schemas;
mod terminal;
mod user_files;
mod words;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser};
use countersign_core::{Code, Error, Result};

use crate::args::{Cli, Command, HookCommand};
use crate::output::PrintJson;
use crate::terminal::debug_log;
use crate::terminal::print::say;

fn main() -> ExitCode {
    match parse_arguments() {
        Ok(Cli { command, global }) => {
            let result =
                start_debug_log(&command).and_then(|()| commands::execute(command, &global));
            let code = output::finish(result, PrintJson::from(&global));
            if global.exit_zero { ExitCode::SUCCESS } else { code }
        }
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => report_usage_error(&error),
    }
}

fn parse_arguments() -> Result<Cli, clap::Error> {
    // The groups and examples of the help are put together only when they may be shown.
    Cli::try_parse().or_else(|_| Cli::from_arg_matches(&help::described().try_get_matches()?))
}

fn start_debug_log(command: &Command) -> Result<()> {
    match command {
        // Another process of ours reads what a helper prints, or stores it as a shard's output.
        Command::SandboxTrial { .. }
        | Command::WatchJob { .. }
        | Command::ReadLineCounts { .. }
        | Command::AskPeer
        | Command::Slot { .. }
        | Command::Node { .. }
        | Command::TaskShard { .. }
        | Command::ForemanHelper { .. } => Ok(()),
        // A mistake in the variable must not let an agent stop unchecked.
        Command::Hook(HookCommand::Run { .. }) => {
            if let Err(error) = debug_log::start() {
                say(&format!("warning: {error}\n{}", error.hint));
            }
            Ok(())
        }
        _ => debug_log::start(),
    }
}

fn report_usage_error(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    let message = text.trim().trim_start_matches("error: ");
    let message = message.split("\n\nFor more information").next().unwrap_or(message);
    let error = Error::new(Code::Usage, message, "See `countersign help COMMAND`.");
    let wants_json = std::env::args_os().any(|arg| arg == "--json");
    let print_json = if wants_json { PrintJson::Always } else { PrintJson::UnlessTerminal };
    let code = output::finish(Err(error), print_json);
    // To an agent, a hook's exit code 2 means that it must go on.
    let is_hook = std::env::args_os().skip(1).take(2).eq(["hook", "run"]);
    if is_hook { ExitCode::FAILURE } else { code }
}
