//! The ladder on the disk, and what an owner can do with it.

use std::path::PathBuf;

use countersign_core::adapter::Tools;
use countersign_core::registry::{Model, Privacy, Registry};
use countersign_core::text::{list, name};
use countersign_core::{Code, Digest, Error, ModelId, Result};
use countersign_ledger::{LEDGER, Record};
use countersign_models::Question;
use countersign_session::{Session, new_id};

use super::briefing::OwnerDecision;
use super::decision::Decision;
use super::fingerprint::fingerprint;
use super::isolation::ForemanUser;
use super::ladder::{Incident, Ladder, LadderEvent, Standing, case_name};
use super::ladder_step::LadderStep;
use super::question::ForemanQuestion;
use crate::campaign::{Campaign, redact};
use crate::event::{Caller, CampaignEvent};

/// The user's foremen: their ladder, and the commands that read and change it.
pub struct Foremen<'a> {
    pub session: &'a Session,
    /// The folder of the ladder's ledger.
    pub dir: PathBuf,
    /// The owner's addition to the prompt.
    pub instructions: Option<String>,
}

/// What the owner says of an incident.
pub enum Judgement {
    Approve,
    Reject {
        /// What the owner would have done, if they say.
        instead: Option<Decision>,
        reason: Option<String>,
    },
}

/// Why a foreman must start over, if it is no longer the one that was examined. `served` names the
/// models that have just answered for it, if it has just been called.
fn reason_to_restart(
    standing: &Standing,
    fingerprint: &Digest,
    served: Option<&[String]>,
) -> Option<String> {
    if standing.fingerprint.as_ref()? != fingerprint {
        return Some("its model or its prompt has changed".to_owned());
    }
    let served = served?;
    let is_same_model = served.is_empty() == standing.served.is_empty()
        && served.iter().all(|name| standing.served.contains(name));
    if is_same_model {
        return None;
    }
    Some(format!(
        "it was examined as {}, and then served by {}",
        list(&standing.served, 3),
        list(served, 3)
    ))
}

impl Foremen<'_> {
    /// The model of that id. With none, the local model that has come furthest.
    pub fn choose(&self, registry: &Registry, id: Option<&ModelId>) -> Result<Model> {
        let has_no_shell = |model: &&Model| {
            !model.is_manual()
                && (model.adapter.has_tools(Tools::Editor) || model.adapter.has_tools(Tools::None))
        };
        if let Some(id) = id {
            let model = registry.get(id)?;
            if !has_no_shell(&model) {
                return Err(Error::invalid(
                    format!("`{id}` has tools of its own, and a foreman has no shell"),
                    "Use a GGUF file, a chat API or a `command` adapter.",
                ));
            }
            return Ok(model.clone());
        }
        let is_local =
            |model: &&Model| self.session.models().privacy(model) == Some(Privacy::Local);
        let ladder = self.open()?;
        let rank = |model: &&Model| {
            ladder
                .state()
                .standings
                .get(&model.id)
                .map(|standing| (standing.step as u8, standing.exam.is_some()))
        };
        let best =
            registry.models.iter().filter(has_no_shell).filter(is_local).rev().max_by_key(rank);
        best.cloned().ok_or_else(|| {
            let hint =
                "Add one with `countersign setup --gguf FILE`, or name another model by its id.";
            Error::invalid("your registry has no model that is known to be local", hint)
        })
    }

    /// Opens the ladder, and creates it at its first use.
    pub(super) fn open(&self) -> Result<Record<Ladder>> {
        let keys = &self.session.keys;
        let ledger = self.dir.join(LEDGER);
        if !ledger.exists() {
            let created =
                Record::<Ladder>::create(&self.dir, &new_id()?, keys, &LadderEvent::LadderBegun);
            // Another process may have been first.
            if !ledger.exists() {
                created?;
            }
        }
        Record::open(&self.dir, keys)
    }

    /// The digest of all that shapes the answers of `model` as a foreman.
    pub(super) fn fingerprint(&self, model: &Model) -> Digest {
        fingerprint(model, ForemanQuestion::PROMPT, self.instructions.as_deref())
    }

    /// The standing of `model`, after it has been started over if its entry or its prompt has
    /// changed since its exam, or if a call was `served` by another model.
    pub(super) fn verified_standing(
        &self,
        ladder: &mut Record<Ladder>,
        model: &Model,
        served: Option<&[String]>,
    ) -> Result<Standing> {
        let fingerprint = self.fingerprint(model);
        ladder.append(|group| {
            let standing = group.state().standing(&model.id);
            if let Some(why) = reason_to_restart(&standing, &fingerprint, served) {
                group.add(LadderEvent::Restarted { model: model.id.clone(), why })?;
            }
            Ok(group.state().standing(&model.id))
        })
    }

    pub fn standing(&self, model: &Model) -> Result<Standing> {
        self.verified_standing(&mut self.open()?, model, None)
    }

    /// The incidents that wait for the owner's judgement, each with its number.
    pub fn incidents(&self) -> Result<Vec<(u64, Incident)>> {
        Ok(self.open()?.state().open.clone().into_iter().collect())
    }

    /// Moves a foreman one step up, if it has earned that. The last step needs the `user` to run
    /// as.
    pub fn promote(&self, model: &Model, user: Option<String>, by: Caller) -> Result<Standing> {
        let mut ladder = self.open()?;
        self.verified_standing(&mut ladder, model, None)?;
        ladder.append(|group| {
            let standing = group.state().standing(&model.id);
            if let Some(lack) = standing.lacks() {
                let message =
                    format!("`{}` stays on the step `{}`: {lack}", model.id, name(&standing.step));
                return Err(Error::new(
                    Code::NotEarned,
                    message,
                    "`countersign foreman status` shows what comes next.",
                ));
            }
            let to = match standing.step {
                LadderStep::Exam => LadderStep::Shadow,
                LadderStep::Shadow => LadderStep::Limited,
                LadderStep::Limited | LadderStep::Unattended => LadderStep::Unattended,
            };
            if (to == LadderStep::Unattended) != user.is_some() {
                let hint = "`countersign foreman setup` prints the steps that make one.";
                return Err(Error::invalid(
                    "--user goes with the step `unattended`, which needs it",
                    hint,
                ));
            }
            if let Some(user) = &user {
                ForemanUser::find(user)?;
            }
            group.add(LadderEvent::Moved { model: model.id.clone(), to, user, by })?;
            Ok(group.state().standing(&model.id))
        })
    }

    /// Moves a foreman one step down, where its counts start again.
    pub fn demote(&self, model: &Model, by: Caller) -> Result<Standing> {
        self.open()?.append(|group| {
            let step = group.state().standing(&model.id).step;
            let to = match step {
                LadderStep::Exam | LadderStep::Shadow => LadderStep::Exam,
                LadderStep::Limited => LadderStep::Shadow,
                LadderStep::Unattended => LadderStep::Limited,
            };
            group.add(LadderEvent::Moved { model: model.id.clone(), to, user: None, by })?;
            Ok(group.state().standing(&model.id))
        })
    }

    /// Records the owner's judgement of an incident. The entry in the incident's campaign undoes a
    /// rejected action.
    pub fn judge(
        &self,
        number: u64,
        judgement: Judgement,
        by: Caller,
    ) -> Result<(Incident, Standing)> {
        let approved = matches!(judgement, Judgement::Approve);
        let (incident, standing) = self.open()?.append(|group| {
            let Some(incident) = group.state().open.get(&number).cloned() else {
                return Err(Error::invalid(
                    format!("no incident {number} is waiting"),
                    "`countersign foreman status` lists those that are.",
                ));
            };
            let (right, reason) = match judgement {
                Judgement::Approve => (Some(incident.decision.clone()), None),
                Judgement::Reject { instead, reason } => {
                    (instead.map(|decision| decision.normalized(&incident.report)), reason)
                }
            };
            if right.as_ref().is_some_and(|decision| !decision.is_known()) {
                return Err(Error::invalid(
                    "that is none of the seven actions, nor `none`",
                    "Reject it, and name one with --instead.",
                ));
            }
            let reason = reason.map(|text| redact(self.session, &text));
            group.add(LadderEvent::Judged {
                incident: number,
                approved,
                right,
                reason,
                by: by.clone(),
            })?;
            let standing = group.state().standing(&incident.model);
            Ok((incident, standing))
        })?;
        let undoes = if approved { None } else { incident.effect };
        let event = CampaignEvent::Judged { by, incident: number, approved, undoes };
        if let Err(error) = self.record_in_campaign(&incident, event) {
            self.session.environment.warn(format!(
                "This is not recorded in its campaign, and undoes nothing there: {error}"
            ));
        }
        Ok((incident, standing))
    }

    fn record_in_campaign(&self, incident: &Incident, event: CampaignEvent) -> Result<()> {
        let mut campaign = Campaign::open(self.session, &incident.campaign)?;
        if campaign.state().plan().id != incident.id {
            return Err(Error::invalid(
                "its folder holds another campaign now",
                "Nothing needs fixing.",
            ));
        }
        campaign.record(event)?;
        Ok(())
    }

    /// Takes one of the owner's decisions out of later exams.
    pub fn forget(&self, case: u64, by: Caller) -> Result<()> {
        self.open()?.append(|group| {
            if !group.state().history.iter().any(|kept| kept.name == case_name(case)) {
                let hint = "An exam gives the number of each, as in `your decision 12`.";
                return Err(Error::invalid(format!("your history has no decision {case}"), hint));
            }
            group.add(LadderEvent::Forgotten { case, by }).map(drop)
        })
    }

    /// Compares the owner's decision with the proposal that was waiting, or else keeps it for
    /// exams.
    pub(crate) fn learn(
        &self,
        OwnerDecision { report, decision, proposal }: OwnerDecision,
        by: Caller,
    ) -> Result<()> {
        self.open()?.append(|group| {
            let proposed =
                proposal.and_then(|number| Some((number, group.state().open.get(&number)?)));
            let event = match proposed {
                Some((incident, proposed)) => {
                    let approved = proposed.decision.agrees_with(&decision);
                    LadderEvent::Judged {
                        incident,
                        approved,
                        right: Some(decision),
                        reason: None,
                        by,
                    }
                }
                None => LadderEvent::Learnt { report, right: decision, by },
            };
            group.add(event).map(drop)
        })
    }
}
