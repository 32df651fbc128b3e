//! Counts what came back from each reviewer, and says what is known of who served it.

use std::path::PathBuf;

use countersign_core::adapter::AdapterConfig;
use countersign_core::identity::Call;
use countersign_core::registry::Model;
use countersign_core::text::{document, list, name, shorten};
use countersign_core::{Code, Result, RunId};
use countersign_models::{are_independent, attested_family};
use countersign_session::jobs::JobState;
use serde_json::{Value, json};

use super::Prepared;
use super::lens::Lens;
use super::outcome::{Aside, Counts, Coverage, Finding, Outcome, Status};
use super::reading::{Located, Reading, Reviewer, Side};

const MOST_ASIDES: usize = 20;

/// How one lens ended.
pub(super) struct Heard {
    lens: Lens,
    pub(super) state: JobState,
    /// Its last call.
    call: Option<Call>,
    reading: Result<Reading>,
}

impl Heard {
    pub(super) fn new(lens: Lens, call: Option<Call>, reading: Result<Reading>) -> Self {
        let state = match &reading {
            Ok(_) => JobState::Done,
            Err(error) if error.code == Code::Timeout => JobState::Timeout,
            Err(_) => JobState::Failed,
        };
        Self { lens, state, call, reading }
    }

    fn served(&self) -> &[String] {
        self.call.as_ref().map_or(&[], |call| &call.served_models)
    }

    /// `model` as it was last asked, which an override may have changed.
    fn asked(&self, model: &Model) -> Model {
        let requested = self.call.as_ref().map_or(&model.adapter.model, |it| &it.requested_model);
        Model {
            adapter: AdapterConfig { model: requested.clone(), ..model.adapter.clone() },
            ..model.clone()
        }
    }
}

pub(super) struct Tally<'a> {
    prepared: &'a Prepared<'a>,
    pub(super) found: Vec<Located>,
    coverage: Vec<Coverage>,
    risks: Vec<Aside>,
    questions: Vec<Aside>,
    /// The receipt of each of the lead's lenses that answered.
    lead_receipts: Vec<Vec<String>>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(prepared: &'a Prepared) -> Self {
        let (found, coverage, risks, questions, lead_receipts) = Default::default();
        Self { prepared, found, coverage, risks, questions, lead_receipts }
    }

    pub(super) fn add_lead(&mut self, heard: Heard) {
        let lead = &self.prepared.plan.lead;
        self.lead_receipts.extend(heard.reading.is_ok().then(|| heard.served().to_vec()));
        self.add(
            Reviewer { name: heard.lens.to_string(), lens: heard.lens, side: Side::Lead },
            lead,
            None,
            &heard,
        );
    }

    /// Comes after all of the lead's. Gives the file that holds the reply, with its contents.
    pub(super) fn add_peer(&mut self, job: RunId, mut heard: Heard) -> Option<(PathBuf, String)> {
        let peer = self.prepared.plan.peer.as_ref()?;
        let model = heard.asked(&peer.model);
        let (models, lead) = (self.prepared.session.models(), &self.prepared.plan.lead);
        let family = attested_family(&models, &model, heard.served());
        let differs =
            |leads: &Vec<String>| are_independent(&models, (lead, leads), (&model, heard.served()));
        let is_independent = heard.reading.is_ok()
            && !self.lead_receipts.is_empty()
            && self.lead_receipts.iter().all(differs);
        heard.reading.iter_mut().for_each(Reading::lower);
        let reviewer = format!("{}-{}", heard.lens, peer.target);
        let side = Side::Peer { is_independent };
        self.add(
            Reviewer { name: reviewer.clone(), lens: heard.lens, side },
            &model,
            Some(job),
            &heard,
        );
        let reading = heard.reading.as_ref().ok()?;
        let reply = json!({
            "reviewer": reviewer,
            "findings": reading.findings,
            "residual_risks": reading.residual_risks,
            "deferred_questions": reading.deferred_questions,
            "cross_model_route": peer.route,
            "cross_model_target": peer.target,
            "cross_model_harness": model.adapter.kind,
            "serving_family": family.as_deref().unwrap_or("unknown"),
            "independence_verified": is_independent,
            "model_requested": model.adapter.model.as_deref().unwrap_or("auto"),
            "model_actual": Some(heard.served().join(", ")).filter(|it| !it.is_empty()).unwrap_or("unverified".into()),
            "effort_requested": model.adapter.effort.as_deref().unwrap_or("unverified"),
        });
        let file = reviewer.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        Some((format!("{file}.json").into(), document(&reply)))
    }

    fn add(&mut self, reviewer: Reviewer, model: &Model, job: Option<RunId>, heard: &Heard) {
        let mut counts = Counts::default();
        if let Ok(reading) = &heard.reading {
            let (kept, sifted) = reading.sift(&reviewer, &self.prepared.document);
            counts = sifted;
            self.found.extend(kept);
            self.risks.extend(asides(&reviewer, &reading.residual_risks));
            self.questions.extend(asides(&reviewer, &reading.deferred_questions));
        }
        let requested = model.adapter.model.as_deref().unwrap_or("its default model");
        self.coverage.push(Coverage {
            lens: heard.lens,
            peer: reviewer.side != Side::Lead,
            state: heard.state,
            model: model.id.clone(),
            job,
            receipt: match heard.served() {
                [] => format!("requested {requested}; serving model unverified on this route"),
                served => format!("requested {requested}; served by {}", list(served, 3)),
            },
            independence_verified: reviewer.side == Side::Peer { is_independent: true },
            counts,
            error: heard.reading.as_ref().err().map(|error| shorten(&error.message, 600)),
            reviewer: reviewer.name,
        });
    }

    pub(super) fn outcome(
        self,
        findings: Vec<Finding>,
        suppressed: Vec<String>,
        fixes_not_landed: Vec<String>,
        notes: Vec<String>,
    ) -> Outcome {
        let is_whole = self.coverage.iter().all(|it| it.peer || it.state == JobState::Done);
        Outcome {
            status: if is_whole { Status::Complete } else { Status::Incomplete },
            findings,
            peer_jobs: self.coverage.iter().filter(|it| it.peer).map(|it| it.lens).collect(),
            cross_model: format!("cross-model pass: {}", self.pass()),
            coverage: self.coverage,
            residual_risks: self.risks,
            deferred_questions: self.questions,
            suppressed,
            fixes_not_landed,
            notes,
        }
    }

    fn pass(&self) -> String {
        let (plan, jobs) = (&self.prepared.plan, || self.coverage.iter().filter(|it| it.peer));
        let Some(peer) = plan.peer.as_ref().filter(|_| jobs().count() > 0) else {
            return format!(
                "not run ({})",
                plan.no_peer_reason.as_deref().unwrap_or("no job started")
            );
        };
        let (done, lost): (Vec<_>, Vec<_>) = jobs().partition(|it| it.state == JobState::Done);
        let standing = match done.iter().filter(|it| it.independence_verified).count() {
            _ if done.is_empty() => "",
            0 => {
                "; its family is not attested to differ from the lead's, so its agreement promotes nothing"
            }
            verified if verified == done.len() => "; independent, as both families are attested",
            _ => "; only some of its answers are attested to be of another family",
        };
        let lost = lost.iter().map(|it| format!("; {}: {}", it.lens, name(&it.state)));
        format!(
            "{} answered {} of {} jobs{standing}{}",
            peer.target,
            done.len(),
            jobs().count(),
            lost.collect::<String>()
        )
    }
}

fn asides(reviewer: &Reviewer, said: &[Value]) -> impl Iterator<Item = Aside> {
    let texts = said.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty());
    texts
        .take(MOST_ASIDES)
        .map(|text| Aside { reviewer: reviewer.name.clone(), text: shorten(text, 1000) })
}
