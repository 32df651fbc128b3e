//! Path arithmetic that does not touch the disk.

use std::path::{Component, Path, PathBuf};

/// Removes each `.` from `path`, and lets each `..` remove the name before it. No link is followed.
///
/// A relative path that climbs above its start keeps its leading `..`, so that the caller can see
/// that it does. The parent of `/` is `/`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() || normal.has_root() => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_and_an_escape_stays_visible() {
        for (path, normal) in [
            ("./a/./b/../c", "a/c"),
            ("a/..", ""),
            ("a/../../../b", "../../b"),
            ("/a/../../b", "/b"),
        ] {
            assert_eq!(normalize(Path::new(path)), Path::new(normal));
        }
    }
}
