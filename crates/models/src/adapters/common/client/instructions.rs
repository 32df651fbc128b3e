//! Gives a worker the instructions and skills that the user's own client would have: the user's
//! own, and the project's that git ignores. The project's others are in the worker's copy.
//!
//! Skills are linked and granted for reading, so a worker cannot change them. A reviewer gets only
//! the user's files of deny rules.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::{Host, real_path};
use countersign_workspace::{contains_secret, looks_like_secret};
use walkdir::WalkDir;

use super::account::Account;
use super::config_files::read_lossy;
use super::home_file::HomeFile;
use super::keys;
use super::settings::ClientSettings;
use crate::call::CallRequest;

/// The most files that instructions may import, and the most entries of one folder of skills.
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 1 << 20;
/// An import with another ending could be a credential.
const IMPORTED_ENDINGS: [&str; 4] = ["md", "markdown", "mdc", "txt"];

/// Fills `home`, and returns the paths that the client must be granted for reading.
pub(super) fn provide(
    request: &CallRequest,
    settings: &ClientSettings,
    account: &Account,
    home: &Path,
) -> Result<Vec<PathBuf>> {
    let Some(users) = &account.config_folder else { return Ok(Vec::new()) };
    let own = settings.config_folder_in(home);
    let mut links = Links { host: &account.host, readable: Vec::new() };
    for name in &settings.rule_folders {
        // These are copied, as Codex passes over a link without a word.
        for file in entries(&users.join(name)).iter().filter(|entry| entry.is_file()) {
            copy_file(file, own.join(name).join(file.file_name().unwrap_or_default()))?;
        }
    }
    if !request.is_work() {
        return Ok(links.readable);
    }
    let mut text = String::new();
    if let Some(project) = &request.dirs.project {
        for (name, place) in &settings.project_skill_folders {
            for entry in entries(&project.root.join(name)) {
                let relative = name.join(entry.file_name().unwrap_or_default());
                if is_left_out(&project.root, &request.dirs.tree, &relative) {
                    // The sandbox may show the copy at the project's path, so a link would not do.
                    copy_tree(&entry, &own.join(place))?;
                }
            }
        }
        let folders = Vec::from_iter(project.prefix.ancestors());
        for folder in folders.into_iter().rev() {
            for relative in settings.project_instruction_files.iter().map(|name| folder.join(name))
            {
                if is_left_out(&project.root, &request.dirs.tree, &relative) {
                    text += &format!("\n{}\n", read_lossy(&project.root.join(relative))?);
                }
            }
        }
    }
    for name in &settings.skill_folders {
        links.add_entries(&users.join(name), Some(&own.join(name)))?;
    }
    if let Some(user_home) = account.host.home() {
        // The private home folder gets a link to whatever is granted in the user's.
        for path in settings.shared_instructions.iter().map(|name| user_home.join(name)) {
            links.add(&path, None)?;
            links.add_entries(&path, None)?;
        }
    }
    let named = keys::texts(&account.work_config["instructions"]);
    let named: Vec<String> = named.into_iter().map(String::from).collect();
    links.readable.extend(account.host.grants_for(&account.host.home_paths_in_arguments(&named)));

    let mut names = settings.instruction_files.iter();
    let name = names.find(|name| users.join(name).is_file()).or(settings.instruction_files.first());
    let Some(name) = name else { return Ok(links.readable) };
    text.insert_str(0, &read_lossy(&users.join(name))?);
    if !text.is_empty() {
        HomeFile::create(own.join(name), text.as_bytes())?;
        links.add_imports(&users.join(name), users, &own)?;
    }
    Ok(links.readable)
}

/// Whether the project has something at `relative` that its copy lacks. A link does not count, as a
/// repository could point it at any file of the user's.
fn is_left_out(project: &Path, copy: &Path, relative: &Path) -> bool {
    let original = real_path(project).join(relative);
    original.canonicalize().is_ok_and(|real| real == original)
        && copy.join(relative).symlink_metadata().is_err()
}

/// Copies the file or folder `original` into `folder`, without its links, its very large files and
/// its secrets.
fn copy_tree(original: &Path, folder: &Path) -> Result<()> {
    let above = original.parent().unwrap_or(original);
    for entry in WalkDir::new(original).into_iter().flatten().take(MAX_FILES) {
        let path = entry.path();
        let is_small_file = entry.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
        if let Ok(relative) = path.strip_prefix(above)
            && is_small_file
            && !looks_like_secret(relative)
            && !contains_secret(relative, &fs::read(path).at("read", path)?)
        {
            copy_file(path, folder.join(relative))?;
        }
    }
    Ok(())
}

/// Copies a file with its mode, and makes the folders on the way.
fn copy_file(original: &Path, place: PathBuf) -> Result<()> {
    fs::copy(original, HomeFile::create(place, b"")?.path()).at("copy", original).map(drop)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_FILES);
    entries.map(|entry| entry.path()).collect()
}

/// The links to the user's files that have been made so far.
struct Links<'a> {
    host: &'a Host,
    readable: Vec<PathBuf>,
}

impl Links<'_> {
    /// Has `original` granted, and puts a link to it at `place`, unless something is there.
    fn add(&mut self, original: &Path, place: Option<&Path>) -> Result<()> {
        let Ok(real) = original.canonicalize() else { return Ok(()) };
        if self.host.is_general_folder(&real) || self.host.check_grant(&real).is_err() {
            tracing::debug!(path = %original.display(), "a link leads to more than instructions");
            return Ok(());
        }
        self.readable.push(original.to_owned());
        let Some(place) = place.filter(|place| place.symlink_metadata().is_err()) else {
            return Ok(());
        };
        if let Some(folder) = place.parent() {
            // Behind another link, this would write in the user's own folder.
            if real_path(folder) != folder {
                return Ok(());
            }
            fs::create_dir_all(folder).at("create", folder)?;
        }
        symlink(&real, place).at("link", place)
    }

    /// Adds each entry of `folder`, since each may be a link to another place. Clients keep files of
    /// their own there under names that start with a dot.
    fn add_entries(&mut self, folder: &Path, place: Option<&Path>) -> Result<()> {
        for entry in entries(folder) {
            let name = entry.file_name().unwrap_or_default();
            if !name.as_encoded_bytes().starts_with(b".") {
                self.add(&entry, place.map(|place| place.join(name)).as_deref())?;
            }
        }
        Ok(())
    }

    /// Adds the files that `file` imports as `@PATH`, and those that they import. One that is within
    /// the user's folder `users` is copied to the same place in the client's folder `own`.
    fn add_imports(&mut self, file: &Path, users: &Path, own: &Path) -> Result<()> {
        let mut seen = BTreeSet::new();
        let mut pending = vec![file.to_owned()];
        while let Some(file) = pending.pop() {
            let text = read_lossy(&file)?;
            for word in text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
                let path = match word.strip_prefix("~/").zip(self.host.home()) {
                    Some((rest, home)) => home.join(rest),
                    None => countersign_files::normalize(&file.with_file_name("").join(word)),
                };
                let is_text = path
                    .extension()
                    .is_some_and(|it| IMPORTED_ENDINGS.iter().any(|known| it == *known));
                if is_text && path.is_file() && seen.len() < MAX_FILES && seen.insert(path.clone())
                {
                    self.add(&path, None)?;
                    // Gemini CLI refuses an import that is a link. Behind a link of ours, a copy would
                    // be written in the user's own folder.
                    if let Ok(place) = path.strip_prefix(users).map(|inside| own.join(inside))
                        && real_path(&place) == place
                        && !place.exists()
                        && self.host.check_grant(&path).is_ok()
                    {
                        copy_file(&path, place)?;
                    }
                    pending.push(path);
                }
            }
        }
        Ok(())
    }
}
