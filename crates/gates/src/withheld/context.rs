//! Collects the source code that decides whether a test is skipped: the condition around the
//! skip, and the definitions that the condition uses. It goes by lines and their indentation,
//! so that it works for every language.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_runners::CollectionHook;
use countersign_source::{FileRole, LanguageFamily, SourceFile, is_parsed, language_facts};
use regex::Regex;

use crate::imports::imported_names;
use crate::pattern::regex;
use crate::tree::Tree;

/// No more than this many files are read for one reason, or for one file's imports.
const MAX_FILES: usize = 30;
/// No more than this many lines are taken around one skip, or of one definition.
const MAX_LINES: usize = 30;
/// Definitions are followed through this many others.
const MAX_DEPTH: usize = 4;
/// Code with one of these reads the environment.
pub(super) const READS_VARIABLES: [&str; 3] = ["environ", "getenv", "process.env"];

static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i-u)skip|xfail|runif|assume|pending|disabled|enabledif|ignore|\bx(it|describe)\b")
});
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let modifiers = "export|pub|async|static|final|private|public|const|let|var|my|our|local";
    let function = r"(?:def|func|fn|function|sub) +([[:word:]]+)|([[:word:]]+)\(\) *\{";
    let variable = r"(?:(?:module\.)?exports\.|self\.|this\.|[$@])?([[:word:]]+) *(?::[^=]*)?=[^=]";
    regex(&format!(r"^\s*(?:(?:{modifiers}) +)*(?:{function}|{variable})"))
});
/// A line that opens a group of tests, or a function.
static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*((pub|public|export) +)?(class|mod|impl|describe|suite|context)(?-u:\b)")
});
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*((pub|async|export) +)*(def|func|fn|function|sub|it|test)(?-u:\b)")
});
/// A line that goes on with the block before it.
static BRANCH: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(except|else|elif|elsif|rescue|catch|[)}\]])"));

/// Reads the files of one tree, each once.
pub(crate) struct Contexts<'a> {
    tree: &'a Tree<'a>,
    texts: BTreeMap<PathBuf, Rc<str>>,
    /// The files in which each reason is written.
    files_with_reason: BTreeMap<String, Vec<PathBuf>>,
    /// The definitions that each file can use, by name.
    definitions: BTreeMap<PathBuf, Rc<BTreeMap<String, String>>>,
}

impl<'a> Contexts<'a> {
    pub(crate) fn new(tree: &'a Tree<'a>) -> Self {
        Self {
            tree,
            texts: BTreeMap::new(),
            files_with_reason: BTreeMap::new(),
            definitions: BTreeMap::new(),
        }
    }

    fn text(&mut self, file: &Path) -> Result<Rc<str>> {
        if !self.texts.contains_key(file) {
            self.texts.insert(file.to_owned(), self.tree.text(file)?.into());
        }
        Ok(Rc::clone(&self.texts[file]))
    }

    /// The code that skips the test at `line` of `file`, for which its runner gave `reason`.
    pub(crate) fn of_skip(&mut self, file: &Path, line: u32, reason: &str) -> Result<String> {
        let own_text = self.text(file)?;
        let other_tests = lines_of_tests(file, &own_text, |spans_it| !spans_it, line);
        if reason.contains("empty parameter set") {
            return self.of_test(file, line);
        }
        let mut code = String::new();
        if !reason.is_empty() {
            code = self.skips_in(file, |line| line.contains(reason), &other_tests)?;
        }
        if !reason.is_empty() && code.is_empty() {
            for other in self.files_with(reason)?.iter().filter(|other| *other != file) {
                code += &self.skips_in(other, |line| line.contains(reason), &BTreeSet::new())?;
            }
        }
        if code.is_empty() {
            code = self.skips_in(file, |line| SKIP.is_match(line), &other_tests)?;
        }
        if code.is_empty() && !is_parsed(file) {
            // A script can be skipped by its exit code, with no word for it.
            code = own_text.to_string();
        }
        Ok(code)
    }

    /// The code of a hook file that decides which files its runner does not collect.
    pub(super) fn of_ignored_files(&mut self, file: &Path, hook: CollectionHook) -> Result<String> {
        let fits = |line: &str| line.contains(hook.variable);
        let mut code = self.skips_in(file, fits, &BTreeSet::new())?;
        let function = definitions_in(&self.text(file)?).remove(hook.function);
        code += &self.with_definitions(file, function.unwrap_or_default())?;
        Ok(code)
    }

    /// The lines of `file` that `fit` and are no comments, each with the conditions around it.
    pub(super) fn of_lines(&mut self, file: &Path, fits: impl Fn(&str) -> bool) -> Result<String> {
        let text = self.text(file)?;
        let is_comment =
            |line: &str| ["#", "//"].iter().any(|it| line.trim_start().starts_with(it));
        let lines: Vec<&str> = text.lines().filter(|line| !is_comment(line)).collect();
        let mut code = String::new();
        for (index, line) in lines.iter().enumerate() {
            if fits(line) {
                code += &lines[condition_around(&lines, index)].join("\n");
                code.push('\n');
            }
        }
        self.with_definitions(file, code)
    }

    /// The code of the test at `line` of `file`.
    pub(crate) fn of_test(&mut self, file: &Path, line: u32) -> Result<String> {
        let text = self.text(file)?;
        if !is_parsed(file) {
            return Ok(text.to_string());
        }
        let own = lines_of_tests(file, &text, |spans_it| spans_it, line);
        let lines = text.lines().enumerate().filter(|(index, _)| own.contains(index));
        let code: Vec<&str> = lines.map(|(_, line)| line).collect();
        self.with_definitions(file, code.join("\n"))
    }

    fn files_with(&mut self, reason: &str) -> Result<Vec<PathBuf>> {
        if !self.files_with_reason.contains_key(reason) {
            let mut files = self.tree.search(&[reason])?;
            files.retain(|file| LanguageFamily::of(file).is_some());
            files.sort_by_key(|file| !FileRole::of(file).is_test_side());
            files.truncate(MAX_FILES);
            self.files_with_reason.insert(reason.to_owned(), files);
        }
        Ok(self.files_with_reason[reason].clone())
    }

    /// The statements of `file` that have a line that `fits` and that skip something.
    fn skips_in(
        &mut self,
        file: &Path,
        fits: impl Fn(&str) -> bool,
        left_out: &BTreeSet<usize>,
    ) -> Result<String> {
        let text = self.text(file)?;
        let lines: Vec<&str> = text.lines().collect();
        let mut code = String::new();
        for (index, line) in lines.iter().enumerate() {
            if fits(line) && !left_out.contains(&index) {
                let statement = lines[condition_around(&lines, index)].join("\n");
                if SKIP.is_match(&statement) {
                    code += &statement;
                    code.push('\n');
                }
            }
        }
        self.with_definitions(file, code)
    }

    /// `code`, followed by the definitions that it uses.
    pub(super) fn with_definitions(&mut self, file: &Path, mut code: String) -> Result<String> {
        if code.is_empty() {
            return Ok(code);
        }
        let definitions = self.definitions_for(file)?;
        // What the code defines itself, such as the test, is there as far as it matters.
        let mut seen: BTreeSet<String> =
            code.lines().filter_map(defined_name).map(String::from).collect();
        for _ in 0..MAX_DEPTH {
            let mut more = String::new();
            for word in code.split(|c: char| !c.is_alphanumeric() && c != '_') {
                if let Some(definition) = definitions.get(word)
                    && seen.insert(word.to_owned())
                {
                    more += definition;
                }
            }
            code = format!("{code}\n{more}");
        }
        Ok(code)
    }

    /// The definitions in `file`, in the modules that it imports, and in its Go package.
    fn definitions_for(&mut self, file: &Path) -> Result<Rc<BTreeMap<String, String>>> {
        if let Some(known) = self.definitions.get(file) {
            return Ok(Rc::clone(known));
        }
        let text = self.text(file)?;
        let folder = file.parent().unwrap_or(file);
        let mut others = self.tree.modules_named(&imported_names(&text));
        if language_facts(file).is_some_and(|facts| facts.folder_is_package) {
            let package = self.tree.listing.under(folder).filter(|it| it.parent() == Some(folder));
            others.extend(package.map(Path::to_owned));
        }
        others.retain(|other| LanguageFamily::of(other) == LanguageFamily::of(file));
        others.sort_by_key(|other| !FileRole::of(other).is_test_side());
        others.truncate(MAX_FILES);

        let mut definitions = definitions_in(&text);
        for (_, text) in self.tree.texts(&others)? {
            for (name, definition) in definitions_in(&text) {
                definitions.entry(name).or_insert(definition);
            }
        }
        let definitions = Rc::new(definitions);
        self.definitions.insert(file.to_owned(), Rc::clone(&definitions));
        Ok(definitions)
    }
}

/// The indexes of the lines of those tests in a file that `wanted` picks, by whether they span
/// `line`. A test that holds the one at `line`, or lies inside it, spans it or counts as its own.
fn lines_of_tests(file: &Path, text: &str, wanted: fn(bool) -> bool, line: u32) -> BTreeSet<usize> {
    let Some(parsed) = SourceFile::parse(file, text.as_bytes()) else { return BTreeSet::new() };
    let tests = parsed.tests();
    let mut indexes = BTreeSet::new();
    for test in tests.iter().filter(|test| wanted(test.spans(line))) {
        indexes.extend(test.lines().map(|number| number as usize - 1));
    }
    indexes
}

pub(super) fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The statement at `index`, with what leads to it: the conditions that it is nested in, and the
/// lines of its function before it.
fn condition_around(lines: &[&str], index: usize) -> Range<usize> {
    let mut start = index;
    for above in (index.saturating_sub(MAX_LINES)..index).rev() {
        let (line, depth) = (lines[above], indentation(lines[start]));
        let is_earlier_branch = indentation(line) == depth && BRANCH.is_match(lines[start]);
        if line.trim().is_empty() || (indentation(line) >= depth && !is_earlier_branch) {
            continue;
        }
        if GROUP.is_match(line) {
            break;
        }
        start = above;
        if FUNCTION.is_match(line) {
            break;
        }
    }
    let mut end = index + 1;
    let is_open = |end: usize| {
        let text = lines[start..end].concat();
        text.matches('(').count() > text.matches(')').count() && !text.trim_end().ends_with('{')
    };
    while end < lines.len().min(index + 6) && is_open(end) {
        end += 1;
    }
    start..end
}

fn defined_name(line: &str) -> Option<&str> {
    let found = DEFINITION.captures(line)?;
    found.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// The functions of a file, its variables at the top level, its constants, and whatever it reads
/// from the environment, each with its lines.
fn definitions_in(text: &str) -> BTreeMap<String, String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut definitions: BTreeMap<String, String> = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(name) = defined_name(line) else { continue };
        let is_constant = !name.contains(char::is_lowercase);
        let is_local = indentation(line) > 0 && !is_constant && !FUNCTION.is_match(line);
        if is_local && !READS_VARIABLES.iter().any(|word| line.contains(word)) {
            continue;
        }
        let is_inside =
            |next: &&&str| next.trim().is_empty() || indentation(next) > indentation(line);
        let end =
            index + 1 + lines[index + 1..].iter().take(MAX_LINES).take_while(is_inside).count();
        // A flag is often set in the branches of a `try` or an `if`, which then decide its value.
        let start = if is_constant { condition_around(&lines, index).start } else { index };
        let definition = definitions.entry(name.to_owned()).or_default();
        *definition += &lines[start..end].join("\n");
        definition.push('\n');
    }
    definitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let lines: Vec<&str> = text.lines().collect();
        let index = lines.iter().position(|line| line.contains("why")).unwrap();
        assert_eq!(lines[condition_around(&lines, index)].join("\n"), expected);
    }

    #[test]
    fn a_skip_comes_with_its_condition_and_no_more() {
        let decorator = "@skipif(\n    not URL,\n    reason='why',\n)";
        check(&format!("A = 1\n{decorator}\ndef test_a():\n    pass"), decorator);
        check("class T:\n    B = 1\n    @skip('why')\n    def test_a(self):", "    @skip('why')");
        let fixture = "def db():\n    url = get()\n\n    if not url:\n        skip('why')";
        check(&format!("A = 1\n{fixture}\n    return url"), fixture);
        let attempt = "try:\n    connect()\nexcept OSError:\n    skip('why')";
        check(&format!("A = 1\n{attempt}"), attempt);
        check("test.skip('why', () => {\n  env.A;\n});", "test.skip('why', () => {");
    }

    #[test]
    fn definitions_are_functions_constants_and_variables_at_the_top() {
        let text =
            "const url = env.A;\nfunction f() {\n  const local = 1;\n}\nclass S:\n    B: str = 2";
        assert_eq!(Vec::from_iter(definitions_in(text).into_keys()), ["B", "f", "url"]);
    }
}
