//! The ladder on the disk, and what an owner can do with it.

use std::path::PathBuf;

use countersign_core::adapter::Tools;
use countersign_core::registry::{Model, Privacy, Registry};
use countersign_core::text::{list, name};
use countersign_core::{Code, Digest, Error, ModelId, Result};
use countersign_ledger::{LEDGER, Record};
use countersign_models::Question;
use countersign_session::{Session, new_id};

use super::briefing::Lesson;
use super::fingerprint::fingerprint;
use super::isolation::other_user;
use super::ladder::{Event, Ladder, case_name};
use super::question::ForemanBody;
use super::{Decision, Incident, Standing, Step};
use crate::Campaign;
use crate::event::{self, Caller};

pub struct Foremen<'a> {
    pub session: &'a Session,
    /// The folder of the ladder's ledger.
    pub dir: PathBuf,
    /// The owner's addition to the prompt.
    pub instructions: Option<String>,
}

fn not_earned(message: String, hint: &str) -> Error {
    Error::new(Code::NotEarned, message, hint)
}

impl Foremen<'_> {
    /// The model of that id. With none, the local model that has come furthest.
    pub fn choose(&self, registry: &Registry, id: Option<&ModelId>) -> Result<Model> {
        let has_no_shell = |model: &&Model| {
            !model.is_manual()
                && (model.adapter.has_tools(Tools::Editor) || model.adapter.has_tools(Tools::None))
        };
        if let Some(id) = id {
            let hint = "Use a GGUF file, a chat API or a `command` adapter.";
            let refused = || {
                Error::invalid(
                    format!("`{id}` has tools of its own, and a foreman has no shell"),
                    hint,
                )
            };
            return Some(registry.get(id)?).filter(has_no_shell).cloned().ok_or_else(refused);
        }
        let is_local =
            |model: &&Model| self.session.models().privacy(model) == Some(Privacy::Local);
        let ladder = self.open()?;
        let rank = |model: &&Model| {
            ladder.state().standings.get(&model.id).map(|it| (it.step as u8, it.exam.is_some()))
        };
        let best =
            registry.models.iter().filter(has_no_shell).filter(is_local).rev().max_by_key(rank);
        best.cloned().ok_or_else(|| {
            let hint =
                "Add one with `countersign setup --gguf FILE`, or name another model by its id.";
            Error::invalid("your registry has no model that is known to be local", hint)
        })
    }

    pub(super) fn open(&self) -> Result<Record<Ladder>> {
        let keys = &self.session.keys;
        let ledger = self.dir.join(LEDGER);
        if !ledger.exists() {
            let created =
                Record::<Ladder>::create(&self.dir, &new_id()?, keys, &Event::LadderBegun);
            // Another process may have been first.
            if !ledger.exists() {
                created?;
            }
        }
        Record::open(&self.dir, keys)
    }

    /// The digest of all that shapes the answers of `model` as a foreman.
    pub(super) fn fingerprint(&self, model: &Model) -> Digest {
        fingerprint(model, ForemanBody::PROMPT, self.instructions.as_deref())
    }

    /// Starts it over if its entry or its prompt has changed since its exam, or if a call was
    /// `served` by another model.
    pub(super) fn current(
        &self,
        ladder: &mut Record<Ladder>,
        model: &Model,
        served: Option<&[String]>,
    ) -> Result<Standing> {
        let fingerprint = self.fingerprint(model);
        ladder.append(|group| {
            let standing = group.state().standing(&model.id);
            let why = match standing.fingerprint {
                Some(examined) if examined != fingerprint => {
                    Some("its model or its prompt has changed".to_owned())
                }
                Some(_) => served
                    .filter(|names| {
                        names.is_empty() != standing.served.is_empty()
                            || names.iter().any(|it| !standing.served.contains(it))
                    })
                    .map(|names| {
                        format!(
                            "it was examined as {}, and then served by {}",
                            list(&standing.served, 3),
                            list(names, 3)
                        )
                    }),
                None => None,
            };
            why.map(|why| group.add(Event::Restarted { model: model.id.clone(), why }))
                .transpose()?;
            Ok(group.state().standing(&model.id))
        })
    }

    pub fn standing(&self, model: &Model) -> Result<Standing> {
        self.current(&mut self.open()?, model, None)
    }

    /// Those that wait for the owner's word, by their numbers.
    pub fn incidents(&self) -> Result<Vec<(u64, Incident)>> {
        Ok(self.open()?.state().open.clone().into_iter().collect())
    }

    /// One step up, if it has earned that. The last step needs the `user` that it is to run as.
    pub fn promote(&self, model: &Model, user: Option<String>, by: Caller) -> Result<Standing> {
        let mut ladder = self.open()?;
        self.current(&mut ladder, model, None)?;
        ladder.append(|group| {
            let standing = group.state().standing(&model.id);
            if let Some(lack) = standing.lacks() {
                let message =
                    format!("`{}` stays on the step `{}`: {lack}", model.id, name(&standing.step));
                return Err(not_earned(
                    message,
                    "`countersign foreman status` shows what comes next.",
                ));
            }
            let to = [Step::Shadow, Step::Limited, Step::Unattended][standing.step as usize];
            if (to == Step::Unattended) != user.is_some() {
                let hint = "`countersign foreman setup` prints the steps that make one.";
                return Err(Error::invalid(
                    "--user goes with the step `unattended`, which needs it",
                    hint,
                ));
            }
            user.as_deref().map(other_user).transpose()?;
            group.add(Event::Moved { model: model.id.clone(), to, user, by })?;
            Ok(group.state().standing(&model.id))
        })
    }

    /// One step down. In shadow, its record starts again.
    pub fn demote(&self, model: &Model, by: Caller) -> Result<Standing> {
        self.open()?.append(|group| {
            let step = group.state().standing(&model.id).step;
            let to = [Step::Exam, Step::Exam, Step::Shadow, Step::Limited][step as usize];
            group.add(Event::Moved { model: model.id.clone(), to, user: None, by })?;
            Ok(group.state().standing(&model.id))
        })
    }

    /// The owner's word on an incident, and with a rejection what they would have done `instead`.
    pub fn judge(
        &self,
        number: u64,
        approved: bool,
        instead: Option<Decision>,
        reason: Option<String>,
        by: Caller,
    ) -> Result<(Incident, Standing)> {
        let (incident, standing) = self.open()?.append(|group| {
            let incident = group.state().open.get(&number).cloned().ok_or_else(|| {
                Error::invalid(
                    format!("no incident {number} is waiting"),
                    "`countersign foreman status` lists those that are.",
                )
            })?;
            let right = if approved {
                Some(incident.decision.clone())
            } else {
                instead.map(|it| it.tidied(&incident.report))
            };
            if right.as_ref().is_some_and(|it| !it.is_known()) {
                return Err(Error::invalid(
                    "that is none of the seven actions, nor `none`",
                    "Reject it, and name one with --instead.",
                ));
            }
            let reason = reason.map(|text| crate::campaign::clean(self.session, &text));
            group.add(Event::Judged {
                incident: number,
                approved,
                right,
                reason,
                by: by.clone(),
            })?;
            let standing = group.state().standing(&incident.model);
            Ok((incident, standing))
        })?;
        let undoes = incident.effect.filter(|_| !approved);
        let event = event::Event::Judged { by, incident: number, approved, undoes };
        let recorded =
            Campaign::open(self.session, &incident.campaign).and_then(
                |mut campaign| match campaign.state().plan().id == incident.id {
                    true => campaign.record(event),
                    false => Err(Error::invalid(
                        "its folder holds another campaign now",
                        "Nothing needs mending.",
                    )),
                },
            );
        if let Err(error) = recorded {
            self.session.environment.warn(format!(
                "This is not recorded in its campaign, and undoes nothing there: {error}"
            ));
        }
        Ok((incident, standing))
    }

    /// Takes one of the owner's decisions out of later exams.
    pub fn forget(&self, case: u64, by: Caller) -> Result<()> {
        self.open()?.append(|group| {
            if !group.state().history.iter().any(|it| it.name == case_name(case)) {
                let hint = "An exam gives the number of each, as in `your decision 12`.";
                return Err(Error::invalid(format!("your history has no decision {case}"), hint));
            }
            group.add(Event::Forgotten { case, by }).map(drop)
        })
    }

    /// Compares the owner's decision with the proposal that was waiting, or else keeps it for exams.
    pub(crate) fn learn(
        &self,
        Lesson { report, decision, proposal }: Lesson,
        by: Caller,
    ) -> Result<()> {
        self.open()?.append(|group| {
            let proposed =
                proposal.and_then(|number| Some((number, group.state().open.get(&number)?)));
            let event = match proposed {
                Some((incident, it)) => {
                    let approved = it.decision.agrees_with(&decision);
                    Event::Judged { incident, approved, right: Some(decision), reason: None, by }
                }
                None => Event::Learnt { report, right: decision, by },
            };
            group.add(event).map(drop)
        })
    }
}
