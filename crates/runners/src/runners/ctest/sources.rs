//! Finds where a CTest test is written: from its command to a target of the build, to that target's
//! source files, and to one test function in those.
//!
//! A test that is a whole program stands for all of its functions. It is located at the one that
//! has failed, or else at the first that has run, as a failure injected there must fail the program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_source::{FileRole, parse_source};
use regex::Regex;
use serde::Deserialize;

use super::logs::LoggedTest;
use super::message::first_failure;
use crate::formats::text::{regex, without_colour};
use crate::output::RunOutput;
use crate::test_result::{TestOutcome, TestResult};

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
struct Compilation {
    file: String,
    command: String,
}

/// A test function in a program's source.
struct Function {
    name: String,
    file: PathBuf,
    first_line: u32,
    last_line: u32,
    can_fail: bool,
}

/// One of CMake's build folders.
pub(super) struct Build<'a> {
    output: &'a RunOutput<'a>,
    /// The folder of its top `CMakeLists.txt`, from the artifact root.
    pub(super) source_folder: String,
    /// The test files of each target, from the artifact root.
    files: BTreeMap<String, Vec<PathBuf>>,
    /// The test functions of the targets that have been parsed.
    functions: BTreeMap<String, Vec<Function>>,
}

impl<'a> Build<'a> {
    /// Reads the build in `folder`. If CMake's files are missing, its tests only have no location.
    pub(super) fn read(output: &'a RunOutput<'a>, folder: &Path) -> Self {
        static TARGET: LazyLock<Regex> = LazyLock::new(|| regex(r"CMakeFiles/([^/]+)\.dir/"));
        // CTest may have been started in a folder further down.
        let mut folders = folder.ancestors().map(|folder| output.paths.workdir.join(folder));
        let top = folders.find(|folder| folder.join("CMakeCache.txt").exists()).unwrap_or_default();
        let read = |name: &str| output.read_text(&top.join(name)).unwrap_or_default();

        let cache = read("CMakeCache.txt");
        let home =
            cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="));
        let source_folder = home.map(|home| output.paths.relative(home)).unwrap_or_default();

        let compilations: Vec<Compilation> =
            serde_json::from_str(&read("compile_commands.json")).unwrap_or_default();
        let mut files: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for compilation in compilations {
            let file = PathBuf::from(output.paths.relative(&compilation.file));
            if let Some(target) = TARGET.captures(&compilation.command)
                && FileRole::of(&file) == FileRole::Test
                && !file.iter().any(|part| part == "_deps")
            {
                files.entry(target[1].to_owned()).or_default().push(file);
            }
        }
        Self { output, source_folder, files, functions: BTreeMap::new() }
    }

    /// Gives `result` the file and the line of `test`, if those can be found.
    pub(super) fn locate(&mut self, test: &LoggedTest, result: &mut TestResult) {
        // Another program, such as Valgrind, may start the test's own.
        let mut names = test.command.iter().map(|word| word.rsplit('/').next().unwrap_or(word));
        let Some(position) = names.clone().position(|name| self.files.contains_key(name)) else {
            return;
        };
        let functions = self.functions_of(names.nth(position).unwrap_or_default());
        let arguments = &test.command[position + 1..];

        let named = functions.iter().find(|function| is_chosen(&function.name, arguments));
        if let Some(function) = named
            && function.name != test.name
            && test.name.contains(&function.name)
        {
            result.function = Some(function.name.clone());
        }
        let has_failed = result.outcome == TestOutcome::Failed;
        let failed = if has_failed { failed_function(functions, test.output) } else { None };
        if let Some(function) = named.or(failed).or_else(|| first_run(functions, test, arguments)) {
            result.file = Some(function.file.clone());
            result.line = Some(function.first_line);
        }
    }

    fn functions_of(&mut self, target: &str) -> &[Function] {
        let output = self.output;
        let files = self.files.get(target).into_iter().flatten();
        self.functions
            .entry(target.to_owned())
            .or_insert_with(|| files.flat_map(|file| read_functions(output, file)).collect())
    }
}

fn read_functions(output: &RunOutput, file: &Path) -> Vec<Function> {
    let bytes = output.read(&output.paths.workdir.join(file)).unwrap_or_default();
    let Some(source) = parse_source(file, &bytes) else { return Vec::new() };
    let mut functions = Vec::new();
    for test in source.tests() {
        functions.push(Function {
            file: file.to_owned(),
            first_line: *test.lines().start(),
            last_line: *test.lines().end(),
            can_fail: test.can_take_injection(),
            name: test.name,
        });
    }
    functions
}

/// Whether `arguments` choose the function `name`, as those do that CMake writes for each test of
/// GoogleTest, Catch2 or doctest.
fn is_chosen(name: &str, arguments: &[&str]) -> bool {
    arguments.iter().any(|argument| {
        if let Some(filter) = argument.strip_prefix("--gtest_filter=") {
            // A case has its instance before the name, and its number after it.
            return filter.split('/').any(|part| part == name);
        }
        argument.strip_prefix("--test-case=").unwrap_or(argument).replace('\\', "") == name
    })
}

/// The function that the first failure in `output` names, or whose lines it points at.
fn failed_function<'a>(functions: &'a [Function], output: &str) -> Option<&'a Function> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| regex(r"([^\s:/]+):([0-9]+):"));
    let failure = without_colour(first_failure(output)?);
    let (_, [file_name, line]) = PLACE.captures(&failure)?.extract();
    let line: u32 = line.parse().ok()?;
    functions.iter().find(|function| {
        let lines = function.first_line..=function.last_line;
        failure.contains(&format!(":{}:", function.name))
            || (function.file.ends_with(file_name) && lines.contains(&line))
    })
}

/// The first function that can be given a failure, and that the program has surely run.
fn first_run<'a>(
    functions: &'a [Function],
    test: &LoggedTest,
    arguments: &[&str],
) -> Option<&'a Function> {
    let mut usable = functions.iter().filter(|function| function.can_fail);
    // The end of `main` also shows whether something has ended the program before it.
    let main = usable.clone().find(|function| function.name == "main");
    let printed = || usable.clone().find(|function| has_passed(&function.name, test.output));
    main.or_else(printed).or_else(|| if arguments.is_empty() { usable.next() } else { None })
}

/// Whether Unity or GoogleTest says in `output` that the function `name` has passed.
fn has_passed(name: &str, output: &str) -> bool {
    output.contains(&format!(":{name}:PASS")) || output.contains(&format!("OK ] {name} "))
}
