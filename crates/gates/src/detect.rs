//! Works out a project's test commands from its files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::task::POLICY_FILE;
use countersign_core::text::decode_lossy;
use countersign_sandbox::Host;
use countersign_source::shell::invocations;
use countersign_source::{LanguageFamily, is_test_folder};
use countersign_workspace::{Listing, PYTHON_MANIFESTS, Store};
use serde::Deserialize;
use walkdir::WalkDir;

/// The languages whose test command can be detected. A project's own is the first that it has.
const FAMILIES: [LanguageFamily; 4] =
    [LanguageFamily::Rust, LanguageFamily::Go, LanguageFamily::JavaScript, LanguageFamily::Python];
/// A folder with no tests of its own is searched for projects this many levels down.
const MAX_DEPTH: usize = 4;
/// What is in these folders is somebody else's code, a build's output or the tests' data.
const FOREIGN_FOLDERS: [&str; 7] =
    ["node_modules", "vendor", "third_party", "venv", "target", "fixtures", "__pycache__"];

/// A project's folder. With a tree, its files are that tree's and not those on the disk.
pub struct Project<'a> {
    pub root: &'a Path,
    pub tree: Option<(&'a Store, &'a Listing)>,
}

/// The test command for one language of a folder.
#[derive(Clone)]
pub(crate) struct Detected {
    /// `None` if the folder's own `countersign.toml` names the command.
    pub(crate) family: Option<LanguageFamily>,
    pub(crate) command: CommandLine,
}

impl Project<'_> {
    fn in_tree(&self, store: &Store, name: &str) -> PathBuf {
        let folder = self.root.strip_prefix(&store.source().root).unwrap_or(self.root);
        folder.join(name).components().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        match self.tree {
            Some((store, files)) => files.get(&self.in_tree(store, name)).is_some(),
            None => self.root.join(name).exists(),
        }
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let Some((store, files)) = self.tree else { return fs::read(self.root.join(name)).ok() };
        let path = self.in_tree(store, name);
        Some(store.read(vec![(path.clone(), files.get(&path)?)]).ok()?.pop()?.1)
    }

    fn mentions(&self, name: &str, word: &str) -> bool {
        self.read(name).is_some_and(|text| String::from_utf8_lossy(&text).contains(word))
    }

    /// Whether `folder` has a file whose name `fits`, at most `depth` levels down.
    fn holds(&self, folder: &str, depth: usize, fits: fn(&str) -> bool) -> bool {
        let fits = |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(fits);
        let Some((store, files)) = self.tree else {
            let entries = WalkDir::new(self.root.join(folder)).max_depth(depth);
            return entries.into_iter().flatten().any(|entry| fits(entry.path()));
        };
        let folder = self.in_tree(store, folder);
        let deepest = folder.iter().count() + depth;
        files.under(&folder).any(|path| fits(path) && path.iter().count() <= deepest)
    }

    /// This folder and those in it that could be projects, from here, each before its own.
    pub(crate) fn subfolders(&self) -> BTreeSet<PathBuf> {
        let is_wanted =
            |folder: &Path| folder.iter().count() <= MAX_DEPTH && can_be_project(folder);
        let mut folders = BTreeSet::new();
        if let Some((store, files)) = self.tree {
            let own = self.in_tree(store, "");
            let parents: BTreeSet<&Path> = files.under(&own).filter_map(Path::parent).collect();
            let all = parents.into_iter().flat_map(Path::ancestors);
            let inside = all.filter_map(|folder| folder.strip_prefix(&own).ok());
            folders.extend(inside.filter(|folder| is_wanted(folder)).map(Path::to_owned));
        } else {
            let inside = |path: &Path| path.strip_prefix(self.root).unwrap_or(path).to_owned();
            let entries = WalkDir::new(self.root).max_depth(MAX_DEPTH).into_iter();
            let entries =
                entries.filter_entry(|it| it.file_type().is_dir() && is_wanted(&inside(it.path())));
            folders.extend(entries.flatten().map(|entry| inside(entry.path())));
        }
        folders
    }

    /// Whether this folder or one in it has a test command that can be detected.
    pub fn has_tests_anywhere(&self, host: &Host) -> bool {
        self.subfolders().iter().any(|folder| {
            let project = Project { root: &self.root.join(folder), tree: self.tree };
            !project.detect_from(folder, host).is_empty()
        })
    }

    /// The folder's test commands, written to be run in the artifact root. `place` is the way
    /// from there to this folder.
    pub(crate) fn detect_from(&self, place: &Path, host: &Host) -> Vec<Detected> {
        let is_artifact_root = place.as_os_str().is_empty();
        let mut lines = Vec::new();
        if is_artifact_root {
            lines.extend(FAMILIES.map(|family| (Some(family), self.usual_command(family, host))));
        } else if let Ok(Some(command)) = self.policy_command() {
            lines.push((None, Some(command.to_string())));
        } else {
            lines.extend(FAMILIES.map(|family| (Some(family), self.nested_command(family, host))));
        }
        let mut detected = Vec::new();
        for (family, line) in lines {
            let Some(mut line) = line else { continue };
            if !is_artifact_root {
                let folder = place.to_string_lossy();
                let Ok(folder) = shlex::try_quote(&folder) else { continue };
                let dot = if folder.starts_with('-') { "./" } else { "" };
                line = format!("cd {dot}{folder} && {line}");
            }
            detected.extend(line.parse().map(|command| Detected { family, command }));
        }
        detected
    }

    /// The `test` key of the folder's own `countersign.toml`, or why that file cannot be read.
    pub(crate) fn policy_command(&self) -> Result<Option<CommandLine>, toml::de::Error> {
        #[derive(Deserialize)]
        struct Policy {
            test: Option<CommandLine>,
        }
        let Some(bytes) = self.read(POLICY_FILE) else { return Ok(None) };
        let policy: Policy = toml::from_str(&decode_lossy(&bytes))?;
        Ok(policy.test)
    }

    fn usual_command(&self, family: LanguageFamily, host: &Host) -> Option<String> {
        match family {
            LanguageFamily::Rust if self.has("Cargo.toml") => Some("cargo test --workspace".into()),
            LanguageFamily::Go if self.has("go.mod") => Some("go test ./...".into()),
            LanguageFamily::JavaScript => Some(format!("{} test", node_manager(self)?)),
            LanguageFamily::Python if uses_pytest(self) => {
                let command = self.pytest_command(host);
                // A packaged project is put on the import path for every command.
                let is_packaged = PYTHON_MANIFESTS.into_iter().any(|name| self.has(name));
                let needs_path = command.starts_with("pytest") && !is_packaged;
                Some(if needs_path { format!("PYTHONPATH=. {command}") } else { command })
            }
            _ => None,
        }
    }

    /// Like [`usual_command`](Self::usual_command), for a folder other than the artifact root.
    /// It may be one member of a workspace, or one package of a Go module.
    fn nested_command(&self, family: LanguageFamily, host: &Host) -> Option<String> {
        match family {
            LanguageFamily::Rust
                if self.has("Cargo.toml") && !self.mentions("Cargo.toml", "[workspace") =>
            {
                Some("cargo test".into())
            }
            LanguageFamily::Go if !self.has("go.mod") => {
                self.holds("", 1, |name| name.ends_with("_test.go")).then(|| "go test .".into())
            }
            LanguageFamily::Python if uses_pytest(self) => {
                // Only the artifact root is put on the import path for every command.
                let is_src_layout = self.holds("src", 2, |name| name.ends_with(".py"))
                    && !self.has("src/__init__.py");
                let own = if is_src_layout { "src:." } else { "." };
                Some(format!("PYTHONPATH={own}:$PYTHONPATH {}", self.pytest_command(host)))
            }
            _ => self.usual_command(family, host),
        }
    }

    /// pytest from the nearest virtual environment of the repository, or else from `PATH`.
    fn pytest_command(&self, host: &Host) -> String {
        let top = self.tree.map_or(self.root, |(store, _)| &store.source().root);
        let folders = self.root.ancestors().take_while(|folder| folder.starts_with(top));
        for (levels, folder) in folders.enumerate() {
            for venv in [".venv", "venv"] {
                if folder.join(venv).join("bin/pytest").exists() {
                    return format!("{}{venv}/bin/python -m pytest -q", "../".repeat(levels));
                }
            }
        }
        let command = if host.find("pytest", self.root).is_ok() {
            "pytest -q"
        } else if self.has("uv.lock") {
            "uv run pytest -q"
        } else {
            "python3 -m pytest -q"
        };
        command.to_owned()
    }
}

/// The usual test command for a project: Cargo, Go, npm, pnpm, yarn or pytest, tried in that order.
pub fn test_command(project: &Project, host: &Host) -> Option<CommandLine> {
    FAMILIES.into_iter().find_map(|family| project.usual_command(family, host))?.parse().ok()
}

/// Whether a manifest in `folder`, which is from the artifact root, is a project of the user's.
pub(crate) fn can_be_project(folder: &Path) -> bool {
    folder.iter().map(|part| part.to_string_lossy()).all(|part| {
        let is_hidden = part.starts_with('.') && part != "..";
        !is_hidden && !is_test_folder(&part) && !FOREIGN_FOLDERS.contains(&&*part)
    })
}

/// The language whose manifest, lock file or test settings `path` is.
pub(crate) fn manifest_family(path: &Path) -> Option<LanguageFamily> {
    match path.file_name()?.to_str()? {
        "Cargo.toml" | "Cargo.lock" => Some(LanguageFamily::Rust),
        "go.mod" | "go.sum" | "go.work" => Some(LanguageFamily::Go),
        "package.json" | "package-lock.json" | "pnpm-lock.yaml" | "yarn.lock" | "tsconfig.json" => {
            Some(LanguageFamily::JavaScript)
        }
        "pyproject.toml" | "setup.py" | "setup.cfg" | "pytest.ini" | "tox.ini" | "uv.lock"
        | "poetry.lock" | "requirements.txt" => Some(LanguageFamily::Python),
        _ => None,
    }
}

fn node_manager(project: &Project) -> Option<&'static str> {
    let bytes = project.read("package.json")?;
    let package: serde_json::Value = serde_json::from_str(&decode_lossy(&bytes)).ok()?;
    // A test script such as the one that `npm init` writes only prints and exits.
    let calls = invocations(package["scripts"]["test"].as_str()?);
    let placeholders = ["echo", "printf", "true", "false", ":", "exit"];
    if calls.iter().all(|call| placeholders.contains(&call.words[0].as_str())) {
        return None;
    }
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let managers =
        [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("npm", "package-lock.json")];
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock = || managers.iter().find(|(_, lock)| project.has(lock));
    Some(by_name.or_else(by_lock).map_or("npm", |(name, _)| name))
}

fn uses_pytest(project: &Project) -> bool {
    let is_test = |name: &str| {
        name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
    };
    project.has("pytest.ini")
        || ["pyproject.toml", "setup.cfg", "tox.ini"]
            .iter()
            .any(|it| project.mentions(it, "pytest"))
        || project.holds("", 1, is_test)
        || ["tests", "test"].iter().any(|folder| project.holds(folder, 3, is_test))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRIPT: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);

    fn check(files: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let host = Host::new([("PATH".into(), root.path().into())], Vec::new(), |_| false);
        test_command(&Project { root: root.path(), tree: None }, &host)
            .map(|command| command.to_string())
    }

    #[test]
    fn each_ecosystem_is_recognised() {
        let declared = r#"{"packageManager": "yarn@4", "scripts": {"test": "jest"}}"#;
        for (files, expected) in [
            (&[("Cargo.toml", ""), SCRIPT][..], "cargo test --workspace"),
            (&[("go.mod", "")], "go test ./..."),
            (&[SCRIPT], "npm test"),
            (&[SCRIPT, ("pnpm-lock.yaml", "")], "pnpm test"),
            (&[SCRIPT, ("yarn.lock", "")], "yarn test"),
            (&[("package.json", declared), ("package-lock.json", "")], "yarn test"),
            (&[("tests/unit/test_a.py", "")], "python3 -m pytest -q"),
            (&[("pytest.ini", ""), (".venv/bin/pytest", "")], ".venv/bin/python -m pytest -q"),
        ] {
            assert_eq!(check(files).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_project_without_tests_has_no_command() {
        let stub = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(check(&[("package.json", stub), ("app.py", "")]), None);
        for script in ["echo none yet", "exit 0", "true", ""] {
            let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
            assert_eq!(check(&[("package.json", &package)]), None);
        }
    }
}
