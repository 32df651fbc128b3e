//! Finds the Python environment in which a project's dependencies are installed, and says how to
//! start a program in it.

use std::path::Path;
use std::sync::LazyLock;

use countersign_sandbox::Host;
use regex::Regex;

use crate::formats::text::regex;
use crate::project::Project;

/// A word in the name of an environment that has pytest only so that it can read the tests.
static OTHER_PURPOSE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"lint|typ|mypy|pyright|doc|format|style|bench|^dev|^\."));

/// The path from the project to `program` in the repository's nearest virtual environment that
/// has `installed`.
fn in_virtual_environment(project: &Project, installed: &str, program: &str) -> Option<String> {
    for (levels, folder) in project.enclosing_folders().enumerate() {
        for venv in [".venv", "venv"] {
            if folder.join(venv).join("bin").join(installed).exists() {
                return Some(format!("{}{venv}/bin/{program}", "../".repeat(levels)));
            }
        }
    }
    None
}

fn uses_poetry(project: &Project, host: &Host) -> bool {
    (project.has("poetry.lock") || project.mentions("pyproject.toml", "[tool.poetry"))
        && host.find("poetry", project.root).is_ok()
}

/// Whether the user has activated an environment that has `program`.
fn is_in_active_environment(program: &str, host: &Host) -> bool {
    host.var("VIRTUAL_ENV").is_some_and(|venv| Path::new(venv).join("bin").join(program).exists())
}

/// The command for the Python of the environment that has the program `installed`.
pub(crate) fn python_command(project: &Project, installed: &str, host: &Host) -> String {
    if let Some(python) = in_virtual_environment(project, installed, "python") {
        return python;
    }
    let command = if is_in_active_environment(installed, host) {
        "python3"
    } else if uses_poetry(project, host) {
        "poetry run python"
    } else if project.has("uv.lock") && host.find(installed, project.root).is_err() {
        "uv run python"
    } else {
        "python3"
    };
    command.to_owned()
}

/// The command that runs pytest in an environment that was made for the project, if there is one.
pub(super) fn pytest_in_own_environment(project: &Project, host: &Host) -> Option<String> {
    if let Some(python) = in_virtual_environment(project, "pytest", "python") {
        return Some(format!("{python} -m pytest -q"));
    }
    if is_in_active_environment("pytest", host) {
        return None;
    }
    if uses_poetry(project, host) {
        return Some("poetry run pytest -q".to_owned());
    }
    tox_command(project, host).or_else(|| nox_command(project, host))
}

/// The command that runs pytest. One that is merely on `PATH` may lack the project's dependencies.
pub(super) fn pytest_command(project: &Project, host: &Host) -> String {
    if let Some(command) = pytest_in_own_environment(project, host) {
        return command;
    }
    let command = if host.find("pytest", project.root).is_ok() {
        "pytest -q"
    } else if project.has("uv.lock") {
        "uv run pytest -q"
    } else {
        "python3 -m pytest -q"
    };
    command.to_owned()
}

/// Runs one of the environments that tox has built. The others could not be built with no network.
fn tox_command(project: &Project, host: &Host) -> Option<String> {
    let is_configured = project.has("tox.ini")
        || project.has("tox.toml")
        || project.mentions("pyproject.toml", "[tool.tox")
        || project.mentions("setup.cfg", "[tox:tox]");
    if !is_configured {
        return None;
    }
    let name = test_environments(&project.root.join(".tox")).into_iter().next()?;
    Some(format!("{} -e {}", find_tool(project, "tox", host)?, shlex::try_quote(&name).ok()?))
}

/// Runs one of the sessions for which nox has built an environment.
fn nox_command(project: &Project, host: &Host) -> Option<String> {
    // The folder of the session `tests-3.12` is `tests-3-12`. Parameters cannot be told from theirs.
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\w+)(?:-([0-9])-([0-9]+))?$"));
    if !project.has("noxfile.py") {
        return None;
    }
    let folders = test_environments(&project.root.join(".nox"));
    let parts = folders.iter().find_map(|folder| FOLDER.captures(folder))?;
    let session = match (parts.get(2), parts.get(3)) {
        (Some(major), Some(minor)) => {
            format!("{}-{}.{}", &parts[1], major.as_str(), minor.as_str())
        }
        _ => parts[1].to_owned(),
    };
    Some(format!("{} -s {session}", find_tool(project, "nox", host)?))
}

fn find_tool(project: &Project, tool: &str, host: &Host) -> Option<String> {
    let on_path = || host.find(tool, project.root).ok().map(|_| tool.to_owned());
    in_virtual_environment(project, tool, tool).or_else(on_path)
}

/// The names of the environments in `folder` that are for running pytest. The plainest comes first:
/// the one with the fewest factors, and then with the highest number.
fn test_environments(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().join("bin/pytest").exists() && !OTHER_PURPOSE.is_match(&name) {
            names.push(name);
        }
    }
    names.sort_by_key(|name| {
        let digits: String = name.matches(|c: char| c.is_ascii_digit()).collect();
        let number: u64 = digits.parse().unwrap_or(0);
        (name.split('-').count(), std::cmp::Reverse(number), name.clone())
    });
    names
}
