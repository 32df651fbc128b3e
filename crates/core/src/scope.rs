//! Which paths a worker may change.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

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

/// A pattern for the file at `path`. A character that means something in a pattern becomes `?`.
pub fn exactly(path: &Path) -> String {
    format!("./{}", path.to_string_lossy().replace(['*', '[', ']', '{', '}', '\\'], "?"))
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
    fn patterns_that_could_never_match_are_refused() {
        for pattern in ["", "/etc", "../x", "!a", "a[", "db\\old"] {
            assert!(Scope::new(&[], &[pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}
