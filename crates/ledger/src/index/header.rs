//! What a record's first entry says about it. This is the only module that knows how each kind
//! of record begins.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use countersign_core::RunId;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::chain::LEDGER;

/// The kinds of work that have a record in the runs folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordKind {
    Run,
    Review,
    Team,
    Campaign,
    Loop,
}

impl RecordKind {
    /// Every kind, in the order in which a name is looked up.
    pub const ALL: [Self; 5] = [Self::Run, Self::Review, Self::Team, Self::Campaign, Self::Loop];

    /// The kind of the record in `dir`. A folder that does not say counts as a run's, so that
    /// opening it reports what is wrong.
    pub fn of(dir: &Path) -> Self {
        Header::read(dir).map_or(Self::Run, |header| header.kind)
    }
}

/// What a record is, by its first entry.
///
/// A header is not verified, so that a damaged record is still found and then reported. It serves
/// only to choose which record to open. A field that is missing or damaged is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    pub dir: PathBuf,
    pub kind: RecordKind,
    pub id: Option<RunId>,
    pub started_at: Option<Timestamp>,
    /// The top of the working tree for a run or a team, the folder of the policy for a loop, and
    /// the folder of [`file`](Self::file) for a review or a campaign.
    pub project: Option<PathBuf>,
    /// A review's document, or a campaign's manifest.
    pub file: Option<PathBuf>,
    /// The team of which a run is a step.
    pub team: Option<RunId>,
    /// Set for the record of `team plan`, which only proposes a team.
    pub is_proposal: bool,
}

/// The fields of a ledger's first line that a header is made from.
#[derive(Deserialize)]
struct FirstLine {
    ledger: Option<String>,
    at: Option<String>,
    event: FirstEvent,
}

#[derive(Deserialize)]
struct FirstEvent {
    #[serde(rename = "type")]
    name: String,
    source: Option<Source>,
    team: Option<TeamField>,
    #[serde(rename = "ground")]
    team_base: Option<TeamBase>,
    document: Option<PathBuf>,
    manifest: Option<PathBuf>,
    project: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Source {
    root: Option<PathBuf>,
}

#[derive(Deserialize)]
struct TeamBase {
    source: Option<Source>,
}

/// A run's `team` is a table that names its team. A team's own is just its id.
#[derive(Deserialize)]
#[serde(untagged)]
enum TeamField {
    OfRun { team: RunId },
    Other(IgnoredAny),
}

impl Header {
    /// The header of the record in `dir`, or `None` if no ledger of a known kind begins there.
    pub fn read(dir: &Path) -> Option<Self> {
        let header = read_first_line(dir).and_then(|line| Self::from_line(dir, line));
        if header.is_none() {
            tracing::debug!(dir = %dir.display(), "no record of a known kind begins here");
        }
        header
    }

    fn from_line(dir: &Path, FirstLine { ledger, at, event }: FirstLine) -> Option<Self> {
        let kind = match event.name.as_str() {
            "started" => RecordKind::Run,
            "review_started" => RecordKind::Review,
            "team_started" | "team_proposed" => RecordKind::Team,
            "campaign_frozen" => RecordKind::Campaign,
            "loop_started" => RecordKind::Loop,
            _ => return None,
        };
        let file = event.document.or(event.manifest);
        let project = match kind {
            RecordKind::Run => event.source.and_then(|source| source.root),
            RecordKind::Team => event.team_base.and_then(|base| base.source?.root),
            RecordKind::Review | RecordKind::Campaign => {
                file.as_deref().and_then(Path::parent).map(Path::to_owned)
            }
            RecordKind::Loop => event.project,
        };
        let team = match event.team {
            Some(TeamField::OfRun { team }) => Some(team),
            _ => None,
        };
        Some(Self {
            dir: dir.to_owned(),
            kind,
            id: ledger.and_then(|id| id.parse().ok()),
            started_at: at.and_then(|at| at.parse().ok()),
            project,
            file,
            team,
            is_proposal: event.name == "team_proposed",
        })
    }

    /// Whether a command that is given in `here` is about this record.
    ///
    /// A run or a team that does not say its project counts everywhere, so that a damaged one is
    /// reported and not passed over for an older one.
    pub fn concerns(&self, here: &Path) -> bool {
        let project = self.project.as_deref();
        match self.kind {
            RecordKind::Run | RecordKind::Team => {
                !self.is_proposal && project.is_none_or(|project| here.starts_with(project))
            }
            RecordKind::Review => self.file.as_ref().is_some_and(|file| file.starts_with(here)),
            RecordKind::Campaign => project
                .is_some_and(|project| project.starts_with(here) || here.starts_with(project)),
            RecordKind::Loop => project.is_some_and(|project| here.starts_with(project)),
        }
    }
}

fn read_first_line(dir: &Path) -> Option<FirstLine> {
    let mut line = Vec::new();
    BufReader::new(File::open(dir.join(LEDGER)).ok()?).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}
