//! Finds the settings that `go env -w` has stored, where Go itself looks for them.

use std::fs;
use std::path::PathBuf;

use countersign_sandbox::Host;

/// The stored value of `GOFLAGS`.
pub(super) fn stored_flags(host: &Host) -> Option<String> {
    let text = fs::read_to_string(settings_file(host)?).ok()?;
    // Of two lines for one setting, the later counts.
    text.lines().rev().find_map(|line| line.strip_prefix("GOFLAGS=")).map(str::to_owned)
}

/// The file that `go env GOENV` would name.
fn settings_file(host: &Host) -> Option<PathBuf> {
    match host.var("GOENV") {
        Some(value) if value == "off" => None,
        Some(_) => host.path("GOENV"),
        None => Some(user_config_folder(host)?.join("go/env")),
    }
}

fn user_config_folder(host: &Host) -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        return Some(host.home()?.join("Library/Application Support"));
    }
    host.path("XDG_CONFIG_HOME").or_else(|| Some(host.home()?.join(".config")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the values of `variables`, `~` stands for a home that has a file in every usual place.
    fn check(variables: &[(&str, &str)]) -> Option<String> {
        let home = tempfile::tempdir().unwrap();
        for (file, text) in [
            (".config/go/env", "GOFLAGS=-tags=usual\n"),
            ("Library/Application Support/go/env", "GOFLAGS=-tags=usual\n"),
            ("moved/go/env", "GOFLAGS=-tags=old\nGOPROXY=off\nGOFLAGS=-tags=moved\n"),
        ] {
            let file = home.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let home = home.path().to_str().unwrap();
        let variables = variables.iter().chain(&[("HOME", "~")]);
        let variables =
            variables.map(|(name, value)| (name.into(), value.replace('~', home).into()));
        stored_flags(&Host::new(variables, Vec::new(), &[], |_| false))
    }

    #[test]
    fn the_flags_are_read_from_the_file_that_go_reads() {
        assert_eq!(check(&[]).unwrap(), "-tags=usual");
        assert_eq!(check(&[("GOENV", "~/moved/go/env")]).unwrap(), "-tags=moved");
        assert_eq!(check(&[("GOENV", "off")]), None);
        let expected = if cfg!(target_os = "macos") { "-tags=usual" } else { "-tags=moved" };
        assert_eq!(check(&[("XDG_CONFIG_HOME", "~/moved")]).unwrap(), expected);
    }
}
