//! Recognises where Bundler and Composer have installed a project's dependencies. Those folders are
//! known by what they hold, as they can have any name, and `vendor` is a name for much else.

use std::path::{Path, PathBuf};

use crate::files::entries;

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
    }
    found.sort();
    found.dedup();
    found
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
