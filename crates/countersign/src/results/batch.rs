//! The results of `batch list`, `supervise` and `foreman`. The other `batch` commands print the
//! library's own view and summary of a campaign.

use std::path::Path;

use countersign_batch::CampaignView;
use countersign_batch::foreman::Briefing;
use countersign_batch::foreman::{Decision, Examined, Incident, LadderStep, Standing};
use countersign_core::{Error, ModelId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::records::InvalidRecord;

/// The campaigns, the latest first.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CampaignListResult {
    pub(crate) campaigns: Vec<ListedCampaign>,
}

/// One campaign in a list.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum ListedCampaign {
    Valid(Box<CampaignView>),
    Invalid(InvalidRecord),
}

/// The answer to a control action, and the campaign after it.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SuperviseResult {
    pub(crate) accepted: bool,
    /// The entry of the ledger that records the request.
    pub(crate) entry: u64,
    pub(crate) refused: Option<Error>,
    #[serde(flatten)]
    pub(crate) campaign: CampaignView,
}

/// How far a foreman is trusted, and what it has done to earn that.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ForemanResult<'a> {
    model: &'a ModelId,
    step: &'a LadderStep,
    user: Option<&'a str>,
    exam: Option<&'a Examined>,
    judged: u64,
    right: u64,
    right_actions: u64,
    harmful: u64,
    unjudged_actions: u64,
    setback: Option<&'a str>,
    may_be_promoted: bool,
    lacks: Option<String>,
    /// The incidents that wait to be judged. Only `foreman status` lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) incidents: Option<Vec<IncidentView<'a>>>,
    /// Why it was not promoted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refused: Option<&'a Error>,
}

impl<'a> ForemanResult<'a> {
    pub(crate) fn new(model: &'a ModelId, standing: &'a Standing) -> Self {
        let lacks = standing.lacks();
        Self {
            model,
            step: &standing.step,
            user: standing.user.as_deref(),
            exam: standing.exam.as_ref(),
            judged: standing.judged,
            right: standing.right,
            right_actions: standing.right_actions,
            harmful: standing.harmful,
            unjudged_actions: standing.unjudged_actions,
            setback: standing.setback.as_deref(),
            may_be_promoted: lacks.is_none(),
            lacks,
            incidents: None,
            refused: None,
        }
    }
}

/// A foreman's decision, with what it was told.
#[derive(Serialize, JsonSchema)]
pub(crate) struct IncidentView<'a> {
    incident: u64,
    step: &'a LadderStep,
    campaign: &'a Path,
    #[schemars(with = "String")]
    at: Timestamp,
    report: &'a Briefing,
    decision: &'a Decision,
    carried_out: bool,
}

impl<'a> IncidentView<'a> {
    pub(crate) fn new(number: u64, incident: &'a Incident) -> Self {
        Self {
            incident: number,
            step: &incident.step,
            campaign: &incident.campaign,
            at: incident.at,
            report: &incident.report,
            decision: &incident.decision,
            carried_out: incident.was_carried_out(),
        }
    }
}

/// The user's decision that has been taken out of later exams.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ForemanForgetResult {
    pub(crate) forgotten: u64,
}

/// The steps that give a foreman an OS user of its own.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ForemanSetupResult {
    pub(crate) user: String,
    pub(crate) script: String,
}
