//! Which paths a worker may change, and whether two workers could change the same one.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Error, Result};

/// The compiled `allow` and `protect` patterns. Where the two could be read in more than one
/// way, each is read in the way that lets less through.
pub struct Scope {
    /// The allowed paths. Without patterns, all are allowed.
    allow: Option<GlobSet>,
    protect: GlobSet,
}

impl Scope {
    pub fn new(allow: &[String], protect: &[String]) -> Result<Self> {
        let allow = if allow.is_empty() { None } else { Some(compile(allow, Reach::Narrow)?) };
        Ok(Self { allow, protect: compile(protect, Reach::Broad)? })
    }

    /// Whether `path` is allowed. It may be protected all the same.
    pub fn allows(&self, path: &Path) -> bool {
        !path.starts_with("..") && self.allow.as_ref().is_none_or(|set| set.is_match(path))
    }

    pub fn protects(&self, path: &Path) -> bool {
        self.protect.is_match(path)
    }
}

/// Whether `text` is a pattern, and not just a path.
pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// A pattern for the file at `path`. A character that means something in a pattern becomes `?`.
pub fn exactly(path: &Path) -> String {
    format!("./{}", path.to_string_lossy().replace(['*', '[', ']', '{', '}', '\\'], "?"))
}

/// Two patterns, one of each scope, that could match one path. Without such a pair the scopes are
/// disjoint, even where letter case is ignored. No patterns allow everything.
pub fn overlap(first: &[String], second: &[String]) -> Option<(String, String)> {
    let everything = ["**".to_owned()];
    let first = if first.is_empty() { &everything[..] } else { first };
    let second = if second.is_empty() { &everything[..] } else { second };
    for a in first {
        for b in second {
            if !are_disjoint(a, b) {
                return Some((a.clone(), b.clone()));
            }
        }
    }
    None
}

/// Whether it is certain that no path matches both patterns.
fn are_disjoint(a: &str, b: &str) -> bool {
    leading_names(a).iter().zip(&leading_names(b)).any(|(a, b)| are_names_disjoint(a, b))
}

/// The parts of a pattern, in lower case, for as long as each stands for one name at a known depth.
fn leading_names(pattern: &str) -> Vec<String> {
    let mut names = Vec::new();
    for name in pattern.trim().split('/') {
        if name.is_empty() || name == "." {
            continue;
        }
        // A negated class matches a slash too, and unbalanced braces enclose one.
        let has_open_brace = name.matches('{').count() != name.matches('}').count();
        if name.contains("**") || name.contains('[') || has_open_brace {
            break;
        }
        names.push(name.to_lowercase());
    }
    names
}

/// Whether it is certain that no file name matches both of these patterns for one name.
fn are_names_disjoint(a: &str, b: &str) -> bool {
    let starts_differ = literal_start(a).bytes().zip(literal_start(b).bytes()).any(|(a, b)| a != b);
    let ends_differ =
        literal_end(a).bytes().rev().zip(literal_end(b).bytes().rev()).any(|(a, b)| a != b);
    rejects_literal(a, b) || rejects_literal(b, a) || starts_differ || ends_differ
}

/// The characters that mean something in a pattern for one name.
const WILDCARDS: [char; 4] = ['*', '?', '{', '}'];

fn literal_start(pattern: &str) -> &str {
    pattern.split(WILDCARDS).next().unwrap_or_default()
}

fn literal_end(pattern: &str) -> &str {
    pattern.rsplit(WILDCARDS).next().unwrap_or_default()
}

/// Whether `name` has no wildcards, and `pattern` does not match it.
fn rejects_literal(pattern: &str, name: &str) -> bool {
    !name.contains(WILDCARDS)
        && Glob::new(pattern).is_ok_and(|glob| !glob.compile_matcher().is_match(name))
}

/// How much a pattern matches.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// It matches from the artifact root, and in its own letter case.
    Narrow,
    /// It matches in any letter case, and at any depth if it has no slash.
    Broad,
}

fn compile(patterns: &[String], reach: Reach) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for written in patterns {
        let pattern = normalize(written, reach)?;
        // A pattern that matches a folder also matches all that is in it.
        let contents = format!("{pattern}/**");
        for glob in [pattern, contents] {
            let glob = GlobBuilder::new(&glob)
                .literal_separator(true)
                .case_insensitive(reach == Reach::Broad)
                .build()
                .map_err(|error| {
                    bad_pattern(written, &format!("is not valid: {}", error.kind()))
                })?;
            set.add(glob);
        }
    }
    set.build().map_err(|error| Error::invalid(error.to_string(), "Use fewer patterns."))
}

/// The glob for a pattern as the user wrote it. A pattern that could never match is refused.
fn normalize(written: &str, reach: Reach) -> Result<String> {
    let trimmed = written.trim().trim_end_matches('/');
    let goes_up = trimmed.split('/').any(|part| part == "..");
    if trimmed.is_empty() || trimmed.starts_with(['/', '!']) || goes_up {
        let problem = "is empty, absolute, negated or leaves the artifact root";
        return Err(bad_pattern(written, problem));
    }
    if trimmed.contains('\\') {
        return Err(bad_pattern(written, "has a backslash; folders are separated by `/`"));
    }
    let glob = if trimmed == "." { "**" } else { trimmed.trim_start_matches("./") };
    if reach == Reach::Broad && !trimmed.contains('/') {
        Ok(format!("**/{glob}"))
    } else {
        Ok(glob.to_owned())
    }
}

fn bad_pattern(written: &str, problem: &str) -> Error {
    let hint = "Write patterns relative to the artifact root, such as `src/**` or `*.lock`.";
    Error::invalid(format!("the pattern `{written}` {problem}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `pattern` matches `path` in `allow`, and whether it does in `protect`.
    fn check(pattern: &str, path: &str) -> (bool, bool) {
        let patterns = [pattern.to_owned()];
        let scope = Scope::new(&patterns, &patterns).unwrap();
        (scope.allows(Path::new(path)), scope.protects(Path::new(path)))
    }

    #[test]
    fn a_folder_covers_its_contents_however_it_is_written() {
        for pattern in ["src", "src/", "./src", "src/**", "src/*", "."] {
            assert_eq!(check(pattern, "src/a/b.py"), (true, true), "{pattern}");
        }
        assert_eq!(check("src", "src2/b.py"), (false, false));
    }

    #[test]
    fn protect_reaches_further_than_allow() {
        assert_eq!(check("*.lock", "a/b.lock"), (false, true));
        assert_eq!(check("db/**", "DB/1.sql"), (false, true));
        assert!(!check("**", "../other").0);
    }

    #[test]
    fn scopes_that_are_called_disjoint_share_no_path() {
        let patterns = [
            "api",
            "api/**",
            "./API/a.py",
            "api/*.py",
            "api/*.md",
            "ui/",
            "a*",
            "*i",
            "u?",
            "{api,ui}/a.py",
            "{api/a.py,x}",
            "**/a.py",
            "*/a.py",
            ".",
            "api[!x]a.py",
            "api2",
        ];
        let paths = [
            "api",
            "api/a.py",
            "API/a.py",
            "api/a.md",
            "api/a.py/b.md",
            "ui/a.py",
            "api2/a.py",
            "a.py",
        ];
        let disjoint = |a: &str, b: &str| overlap(&[a.into()], &[b.into()]).is_none();
        for (a, b) in patterns.iter().flat_map(|a| patterns.map(|b| (a, b))) {
            let shared = paths.iter().find(|path| check(a, path).0 && check(b, path).0);
            assert!(shared.is_none() || !disjoint(a, b), "{a} and {b} share {shared:?}");
        }
        for (a, b) in [
            ("api/**", "ui/"),
            ("api", "api2"),
            ("api/*.py", "api/*.md"),
            ("a*", "u?"),
            ("{api,ui}/a.py", "db"),
        ] {
            assert!(disjoint(a, b), "{a} and {b}");
        }
        assert!(!disjoint("api", "API/a.py") && overlap(&[], &["a".into()]).is_some());
    }

    #[test]
    fn patterns_that_could_never_match_are_refused() {
        for pattern in ["", "/etc", "../x", "!a", "a[", "db\\old"] {
            assert!(Scope::new(&[], &[pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}
