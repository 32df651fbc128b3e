//! Makes the folder that is a contained process's `HOME`.
//!
//! It has links to what the process may read or write in the user's home folder, so that
//! `~/.rustup` or a granted `~/fixtures` is found where it usually is.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use countersign_core::{IoContext, Result};

use super::folders::{UserHome, entries};
use super::toolchains::ToolchainPath;
use crate::links::real_path;
use crate::lists::LISTS;
use crate::policy::Policy;

/// The name of the private home within a process's scratch folder.
pub const PRIVATE_HOME: &str = "home";
/// The settings that are copied from the user's own git configuration, which may also hold tokens.
pub(crate) const GIT_SETTINGS: &str = r"^(user\.(name|email)|init\.defaultbranch|safe\.directory)$";

/// Makes the private home in `scratch`, and returns it. Processes that share `scratch` share it.
pub(crate) fn make(
    user: UserHome,
    policy: &Policy,
    toolchains: &[&ToolchainPath],
    git_config: &str,
    scratch: &Path,
) -> Result<PathBuf> {
    let home = scratch.join(PRIVATE_HOME);
    fs::create_dir_all(&home).at("create", &home)?;

    let mut links = BTreeMap::new();
    for part in toolchains {
        let Some(place) = part.usual_place.clone().or_else(|| place_in_home(user, &part.path))
        else {
            continue;
        };
        // Some tools look in `XDG_CACHE_HOME`, which is private too.
        let mut cached = LISTS.browsers.iter().chain(&LISTS.installed_in_cache);
        if cached.any(|folder| place.starts_with(folder))
            && let Ok(in_cache) = place.strip_prefix(".cache")
        {
            let cache = scratch.join("cache");
            make_link(&cache, in_cache, &part.path).at("link into", &cache)?;
        }
        links.entry(place).or_insert(part.path.clone());
    }

    for grant in policy.read.iter().chain(&policy.write).chain(&policy.sockets) {
        if grant.starts_with(scratch) {
            continue;
        }
        let is_whole_home = place_in_home(user, grant) == Some(PathBuf::new());
        let paths = if is_whole_home { entries(grant) } else { vec![grant.clone()] };
        for path in paths {
            if let Some(place) = place_in_home(user, &path) {
                links.insert(place, path);
            }
        }
    }
    for (place, target) in &links {
        let is_behind_a_link = place.ancestors().skip(1).any(|above| links.contains_key(above));
        if !is_behind_a_link {
            make_link(&home, place, target).at("link into", &home)?;
        }
    }
    write_git_config(&home, git_config).at("write in", &home)?;
    Ok(home)
}

/// The path from `$HOME` to `path`, if that is within it.
fn place_in_home(user: UserHome, path: &Path) -> Option<PathBuf> {
    let home = user.variables.home()?;
    let real_home = real_path(&home);
    let place = path.strip_prefix(&home).or_else(|_| path.strip_prefix(&real_home)).ok()?;
    let stays_inside = place.components().all(|part| matches!(part, Component::Normal(_)));
    if stays_inside { Some(place.to_owned()) } else { None }
}

/// Writes the user's identity for git, unless `home` has a configuration already.
fn write_git_config(home: &Path, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    match File::create_new(home.join(".gitconfig")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        file => file?.write_all(text.as_bytes()),
    }
}

/// The text of a configuration file with the settings that `git config --null` has `printed`.
pub fn git_config_text(printed: &str) -> String {
    let mut text = String::new();
    for setting in printed.split('\0') {
        if let Some((key, value)) = setting.split_once('\n')
            && let Some((section, name)) = key.rsplit_once('.')
        {
            let header = match section.split_once('.') {
                Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
                None => section.to_owned(),
            };
            text += &format!("[{header}]\n\t{name} = {}\n", quoted(value));
        }
    }
    text
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

/// Makes `top/place` a folder. An earlier process could write `top`, so whatever it has left in the
/// way is removed, and no link of its making is followed.
pub(super) fn make_folders(top: &Path, place: &Path) -> io::Result<()> {
    let mut folder = top.to_owned();
    for part in place {
        folder.push(part);
        if folder.symlink_metadata().is_ok_and(|existing| !existing.is_dir()) {
            fs::remove_file(&folder)?;
        }
        fs::create_dir_all(&folder)?;
    }
    Ok(())
}

/// Makes `top/place` a link to `target`, in place of whatever is there.
pub(super) fn make_link(top: &Path, place: &Path, target: &Path) -> io::Result<()> {
    make_folders(top, place.parent().unwrap_or(Path::new("")))?;
    let link = top.join(place);
    if fs::read_link(&link).is_ok_and(|existing| existing == target) {
        return Ok(());
    }
    match link.symlink_metadata() {
        Ok(existing) if existing.is_dir() => fs::remove_dir_all(&link)?,
        Ok(_) => fs::remove_file(&link)?,
        Err(_) => {}
    }
    match symlink(target, &link) {
        // Another thread has made it.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}
