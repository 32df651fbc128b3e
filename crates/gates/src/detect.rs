//! Works out a project's test command from its files.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_sandbox::Host;
use countersign_workspace::{Listing, PYTHON_MANIFESTS, Store};

/// A project's folder. With a tree, its files are that tree's and not those on the disk.
pub struct Project<'a> {
    pub root: &'a Path,
    pub tree: Option<(&'a Store, &'a Listing)>,
}

impl Project<'_> {
    fn in_tree(&self, store: &Store, name: &str) -> PathBuf {
        self.root.strip_prefix(&store.source().root).unwrap_or(self.root).join(name)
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

    /// Whether `folder` has a file whose name `fits`, at most `depth` levels down.
    fn holds(&self, folder: &str, depth: usize, fits: fn(&str) -> bool) -> bool {
        let fits = |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(fits);
        let Some((store, files)) = self.tree else {
            let entries = walkdir::WalkDir::new(self.root.join(folder)).max_depth(depth);
            return entries.into_iter().flatten().any(|entry| fits(entry.path()));
        };
        let folder = self.in_tree(store, folder);
        files.select(|path, _| path.ends_with(b".py")).iter().any(|(path, _)| {
            fits(path) && path.strip_prefix(&folder).is_ok_and(|rest| rest.iter().count() <= depth)
        })
    }
}

/// The usual test command for a project: Cargo, Go, npm, pnpm, yarn or pytest, tried in that order.
pub fn test_command(project: &Project, host: &Host) -> Option<CommandLine> {
    let (root, has) = (project.root, |name: &str| project.has(name));
    let line = if has("Cargo.toml") {
        "cargo test --workspace".to_owned()
    } else if has("go.mod") {
        "go test ./...".to_owned()
    } else if let Some(manager) = node_manager(project) {
        format!("{manager} test")
    } else if uses_pytest(project) {
        let venv =
            [".venv", "venv"].into_iter().find(|venv| root.join(venv).join("bin/pytest").exists());
        match venv {
            Some(venv) => format!("{venv}/bin/python -m pytest -q"),
            None if has("uv.lock") && host.find("pytest", root).is_err() => {
                "uv run pytest -q".into()
            }
            None if host.find("pytest", root).is_ok() => {
                // A packaged project is put on the import path for every command.
                let path = if PYTHON_MANIFESTS.into_iter().any(has) { "" } else { "PYTHONPATH=. " };
                format!("{path}pytest -q")
            }
            None => "python3 -m pytest -q".to_owned(),
        }
    } else {
        return None;
    };
    line.parse().ok()
}

fn node_manager(project: &Project) -> Option<&'static str> {
    let text = String::from_utf8(project.read("package.json")?).ok()?;
    let package: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    // `npm init` writes a test script that only says so and fails.
    package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let managers =
        [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("npm", "package-lock.json")];
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock = || managers.iter().find(|(_, lock)| project.has(lock));
    Some(by_name.or_else(by_lock).map_or("npm", |(name, _)| name))
}

fn uses_pytest(project: &Project) -> bool {
    let mentions = |name| {
        project.read(name).is_some_and(|text| String::from_utf8_lossy(&text).contains("pytest"))
    };
    let is_test = |name: &str| {
        name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
    };
    project.has("pytest.ini")
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(mentions)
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
    }
}
