//! The names of the files that list a project's dependencies, and of the folders that hold them.

use std::path::Path;

/// The names of folders of installed dependencies.
pub(crate) const FOLDERS: [&str; 5] = ["node_modules", ".venv", "venv", ".tox", ".nox"];

/// The top of a Python package's project has one of these files.
pub const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

const OTHER_MANIFESTS: [&str; 10] = [
    "package.json",
    "pnpm-workspace.yaml",
    "Pipfile",
    "Cargo.toml",
    "go.mod",
    "Gemfile",
    "composer.json",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

const LOCK_FILE_ENDINGS: [&str; 4] = [".lock", "-lock.json", "-lock.yaml", "go.sum"];

pub fn is_in_dependency_folder(path: &Path) -> bool {
    path.iter().any(|part| FOLDERS.iter().any(|name| part == *name))
}

/// Whether `path` is a file in which a project names its dependencies.
pub fn lists_dependencies(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    OTHER_MANIFESTS.into_iter().chain(PYTHON_MANIFESTS).any(|known| name == known)
        || (name.contains("requirements") && name.ends_with(".txt"))
}

/// Whether `path` is a file in which a package manager pins the versions of dependencies.
pub fn locks_dependencies(path: &Path) -> bool {
    LOCK_FILE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}
