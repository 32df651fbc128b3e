//! The user's home folder, which contained processes cannot read.
//!
//! The exceptions are its [toolchains], and what the user's own commands and grants [name](named).
//! A process's `HOME` is a [private] folder that has links to those.

mod named;
mod private;
mod programs;
mod toolchains;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use uzers::os::unix::UserExt;

pub use self::private::PRIVATE_HOME;
pub(crate) use self::toolchains::Toolchain;
use self::toolchains::Toolchains;
use crate::host::LISTS;
use crate::links::links_on_the_way;
use crate::{Host, Policy, real_path};

/// The home folders that are hidden, and what has been found out about them.
#[derive(Default)]
pub(crate) struct Homes {
    /// The real paths of `$HOME` and of the account's own home folder.
    pub(crate) folders: Vec<PathBuf>,
    toolchains: OnceLock<Toolchains>,
    git_settings: OnceLock<String>,
}

/// The home folder that the system's user database gives.
pub(crate) fn account_home() -> Option<PathBuf> {
    let account = uzers::get_user_by_uid(uzers::get_current_uid())?;
    Some(account.home_dir().to_owned()).filter(|home| home.is_absolute())
}

impl Homes {
    /// Leaves out a home such as `/`, without which no program could run.
    pub(crate) fn new(candidates: &[PathBuf]) -> Self {
        let mut folders = Vec::new();
        for candidate in candidates {
            let real = real_path(candidate);
            let is_system = LISTS.system_folders.iter().any(|it| it == candidate || *it == real);
            if !is_system && !folders.contains(&real) {
                folders.push(real);
            }
        }
        Self { folders, ..Self::default() }
    }

    /// Whether `path` is in a home folder, or leads through a link that is.
    fn hold(&self, path: &Path) -> bool {
        let is_inside = |path: &Path| self.folders.iter().any(|home| path.starts_with(home));
        is_inside(&real_path(path)) || links_on_the_way(path).keys().any(|link| is_inside(link))
    }

    /// Whether `folder` holds a home folder, or is one that many programs keep their files in.
    fn is_shared_by_programs(&self, folder: &Path) -> bool {
        self.is_one_of(folder, &LISTS.shared_folders)
    }

    /// Whether `folder` holds unrelated things, so that a program in it is no reason to open it.
    fn is_general(&self, folder: &Path) -> bool {
        self.is_shared_by_programs(folder) || self.is_one_of(folder, &LISTS.personal_folders)
    }

    fn is_one_of(&self, folder: &Path, names: &[PathBuf]) -> bool {
        let real = real_path(folder);
        self.folders.iter().any(|home| {
            let inside = real.strip_prefix(home);
            home.starts_with(&real) || inside.is_ok_and(|rest| names.iter().any(|it| it == rest))
        })
    }
}

impl Host {
    /// Whether `path` is in a hidden home folder. It may still be part of a toolchain.
    pub fn is_in_home(&self, path: &Path) -> bool {
        self.homes.hold(path)
    }

    /// Whether `folder` is a home folder, or one such as `~/Documents` that holds unrelated things.
    pub fn is_general_folder(&self, folder: &Path) -> bool {
        self.homes.is_general(folder)
    }

    fn toolchains(&self) -> &Toolchains {
        self.homes.toolchains.get_or_init(|| Toolchains::find(self))
    }

    /// Hides the home folders in `policy`, opens their toolchains, and makes a private home in
    /// `scratch`. Gives the variables that the process needs for that.
    pub(crate) fn hide_home(
        &self,
        policy: &mut Policy,
        scratch: &Path,
    ) -> countersign_core::Result<Vec<(String, PathBuf)>> {
        let hidden: Vec<PathBuf> = policy.hidden.iter().chain(&policy.secret).cloned().collect();
        let toolchains = self.toolchains();
        let readable = toolchains.readable(&crate::links::real_paths(&hidden));
        let home = self.make_private_home(policy, &readable, scratch)?;
        let granted = crate::links::real_paths(&policy.read);
        for part in readable {
            let is_granted = |file: &&PathBuf| granted.iter().any(|it| file.starts_with(it));
            policy.hidden.extend(part.private_files.iter().filter(|it| !is_granted(it)).cloned());
            policy.read.push(part.path.clone());
        }

        let writable = crate::links::real_paths(&policy.write);
        for folder in &self.homes.folders {
            if !writable.iter().any(|grant| folder.starts_with(grant)) {
                policy.hidden.push(folder.clone());
            }
        }
        policy.write.push(home.clone());
        let mut variables = toolchains.variables.clone();
        variables.push(("HOME".to_owned(), home));
        Ok(variables)
    }
}
