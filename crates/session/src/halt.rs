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
use crate::session::Session;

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

/// A marker that is there, and what it means now.
#[derive(Debug, Clone, Serialize)]
pub struct Halt {
    pub path: PathBuf,
    /// It has not expired, and does not exempt us.
    pub active: bool,
    pub scope: HaltScope,
    pub reason: String,
    pub expires_at: Option<Timestamp>,
}

impl Marker {
    fn check(&self) -> Result<()> {
        if self.schema_version != 1 {
            return Err(Error::invalid("its `schema_version` is not 1", "Upgrade Countersign."));
        } else if self.reason.trim().is_empty() || self.reason.chars().count() > MAX_REASON {
            return Err(Error::invalid(
                format!("the reason must have 1 to {MAX_REASON} characters"),
                "Say why, with --reason.",
            ));
        }
        Ok(())
    }

    /// An earlier marker is archived.
    pub fn write(&self, path: &Path) -> Result<()> {
        self.check()?;
        Halt::archive(path)?;
        private_dir(path.parent().unwrap_or(path))?;
        write_atomically(path, document(self).as_bytes())
    }
}

impl Halt {
    /// A marker that cannot be read stops everything.
    pub fn at(path: &Path) -> Option<Self> {
        if path.symlink_metadata().is_err_and(|error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        }) {
            return None;
        }
        let marker = read_input::<Marker>(path, &Limits::default())
            .and_then(|(marker, _)| marker.check().map(|()| marker));
        let path = path.to_owned();
        Some(match marker {
            Err(error) => Self {
                path,
                active: true,
                scope: HaltScope::Global,
                reason: format!("it cannot be read: {error}"),
                expires_at: None,
            },
            Ok(Marker { reason, scope, expires_at, exempt_agents, .. }) => {
                let is_exempt = exempt_agents.iter().flatten().any(|agent| agent == AGENT);
                let active = !is_exempt && expires_at.is_none_or(|end| end > Timestamp::now());
                Self { path, active, scope: scope.unwrap_or_default(), reason, expires_at }
            }
        })
    }

    /// The first marker that stops work of the kind which `scope` is the least to cover.
    pub fn stopping(files: &[PathBuf], scope: HaltScope) -> Option<Self> {
        files
            .iter()
            .filter_map(|path| Self::at(path))
            .find(|halt| halt.active && halt.scope >= scope)
    }

    pub fn error(&self) -> Error {
        Error::new(
            Code::Halted,
            format!("HALT-ALL is set in {}: {}", self.path.display(), self.reason),
            "`countersign halt lift` lifts it.",
        )
    }

    /// Gives where the marker was archived, if there was one.
    pub fn lift(path: &Path) -> Result<Option<PathBuf>> {
        let archived = Self::archive(path)?;
        Self::at(path).map(|_| fs::remove_file(path).at("remove", path)).transpose()?;
        Ok(archived)
    }

    fn archive(path: &Path) -> Result<Option<PathBuf>> {
        let Ok(bytes) = fs::read(path) else { return Ok(None) };
        let folder = path.with_file_name("halts");
        let archived =
            folder.join(format!("{}.json", Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ")));
        private_dir(&folder)?;
        write_atomically(&archived, &bytes).map(|()| Some(archived))
    }
}

impl Session {
    pub fn check_halt(&self) -> Result<()> {
        Halt::stopping(&self.halt_files, HaltScope::Global).map_or(Ok(()), |halt| Err(halt.error()))
    }
}
