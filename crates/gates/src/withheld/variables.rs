//! Finds environment variables that differ between the user's shell and the tests.

use std::collections::BTreeSet;

use countersign_core::command::CommandLine;
use countersign_core::text::list;
use countersign_core::{KEY_VARIABLE, Result};
use countersign_sandbox::looks_like_credential;

use super::resource::WithheldResource;
use crate::executor::sandboxed::SandboxExecutor;

/// Every shell sets these for itself.
const SHELL_VARIABLES: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

/// The names of the variables that the user has set and the tests do not get.
pub(super) struct WithheldVariables {
    names: BTreeSet<String>,
}

impl WithheldVariables {
    pub(super) fn of(executor: &SandboxExecutor) -> Result<Self> {
        let host = executor.launcher.host;
        // The process is never started. It only shows which variables a command would get.
        let any_command: CommandLine = "/bin/sh".parse()?;
        let process = executor.launcher.process(&executor.reused_copy, &any_command)?;
        let mut names = BTreeSet::new();
        for name in host.names_from(&[""]) {
            let is_irrelevant = name == KEY_VARIABLE || SHELL_VARIABLES.contains(&name);
            if !is_irrelevant && host.var(name).is_some() && process.variable(name).is_none() {
                names.insert(name.to_owned());
            }
        }
        Ok(Self { names })
    }

    /// The variables among `words` that differ for the tests.
    pub(super) fn find(&self, words: &BTreeSet<&str>) -> Option<WithheldResource> {
        let names: Vec<&String> =
            self.names.iter().filter(|name| words.contains(name.as_str())).collect();
        if names.is_empty() {
            return None;
        }
        tracing::debug!(?names, "a test names variables that are withheld");
        Some(describe_variables(&names))
    }
}

fn describe_variables(names: &[&String]) -> WithheldResource {
    let place = if names.iter().any(|name| looks_like_credential(name)) {
        "in a task file or your config.toml"
    } else {
        "in countersign.toml or your config.toml"
    };
    WithheldResource {
        description: format!("you have set {}, which the tests do not get", list(names, 5)),
        remedy: format!("Set `env = {names:?}` under [sandbox], {place}."),
    }
}
