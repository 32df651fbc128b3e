//! Where a finding is, as a code host names files.

use std::path::{Path, PathBuf};

use countersign_files::normalize;

/// The path of a finding's file from the top of the repository. `prefix` leads from there to the
/// project's folder, and the finding's own path may climb out of that folder with `..`.
pub(crate) fn repository_path(prefix: &Path, finding_path: &str) -> PathBuf {
    // With the top of the repository as `/`, no `..` leads above it.
    let path = normalize(&Path::new("/").join(prefix).join(finding_path));
    path.components().skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_may_leave_the_project_but_not_the_repository() {
        assert_eq!(repository_path(Path::new("a/b"), "../c.py"), Path::new("a/c.py"));
        assert_eq!(repository_path(Path::new("a"), "../../c.py"), Path::new("c.py"));
        assert_eq!(repository_path(Path::new(""), "."), Path::new(""));
        assert_eq!(repository_path(Path::new("a"), "/b/./c.py"), Path::new("b/c.py"));
    }
}
