//! Where credentials are kept, so that every contained process has them hidden.
//!
//! Each adapter in the `models` crate declares its own. The binary passes them all to
//! [`Host::new`](crate::Host::new), and `contained.rs` hides them from each process.

use std::path::{Path, PathBuf};

use crate::lists::LISTS;
use crate::variables::Variables;

/// Where one vendor's programs keep credentials, to be hidden like those in `host.toml`.
#[derive(Debug, Clone, Copy)]
pub struct Logins {
    /// Files and folders, relative to the home folder.
    pub paths: &'static [&'static str],
    /// Variables whose value is such a file or folder.
    pub variables: &'static [&'static str],
    /// Folders, relative to the home folder, each with a variable that moves all that it holds.
    pub moved_by: &'static [(&'static str, &'static str)],
}

impl Logins {
    pub const NONE: Self = Self { paths: &[], variables: &[], moved_by: &[] };
}

/// The credentials of `host.toml` and of `logins`, in each of `homes` and wherever a variable has
/// moved them.
pub(crate) fn credential_paths(
    environment: &Variables,
    homes: &[PathBuf],
    logins: &[Logins],
) -> Vec<PathBuf> {
    let mut in_home: Vec<&Path> = LISTS.hidden.iter().map(PathBuf::as_path).collect();
    let mut variables: Vec<&str> = LISTS.hidden_by_variable.iter().map(String::as_str).collect();
    let mut moved_by: Vec<(&Path, &str)> =
        LISTS.moved_by.iter().map(|(folder, name)| (folder.as_path(), name.as_str())).collect();
    for vendor in logins {
        in_home.extend(vendor.paths.iter().map(Path::new));
        variables.extend(vendor.variables);
        moved_by.extend(vendor.moved_by.iter().map(|(folder, name)| (Path::new(folder), *name)));
    }
    let mut paths = Vec::new();
    for home in homes {
        paths.extend(in_home.iter().map(|path| home.join(path)));
    }
    for (usual_folder, name) in moved_by {
        let Some(folder) = environment.path(name) else { continue };
        let within = in_home.iter().filter_map(|path| path.strip_prefix(usual_folder).ok());
        paths.extend(within.map(|rest| folder.join(rest)));
    }
    paths.extend(variables.into_iter().filter_map(|name| environment.path(name)));
    paths
}
