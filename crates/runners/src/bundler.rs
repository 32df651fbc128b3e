//! The user's settings by which Bundler finds the gems that it has installed.
//!
//! Bundler keeps them in the same files as the tokens for private sources, so the files stay hidden.
//! The settings that hold no secret are handed on as variables, which have the same names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::text::decode_lossy;
use countersign_sandbox::Host;
use regex::Regex;

use crate::formats::text::regex;

#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "BUNDLE_PATH", "BUNDLE_PATH__SYSTEM", "BUNDLE_GEMFILE", "BUNDLE_WITH", "BUNDLE_WITHOUT",
    "BUNDLE_ONLY", "BUNDLE_DEPLOYMENT", "BUNDLE_FROZEN", "BUNDLE_FORCE_RUBY_PLATFORM",
    "BUNDLE_DISABLE_SHARED_GEMS", "BUNDLE_VERSION", "BUNDLER_VERSION",
];

/// What a process in a copy needs, for Bundler to do as it does in the user's checkout.
pub struct BundlerSettings {
    pub variables: BTreeMap<String, String>,
    /// The installed gems, if they are outside the project.
    pub gem_folder: Option<PathBuf>,
}

impl BundlerSettings {
    /// The settings for the user's `project`, whose copy is seen at `copy`.
    pub fn read(host: &Host, project: &Path, copy: &Path) -> Self {
        let path_in = |name| host.var(name).map(PathBuf::from);
        let home = path_in("HOME").unwrap_or_default();
        let global_folder = path_in("BUNDLE_USER_HOME").unwrap_or(home.join(".bundle"));
        let global = path_in("BUNDLE_USER_CONFIG").unwrap_or(global_folder.join("config"));
        let local = project.join(path_in("BUNDLE_APP_CONFIG").unwrap_or(".bundle".into()));

        // Each of the three sources overrides the one before it.
        let mut variables = read_file(&global);
        for name in SETTINGS {
            if let Some(value) = host.var(name).and_then(|value| value.to_str()) {
                variables.insert(name.to_string(), value.to_owned());
            }
        }
        variables.extend(read_file(&local.join("config")));

        let mut gem_folder = None;
        for (name, value) in &mut variables {
            let path =
                value.strip_prefix("~/").map_or(PathBuf::from(&value), |rest| home.join(rest));
            if let Ok(inside) = path.strip_prefix(project) {
                *value = copy.join(inside).display().to_string();
            } else if name == "BUNDLE_PATH" && path.is_absolute() {
                gem_folder = Some(path.join("ruby")).filter(|folder| holds_gems(folder));
            }
        }
        Self { variables, gem_folder }
    }
}

/// The [`SETTINGS`] in one of Bundler's files, which has a line for each.
fn read_file(file: &Path) -> BTreeMap<String, String> {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"(?mR)^(BUNDLE_\w+): +["']?(.*?)["']? *$"#));
    let bytes = fs::read(file).unwrap_or_default();
    let mut settings = BTreeMap::new();
    for (_, [name, value]) in
        SETTING.captures_iter(&decode_lossy(&bytes)).map(|line| line.extract())
    {
        if SETTINGS.contains(&name) {
            settings.insert(name.to_owned(), value.to_owned());
        }
    }
    settings
}

/// Whether `folder` has gems for some version of Ruby. A repository's settings can name any folder.
fn holds_gems(folder: &Path) -> bool {
    let mut versions = fs::read_dir(folder).into_iter().flatten().flatten();
    versions.any(|version| version.path().join("specifications").is_dir())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_merged_as_bundler_does_and_tokens_are_left_out() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path();
        let project = home.join("shop");
        let global = "BUNDLE_PATH: \"~/gems\"\nBUNDLE_WITH: a\nBUNDLE_GITHUB__COM: \"token\"\n";
        let local = "\u{feff}BUNDLE_WITHOUT: \"b:c\"\r\nBUNDLE_GEMS__SHOP__COM: 'me:token'\r\n";
        for (folder, text) in [(home, global), (&project, local)] {
            fs::create_dir_all(folder.join(".bundle")).unwrap();
            fs::write(folder.join(".bundle/config"), text).unwrap();
        }
        let variables = [
            ("HOME", home.into()),
            ("BUNDLE_WITH", "d".into()),
            ("BUNDLE_WITHOUT", "e".into()),
            ("BUNDLE_GEMFILE", project.join("gemfiles/old.gemfile").into()),
        ];
        let host =
            Host::new(variables.map(|(name, value)| (name.into(), value)), Vec::new(), &[], |_| {
                false
            });
        let read = || BundlerSettings::read(&host, &project, Path::new("/copy"));

        let expected = [
            ("BUNDLE_GEMFILE", "/copy/gemfiles/old.gemfile"),
            ("BUNDLE_PATH", "~/gems"),
            ("BUNDLE_WITH", "d"),
            ("BUNDLE_WITHOUT", "b:c"),
        ];
        assert_eq!(
            read().variables,
            expected.map(|(name, value)| (name.into(), value.into())).into()
        );

        fs::create_dir_all(home.join("gems/ruby/3.1.0")).unwrap();
        assert_eq!(read().gem_folder, None);
        fs::create_dir(home.join("gems/ruby/3.1.0/specifications")).unwrap();
        assert_eq!(read().gem_folder, Some(home.join("gems/ruby")));
    }
}
