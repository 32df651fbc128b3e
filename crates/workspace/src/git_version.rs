//! The version of git, and the oldest one that has all the options that we use.

use std::fmt;

use countersign_core::{Code, Error, Result};

/// A release of git, without its patch level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GitVersion {
    major: u32,
    minor: u32,
}

impl GitVersion {
    /// The first release whose `rev-parse` takes `--end-of-options`.
    pub const OLDEST: Self = Self::new(2, 30);

    pub(crate) const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Reads what `git --version` prints, such as `git version 2.39.3 (Apple Git-146)`.
    pub(crate) fn parse(printed: &str) -> Option<Self> {
        let (_, rest) = printed.split_once("git version ")?;
        let mut numbers = rest.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        Some(Self::new(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Refuses a version before `needed`. `user` names what needs it.
    pub(crate) fn ensure_at_least(self, needed: Self, user: &str) -> Result<()> {
        if self >= needed {
            return Ok(());
        }
        Err(Error::new(
            Code::Git,
            format!("{user} needs git {needed} or later, and the git on your PATH is {self}"),
            "Install a newer git, and put it first on PATH. On a cluster, try `module load git`, or \
             `conda install -c conda-forge git`.",
        ))
    }
}

impl fmt::Display for GitVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendors_version_is_read_and_compared_by_number() {
        let is_enough =
            |text: &str| GitVersion::parse(text).map(|found| found >= GitVersion::OLDEST);
        for text in ["2.30.0\n", "2.39.3 (Apple Git-146)", "2.100.0.rc1", "3.0.0", "2.45.GIT"] {
            assert_eq!(is_enough(&format!("git version {text}")), Some(true), "{text}");
        }
        for text in ["git version 2.29.3", "git version 2.4.0", "git version 1.8.3.1"] {
            assert_eq!(is_enough(text), Some(false), "{text}");
        }
        assert_eq!(is_enough("something else 2.40"), None);
    }
}
