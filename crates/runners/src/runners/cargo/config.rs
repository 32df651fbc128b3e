//! Reads Cargo's configuration files.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_sandbox::Host;

pub(crate) fn cargo_home(host: &Host) -> Option<PathBuf> {
    host.path("CARGO_HOME").or(host.home().map(|home| home.join(".cargo")))
}

/// Whether a file in one of these `.cargo` folders names a program to start binaries with.
pub(super) fn has_runner(folders: impl Iterator<Item = PathBuf>) -> bool {
    let mut files =
        folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    files.any(|file| file.is_file() && names_runner(&file))
}

fn names_runner(file: &Path) -> bool {
    let config = fs::read_to_string(file).ok().and_then(|text| text.parse::<toml::Table>().ok());
    let Some(config) = config else {
        tracing::debug!(?file, "cannot read Cargo's configuration");
        return false;
    };
    let Some(toml::Value::Table(targets)) = config.get("target") else { return false };
    targets.values().any(|target| target.get("runner").is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(config: &str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.toml"), config).unwrap();
        has_runner([folder.path().to_owned()].into_iter())
    }

    #[test]
    fn a_runner_is_found_however_its_key_is_written() {
        assert!(check("[target.x86_64-unknown-linux-gnu]\nrunner = 'sudo'"));
        assert!(check("target.x86_64-unknown-linux-gnu.runner = 'sudo'"));
        assert!(check("[target]\n'cfg(unix)'.runner = ['sudo', '-E']"));
        assert!(check("[target]\n'cfg(unix)' = { \"runner\" = 'sudo' }"));
    }

    #[test]
    fn another_key_of_that_name_is_no_runner() {
        assert!(!check("[alias]\nrunner = 'run -p runner'"));
        assert!(!check("[target.'cfg(unix)']\n# runner = 'sudo'\nlinker = 'cc'"));
    }
}
