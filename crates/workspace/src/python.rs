//! Finds the Python environment of a project, and the project's own code that is installed in it.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_sandbox::Host;

use crate::dependencies::PYTHON_MANIFESTS;
use crate::files::entries;
use crate::store::Store;

/// The project's environment, if that is not in its checkout: the one that the user has activated,
/// or else the latest that Poetry, Pipenv or PDM has made for it.
pub fn outside_environment(host: &Host, store: &Store) -> Option<PathBuf> {
    let project = store.source.artifact_root();
    if !PYTHON_MANIFESTS.iter().chain(&["Pipfile"]).any(|name| project.join(name).exists()) {
        return None;
    }
    if let Some(active) = host.path("VIRTUAL_ENV") {
        return Some(active).filter(|active| !active.starts_with(&store.source.root));
    }
    let mut environments = host.python_environments();
    environments.retain(|environment| is_made_for(environment, &project));
    environments.sort_by_key(|folder| folder.metadata().and_then(|it| it.modified()).ok());
    environments.pop().or(host.path("UV_PROJECT_ENVIRONMENT")).or(host.path("CONDA_PREFIX"))
}

fn is_made_for(environment: &Path, project: &Path) -> bool {
    // Pipenv and virtualenvwrapper write the project's path there.
    let named = fs::read_to_string(environment.join(".project")).unwrap_or_default();
    Path::new(named.trim()) == project
        || editable_installs(environment).iter().any(|folder| folder.starts_with(project))
}

/// The folders that an environment's `.pth` files add to Python's search path.
pub(crate) fn editable_installs(environment: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for python in entries(&environment.join("lib")) {
        for file in entries(&python.join("site-packages")) {
            if file.extension().is_some_and(|ending| ending == "pth")
                && let Ok(text) = fs::read_to_string(file)
            {
                folders.extend(text.lines().map(PathBuf::from).filter(|path| path.is_absolute()));
            }
        }
    }
    folders
}
