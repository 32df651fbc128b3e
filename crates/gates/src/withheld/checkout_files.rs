//! Finds files of the user's checkout that the tests' copy lacks, because git ignores them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_files::normalize;
use countersign_runners::catalog;
use countersign_source::language_family;
use walkdir::WalkDir;

use super::resource::WithheldResource;
use crate::executor::sandboxed::SandboxExecutor;
use crate::tree::Tree;

/// At most this many files that the copy lacks are looked at.
const MAX_FILES: usize = 50_000;
const MAX_FILES_OF_A_FOLDER: usize = 2_000;

/// What tools keep for themselves, and what the copy borrows or builds anew.
static TOOL_FOLDERS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let mut folders = catalog::output_folders();
    folders.extend([".git", "node_modules", ".venv", "venv", ".mypy_cache", ".ruff_cache"]);
    folders
});

/// The files and folders of the user's checkout that are not in the tests' copy.
pub(super) struct UncopiedFiles {
    checkout: PathBuf,
    /// From the top of the checkout.
    paths: Vec<PathBuf>,
}

impl UncopiedFiles {
    /// Compares the user's checkout with a copy of `tree`.
    pub(super) fn list(executor: &SandboxExecutor, tree: &Tree) -> Self {
        let checkout = &executor.store.source().root;
        let mut paths = Vec::new();
        let mut walk = WalkDir::new(checkout).min_depth(1).into_iter();
        while paths.len() < MAX_FILES
            && let Some(entry) = walk.next()
        {
            // The user's own tests could not read it either.
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(checkout).unwrap_or(entry.path());
            if tree.has_folder(path) {
                continue;
            }
            if entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
            if !tree.has(path) {
                paths.extend(uncopied_under(executor, entry.path()));
            }
        }
        Self { checkout: checkout.clone(), paths }
    }

    /// The first file that one of `names` stands for, or that is a `.env` file which sets one of
    /// `words`.
    pub(super) fn find(
        &self,
        names: &BTreeSet<&str>,
        words: &BTreeSet<&str>,
    ) -> Option<WithheldResource> {
        let named_paths: Vec<PathBuf> = names.iter().copied().filter_map(path_of_name).collect();
        let file = self.paths.iter().find(|file| {
            is_named(file, &named_paths) || sets_variable(&self.checkout.join(file), words)
        })?;
        tracing::debug!(?file, "a test refers to a file of the checkout that its copy lacks");
        let file = file.display();
        Some(WithheldResource {
            description: format!("your checkout has {file}, which the tests' copy lacks"),
            remedy: format!("List `{file}` in .worktreeinclude."),
        })
    }
}

/// The paths at and under `untracked` that tests could miss, from the top of the checkout.
fn uncopied_under(executor: &SandboxExecutor, untracked: &Path) -> Vec<PathBuf> {
    let checkout = &executor.store.source().root;
    let is_left_out_on_purpose = |path: &Path| {
        TOOL_FOLDERS.iter().any(|name| path.ends_with(name))
            || executor.launcher.settings.held_out.iter().any(|held_out| path.starts_with(held_out))
    };
    let walk = WalkDir::new(untracked).follow_root_links(false).into_iter();
    let entries = walk.filter_entry(|entry| !is_left_out_on_purpose(entry.path())).flatten();
    let mut paths = Vec::new();
    for entry in entries.take(MAX_FILES_OF_A_FOLDER) {
        let path = entry.path().strip_prefix(checkout).unwrap_or(entry.path());
        let chosen = executor.ignored_files.files().map(|file| &file.path);
        if !executor.base.included.iter().chain(chosen).any(|file| file.starts_with(path)) {
            paths.push(path.to_owned());
        }
    }
    paths
}

/// The relative path that a name in a test stands for. A pattern stands for the folder that it
/// searches.
fn path_of_name(name: &str) -> Option<PathBuf> {
    let path = Path::new(name.trim_start_matches("../").trim_start_matches('/'));
    let fixed_parts = path.iter().take_while(|part| !part.to_string_lossy().contains('*'));
    let path = normalize(&fixed_parts.collect::<PathBuf>());
    if path.file_name().is_some() { Some(path) } else { None }
}

/// Whether one of `named_paths` could mean `file`.
fn is_named(file: &Path, named_paths: &[PathBuf]) -> bool {
    if named_paths.iter().any(|path| file.ends_with(path)) {
        return true;
    }
    if language_family(file).is_none() {
        return false;
    }
    // An import leaves a module's ending out, and an error message can name the module through a
    // link, as `node_modules/a/dist/index.js`.
    let module = file.with_extension("");
    let depth = file.iter().count();
    let last_two_parts: PathBuf = file.iter().skip(depth.saturating_sub(2)).collect();
    named_paths
        .iter()
        .any(|path| module.ends_with(path) || (depth >= 2 && path.ends_with(&last_two_parts)))
}

/// Whether `file` is a `.env` file that sets a variable with one of these names.
fn sets_variable(file: &Path, names: &BTreeSet<&str>) -> bool {
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_env_file = file_name.starts_with(".env") || file_name.ends_with(".env");
    if !is_env_file || !file.is_file() {
        return false;
    }
    let Ok(text) = std::fs::read_to_string(file) else {
        tracing::debug!(?file, "a file of variables cannot be read as text");
        return false;
    };
    let mut assignments = text.lines().filter_map(|line| line.split_once('='));
    assignments.any(|(name, _)| {
        !name.is_empty() && names.contains(name.trim_start_matches("export ").trim())
    })
}
