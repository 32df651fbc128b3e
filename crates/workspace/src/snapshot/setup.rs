//! Sets a new store up, so that it reads files by the rules of the user's repository.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::real_path;

use super::attributes::anchored;
use crate::dependencies;
use crate::files::{lines, write};
use crate::partial::PARTIAL_FILE;
use crate::repository::index::submodule_paths;
use crate::repository::{Layout, Repository};
use crate::store::{CHECKOUTS_FILE, EXPANDED_FOLDER, Store};

/// What tests and agents leave behind, which is ignored even if the project does not ignore it.
///
/// This is not the list of the runners' output folders: those include names such as `target`, under
/// which a project may keep its own files.
const ALWAYS_IGNORED: [&str; 9] = [
    "__pycache__/",
    "*.pyc",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".DS_Store",
    ".aider.chat.history.md",
    ".aider.input.history",
    ".aider.tags.cache.*",
];

/// The user's settings in the section `core` that decide which bytes and modes a file is stored with.
const COPIED_SETTINGS: [&str; 3] = ["autocrlf", "eol", "filemode"];

/// Creates the store, and returns warnings for the user. `layout` is that of their repository, if
/// they have one. The paths in `excluded` stay out of every snapshot.
pub(super) fn initialise(
    store: &Store,
    layout: Option<&Layout>,
    excluded: &[PathBuf],
) -> Result<Vec<String>> {
    let format =
        format!("--object-format={}", layout.map_or("sha1", |layout| &layout.object_format));
    let init = ["init", "-q", "--bare", "--template=", &format];
    store.git.isolated(&store.dir, &store.source.root).args(init).run()?;

    let mut warnings = Vec::new();
    let mut user_excludes = Vec::new();
    let mut settings = String::from("[core]\nquotePath = false\nsafecrlf = false\n");
    if let Some((repository, layout)) = store.repository().zip(layout) {
        user_excludes = repository.excludes(layout)?;
        store.lfs().set_up(layout)?;
        write(&store.dir.join(CHECKOUTS_FILE), lines(repository.other_checkouts()?))?;
        borrow_objects(store, &repository, layout, &mut warnings)?;
        if layout.is_partial {
            write(&store.dir.join(PARTIAL_FILE), "")?;
        }
        for key in COPIED_SETTINGS {
            if let Some(value) = layout.settings.get(key)
                && value.chars().all(char::is_alphanumeric)
            {
                settings += &format!("{key} = {value}\n");
            }
        }
    }
    write(&store.dir.join("info/exclude"), ignore_rules(store, user_excludes, excluded))?;
    let config = store.dir.join("config");
    write(&config, fs::read_to_string(&config).at("read", &config)? + &settings)?;
    Ok(warnings)
}

/// The text of the store's `info/exclude`. Later rules win, so the user's can take back ours for
/// caches, but nothing takes back `excluded`.
fn ignore_rules(store: &Store, user_excludes: Vec<u8>, excluded: &[PathBuf]) -> Vec<u8> {
    let mut rules = lines(ALWAYS_IGNORED);
    rules.extend(lines([crate::unfinished::APPLY_LOCK]));
    rules.extend(lines(dependencies::FOLDERS.map(|name| format!("{name}/"))));
    rules.extend(user_excludes);
    let projects = store.source.prefix.ancestors().map(|folder| store.source.root.join(folder));
    let cargo_targets =
        projects.filter(|dir| dir.join("Cargo.toml").exists()).map(|dir| dir.join("target"));
    for path in excluded.iter().cloned().chain(cargo_targets) {
        let path = path.canonicalize().unwrap_or(path);
        if let Ok(inside) = path.strip_prefix(&store.source.root) {
            rules.extend(format!("\n{}", anchored(inside)).bytes());
        }
    }
    rules
}

/// Lets the store read the objects of the repository and of its submodules, and makes the folder
/// for expanded contents if there can be placeholders.
fn borrow_objects(
    store: &Store,
    repository: &Repository,
    layout: &Layout,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let submodules = submodule_objects(repository, warnings)?;
    let has_placeholders = !submodules.is_empty() || store.lfs().is_used();
    let mut alternates = vec![layout.objects.clone()];
    alternates.extend(submodules);
    if has_placeholders {
        let folder = store.dir.join(EXPANDED_FOLDER);
        fs::create_dir_all(&folder).at("create", &folder)?;
        alternates.push(Path::new("..").join(EXPANDED_FOLDER));
    }
    write(&store.dir.join("objects/info/alternates"), lines(alternates))?;
    if let Ok(shallow) = fs::read(&layout.shallow) {
        write(&store.dir.join("shallow"), shallow)?;
    }
    Ok(())
}

/// The object folders of the submodules that are checked out, at any depth. `warnings` gets what
/// the copies will lack.
fn submodule_objects(repository: &Repository, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    if !repository.root.join(".gitmodules").exists() {
        return Ok(folders);
    }
    for path in submodule_paths(&repository.command(["ls-files", "-z", "--stage"]).run()?) {
        let root = repository.root.join(path);
        if !root.join(".git").exists() {
            warnings.push(format!(
                "The submodule {} is not checked out, so it is empty in the copies.",
                root.display()
            ));
            continue;
        }
        let submodule = Repository::at(repository.git, &root);
        folders.push(real_path(&submodule.layout()?.objects));
        folders.extend(submodule_objects(&submodule, warnings)?);
    }
    Ok(folders)
}
