//! Turns the user's request into the plan of a review. Nothing is written or sent here, so this is
//! all that `--dry-run` does.

use std::path::{Path, PathBuf};

use countersign_core::adapter::Tools;
use countersign_core::contract::ProjectLocation;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::{Code, Error, FORMAT, ModelId, Result};
use countersign_models::{Packet, Question, find_model};
use countersign_sandbox::Host;
use countersign_session::{Session, new_id};
use countersign_workspace::{Git, locate};

use super::document::Document;
use super::file::SavedFile;
use super::intake::Intake;
use super::lens::Lens;
use super::peer_choice::{PeerChoice, PeerChooser};
use super::plan::{PeerShare, ReviewPlan};
use super::questions::LensQuestion;
use super::variables;

const DEFAULT_HARD_SECS: u64 = 1200;
const DEFAULT_IDLE_SECS: u64 = 480;

/// What the user has asked for on the command line.
pub struct ReviewRequest {
    pub document: PathBuf,
    pub registry: Registry,
    pub lead: Option<ModelId>,
    pub peer: Option<ModelId>,
    pub no_peer: bool,
    /// The lenses of `--lens`.
    pub added: Vec<Lens>,
    /// The lenses of `--skip-lens`.
    pub skipped: Vec<Lens>,
    /// Whether to report again what the user has rejected or deferred before.
    pub afresh: bool,
    pub no_code: bool,
    pub no_sandbox: bool,
    /// The folder that the command was given in.
    pub here: PathBuf,
}

/// A review that is ready to start.
pub struct PreparedReview<'a> {
    pub plan: ReviewPlan,
    pub(super) session: &'a Session,
    pub(super) document: Document,
    /// The git repository that the document is in.
    pub(super) project: Option<ProjectLocation>,
    pub(super) here: PathBuf,
    pub(super) afresh: bool,
}

impl<'a> PreparedReview<'a> {
    pub fn new(session: &'a Session, request: ReviewRequest) -> Result<Self> {
        let host = &session.environment.host;
        let file = SavedFile::read(&request.document, &session.environment.limits)?;
        if host.holds_key(file.text.as_bytes()) {
            let message = format!("the supervision key is in {}", file.path.display());
            let hint = "Take it out, and replace the key with `countersign key rotate`.";
            return Err(Error::new(Code::KeyLeaked, message, hint));
        }
        let document = Document::new(file.text.clone());
        let intake = Intake::of(&document, &request.added, &request.skipped);
        let lenses = intake.lenses();
        let lead = choose_lead(session, &request)?;
        if lenses.is_empty() {
            return Err(Error::invalid("every lens is skipped", "Leave at least one."));
        }
        let mut warnings = Vec::new();
        let choice = choose_peer(session, &request, &lead, &lenses, &mut warnings)?;
        let (peer, no_peer_reason, shares) = match choice {
            PeerChoice::Chosen(peer) => (Some(*peer), None, peer_shares(&document, &intake)),
            PeerChoice::Nobody(reason) => (None, Some(reason), Vec::new()),
        };
        let project = find_project(host, &file.path);
        let reads_code = !request.no_code
            && !lead.adapter.has_tools(Tools::Editor)
            && lenses.contains(&Lens::Feasibility);
        let code = match &project {
            Some(project) if reads_code => Some(project.root.clone()),
            _ => None,
        };
        let plan = ReviewPlan {
            v: FORMAT,
            review: new_id()?,
            sha256: file.digest(),
            bytes: document.text.len(),
            document: file.path,
            intake,
            lead_recipient: session.models().recipient(&lead),
            lead,
            code,
            peer,
            no_peer_reason,
            shares,
            hard_secs: variables::seconds(host, variables::HARD_SECS, DEFAULT_HARD_SECS)?,
            idle_secs: variables::seconds(host, variables::IDLE_SECS, DEFAULT_IDLE_SECS)?,
            no_sandbox: request.no_sandbox,
            warnings,
        };
        Ok(Self { plan, session, document, project, here: request.here, afresh: request.afresh })
    }

    pub(super) fn objective(&self) -> String {
        format!("Review {}", self.plan.document_name())
    }

    pub(super) fn packet(&self, question: &impl Question) -> Packet {
        Packet::new(&self.plan.review, self.objective(), question)
    }

    /// The question for `lens`, with no code to read. The lead and the peer get the same one, but
    /// for the model that each is asked to be.
    pub(super) fn lens_question(&self, lens: Lens, model: &Model) -> LensQuestion {
        let intake = &self.plan.intake;
        let secrets = &self.session.environment.host.secrets;
        let text = self.document.text_for(intake.document_type, lens);
        LensQuestion {
            lens,
            is_slice: text != self.document.text,
            document: secrets.redact(&text),
            document_name: self.plan.document_name(),
            document_type: intake.document_type,
            origin: secrets.redact(&intake.origin),
            origin_is_validated: intake.origin_is_validated,
            has_code: false,
            model: model.adapter.model.clone(),
            effort: model.adapter.effort.clone(),
        }
    }
}

/// The model that is named, or else the registry's first supervisor.
fn choose_lead(session: &Session, request: &ReviewRequest) -> Result<Model> {
    let can_lead = |model: &&Model| {
        model.has_role(Role::Supervisor) && !model.is_manual() && model.available != Some(false)
    };
    let lead = match &request.lead {
        Some(id) => Some(find_model(&session.models(), &request.registry, id)?),
        None => request.registry.models.iter().find(can_lead).cloned(),
    };
    lead.filter(|model| !model.is_manual()).ok_or_else(|| {
        Error::invalid("a review needs a model to lead it", "Name one, as with --lead claude.")
    })
}

/// Chooses the peer for a review with these `lenses`. A refused override adds to `warnings`.
fn choose_peer(
    session: &Session,
    request: &ReviewRequest,
    lead: &Model,
    lenses: &[Lens],
    warnings: &mut Vec<String>,
) -> Result<PeerChoice> {
    let models = session.models();
    let chooser = PeerChooser { models: &models, registry: &request.registry, lead };
    // This comes first, so that an unknown `--peer` is an error even where no peer is needed.
    let mut choice = chooser.choose(request.peer.as_ref())?;
    if request.no_peer {
        return Ok(PeerChoice::Nobody("--no-peer was given".to_owned()));
    }
    if !lenses.iter().any(|lens| lens.goes_to_peer()) {
        return Ok(PeerChoice::Nobody("no lens that goes to a peer is active".to_owned()));
    }
    if let PeerChoice::Chosen(peer) = &mut choice {
        match chooser.model_override(peer) {
            Ok(model) => peer.model_override = model,
            Err(refusal) => warnings.push(refusal),
        }
    }
    Ok(choice)
}

/// The peer's jobs: one for each active lens that goes to a peer, and one for the whole document.
fn peer_shares(document: &Document, intake: &Intake) -> Vec<PeerShare> {
    let mut lenses = intake.lenses();
    lenses.retain(|lens| lens.goes_to_peer());
    lenses.push(Lens::WholeDoc);
    let share =
        |lens| PeerShare { lens, bytes: document.text_for(intake.document_type, lens).len() };
    lenses.into_iter().map(share).collect()
}

/// The git repository that `document` is in. One that holds the user's whole home is no project.
fn find_project(host: &Host, document: &Path) -> Option<ProjectLocation> {
    let dir = document.parent().unwrap_or(document);
    let source = match Git::find_any_version(host).and_then(|git| locate(&git, dir)) {
        Ok(source) => source,
        Err(error) => {
            tracing::debug!(code = ?error.code, "the document's repository was not found");
            return None;
        }
    };
    let holds_home = host.home().is_some_and(|home| home.starts_with(&source.root));
    if source.in_git && !holds_home { Some(source) } else { None }
}
