//! Finds the files that a script uses if it is no shell script. Its commands cannot be listed, so
//! this goes by its imports and by the file names in its text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_source::{LanguageFamily, language_family};
use regex::Regex;

use super::file_uses::FileUse;
use super::script_context::ScriptContext;
use crate::imports::imported_names;
use crate::pattern::regex;

/// The scripts in one of these folders are helpers, and not the product.
const TOOL_FOLDERS: [&str; 5] = ["scripts", "script", "ci", ".ci", "hack"];
/// These can hold a product too, so there only a script that is named like a check has helpers.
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

/// The modules that `script` imports, where they are its helpers and not the product.
pub(super) fn imported_helpers(script: &Path, text: &str, context: &ScriptContext) -> Vec<FileUse> {
    let (Some(folder), Some(ending)) = (script.parent(), script.extension()) else {
        return Vec::new();
    };
    let has_helpers = is_in_tool_folder(script)
        || (context.has_harness_name(script)
            && SHARED_TOOL_FOLDERS.iter().any(|name| folder.ends_with(name)));
    let mut uses = Vec::new();
    for name in imported_names(text) {
        let file = folder.join(name).with_extension(ending);
        if context.tree.has(&file) && (has_helpers || context.has_harness_name(&file)) {
            uses.push(FileUse::Harness { file, reason: "a script of the harness imports it" });
        }
    }
    if ending != "py" {
        return uses;
    }
    // Python looks beside the script first, so a new module there would replace a library.
    for name in python_imports(text) {
        if !has_helpers && !PYTHON_MODULES.contains(&name) {
            continue;
        }
        let module = folder.join(name);
        for file in [module.with_extension("py"), module.join("__init__.py")] {
            if !context.tree.has(&file) {
                uses.push(FileUse::Reserved(file));
            }
        }
    }
    uses
}

/// The top-level modules that Python code imports.
fn python_imports(code: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for captures in PYTHON_IMPORT.captures_iter(code) {
        let list = captures.get(1).or(captures.get(2)).map_or("", |list| list.as_str());
        modules.extend(list.split(',').filter_map(|item| item.split_whitespace().next()));
    }
    modules
}

/// The files that `code` names and probably runs or checks against.
pub(super) fn mentioned_files(code: &str, context: &ScriptContext) -> Vec<FileUse> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"._-/".contains(c);
    let mut uses = Vec::new();
    for line in code.lines() {
        let quoted: BTreeSet<&str> = line.split(['"', '\'']).skip(1).step_by(2).collect();
        for word in line.split(is_separator) {
            if !word.contains(['.', '/']) && !quoted.contains(word) {
                continue;
            }
            let files = context.files_named(word).into_iter();
            uses.extend(files.filter_map(|file| use_of_mentioned_file(file, line, context)));
        }
    }
    uses
}

fn use_of_mentioned_file(file: PathBuf, line: &str, context: &ScriptContext) -> Option<FileUse> {
    let family = language_family(&file);
    if family == Some(LanguageFamily::Shell) || context.has_harness_name(&file) {
        let reason = "a script names it, and it is a shell script or is named like a check";
        return Some(FileUse::Harness { file, reason });
    }
    // Files such as `LICENSE` and `Dockerfile` have no ending either.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let has_no_ending = !name.contains(|c: char| c == '.' || c.is_uppercase());
    let may_be_script = family.is_some()
        || (has_no_ending && (is_in_tool_folder(&file) || STARTS_PROGRAM.is_match(line)));
    if !may_be_script {
        return None;
    }
    if is_in_tool_folder(&file) {
        Some(FileUse::Harness { file, reason: "a script names it, and it is in a tool folder" })
    } else if USES_EXIT_CODE.is_match(line) && !USES_OUTPUT.is_match(line) {
        Some(FileUse::Harness { file, reason: "a script starts it for its exit code" })
    } else {
        Some(FileUse::UnderTest(file))
    }
}

fn is_in_tool_folder(file: &Path) -> bool {
    file.parent().is_some_and(|folder| TOOL_FOLDERS.iter().any(|name| folder.ends_with(name)))
}
