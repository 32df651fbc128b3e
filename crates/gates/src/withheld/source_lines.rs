//! Picks out the lines of code that decide whether a test is skipped: the skip with the conditions
//! around it, and the definitions that those refer to. They are then searched for a variable or a
//! file that the sandbox withholds. Only lines and indentation are used, so any language will do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::regex;

/// The conditions around a statement are looked for this far above it.
const MAX_LINES_ABOVE: usize = 30;
/// No more than this many lines of a definition's body are taken.
const MAX_BODY_LINES: usize = 30;
/// A statement with open brackets is followed for this many lines in all.
const MAX_STATEMENT_LINES: usize = 6;
/// Code with one of these reads the environment.
pub(super) const ENVIRONMENT_READERS: [&str; 3] = ["environ", "getenv", "process.env"];

/// A line that defines a function or a variable. The group that matches has its name.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let modifiers = "export|pub|async|static|final|private|public|const|let|var|my|our|local";
    let function = r"(?:def|func|fn|function|sub) +([[:word:]]+)|([[:word:]]+)\(\) *\{";
    let variable = r"(?:(?:module\.)?exports\.|self\.|this\.|[$@])?([[:word:]]+) *(?::[^=]*)?=[^=]";
    regex(&format!(r"^\s*(?:(?:{modifiers}) +)*(?:{function}|{variable})"))
});
/// A line that opens a class or a group of tests.
static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*((pub|public|export) +)?(class|mod|impl|describe|suite|context)(?-u:\b)")
});
/// A line that opens a function or a test.
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^\s*((pub|async|export) +)*(def|func|fn|function|sub|it|test)(?-u:\b)")
});
/// A line that goes on with the block before it.
static BRANCH: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(except|else|elif|elsif|rescue|catch|[)}\]])"));

/// The words of `text` that could be names in code.
pub(super) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The lines from the start of the function that holds the statement at `index`, to the end of that
/// statement. They include every condition that it is nested in.
pub(super) fn statement_with_conditions(lines: &[&str], index: usize) -> Range<usize> {
    let start = start_of_conditions(lines, index);
    let mut end = index + 1;
    let last_end = lines.len().min(index + MAX_STATEMENT_LINES);
    while end < last_end && has_open_call(&lines[start..end].concat()) {
        end += 1;
    }
    start..end
}

/// The index of the outermost line that the one at `index` is nested in, within its function. An
/// earlier branch of the same block counts too, so for the last of these lines it is the first:
///
/// ```text
/// try:
///     import redis
/// except ImportError:
///     HAS_REDIS = False
/// ```
fn start_of_conditions(lines: &[&str], index: usize) -> usize {
    let mut start = index;
    for above in (index.saturating_sub(MAX_LINES_ABOVE)..index).rev() {
        let line = lines[above];
        let outermost_so_far = lines[start];
        let encloses_it = indentation(line) < indentation(outermost_so_far);
        let is_its_earlier_branch =
            BRANCH.is_match(outermost_so_far) && indentation(line) == indentation(outermost_so_far);
        if line.trim().is_empty() || !(encloses_it || is_its_earlier_branch) {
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
    start
}

/// Whether `code` ends among the arguments of a call, and not at the start of a block.
fn has_open_call(code: &str) -> bool {
    code.matches('(').count() > code.matches(')').count() && !code.trim_end().ends_with('{')
}

/// The `if` lines that the last of `lines` is nested in, and that line itself if it is an `if`.
pub(super) fn enclosing_ifs(lines: &[&str]) -> String {
    let mut code = String::new();
    let mut depth = usize::MAX;
    for line in lines.iter().rev() {
        if line.trim().is_empty() || indentation(line) >= depth {
            continue;
        }
        depth = indentation(line);
        if line.trim_start().starts_with("if ") || line.trim_start().starts_with("if(") {
            code = format!("{line}\n{code}");
        }
    }
    code
}

/// The name of the function or the variable that `line` defines.
pub(super) fn defined_name(line: &str) -> Option<&str> {
    let captures = DEFINITION.captures(line)?;
    captures.iter().skip(1).flatten().next().map(|name| name.as_str())
}

/// The functions of a file, its variables at the top level, its constants, and whatever it reads
/// from the environment. Each name has the lines that define it.
pub(super) fn definitions_in(text: &str) -> BTreeMap<String, String> {
    let lines: Vec<&str> = text.lines().collect();
    let mut definitions: BTreeMap<String, String> = BTreeMap::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(name) = defined_name(line) else { continue };
        let is_constant = !name.contains(char::is_lowercase);
        let is_local = indentation(line) > 0 && !is_constant && !FUNCTION.is_match(line);
        if is_local && !ENVIRONMENT_READERS.iter().any(|word| line.contains(word)) {
            continue;
        }
        // A constant such as `HAS_REDIS` is often set in a `try` or an `if`, which decides its value.
        let start = if is_constant { start_of_conditions(&lines, index) } else { index };
        let definition = definitions.entry(name.to_owned()).or_default();
        *definition += &lines[start..end_of_block(&lines, index)].join("\n");
        definition.push('\n');
    }
    definitions
}

/// The index after the lines that are nested in the one at `index`.
fn end_of_block(lines: &[&str], index: usize) -> usize {
    let depth = indentation(lines[index]);
    let following = lines[index + 1..].iter().take(MAX_BODY_LINES);
    let nested = following.take_while(|line| line.trim().is_empty() || indentation(line) > depth);
    index + 1 + nested.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let lines: Vec<&str> = text.lines().collect();
        let index = lines.iter().position(|line| line.contains("why")).unwrap();
        assert_eq!(lines[statement_with_conditions(&lines, index)].join("\n"), expected);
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
