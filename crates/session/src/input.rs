//! Reads input files, and makes the paths in them absolute.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use countersign_core::adapter::AdapterConfig;
use countersign_core::command::Words;
use countersign_core::input::{self, Limits};
use countersign_core::registry::key_requested;
use countersign_core::task::{Grants, TaskFile};
use countersign_core::{Error, IoContext, KEY_VARIABLE, Result};
use countersign_models::Vendors;
use countersign_sandbox::Host;
use serde::de::DeserializeOwned;

use crate::environment::Environment;

/// A file's contents, or enough of them to show that it is over the limit.
pub fn read_bounded(path: &Path, limits: &Limits) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = (limits.input_bytes as u64).saturating_add(1);
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).at("read", path)?;
    Ok(bytes)
}

/// Reads a JSON or TOML file, and returns it with the folder that its relative paths start from.
pub fn read_input<T: DeserializeOwned>(path: &Path, limits: &Limits) -> Result<(T, PathBuf)> {
    let bytes = read_bounded(path, limits)?;
    let mut folder = std::path::absolute(path).at("find", path)?;
    folder.pop();
    require_utf8(&folder)?;
    Ok((input::parse(&path.display().to_string(), &bytes, limits)?, folder))
}

/// Refuses a path that cannot be written in JSON. Even a path from a UTF-8 file can be one, once its
/// `~` or its links have been resolved.
pub fn require_utf8(path: &Path) -> Result<()> {
    if path.to_str().is_none() {
        let message = format!("{} is not a path in UTF-8", path.display());
        return Err(Error::invalid(message, "Rename it."));
    }
    Ok(())
}

/// Makes `path`, from a file in `folder`, absolute. A leading `~` is the user's home.
pub fn resolve(path: &Path, folder: &Path, host: &Host) -> PathBuf {
    match (path.strip_prefix("~"), host.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path).components().collect(),
    }
}

/// Checks an adapter from a file in `folder`, fills in its traits, and makes its paths absolute.
pub fn resolve_adapter(
    adapter: &mut AdapterConfig,
    folder: &Path,
    host: &Host,
    vendors: &Vendors,
) -> Result<()> {
    vendors.check(adapter)?;
    for name in adapter.variables() {
        host.export(name)?;
    }
    if let Some(argv) = &mut adapter.argv {
        *argv = resolve_argv(argv, folder, host)?;
    }
    if let Some(program) = &mut adapter.program
        && program.contains('/')
    {
        *program = resolve_word(program, folder, host);
    }
    if adapter.is_model_file()
        && let Some(file) = &mut adapter.model
    {
        let path = resolve(Path::new(file), folder, host);
        *file = path.canonicalize().unwrap_or(path).to_string_lossy().into_owned();
    }
    for path in adapter.read.iter_mut().chain(&mut adapter.write).chain(&mut adapter.mmproj) {
        *path = resolve(path, folder, host);
        require_utf8(path)?;
        host.check_grant(path)?;
    }
    Ok(())
}

/// Makes the paths in a command absolute. A word is a path if there is such a file in `folder`,
/// but the program is one if it has a slash, and is not if `PATH` has it.
fn resolve_argv(argv: &Words, folder: &Path, host: &Host) -> Result<Words> {
    let mut words = argv.split()?;
    for (index, word) in words.iter_mut().enumerate() {
        let absolute = resolve_word(word, folder, host);
        let is_file = Path::new(&absolute).is_file();
        let is_path = if index == 0 {
            word.contains('/') || (is_file && host.find(word, folder).is_err())
        } else {
            is_file
        };
        if is_path {
            *word = absolute;
        }
    }
    Ok(Words::Array(words))
}

fn resolve_word(word: &str, folder: &Path, host: &Host) -> String {
    resolve(Path::new(word), folder, host).to_string_lossy().into_owned()
}

impl Environment {
    /// Reads a task file and makes its paths absolute.
    pub fn read_task(&self, path: &Path) -> Result<TaskFile> {
        let (task, folder) = read_input(path, &self.limits)?;
        self.resolve_task(task, &folder).map_err(|error| error.within(path.display()))
    }

    /// Makes the paths absolute that a file in `folder` gave.
    pub fn resolve_task(&self, mut task: TaskFile, folder: &Path) -> Result<TaskFile> {
        for path in task.artifact_root.iter_mut().chain(&mut task.held_out) {
            *path = resolve(path, folder, &self.host);
            require_utf8(path)?;
        }
        if let Some(action) = &mut task.action {
            let mut grants = action.grants();
            self.resolve_grants(&mut grants, folder)?;
            action.read = grants.read;
            action.write = grants.write;
            action.sockets = grants.sockets;
        }
        self.resolve_grants(&mut task.sandbox, folder)?;
        Ok(task)
    }

    /// Checks `[sandbox]` grants, and makes their paths absolute.
    pub fn resolve_grants(&self, grants: &mut Grants, folder: &Path) -> Result<()> {
        for name in &grants.env {
            if name == KEY_VARIABLE {
                return Err(key_requested("`env` under [sandbox]"));
            }
            self.host.export(name)?;
        }
        for path in grants.paths_mut() {
            *path = resolve(path, folder, &self.host);
            require_utf8(path)?;
            self.host.check_grant(path)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_path_in_a_home_folder_that_is_not_utf8_is_refused() {
        let home = OsStr::from_bytes(b"/home/caf\xe9").to_owned();
        let host = Host::new([("HOME".into(), home)], Vec::new(), &[], |_| false);
        let in_home = resolve(Path::new("~/data"), Path::new("/p"), &host);
        let error = require_utf8(&in_home).unwrap_err();
        assert_eq!(error.message, "/home/caf\u{fffd}/data is not a path in UTF-8");
        require_utf8(&resolve(Path::new("data"), Path::new("/p"), &host)).unwrap();
    }
}
