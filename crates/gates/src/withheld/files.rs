//! Files that the user has and the tests cannot see: ignored files of their checkout, and files
//! that the sandbox hides.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_files::normalize;
use countersign_runners::catalog;
use countersign_source::LanguageFamily;
use regex::Regex;
use walkdir::WalkDir;

use super::{Cause, Withheld};

/// At most this many files that the copy lacks are looked at, and as many of one ignored folder.
const MAX_FILES: usize = 50_000;
const MAX_FILES_OF_A_FOLDER: usize = 2_000;
/// What tools keep for themselves, and what the copy borrows or builds anew.
static TOOL_FOLDERS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let mut folders = catalog::output_folders();
    folders.extend([".git", "node_modules", ".venv", "venv", ".mypy_cache", ".ruff_cache"]);
    folders
});
/// Code with one of these words builds a path from the home folder.
const HOME_WORDS: [&str; 6] = ["home", "HOME", "homedir", "home_dir", "expanduser", "UserHomeDir"];

/// A quoted word, or a bare one with a dot or a slash.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'`]([^"'`\s]+)["'`]|([~$]?[[:word:]-]*[./][[:word:]./-]*[[:word:]])"#)
        .expect("the pattern compiles")
});

impl Withheld<'_> {
    /// A withheld file that `text` names. `words` are the words of that text.
    pub(super) fn file(&self, text: &str, words: &BTreeSet<&str>) -> Result<Option<Cause>> {
        let found = NAME.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
        let names: BTreeSet<&str> = found.map(|name| name.as_str()).collect();
        if let Some(file) = self.missing_file(&names, words) {
            return Ok(Some(Cause {
                what: format!("your checkout has {}, which the tests' copy lacks", file.display()),
                setting: format!("List `{}` in .worktreeinclude, and commit that.", file.display()),
            }));
        }
        let uses_home = HOME_WORDS.iter().any(|word| words.contains(word));
        for name in names {
            let in_home = name.strip_prefix("~/").or(name.strip_prefix("$HOME/"));
            let path = match in_home {
                Some(rest) => format!("~/{rest}"),
                None if name.starts_with('/') => name.to_owned(),
                None if uses_home && name.contains(char::is_alphanumeric) => format!("~/{name}"),
                None => continue,
            };
            if let Some(cause) = self.hidden_file(&path)? {
                return Ok(Some(cause));
            }
        }
        Ok(None)
    }

    /// A file of the user's checkout that the copy lacks and that one of `names` stands for, or a
    /// `.env` file there that sets one of `words`.
    fn missing_file(&self, names: &BTreeSet<&str>, words: &BTreeSet<&str>) -> Option<&PathBuf> {
        let paths: Vec<PathBuf> = names
            .iter()
            .map(|name| {
                let path = Path::new(name.trim_start_matches("../").trim_start_matches('/'));
                // A pattern stands for the folder that it searches.
                let fixed = path.iter().take_while(|part| !part.to_string_lossy().contains('*'));
                normalize(&fixed.collect::<PathBuf>())
            })
            .filter(|path| path.file_name().is_some())
            .collect();
        let root = &self.executor.store.source().root;
        self.missing_files.get_or_init(|| self.list_missing_files()).iter().find(|file| {
            let is_module = LanguageFamily::of(file).is_some();
            // An error message can name it by a link, as `node_modules/a/dist/index.js`.
            let last_parts: PathBuf =
                file.iter().skip(file.iter().count().saturating_sub(2)).collect();
            let is_named = paths.iter().any(|path| {
                file.ends_with(path)
                    || (is_module && file.with_extension("").ends_with(path))
                    || (is_module && last_parts.iter().count() == 2 && path.ends_with(&last_parts))
            });
            is_named || sets_variable(&root.join(file), words)
        })
    }

    fn list_missing_files(&self) -> Vec<PathBuf> {
        let root = &self.executor.store.source().root;
        let terms = self.executor.launcher.settings;
        let is_left_alone = |path: &Path| {
            TOOL_FOLDERS.iter().any(|name| path.ends_with(name))
                || terms.held_out.iter().any(|held_out| path.starts_with(held_out))
        };
        let included = &self.executor.base.included;
        let mut missing = Vec::new();
        let mut entries = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = entries.next().filter(|_| missing.len() < MAX_FILES) {
            // The user's own tests could not read it either.
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            if self.tree.has_folder(path) {
                continue;
            }
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            if self.tree.has(path) {
                continue;
            }
            let inside = WalkDir::new(entry.path()).follow_root_links(false).into_iter();
            let inside = inside.filter_entry(|it| !is_left_alone(it.path())).flatten();
            for found in inside.take(MAX_FILES_OF_A_FOLDER) {
                let path = found.path().strip_prefix(root).unwrap_or(found.path());
                if !included.iter().any(|file| file.starts_with(path)) {
                    missing.push(path.to_owned());
                }
            }
        }
        missing
    }

    /// The cause, if the user has `path` and the tests cannot open it. It may start with `~/`.
    pub(super) fn hidden_file(&self, path: &str) -> Result<Option<Cause>> {
        let launcher = &self.executor.launcher;
        let in_home = path.strip_prefix("~/");
        let real = match (in_home, launcher.host.home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(path),
        };
        let Ok(found) = real.metadata() else { return Ok(None) };
        let key = if found.file_type().is_socket() {
            let is_granted = launcher.settings.sandbox.sockets.contains(&real);
            if is_granted || launcher.sandbox == countersign_sandbox::Sandbox::None {
                return Ok(None);
            }
            "sockets"
        } else if found.is_file() || found.is_dir() {
            let script = if in_home.is_some() { r#": < "$HOME/$FILE""# } else { r#": < "$FILE""# };
            let command: CommandLine = script.parse()?;
            let process = launcher.process(&self.executor.reused_copy, &command)?;
            let can_open = process.env("FILE", in_home.unwrap_or(path)).run()?.succeeded();
            if can_open || std::fs::File::open(&real).is_err() {
                return Ok(None);
            }
            "read"
        } else {
            return Ok(None);
        };
        Ok(Some(Cause {
            what: format!("you have {path}, which the sandbox hides from the tests"),
            setting: format!("Set `{key} = [{path:?}]` under [sandbox]."),
        }))
    }
}

/// Whether `file` is a `.env` file that sets a variable with one of these names.
fn sets_variable(file: &Path, names: &BTreeSet<&str>) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if !(name.starts_with(".env") || name.ends_with(".env")) || !file.is_file() {
        return false;
    }
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let mut assignments = text.lines().filter_map(|line| line.split_once('='));
    assignments.any(|(name, _)| {
        !name.is_empty() && names.contains(name.trim_start_matches("export ").trim())
    })
}
