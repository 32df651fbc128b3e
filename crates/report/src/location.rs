//! Where a finding is, as a code host names files.

use std::path::{Component, Path, PathBuf};

/// The path of a finding's file from the top of the repository. `prefix` leads from there to the
/// project's folder, and the finding's own path may climb out of that folder with `..`.
pub(crate) fn repository_path(prefix: &Path, finding_path: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in prefix.join(finding_path).components() {
        match component {
            Component::ParentDir => {
                path.pop();
            }
            Component::Normal(name) => path.push(name),
            Component::CurDir | Component::RootDir | Component::Prefix(_) => {}
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_leave_the_project_but_not_the_repository() {
        assert_eq!(repository_path(Path::new("a/b"), "../c.py"), Path::new("a/c.py"));
        assert_eq!(repository_path(Path::new("a"), "../../c.py"), Path::new("c.py"));
        assert_eq!(repository_path(Path::new(""), "."), Path::new(""));
    }
}
