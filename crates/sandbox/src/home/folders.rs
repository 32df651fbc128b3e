//! The user's home folders, and the folders in them that are too general to open.

use std::fs;
use std::path::{Path, PathBuf};

use uzers::os::unix::UserExt;

use crate::links::{links_on_the_way, real_path};
use crate::lists::LISTS;
use crate::variables::Variables;

/// The home folders that are hidden.
pub(crate) struct HomeFolders {
    /// The real paths of `$HOME` and of the account's own home folder.
    pub(crate) paths: Vec<PathBuf>,
}

/// What is needed to find things in the user's home: its folders, and the variables that point into them.
#[derive(Clone, Copy)]
pub(crate) struct UserHome<'a> {
    pub(crate) folders: &'a HomeFolders,
    pub(crate) variables: &'a Variables,
}

/// The home folder that the system's user database gives.
pub(crate) fn account_home() -> Option<PathBuf> {
    let account = uzers::get_user_by_uid(uzers::get_current_uid())?;
    Some(account.home_dir().to_owned()).filter(|home| home.is_absolute())
}

impl HomeFolders {
    /// Resolves `candidates`, and leaves out a home such as `/`, without which no program could run.
    pub(crate) fn new(candidates: &[PathBuf]) -> Self {
        let mut folders = Vec::new();
        for candidate in candidates {
            let real = real_path(candidate);
            let is_system =
                LISTS.system_folders.iter().any(|system| system == candidate || *system == real);
            if !is_system && !folders.contains(&real) {
                folders.push(real);
            }
        }
        Self { paths: folders }
    }

    /// Whether `path` is in a home folder, or leads through a link that is.
    pub(crate) fn contain(&self, path: &Path) -> bool {
        let is_inside = |path: &Path| self.paths.iter().any(|home| path.starts_with(home));
        is_inside(&real_path(path)) || links_on_the_way(path).keys().any(|link| is_inside(link))
    }

    /// Whether `folder` holds a home folder, or is one that many programs keep their files in.
    pub(super) fn is_shared_by_programs(&self, folder: &Path) -> bool {
        self.is_one_of(folder, &LISTS.shared_folders)
    }

    /// Whether `folder` holds unrelated things, so that a program in it is no reason to open it.
    pub(crate) fn is_general(&self, folder: &Path) -> bool {
        self.is_shared_by_programs(folder) || self.is_one_of(folder, &LISTS.personal_folders)
    }

    fn is_one_of(&self, folder: &Path, names: &[PathBuf]) -> bool {
        let real = real_path(folder);
        self.paths.iter().any(|home| {
            let inside = real.strip_prefix(home);
            home.starts_with(&real)
                || inside.is_ok_and(|rest| names.iter().any(|name| name == rest))
        })
    }
}

/// The paths in `folder`. One that cannot be listed has none, and so opens nothing.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// `word` with a leading `~` or `$HOME` replaced by `home`.
pub(super) fn expand_home(word: &str, home: Option<&Path>) -> PathBuf {
    for spelling in ["~", "$HOME", "${HOME}"] {
        if let (Ok(rest), Some(home)) = (Path::new(word).strip_prefix(spelling), home) {
            return home.join(rest);
        }
    }
    PathBuf::from(word)
}
