//! Resolves symbolic links: where a path really leads, and which links it leads through.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// The real location of each link, with its target as it is written.
pub(crate) type Links = BTreeMap<PathBuf, PathBuf>;

/// `path` without links, even where its last parts do not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    PathResolver::default().resolve(path)
}

/// The [`real_path`] of each of `paths`.
pub(crate) fn real_paths(paths: &[PathBuf]) -> Vec<PathBuf> {
    PathResolver::default().resolve_all(paths)
}

/// Finds the [`real_path`] of many paths. Most hidden paths are missing from the same few folders,
/// so it remembers where those folders are.
#[derive(Default)]
pub(crate) struct PathResolver {
    folders: HashMap<PathBuf, PathBuf>,
}

impl PathResolver {
    pub(crate) fn resolve_all(&mut self, paths: &[PathBuf]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.resolve(path)).collect()
    }

    fn resolve(&mut self, path: &Path) -> PathBuf {
        if path.exists()
            && let Ok(real) = path.canonicalize()
        {
            return real;
        }
        let Some((parent, name)) = path.parent().zip(path.file_name()) else {
            return path.to_owned();
        };
        if !self.folders.contains_key(parent) {
            let real = self.resolve(parent);
            self.folders.insert(parent.to_owned(), real);
        }
        self.folders[parent].join(name)
    }
}

/// Every link that is followed when the absolute `path` is opened.
pub(crate) fn links_on_the_way(path: &Path) -> Links {
    let mut links = Links::new();
    let mut links_left = MAX_LINKS;
    follow(PathBuf::new(), path, &mut links, &mut links_left);
    links
}

/// Walks `path` from the real folder `at`, and returns the real path where it ends.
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
