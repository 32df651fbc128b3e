//! Recognises where Bundler, Composer and CMake have installed a project's dependencies. Those folders
//! are known by what they hold, as they can have any name, and `vendor` is a name for much else.

use std::path::{Path, PathBuf};

use crate::files::entries;

/// Presets put CMake's builds up to this far inside an ignored folder, as in `out/build/debug`.
const MAX_BUILD_DEPTH: usize = 2;

/// The folders of installed packages at or directly in the `ignored` paths of the checkout `root`.
pub(crate) fn find(root: &Path, ignored: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in ignored.iter().filter(|path| path.to_str().is_some() && root.join(path).is_dir()) {
        let full = root.join(path);
        if is_composers(&full) || is_gem_home(&full) {
            found.push(path.components().collect());
        }
        // The rest of `.bundle` is left out, as its settings can hold tokens.
        for gems in ["ruby", "bundle/ruby"] {
            if entries(&full.join(gems)).any(|version| is_gem_home(&version)) {
                found.push(path.join(gems));
            }
        }
        if root.join(path.parent().unwrap_or(path)).join("CMakeLists.txt").is_file() {
            let fetched = fetched_by_cmake(&full, MAX_BUILD_DEPTH);
            found.extend(fetched.iter().flat_map(|one| one.strip_prefix(root)).map(Path::to_owned));
        }
    }
    found.sort();
    found.dedup();
    found
}

/// The sources that the builds at most `depth` levels inside `folder` have downloaded.
fn fetched_by_cmake(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_real_folder = |path: &PathBuf| path.is_dir() && !path.is_symlink();
    let downloads = folder.join("_deps");
    let mut found = Vec::new();
    if folder.join("CMakeCache.txt").is_file() {
        if is_real_folder(&downloads) {
            found.extend(entries(&downloads).filter(is_real_folder));
        }
        // A download that has failed leaves an empty folder.
        found.retain(|path| fetched_name(path).is_some() && entries(path).next().is_some());
    } else if depth > 0 {
        for inner in entries(folder).filter(is_real_folder) {
            found.extend(fetched_by_cmake(&inner, depth - 1));
        }
    }
    found
}

/// The name of the dependency in `folder`, if that is where CMake's `FetchContent` puts one.
pub fn fetched_name(folder: &Path) -> Option<&str> {
    let name = folder.file_name()?.to_str()?.strip_suffix("-src")?;
    folder.parent()?.ends_with("_deps").then_some(name)
}

/// Whether `folder` is Composer's `vendor`.
pub(crate) fn is_composers(folder: &Path) -> bool {
    folder.join("composer/autoload_real.php").is_file()
}

fn is_gem_home(folder: &Path) -> bool {
    folder.join("specifications").is_dir() && folder.join("gems").is_dir()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write;

    #[test]
    fn only_folders_that_hold_packages_are_found() {
        let root = tempfile::tempdir().unwrap();
        for home in ["vendor/bundle/ruby/3.1.0", ".bundle/ruby/3.4.0", ".gems"] {
            for file in ["specifications/a.gemspec", "gems/a/a.rb"] {
                write(&root.path().join(home).join(file), "").unwrap();
            }
        }
        for file in ["api/libs/composer/autoload_real.php", "go/vendor/modules.txt"] {
            write(&root.path().join(file), "").unwrap();
        }
        let ignored =
            [".bundle/", ".gems/", "api/libs/", "go/vendor/", "vendor/", "vendor/bundle/"];
        let expected = [".bundle/ruby", ".gems", "api/libs", "vendor/bundle/ruby"];
        assert_eq!(find(root.path(), &ignored.map(PathBuf::from)), expected.map(PathBuf::from));
    }
}
