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

use super::programs::entries;
use super::toolchains::Part;
use crate::host::LISTS;
use crate::{Host, Policy, real_path};

/// The name of the private home within a process's scratch folder.
pub const PRIVATE_HOME: &str = "home";
/// The settings that are copied from the user's own git configuration, which may also hold tokens.
const GIT_SETTINGS: &str = r"^(user\.(name|email)|init\.defaultbranch|safe\.directory)$";

impl Host {
    /// Gives the folder to use as `HOME`. Processes that share `scratch` share it.
    pub(super) fn make_private_home(
        &self,
        policy: &Policy,
        toolchains: &[&Part],
        scratch: &Path,
    ) -> Result<PathBuf> {
        // Whoever grants the whole home folder for writing wants that one.
        if let Some(home) = self.home().filter(|home| policy.write.contains(home)) {
            return Ok(home);
        }
        let home = scratch.join(PRIVATE_HOME);
        fs::create_dir_all(&home).at("create", &home)?;

        let mut links = BTreeMap::new();
        for part in toolchains {
            let Some(place) = part.usual_place.clone().or_else(|| self.place_in_home(&part.path))
            else {
                continue;
            };
            // Browsers are looked for in `XDG_CACHE_HOME`, which is private too.
            if LISTS.browsers.iter().any(|folder| place.starts_with(folder))
                && let Ok(in_cache) = place.strip_prefix(".cache")
            {
                let cache = scratch.join("cache");
                make_link(&cache, in_cache, &part.path).at("link into", &cache)?;
            }
            links.entry(place).or_insert(part.path.clone());
        }
        let grants = policy.read.iter().chain(&policy.write).chain(&policy.sockets);
        for grant in grants.filter(|grant| !grant.starts_with(scratch)) {
            let is_whole_home = self.place_in_home(grant) == Some(PathBuf::new());
            let paths = if is_whole_home { entries(grant) } else { vec![grant.clone()] };
            for path in paths {
                links.extend(self.place_in_home(&path).map(|place| (place, path)));
            }
        }
        for (place, target) in &links {
            let is_behind_a_link = place.ancestors().skip(1).any(|it| links.contains_key(it));
            if !is_behind_a_link {
                make_link(&home, place, target).at("link into", &home)?;
            }
        }
        self.write_git_settings(&home).at("write in", &home)?;
        Ok(home)
    }

    /// The path from `$HOME` to `path`, if that is within it.
    fn place_in_home(&self, path: &Path) -> Option<PathBuf> {
        let home = self.home()?;
        let real_home = real_path(&home);
        let place = path.strip_prefix(&home).or_else(|_| path.strip_prefix(&real_home)).ok()?;
        let stays_inside = place.components().all(|part| matches!(part, Component::Normal(_)));
        stays_inside.then(|| place.to_owned())
    }

    /// Gives git the user's identity, unless `home` has a configuration already.
    fn write_git_settings(&self, home: &Path) -> io::Result<()> {
        let settings = self.homes.git_settings.get_or_init(|| self.read_git_settings());
        if settings.is_empty() {
            return Ok(());
        }
        match File::create_new(home.join(".gitconfig")) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(settings.as_bytes()),
        }
    }

    /// The text of a configuration file with [`GIT_SETTINGS`]. It is empty if git gives none.
    fn read_git_settings(&self) -> String {
        let root = Path::new("/");
        let Ok(git) = self.find("git", root) else { return String::new() };
        let query = ["config", "--global", "--includes", "--null", "--get-regexp", GIT_SETTINGS];
        let variables = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
        let Ok(output) = self.trusted(&git, root, &variables).args(query).run() else {
            return String::new();
        };
        let mut text = String::new();
        for setting in output.stdout.text().split('\0') {
            if let Some((key, value)) = setting.split_once('\n')
                && let Some((section, name)) = key.split_once('.')
            {
                let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
                text += &format!("[{section}]\n\t{name} = \"{value}\"\n");
            }
        }
        text
    }
}

/// Makes `top/place` a link to `target`. An earlier process could write `top`, so whatever it has
/// left in the way is removed, and no link of its making is followed.
fn make_link(top: &Path, place: &Path, target: &Path) -> io::Result<()> {
    let mut folder = top.to_owned();
    for part in place.parent().into_iter().flatten() {
        folder.push(part);
        if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&folder)?;
        }
        fs::create_dir_all(&folder)?;
    }
    let link = top.join(place);
    if fs::read_link(&link).is_ok_and(|found| found == target) {
        return Ok(());
    }
    match link.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(&link)?,
        Ok(_) => fs::remove_file(&link)?,
        Err(_) => {}
    }
    match symlink(target, &link) {
        // Another thread has made it.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}
