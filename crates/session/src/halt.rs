//! HALT-ALL: a marker that stops loops and, by its scope, campaigns and runs.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use countersign_core::input::Limits;
use countersign_core::text::document;
use countersign_core::{Code, Error, IoContext, Result};
use countersign_files::{private_dir, write_atomically};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::read_input;

const MAX_REASON: usize = 500;
/// Our name in `exempt_agents`.
const AGENT: &str = "countersign";

#[derive(
    Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum HaltScope {
    #[default]
    LoopsOnly,
    LoopsAndBatch,
    Global,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Marker {
    pub schema_version: u32,
    #[schemars(with = "String")]
    pub halted_at: Timestamp,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted_by: Option<String>,
    pub scope: Option<HaltScope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exempt_agents: Option<Vec<String>>,
}

/// A HALT-ALL marker that exists, and what it means now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Halt {
    pub path: PathBuf,
    /// Whether the marker has not expired, and does not exempt us.
    pub active: bool,
    pub scope: HaltScope,
    pub reason: String,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
}

impl Marker {
    fn load(path: &Path) -> Result<Self> {
        let (marker, _) = read_input::<Self>(path, &Limits::default())?;
        marker.check()?;
        Ok(marker)
    }

    fn is_active(&self) -> bool {
        let is_exempt = self.exempt_agents.iter().flatten().any(|agent| agent == AGENT);
        !is_exempt && self.expires_at.is_none_or(|end| end > Timestamp::now())
    }

    fn check(&self) -> Result<()> {
        if self.schema_version != 1 {
            return Err(Error::invalid("its `schema_version` is not 1", "Upgrade Countersign."));
        }
        if self.reason.trim().is_empty() || self.reason.chars().count() > MAX_REASON {
            return Err(Error::invalid(
                format!("the reason must have 1 to {MAX_REASON} characters"),
                "Say why, with --reason.",
            ));
        }
        Ok(())
    }

    /// Writes the marker to `path`, and archives any earlier one.
    pub fn write(&self, path: &Path) -> Result<()> {
        self.check()?;
        Halt::archive(path)?;
        private_dir(path.parent().unwrap_or(path))?;
        write_atomically(path, document(self).as_bytes())
    }
}

impl Halt {
    /// The halt that the marker at `path` sets, if there is one. A marker that cannot be read
    /// stops everything.
    pub fn at(path: &Path) -> Option<Self> {
        if let Err(error) = path.symlink_metadata()
            && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        {
            return None;
        }
        let halt = match Marker::load(path) {
            Ok(marker) => Self {
                path: path.to_owned(),
                active: marker.is_active(),
                scope: marker.scope.unwrap_or_default(),
                reason: marker.reason,
                expires_at: marker.expires_at,
            },
            Err(error) => Self {
                path: path.to_owned(),
                active: true,
                scope: HaltScope::Global,
                reason: format!("it cannot be read: {error}"),
                expires_at: None,
            },
        };
        tracing::debug!(path = %path.display(), halt.active, ?halt.scope, "found a halt marker");
        Some(halt)
    }

    /// The first active halt among `files` whose scope is `scope` or wider.
    pub fn stopping(files: &[PathBuf], scope: HaltScope) -> Option<Self> {
        let mut halts = files.iter().filter_map(|path| Self::at(path));
        halts.find(|halt| halt.active && halt.scope >= scope)
    }

    /// The error for work that this halt stops.
    pub fn error(&self) -> Error {
        Error::new(
            Code::Halted,
            format!("HALT-ALL is set in {}: {}", self.path.display(), self.reason),
            "`countersign halt lift` lifts it.",
        )
    }

    /// Removes the marker at `path`, and returns where it was archived if it could be read.
    pub fn lift(path: &Path) -> Result<Option<PathBuf>> {
        let archived = Self::archive(path)?;
        if Self::at(path).is_some() {
            fs::remove_file(path).at("remove", path)?;
        }
        Ok(archived)
    }

    /// Copies the marker at `path` into the `halts` folder beside it.
    fn archive(path: &Path) -> Result<Option<PathBuf>> {
        let Ok(bytes) = fs::read(path) else { return Ok(None) };
        let folder = path.with_file_name("halts");
        let archived =
            folder.join(format!("{}.json", Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ")));
        private_dir(&folder)?;
        write_atomically(&archived, &bytes)?;
        Ok(Some(archived))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a marker with these contents stops loops, campaigns and runs.
    fn stops(contents: &str) -> [bool; 3] {
        let dir = tempfile::tempdir().unwrap();
        let files = [dir.path().join("missing"), dir.path().join("HALT-ALL")];
        fs::write(&files[1], contents).unwrap();
        [HaltScope::LoopsOnly, HaltScope::LoopsAndBatch, HaltScope::Global]
            .map(|scope| Halt::stopping(&files, scope).is_some())
    }

    fn marker(more: &str) -> String {
        let usual = r#""schema_version": 1, "halted_at": "2020-01-01T00:00:00Z", "reason": "Why""#;
        format!("{{{usual}{more}}}")
    }

    #[test]
    fn a_marker_stops_work_by_its_scope_and_an_unreadable_one_stops_all() {
        assert_eq!(stops(&marker("")), [true, false, false]);
        assert_eq!(stops(&marker(r#", "scope": "loops-and-batch""#)), [true, true, false]);
        assert_eq!(stops(&marker(r#", "expires_at": "2020-01-02T00:00:00Z""#)), [false; 3]);
        assert_eq!(stops(&marker(r#", "exempt_agents": ["countersign"]"#)), [false; 3]);
        assert_eq!(stops("{"), [true; 3]);
    }
}
