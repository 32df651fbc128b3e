//! The symbolic links that a path leads through.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// The real location of each link, with its target as it is written.
pub(crate) type Links = BTreeMap<PathBuf, PathBuf>;

/// Every link that is followed when the absolute `path` is opened.
pub(crate) fn links_on_the_way(path: &Path) -> Links {
    let mut links = Links::new();
    let mut links_left = MAX_LINKS;
    follow(PathBuf::new(), path, &mut links, &mut links_left);
    links
}

/// Walks `path` from the real folder `at`, and gives the real path where it ends.
fn follow(mut at: PathBuf, path: &Path, links: &mut Links, links_left: &mut usize) -> PathBuf {
    for part in path.components() {
        match part {
            Component::CurDir => continue,
            Component::ParentDir => {
                at.pop();
                continue;
            }
            _ => at.push(part),
        }
        if *links_left > 0
            && let Ok(target) = fs::read_link(&at)
        {
            *links_left -= 1;
            links.insert(at.clone(), target.clone());
            at.pop();
            at = follow(at, &target, links, links_left);
        }
    }
    at
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_behind_links_are_found_and_a_cycle_ends() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("bin")).unwrap();
        fs::create_dir_all(top.join("v1")).unwrap();
        symlink("v1", top.join("current")).unwrap();
        symlink("../current/tool", top.join("bin/tool")).unwrap();
        symlink("cycle", top.join("cycle")).unwrap();

        let found = |path| Vec::from_iter(links_on_the_way(&top.join(path)).into_keys());
        assert_eq!(found("bin/tool"), [top.join("bin/tool"), top.join("current")]);
        assert_eq!(found("cycle/file"), [top.join("cycle")]);
    }
}
