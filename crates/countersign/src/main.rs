//! The `countersign` command: arguments, configuration and all that is printed.

mod agents;
mod annotations;
mod args;
mod campaign;
mod commands;
mod config;
mod help;
mod live;
mod next;
mod output;
mod progress;
mod report;
mod sarif;
mod schemas;
mod summary;
mod view;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser};
use countersign_core::{Code, Error};

use crate::args::Cli;

fn main() -> ExitCode {
    // The groups and examples are put together only when they may be shown.
    let described =
        |_| help::described().try_get_matches().and_then(|it| Cli::from_arg_matches(&it));
    match Cli::try_parse().or_else(described) {
        Ok(Cli { command, global }) => {
            let code = output::finish(commands::run(command, &global), global.json);
            if global.exit_zero { ExitCode::SUCCESS } else { code }
        }
        Err(help) if !help.use_stderr() => help.exit(),
        Err(usage) => {
            let text = usage.render().to_string();
            let message = text.trim().trim_start_matches("error: ");
            let message = message.split("\n\nFor more information").next().unwrap_or(message);
            let error = Error::new(Code::Usage, message, "See `countersign help COMMAND`.");
            let code = output::finish(Err(error), std::env::args_os().any(|arg| arg == "--json"));
            // To an agent, a hook's exit code 2 means that it must go on.
            let is_hook = std::env::args_os().skip(1).take(2).eq(["hook", "run"]);
            if is_hook { ExitCode::FAILURE } else { code }
        }
    }
}
