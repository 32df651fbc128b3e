//! Works out a project's test command from its files.

use std::fs;
use std::path::Path;

use countersign_core::command::CommandLine;
use countersign_sandbox::Host;
use countersign_workspace::is_python_project;

/// The usual test command for the project in `root`: Cargo, Go, npm, pnpm, yarn or pytest,
/// tried in that order.
pub fn test_command(root: &Path, host: &Host) -> Option<CommandLine> {
    let has = |name: &str| root.join(name).exists();
    let line = if has("Cargo.toml") {
        "cargo test --workspace".to_owned()
    } else if has("go.mod") {
        "go test ./...".to_owned()
    } else if let Some(manager) = node_manager(root) {
        format!("{manager} test")
    } else if uses_pytest(root) {
        let venv = [".venv", "venv"].into_iter().find(|venv| has(&format!("{venv}/bin/pytest")));
        match venv {
            Some(venv) => format!("{venv}/bin/python -m pytest -q"),
            None if has("uv.lock") && host.find("pytest", root).is_err() => {
                "uv run pytest -q".into()
            }
            None if host.find("pytest", root).is_ok() => {
                // A packaged project is put on the import path for every command.
                let path = if is_python_project(root) { "" } else { "PYTHONPATH=. " };
                format!("{path}pytest -q")
            }
            None => "python3 -m pytest -q".to_owned(),
        }
    } else {
        return None;
    };
    line.parse().ok()
}

fn node_manager(root: &Path) -> Option<&'static str> {
    let text = fs::read_to_string(root.join("package.json")).ok()?;
    let package: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    // `npm init` writes a test script that only says so and fails.
    package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let managers =
        [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("npm", "package-lock.json")];
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock = || managers.iter().find(|(_, lock)| root.join(lock).exists());
    Some(by_name.or_else(by_lock).map_or("npm", |(name, _)| name))
}

fn uses_pytest(root: &Path) -> bool {
    let mentions =
        |name| fs::read_to_string(root.join(name)).is_ok_and(|text| text.contains("pytest"));
    let is_test = |name: &str| {
        name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
    };
    let holds_tests = |folder: &Path, depth| {
        let entries = walkdir::WalkDir::new(folder).max_depth(depth).into_iter().flatten();
        entries.into_iter().any(|entry| entry.file_name().to_str().is_some_and(is_test))
    };
    root.join("pytest.ini").exists()
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(mentions)
        || holds_tests(root, 1)
        || ["tests", "test"].iter().any(|folder| holds_tests(&root.join(folder), 3))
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
        test_command(root.path(), &host).map(|command| command.to_string())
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
