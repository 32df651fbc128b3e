//! The steps in handling a foreman's answer: its calls are recorded, its request is decided, and it
//! becomes an incident on the ladder.

use countersign_core::text::shorten;
use countersign_core::{Code, Digest, Result};
use countersign_ledger::Record;
use countersign_models::Packet;
use countersign_session::Progress;
use countersign_session::calls::CallResult;

use super::decision::Decision;
use super::ladder::{Incident, Ladder, LadderEvent};
use super::situation::Briefing;
use crate::action::{ControlEffect, ControlRequest};
use crate::campaign::Campaign;
use crate::control::{OrRefusal, decide_for_foreman};
use crate::event::{Caller, CampaignEvent, Channel};
use crate::state::CampaignState;

/// A question that the helper has been sent, and has not answered yet.
pub(super) struct OpenQuestion {
    pub(super) packet: Packet,
    pub(super) report: Briefing,
    /// How often a person had acted when the question was sent.
    pub(super) owner_acts: u64,
}

impl OpenQuestion {
    /// Records each call in the campaign. Returns the decision in the last reply with the sorted
    /// names of the models that served it, or `None` if the foreman gave no decision.
    pub(super) fn record_calls(
        &self,
        campaign: &mut Campaign,
        calls: Vec<CallResult>,
    ) -> Result<Option<(Decision, Vec<String>)>> {
        let session = campaign.session;
        let digest = Digest::of_document(&self.packet);
        let mut last_reply = Ok(String::new());
        let mut served = Vec::new();
        for result in calls {
            let (call, reply) = result.receipt(session, &campaign.blob_dir(), &digest)?;
            (session.environment.progress)(Progress::Answered("foreman", &call));
            last_reply = reply;
            served = call.served_models.clone();
            campaign.record(CampaignEvent::Called(call.into()))?;
        }
        served.sort();
        match last_reply.and_then(|text| Decision::parse(&text, &self.report)) {
            Ok(decision) => Ok(Some((decision, served))),
            Err(error) if error.code == Code::KeyLeaked => {
                Err(error.within("the supervision key has leaked"))
            }
            Err(error) => {
                let why = shorten(&error.message, 300);
                session.environment.warn(format!("The foreman gave no decision: {why}"));
                Ok(None)
            }
        }
    }

    /// The effect of the foreman's request, which is refused if its report is out of date.
    pub(super) fn decide(
        &self,
        state: &CampaignState,
        request: &ControlRequest,
        now: jiff::Timestamp,
    ) -> OrRefusal<ControlEffect> {
        let effect = decide_for_foreman(state, request, now)?;
        if effect != ControlEffect::None && state.watch.owner_acts != self.owner_acts {
            return Err("a person has acted since its report was made".to_owned());
        }
        Ok(effect)
    }

    /// Adds `incident` to the ladder, and returns its number. If the owner has acted exactly once
    /// since the question was sent, they have answered the same report, which judges the incident.
    pub(super) fn record_incident(
        &self,
        ladder: &mut Record<Ladder>,
        state: &CampaignState,
        incident: Incident,
    ) -> Result<u64> {
        let decision = incident.decision.clone();
        ladder.append(|group| {
            let number = group.add(LadderEvent::Proposed(incident.into()))?;
            if state.watch.owner_acts == self.owner_acts + 1
                && let Some(right) = &state.watch.owner_did
            {
                group.add(LadderEvent::Judged {
                    incident: number,
                    approved: decision.agrees_with(right),
                    right: Some(right.clone()),
                    reason: None,
                    by: Caller::here(Channel::Script),
                })?;
            }
            Ok(number)
        })
    }
}
