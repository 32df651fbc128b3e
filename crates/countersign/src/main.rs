//! The `countersign` command: arguments, configuration and all that is printed.

mod args;
mod campaign;
mod commands;
mod config;
mod next;
mod output;
mod progress;
mod sarif;
mod summary;
mod view;

use std::process::ExitCode;

use clap::Parser;
use countersign_core::{Code, Error};

fn main() -> ExitCode {
    match args::Cli::try_parse() {
        Ok(cli) => output::finish(commands::run(cli.command, &cli.global), cli.global.json),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(usage) => {
            let text = usage.render().to_string();
            let message = text.trim().trim_start_matches("error: ");
            let message = message.split("\n\nFor more information").next().unwrap_or(message);
            let error = Error::new(Code::Usage, message, "See `countersign help COMMAND`.");
            output::finish(Err(error), std::env::args_os().any(|arg| arg == "--json"))
        }
    }
}
