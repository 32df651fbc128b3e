//! Which paths a worker may change.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Error, Result};

/// The compiled `allow` and `protect` patterns. Where the two could be read in more than one
/// way, each is read in the way that lets less through.
pub struct Scope {
    allow: Option<GlobSet>,
    protect: GlobSet,
}

impl Scope {
    pub fn new(allow: &[String], protect: &[String]) -> Result<Self> {
        let allow = (!allow.is_empty()).then(|| compile(allow, false)).transpose()?;
        Ok(Self { allow, protect: compile(protect, true)? })
    }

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
pub fn overlap(a: &[String], b: &[String]) -> Option<(String, String)> {
    let all =
        |scope: &[String]| if scope.is_empty() { vec!["**".to_owned()] } else { scope.to_vec() };
    let (a, b) = (all(a), all(b));
    let mut pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a.clone(), b.clone())));
    pairs.find(|(a, b)| !fixed_names(a).iter().zip(fixed_names(b)).any(|(a, b)| differ(a, &b)))
}

/// The parts of a pattern that each stand for one name at a known depth.
fn fixed_names(pattern: &str) -> Vec<String> {
    let is_closed = |name: &str| name.matches('{').count() == name.matches('}').count();
    // A negated class matches a slash too.
    let is_one = |name: &&str| !name.contains("**") && !name.contains('[') && is_closed(name);
    let names = pattern.trim().split('/').filter(|name| !matches!(*name, "" | "."));
    names.take_while(is_one).map(str::to_lowercase).collect()
}

fn differ(a: &str, b: &str) -> bool {
    let is_special = |c| "*?{}".contains(c);
    let rejects = |glob: &str, name: &str| {
        !name.contains(is_special)
            && Glob::new(glob).is_ok_and(|it| !it.compile_matcher().is_match(name))
    };
    let [starts, ends] = [
        [a, b].map(|name| name.split(is_special).next().unwrap_or_default().as_bytes()),
        [a, b].map(|name| name.rsplit(is_special).next().unwrap_or_default().as_bytes()),
    ];
    rejects(a, b)
        || rejects(b, a)
        || starts[0].iter().zip(starts[1]).any(|(a, b)| a != b)
        || ends[0].iter().rev().zip(ends[1].iter().rev()).any(|(a, b)| a != b)
}

fn compile(patterns: &[String], broadly: bool) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for written in patterns {
        let bad = |why: &dyn std::fmt::Display| {
            let hint =
                "Write patterns relative to the artifact root, such as `src/**` or `*.lock`.";
            Error::invalid(format!("the pattern `{written}` {why}"), hint)
        };
        let whole = written.trim().trim_end_matches('/');
        if whole.is_empty() || whole.starts_with(['/', '!']) || whole.split('/').any(|p| p == "..")
        {
            return Err(bad(&"is empty, absolute, negated or leaves the artifact root"));
        }
        if whole.contains('\\') {
            return Err(bad(&"has a backslash; folders are separated by `/`"));
        }
        let pattern = if whole == "." { "**" } else { whole.trim_start_matches("./") };
        let anywhere = if broadly && !whole.contains('/') { "**/" } else { "" };
        for glob in [format!("{anywhere}{pattern}"), format!("{anywhere}{pattern}/**")] {
            let glob =
                GlobBuilder::new(&glob).literal_separator(true).case_insensitive(broadly).build();
            set.add(glob.map_err(|error| bad(&format!("is not valid: {}", error.kind())))?);
        }
    }
    set.build().map_err(|error| Error::invalid(error.to_string(), "Use fewer patterns."))
}

#[cfg(test)]
mod tests {
    use super::*;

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
