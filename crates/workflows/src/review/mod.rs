//! Document review: the lead reads through several lenses, and a peer of another family reads
//! through those that rest on judgement.

mod decide;
mod document;
mod errand;
mod file;
mod history;
mod intake;
mod lens;
mod outcome;
mod outline;
mod peer;
mod questions;
mod reading;
mod record;
mod remark;
mod report;
mod synthesis;
mod tally;
mod wave;

use std::path::PathBuf;

use countersign_core::adapter::Tools;
use countersign_core::contract::Source;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::{Code, Digest, Error, FORMAT, ModelId, Result, RunId};
use countersign_models::find_model;
use countersign_session::{Session, new_id};
use countersign_workspace::{Git, locate};
use serde::{Deserialize, Serialize};

use self::document::Document;
use self::file::SavedFile;
use self::peer::Choice;

pub use self::decide::{Decisions, Written};
pub use self::errand::{ERRAND_COMMAND, PeerJob};
pub use self::intake::Intake;
pub use self::lens::Lens;
pub use self::outcome::{Finding, Outcome, Route, Status};
pub use self::peer::Peer;
pub use self::record::{Fate, Review, reviews_in, validate};
pub use self::report::{disclosure, is_report, page};
pub use self::wave::reap_peers;

const HARD_SECS: u64 = 1200;
const IDLE_SECS: u64 = 480;

pub struct Request {
    pub document: PathBuf,
    pub registry: Registry,
    pub lead: Option<ModelId>,
    pub peer: Option<ModelId>,
    pub no_peer: bool,
    pub added: Vec<Lens>,
    pub skipped: Vec<Lens>,
    /// What the user has declined before is not left out.
    pub afresh: bool,
    pub no_code: bool,
    pub no_sandbox: bool,
    /// The folder that the command was given in.
    pub here: PathBuf,
}

/// All that is fixed before anything is sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub v: u32,
    pub review: RunId,
    pub document: PathBuf,
    pub sha256: Digest,
    /// The length of its text.
    pub bytes: usize,
    #[serde(flatten)]
    pub intake: Intake,
    pub lead: Model,
    pub lead_recipient: String,
    /// The repository of which the lead's feasibility lens reads a copy.
    pub code: Option<PathBuf>,
    pub peer: Option<Peer>,
    pub no_peer_reason: Option<String>,
    /// What each peer job gets.
    pub shares: Vec<Share>,
    pub hard_secs: u64,
    pub idle_secs: u64,
    pub no_sandbox: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Share {
    pub lens: Lens,
    pub bytes: usize,
}

/// A review that is ready to start. Nothing has been written or sent.
pub struct Prepared<'a> {
    pub plan: Plan,
    session: &'a Session,
    document: Document,
    project: Option<Source>,
    here: PathBuf,
    afresh: bool,
}

impl Plan {
    pub fn document_name(&self) -> String {
        self.document.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl<'a> Prepared<'a> {
    pub fn new(session: &'a Session, request: Request) -> Result<Self> {
        let (host, models) = (&session.environment.host, session.models());
        let file = SavedFile::read(&request.document, &session.environment.limits)?;
        if host.holds_key(file.text.as_bytes()) {
            let message = format!("the supervision key is in {}", file.path.display());
            let hint = "Take it out, and replace the key with `countersign key rotate`.";
            return Err(Error::new(Code::KeyLeaked, message, hint));
        }
        let document = Document::new(file.text.clone());
        let intake = Intake::of(&document, &request.added, &request.skipped);
        let (lenses, lead) = (intake.lenses(), lead(session, &request)?);
        if lenses.is_empty() {
            return Err(Error::invalid("every lens is skipped", "Leave at least one."));
        }
        let trio: Vec<Lens> = lenses.iter().copied().filter(|lens| lens.is_trio()).collect();
        let choice = Choice { models: &models, registry: &request.registry, lead: &lead };
        let mut peer = match choice.peer(request.peer.as_ref())? {
            _ if request.no_peer => Err("--no-peer was given".to_owned()),
            _ if trio.is_empty() => Err("no lens that goes to a peer is active".to_owned()),
            chosen => chosen,
        };
        let mut warnings = Vec::new();
        if let Ok(peer) = &mut peer {
            peer.model_override = choice.model_override(peer).unwrap_or_else(|refusal| {
                warnings.push(refusal);
                None
            });
        }
        let share = |lens| Share { lens, bytes: document.slice(intake.document_type, lens).len() };
        let shares = trio.into_iter().chain([Lens::WholeDoc]).filter(|_| peer.is_ok()).map(share);
        let holds_home =
            |source: &Source| host.home().is_some_and(|it| it.starts_with(&source.root));
        let project =
            Git::find(host).and_then(|git| locate(&git, file.path.parent().unwrap_or(&file.path)));
        let project = project.ok().filter(|source| source.in_git && !holds_home(source));
        let reads_code = !request.no_code
            && !lead.adapter.has_tools(Tools::Editor)
            && lenses.contains(&Lens::Feasibility);
        let plan = Plan {
            v: FORMAT,
            review: new_id()?,
            sha256: file.digest(),
            bytes: document.text.len(),
            document: file.path,
            shares: shares.collect(),
            intake,
            lead_recipient: models.recipient(&lead),
            lead,
            code: project.as_ref().filter(|_| reads_code).map(|source| source.root.clone()),
            no_peer_reason: peer.as_ref().err().cloned(),
            peer: peer.ok(),
            hard_secs: peer::seconds(host, "CROSS_MODEL_HARD_SECS", HARD_SECS)?,
            idle_secs: peer::seconds(host, "CROSS_MODEL_IDLE_SECS", IDLE_SECS)?,
            no_sandbox: request.no_sandbox,
            warnings,
        };
        Ok(Self { plan, session, document, project, here: request.here, afresh: request.afresh })
    }
}

/// The model that is named, or else the registry's first supervisor.
fn lead(session: &Session, Request { registry, lead, .. }: &Request) -> Result<Model> {
    let can_lead = |it: &&Model| {
        it.has_role(Role::Supervisor) && !it.is_manual() && it.available != Some(false)
    };
    let lead = match lead {
        Some(id) => Some(find_model(&session.models(), registry, id)?),
        None => registry.models.iter().find(can_lead).cloned(),
    };
    lead.filter(|model| !model.is_manual()).ok_or_else(|| {
        Error::invalid("a review needs a model to lead it", "Name one, as with --lead claude.")
    })
}
