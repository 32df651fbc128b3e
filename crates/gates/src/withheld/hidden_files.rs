//! Finds files and sockets outside the project that the user has and the sandbox hides.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_sandbox::Sandbox;

use super::resource::WithheldResource;
use crate::executor::sandboxed::SandboxExecutor;

/// Code with one of these words builds a path from the home folder.
const HOME_WORDS: [&str; 6] = ["home", "HOME", "homedir", "home_dir", "expanduser", "UserHomeDir"];

/// The first hidden file among `names`. `words` are the words of the text that has those names.
pub(super) fn find_hidden_file(
    executor: &SandboxExecutor,
    names: &BTreeSet<&str>,
    words: &BTreeSet<&str>,
) -> Result<Option<WithheldResource>> {
    let uses_home = HOME_WORDS.iter().any(|word| words.contains(word));
    for &name in names {
        let path = match name.strip_prefix("~/").or(name.strip_prefix("$HOME/")) {
            Some(in_home) => format!("~/{in_home}"),
            None if name.starts_with('/') => name.to_owned(),
            None if uses_home && name.contains(char::is_alphanumeric) => format!("~/{name}"),
            None => continue,
        };
        if let Some(resource) = describe_if_hidden(executor, &path)? {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

/// Describes `path` if the user has it and the tests cannot open it. It may start with `~/`.
pub(super) fn describe_if_hidden(
    executor: &SandboxExecutor,
    path: &str,
) -> Result<Option<WithheldResource>> {
    let launcher = &executor.launcher;
    let real_path = match (path.strip_prefix("~/"), launcher.host.home()) {
        (Some(in_home), Some(home)) => home.join(in_home),
        _ => PathBuf::from(path),
    };
    // Most names in a test are no file of the user's.
    let Ok(metadata) = real_path.metadata() else { return Ok(None) };
    let setting = if metadata.file_type().is_socket() {
        let is_granted = launcher.settings.sandbox.sockets.contains(&real_path);
        if is_granted || launcher.sandbox == Sandbox::None {
            return Ok(None);
        }
        "sockets"
    } else if metadata.is_file() || metadata.is_dir() {
        if tests_can_open(executor, path)? || File::open(&real_path).is_err() {
            return Ok(None);
        }
        "read"
    } else {
        return Ok(None);
    };
    tracing::debug!(path, "a test refers to a path that the sandbox hides");
    Ok(Some(WithheldResource {
        description: format!("you have {path}, which the sandbox hides from the tests"),
        remedy: format!("Set `{setting} = [{path:?}]` under [sandbox]."),
    }))
}

/// Tries to open `path` in the tests' sandbox, where `~/` is the tests' own home folder.
fn tests_can_open(executor: &SandboxExecutor, path: &str) -> Result<bool> {
    let (script, file) = match path.strip_prefix("~/") {
        Some(in_home) => (r#": < "$HOME/$FILE""#, in_home),
        None => (r#": < "$FILE""#, path),
    };
    let command: CommandLine = script.parse()?;
    let process = executor.launcher.process(&executor.reused_copy, &command)?;
    Ok(process.env("FILE", file).run()?.succeeded())
}
