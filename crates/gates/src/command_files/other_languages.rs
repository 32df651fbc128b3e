//! Follows a script that is no shell script, by its imports and by the files that it names.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_source::LanguageFamily;
use regex::Regex;

use super::scan::{Caller, Scan};
use crate::imports::imported_names;
use crate::pattern::regex;

/// The scripts in one of these folders are helpers, and not the product.
const TOOL_FOLDERS: [&str; 5] = ["scripts", "script", "ci", ".ci", "hack"];
/// These can hold a product too, so there only a script that is named as a judge has helpers.
const SHARED_TOOL_FOLDERS: [&str; 6] = ["tools", "tool", "qa", "dev", "devtools", "tooling"];
/// The parts of Python's own library that scripts import most.
#[rustfmt::skip]
const PYTHON_MODULES: [&str; 16] = [
    "argparse", "collections", "csv", "difflib", "doctest", "filecmp", "glob", "hashlib", "json",
    "logging", "pathlib", "re", "shutil", "subprocess", "tempfile", "unittest",
];

static PYTHON_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[ \t]*(?:from +([[:word:]]+)|import +([[:word:], ]+))"));
static STARTS_PROGRAM: LazyLock<Regex> =
    LazyLock::new(|| regex(r"subprocess|Popen|exec|spawn|(run|call|system) *\("));
/// A line that starts a program for its exit code.
static USES_EXIT_CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"check *= *True|check_call|subprocess\.call|system *\(|returncode"));
/// A line that takes a program's output.
static USES_OUTPUT: LazyLock<Regex> = LazyLock::new(|| regex("capture_output|stdout|PIPE|>"));

fn is_in_tool_folder(file: &Path) -> bool {
    file.parent().is_some_and(|folder| TOOL_FOLDERS.iter().any(|name| folder.ends_with(name)))
}

impl Scan<'_> {
    /// Follows the modules that a script imports, where they are its helpers and not the product.
    pub(super) fn imported_helpers(
        &mut self,
        script: &Path,
        text: &str,
        caller: &Caller,
    ) -> Result<()> {
        let (Some(folder), Some(ending)) = (script.parent(), script.extension()) else {
            return Ok(());
        };
        let has_helpers = is_in_tool_folder(script)
            || (self.is_named_as_judge(script)
                && SHARED_TOOL_FOLDERS.iter().any(|name| folder.ends_with(name)));
        for name in imported_names(text) {
            let file = folder.join(name).with_extension(ending);
            if self.tree.has(&file) && (has_helpers || self.is_named_as_judge(&file)) {
                self.judge(&file, false, caller)?;
            }
        }
        if ending == "py" {
            self.guard_python_imports(folder, text, has_helpers);
        }
        Ok(())
    }

    /// Python looks beside the script first, so a new module there would replace a library.
    fn guard_python_imports(&mut self, folder: &Path, text: &str, has_helpers: bool) {
        for found in PYTHON_IMPORT.captures_iter(text) {
            let names = found.get(1).or(found.get(2)).map_or("", |names| names.as_str());
            for name in names.split(',').filter_map(|part| part.split_whitespace().next()) {
                if has_helpers || PYTHON_MODULES.contains(&name) {
                    let module = folder.join(name);
                    let files = [module.with_extension("py"), module.join("__init__.py")];
                    self.found.judges.extend(files.into_iter().filter(|it| !self.tree.has(it)));
                }
            }
        }
    }

    /// Follows the files that are named in text of a language whose commands cannot be listed.
    pub(super) fn mentions(&mut self, text: &str, caller: &Caller) -> Result<()> {
        let is_separator = |c: char| !c.is_alphanumeric() && !"._-/".contains(c);
        for line in text.lines() {
            let quoted: BTreeSet<&str> = line.split(['"', '\'']).skip(1).step_by(2).collect();
            for word in line.split(is_separator) {
                if !word.contains(['.', '/']) && !quoted.contains(word) {
                    continue;
                }
                for file in self.files(word, caller) {
                    self.record_mentioned_file(&file, line, caller)?;
                }
            }
        }
        Ok(())
    }

    fn record_mentioned_file(&mut self, file: &Path, line: &str, caller: &Caller) -> Result<()> {
        let family = LanguageFamily::of(file);
        // Files such as `LICENSE` and `Dockerfile` have no ending either.
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let has_no_ending = !name.contains(|c: char| c == '.' || c.is_uppercase());
        let may_be_script = family.is_some()
            || (has_no_ending && (is_in_tool_folder(file) || STARTS_PROGRAM.is_match(line)));
        let is_for_exit_code = USES_EXIT_CODE.is_match(line) && !USES_OUTPUT.is_match(line);
        if family == Some(LanguageFamily::Shell)
            || self.is_named_as_judge(file)
            || (may_be_script && (is_for_exit_code || is_in_tool_folder(file)))
        {
            self.judge(file, false, caller)?;
        } else if may_be_script {
            self.found.under_test.insert(file.to_owned());
        }
        Ok(())
    }
}
