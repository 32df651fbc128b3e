//! CTest. A script of ours stands in for `ctest` on `PATH`, and keeps a copy of the logs that it
//! writes. A test is what CTest calls one, which is often a program with many test functions.
//!
//! Each tree is configured and linked anew, as Make and Ninja go by the times of files and miss what
//! a build does not declare. Only the compiler's work is reused, through `cached_compile.sh`.

#[cfg(test)]
mod cached_compile_tests;
pub(crate) mod fetched;
pub(crate) mod logs;
mod message;
#[cfg(test)]
mod sample;
mod sources;

use std::path::Path;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::copied_reports;
use crate::formats::text::regex;
use crate::loaders::Script;
use crate::output::RunOutput;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Ctest;

const BUILD_FILE: &str = "CMakeLists.txt";
/// It lies directly in the project, as tests often reach their data through `..`.
const BUILD_FOLDER: &str = "build-ctest";
/// CTest's regular expressions have a limit to their size, so a longer one is not used.
const MAX_PATTERN_BYTES: usize = 8000;

pub(super) const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::C),
    commands: &[&["ctest"]],
    settings_files: &["CTestCustom.cmake*", "CTestConfig.cmake"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("cmake", "does not appear to contain CMakeLists.txt"),
        LauncherError::new("ctest", "No tests were found"),
    ],
    missing_name_errors: &[],
    variables: &[
        "CC",
        "CFLAGS",
        "CMAKE_BUILD_TYPE",
        "CMAKE_GENERATOR",
        "CMAKE_PREFIX_PATH",
        "CMAKE_TOOLCHAIN_FILE",
        "CPPFLAGS",
        "CXX",
        "CXXFLAGS",
        "LDFLAGS",
    ],
    output_folders: &[BUILD_FOLDER, "CMakeFiles"],
    // `cached_compile.sh` fills it.
    content_addressed_cache: Some("cache/objects"),
    download_folder: None,
};

pub(super) const ABILITIES: Abilities = Abilities {
    selects_tests: true,
    keeps_going: true,
    makes_late_edits: false,
    lists_tests_first: false,
    reports_scopes: false,
    reports_source_names: true,
    skips_only_marked_tests: false,
};

impl TestRunner for Ctest {
    fn id(&self) -> &'static str {
        "ctest"
    }

    fn abilities(&self) -> Abilities {
        ABILITIES
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, placement: Placement, _: &Host) -> Option<String> {
        let text = project.read_text(BUILD_FILE)?;
        let is_part = placement == Placement::Nested
            && (!regex(r"(?im)^\s*project\s*\(").is_match(&text)
                || project.is_part_of_outer_build(BUILD_FILE, adds_folder));
        if is_part || !enables_testing(project, &text) {
            return None;
        }
        let options =
            test_options(&text).iter().map(|name| format!(" -D{name}=ON")).collect::<String>();
        // The folder ignores itself, so that it is no part of any change.
        Some(format!(
            "mkdir -p {BUILD_FOLDER} && echo '*' > {BUILD_FOLDER}/.gitignore \
             && cmake -S . -B {BUILD_FOLDER}{options} && cmake --build {BUILD_FOLDER} --parallel 4 \
             && ctest --test-dir {BUILD_FOLDER} --output-on-failure"
        ))
    }

    fn scripts(&self) -> &'static [Script] {
        &[
            Script::Shim(include_str!("shim.sh")),
            Script::Other { name: "cached_compile.sh", text: include_str!("cached_compile.sh") },
        ]
    }

    fn instrument(&self, setup: &mut Setup) {
        setup.shim(&["cmake", "ctest"]);
        // That list says which source files each test program has.
        setup.set("CMAKE_EXPORT_COMPILE_COMMANDS", "ON");
        // A build folder remembers its launcher, so none in the user's own checkout is given ours.
        if setup.paths.is_copy() {
            let launcher = setup.folder().join("runners/ctest/cached_compile.sh");
            for name in ["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"] {
                setup.set(name, &launcher.to_string_lossy());
            }
        }
        if let Some(only) = &setup.request.only {
            // The pattern has no anchors, as CTest's name for a case has more than the function's.
            let names: Vec<String> = only.iter().map(|id| regex::escape(&id.name)).collect();
            let pattern = names.join("|");
            if pattern.len() <= MAX_PATTERN_BYTES && !names.contains(&String::new()) {
                setup.set("COUNTERSIGN_CTEST_PATTERN", &pattern);
            }
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(read)
    }
}

fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    for start in copied_reports::read(output, Runner(&Ctest), &mut results) {
        if !start.reports.is_empty() {
            results.runners.insert(Runner(&Ctest));
        }
        logs::add_tests(output, &start.reports, &mut results);
    }
    results
}

/// Whether the project's top `CMakeLists.txt`, which is `text`, or a module that it includes turns
/// testing on. If only a folder further down does, CTest finds no test at the top.
fn enables_testing(project: &Project, text: &str) -> bool {
    let enabling = regex(r"(?im)^[^#\n]*\b(enable_testing\s*\(|include\s*\(\s*CTest\s*\))");
    if enabling.is_match(text) {
        return true;
    }
    let include = regex(r#"(?im)^\s*include\s*\(\s*"?(?:\$\{\w+\}/)?([\w./-]+)"#);
    include.captures_iter(text).any(|included| {
        let name = &included[1];
        let files = [name.to_owned(), format!("cmake/{name}.cmake")];
        files.iter().filter_map(|file| project.read_text(file)).any(|text| enabling.is_match(&text))
    })
}

/// The options in `text` that build the project's ordinary tests, and that are off by default.
fn test_options(text: &str) -> Vec<String> {
    let option = regex(r#"(?im)^\s*option\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)"#);
    let for_tests = regex(r"(?i)^([a-z0-9]+_)?((BUILD|ENABLE|WITH)_)?(UNIT_?)?TEST(S|ING)?$");
    // `FUZZ_TESTS` and its like add a kind of test that needs more than a compiler.
    let for_special_tests = regex(r"(?i)fuzz|cuda|gpu|integration|network|perf|bench|slow|long");
    let names = option.captures_iter(text).map(|found| found[1].to_owned());
    names.filter(|name| for_tests.is_match(name) && !for_special_tests.is_match(name)).collect()
}

/// Whether the `CMakeLists.txt` with this `text` adds `folder` to its build.
fn adds_folder(text: &str, folder: &Path) -> bool {
    let folder = regex::escape(&folder.to_string_lossy());
    let call = format!(r#"(?i:add_subdirectory)\s*\(\s*"?(\$\{{\w+\}}/|\./)?{folder}/?["\s)]"#);
    regex(&call).is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_for_ordinary_tests_are_turned_on() {
        let text = r#"
            option(SHOP_BUILD_TESTS "Build the tests" OFF)
            OPTION(ENABLE_TESTING "Test")
            option(SHOP_TESTS "Already on" ON)
            option(FUZZ_TESTS "Fuzz" OFF)
            option(SHOP_BUILD_GPU_TESTS "Needs a GPU" OFF)
            option(SHOP_LATEST "No test" OFF)"#;
        assert_eq!(test_options(text), ["SHOP_BUILD_TESTS", "ENABLE_TESTING"]);
    }

    #[test]
    fn a_folder_is_added_by_its_whole_name() {
        let text = "add_subdirectory(libs/core)\nadd_subdirectory(\"${PROJECT_SOURCE_DIR}/cli\")";
        for (folder, expected) in [("libs/core", true), ("cli", true), ("libs", false)] {
            assert_eq!(adds_folder(text, Path::new(folder)), expected, "{folder}");
        }
    }
}
