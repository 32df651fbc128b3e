//! The [`TestRunner`] extension point, and the [`Runner`] handle by which results name one.
//!
//! This module and the list in `runners` refer to each other: results are stored with their
//! runner's id, and only the list can turn an id back into a runner.

use std::cmp::Ordering;
use std::fmt;

use countersign_sandbox::Host;
use countersign_source::program_name;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::facts::{Abilities, RunnerFacts};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runners::ALL;
use crate::setup::Setup;

/// A test runner, or a format of reports. Each has a folder in `runners/`, and a line in the list
/// in `runners/mod.rs`. No method has a default.
pub(crate) trait TestRunner: Sync {
    /// The name under which its results are stored. It can never change.
    fn id(&self) -> &'static str;

    fn abilities(&self) -> Abilities;

    fn facts(&self) -> &'static RunnerFacts;

    /// The shell command that usually runs the project's tests, if this runner is the one for
    /// it. At most one runner of a language may answer for a project.
    fn detect(&self, project: &Project, placement: Placement, host: &Host) -> Option<String>;

    /// The files of its plug-in. They are installed for every run, whatever the command.
    fn scripts(&self) -> &'static [Script];

    /// Changes the environment of a run, if the loaders alone would not reach the runner.
    fn instrument(&self, setup: &mut Setup);

    fn reader(&self) -> Reader;
}

/// One of the known test runners. It is stored as its id.
#[derive(Clone, Copy)]
pub struct Runner(pub(crate) &'static dyn TestRunner);

impl Runner {
    /// Every runner and report format.
    pub fn all() -> impl Iterator<Item = Self> {
        ALL.iter().copied().map(Self)
    }

    /// The runner with this id, such as `pytest`.
    pub fn find(id: &str) -> Option<Self> {
        Self::all().find(|runner| runner.id() == id)
    }

    pub fn id(self) -> &'static str {
        self.0.id()
    }

    pub fn abilities(self) -> Abilities {
        self.0.abilities()
    }

    pub fn facts(self) -> &'static RunnerFacts {
        self.0.facts()
    }

    /// Whether this is a format that many programs write, and no program of its own.
    pub fn is_report_format(self) -> bool {
        self.facts().family.is_none()
    }

    /// Whether a program with these arguments is the runner itself.
    pub fn is_started_by(self, words: &[String]) -> bool {
        let has = |name: &&str| words.iter().any(|word| program_name(word) == *name);
        self.facts().commands.iter().any(|command| command.iter().all(has))
    }

    fn position(self) -> Option<usize> {
        Self::all().position(|runner| runner == self)
    }
}

impl PartialEq for Runner {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Runner {}

/// Reports list runners in the order of the list of all runners. Nothing else depends on it.
impl Ord for Runner {
    fn cmp(&self, other: &Self) -> Ordering {
        self.position().cmp(&other.position())
    }
}

impl PartialOrd for Runner {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.id())
    }
}

impl Serialize for Runner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

impl<'de> Deserialize<'de> for Runner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        Self::find(&id).ok_or_else(|| serde::de::Error::custom(format!("unknown runner `{id}`")))
    }
}
