//! Collects the source code that decides whether a test is skipped or fails: the test or the
//! condition around its skip, and the definitions that this code uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_runners::CollectionHook;
use countersign_source::{
    FileRole, SourceTest, is_parsed, language_facts, language_family, parse_source,
};
use regex::Regex;

use super::source_lines::{defined_name, definitions_in, identifiers, statement_with_conditions};
use crate::imports::imported_names;
use crate::pattern::regex;
use crate::tree::Tree;

/// No more than this many files are read for one reason, or for one file's imports.
const MAX_FILES: usize = 30;
/// Definitions are followed through this many others.
const MAX_DEPTH: usize = 4;

/// A word by which some test framework leaves a test out.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i-u)skip|xfail|runif|assume|pending|disabled|enabledif|ignore|\bx(it|describe)\b")
});

/// Collects deciding code from one tree, and remembers its searches.
pub(super) struct DecidingCodeReader<'a> {
    tree: &'a Tree<'a>,
    /// The files in which each reason for a skip is written.
    files_by_reason: BTreeMap<String, Vec<PathBuf>>,
    /// The definitions that each file can use, by name.
    definitions_by_file: BTreeMap<PathBuf, BTreeMap<String, String>>,
}

impl<'a> DecidingCodeReader<'a> {
    pub(super) fn new(tree: &'a Tree<'a>) -> Self {
        Self { tree, files_by_reason: BTreeMap::new(), definitions_by_file: BTreeMap::new() }
    }

    /// The code of the test at `line` of `file`.
    pub(super) fn test_code(&mut self, file: &Path, line: u32) -> Result<String> {
        let text = self.tree.text(file)?;
        if !is_parsed(file) {
            return Ok(text.to_string());
        }
        let own_lines = lines_of_tests(file, &text, |test| test.spans(line));
        let lines = text.lines().enumerate().filter(|(index, _)| own_lines.contains(index));
        let code: Vec<&str> = lines.map(|(_, line)| line).collect();
        self.with_definitions(file, code.join("\n"))
    }

    /// The code that skips the test at `line` of `file`, for which its runner gave `reason`.
    pub(super) fn skip_code(&mut self, file: &Path, line: u32, reason: &str) -> Result<String> {
        if reason.contains("empty parameter set") {
            return self.test_code(file, line);
        }
        let text = self.tree.text(file)?;
        let other_tests = lines_of_tests(file, &text, |test| !test.spans(line));
        let mut code = String::new();
        if !reason.is_empty() {
            code = self.skips_with_reason(file, reason, &other_tests)?;
        }
        if code.is_empty() {
            code = self.skips_in(file, |line| SKIP.is_match(line), &other_tests)?;
        }
        if code.is_empty() && !is_parsed(file) {
            // A script can be skipped by its exit code, with no word for it.
            code = text.to_string();
        }
        Ok(code)
    }

    /// The code of a hook file that decides which files its runner does not collect.
    pub(super) fn hook_code(&mut self, file: &Path, hook: CollectionHook) -> Result<String> {
        let code = self.skips_in(file, |line| line.contains(hook.variable), &BTreeSet::new())?;
        let function = definitions_in(&self.tree.text(file)?).remove(hook.function);
        Ok(code + &self.with_definitions(file, function.unwrap_or_default())?)
    }

    /// The wanted lines of `file` that are no comments, each with the conditions around it.
    pub(super) fn code_around_lines(
        &mut self,
        file: &Path,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<String> {
        let text = self.tree.text(file)?;
        let lines: Vec<&str> = text.lines().filter(|line| !is_comment(line)).collect();
        let mut code = String::new();
        for (index, line) in lines.iter().enumerate() {
            if is_wanted(line) {
                code += &lines[statement_with_conditions(&lines, index)].join("\n");
                code.push('\n');
            }
        }
        self.with_definitions(file, code)
    }

    /// `code`, which is from `file`, followed by the definitions that it uses.
    pub(super) fn with_definitions(&mut self, file: &Path, mut code: String) -> Result<String> {
        if code.is_empty() {
            return Ok(code);
        }
        if !self.definitions_by_file.contains_key(file) {
            self.definitions_by_file.insert(file.to_owned(), visible_definitions(self.tree, file)?);
        }
        let definitions = &self.definitions_by_file[file];
        // What the code defines itself, such as the test, is there as far as it matters.
        let mut included: BTreeSet<String> =
            code.lines().filter_map(defined_name).map(String::from).collect();
        for _ in 0..MAX_DEPTH {
            let mut more_code = String::new();
            for name in identifiers(&code) {
                if let Some(definition) = definitions.get(name)
                    && included.insert(name.to_owned())
                {
                    more_code += definition;
                }
            }
            code = format!("{code}\n{more_code}");
        }
        Ok(code)
    }

    /// The skips that give `reason` in `file`, or if it has none, in the other files of the tree.
    fn skips_with_reason(
        &mut self,
        file: &Path,
        reason: &str,
        ignored_lines: &BTreeSet<usize>,
    ) -> Result<String> {
        let has_reason = |line: &str| line.contains(reason);
        let mut code = self.skips_in(file, has_reason, ignored_lines)?;
        if !code.is_empty() {
            return Ok(code);
        }
        for other in self.files_with_reason(reason)? {
            if other != file {
                code += &self.skips_in(&other, has_reason, &BTreeSet::new())?;
            }
        }
        Ok(code)
    }

    fn files_with_reason(&mut self, reason: &str) -> Result<Vec<PathBuf>> {
        if !self.files_by_reason.contains_key(reason) {
            let mut files = self.tree.search(&[reason])?;
            files.retain(|file| language_family(file).is_some());
            self.files_by_reason.insert(reason.to_owned(), likeliest_files(files));
        }
        Ok(self.files_by_reason[reason].clone())
    }

    /// The statements of `file` that have a wanted line and that skip something.
    fn skips_in(
        &mut self,
        file: &Path,
        is_wanted: impl Fn(&str) -> bool,
        ignored_lines: &BTreeSet<usize>,
    ) -> Result<String> {
        let text = self.tree.text(file)?;
        let lines: Vec<&str> = text.lines().collect();
        let mut code = String::new();
        for (index, line) in lines.iter().enumerate() {
            if !is_wanted(line) || ignored_lines.contains(&index) {
                continue;
            }
            let statement = lines[statement_with_conditions(&lines, index)].join("\n");
            if SKIP.is_match(&statement) {
                code += &statement;
                code.push('\n');
            }
        }
        self.with_definitions(file, code)
    }
}

/// The definitions in `file`, in the modules that it imports, and in the rest of its folder if its
/// language makes that one package.
fn visible_definitions(tree: &Tree, file: &Path) -> Result<BTreeMap<String, String>> {
    let text = tree.text(file)?;
    let mut others = tree.modules_named(&imported_names(&text));
    if language_facts(file).is_some_and(|facts| facts.folder_is_package) {
        let folder = file.parent().unwrap_or(file);
        let package = tree.listing.under(folder).filter(|other| other.parent() == Some(folder));
        others.extend(package.map(Path::to_owned));
    }
    others.retain(|other| language_family(other) == language_family(file));

    let mut definitions = definitions_in(&text);
    for (_, other_text) in tree.texts(&likeliest_files(others))? {
        for (name, definition) in definitions_in(&other_text) {
            definitions.entry(name).or_insert(definition);
        }
    }
    Ok(definitions)
}

/// As many of `files` as may be read, with the tests and their helpers first.
fn likeliest_files(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    files.sort_by_key(|file| !FileRole::of(file).is_test_side());
    files.truncate(MAX_FILES);
    files
}

/// The indexes of the lines of the wanted tests in `text`, which is that of `file`.
fn lines_of_tests(
    file: &Path,
    text: &str,
    is_wanted: impl Fn(&SourceTest) -> bool,
) -> BTreeSet<usize> {
    let Some(parsed) = parse_source(file, text.as_bytes()) else { return BTreeSet::new() };
    let mut indexes = BTreeSet::new();
    for test in parsed.tests().iter() {
        if is_wanted(test) {
            indexes.extend(test.lines().map(|number| number as usize - 1));
        }
    }
    indexes
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("//")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{TEST_FILE, TestChange};

    #[test]
    fn a_skip_is_followed_into_imported_definitions_and_not_into_other_tests() {
        let tests = "from helpers import READY\n\
            def test_a():\n    if not READY:\n        pytest.skip('not set up')\n\
            def test_b():\n    if not os.getenv('OTHER'):\n        pytest.skip('not set up')\n";
        let helpers = "READY = os.getenv('DATABASE')\nUNUSED = os.getenv('CACHE')\n";
        TestChange::new(&[(TEST_FILE, tests), ("helpers.py", helpers)], &[]).trees(|tree, _| {
            let mut reader = DecidingCodeReader::new(tree);
            for reason in ["not set up", ""] {
                let code = reader.skip_code(Path::new(TEST_FILE), 2, reason).unwrap();
                let found = ["DATABASE", "OTHER", "CACHE"].map(|name| code.contains(name));
                assert_eq!(found, [true, false, false], "{code}");
            }
        });
    }
}
