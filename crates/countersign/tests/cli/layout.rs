//! Files that name tests: a renamed test must not drop out of a profile or leave a snapshot behind.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::docs::REPOSITORY;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli");

/// The source file of the module whose path below `tests/cli` is `module`.
fn source_file(module: &Path) -> Option<PathBuf> {
    let module = Path::new(TESTS).join(module);
    [module.with_extension("rs"), module.join("mod.rs")].into_iter().find(|file| file.exists())
}

#[test]
fn the_profiles_select_whole_modules_that_exist() {
    let config = fs::read_to_string(Path::new(REPOSITORY).join(".config/nextest.toml")).unwrap();
    // Printing the parsed file leaves its comments out.
    let config = config.parse::<toml::Table>().unwrap().to_string();
    let selection = Regex::new(r"\btest\(([^)]*)\)").unwrap();
    let filters: Vec<&str> =
        selection.captures_iter(&config).map(|found| found.get(1).unwrap().as_str()).collect();
    assert!(!filters.is_empty());
    for filter in filters {
        let module = filter.strip_prefix("/^").and_then(|rest| rest.strip_suffix("::/"));
        let module = module.unwrap_or_else(|| panic!("{filter} is not written as /^MODULE::/"));
        let file = source_file(Path::new(&module.replace("::", "/")));
        assert!(file.is_some(), "there is no module {module}");
    }
}

#[test]
fn each_snapshot_belongs_to_a_test() {
    let snapshots = Path::new(TESTS).join("snapshots");
    for entry in walkdir::WalkDir::new(&snapshots) {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "snap") {
            continue;
        }
        let module = path.parent().unwrap().strip_prefix(&snapshots).unwrap();
        let (test, _number) = path.file_stem().unwrap().to_str().unwrap().rsplit_once('-').unwrap();
        let source = source_file(module).map(|file| fs::read_to_string(file).unwrap());
        assert!(
            source.is_some_and(|source| source.contains(&format!("fn {test}()"))),
            "{} has no test; move it or remove it",
            path.display()
        );
    }
}
