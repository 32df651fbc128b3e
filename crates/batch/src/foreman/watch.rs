//! A foreman beside a runner: when it is woken, and what becomes of its answer.

use std::collections::HashSet;
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use countersign_core::registry::Model;
use countersign_core::text::{list, name, shorten};
use countersign_core::{Code, Digest, Error, Result};
use countersign_ledger::Record;
use countersign_models::{Packet, Question};
use countersign_session::Progress;
use countersign_session::calls::{CallResult, RetryPolicy};
use jiff::Timestamp;

use super::helper::{Assignment, Helper};
use super::isolation::{Targets, other_user};
use super::ladder::{self, Ladder};
use super::question::ForemanBody;
use super::situation::Briefing;
use super::{Decision, Foremen, Incident, Step};
use crate::Campaign;
use crate::campaign::clean;
use crate::control::Effect;
use crate::event::{Attempt, Caller, Channel, Event};
use crate::sealed::Sealed;

/// For one campaign.
const MAX_CALLS: u64 = 200;
/// It is woken again this often during a pause that it may lift.
const REMINDER: Duration = Duration::from_secs(600);
/// The time between two wakings grows up to this.
const MAX_GAP_SECS: u64 = 300;
/// An answer that took longer would be about a campaign that has moved on.
const MAX_WAIT_SECS: u64 = 300;

/// A model that is to watch a campaign.
pub struct ForemanAssignment<'a> {
    pub foremen: &'a Foremen<'a>,
    pub model: Model,
    /// The user's overrides.
    pub vendors: toml::Table,
}

struct OpenQuestion {
    packet: Packet,
    report: Briefing,
    /// How often a person had acted when it was put.
    owner_acts: u64,
}

pub(crate) struct Watch<'a> {
    foremen: &'a Foremen<'a>,
    model: Model,
    ladder: Record<Ladder>,
    /// The step at the start, which it cannot rise above, and the step now.
    ceiling: Step,
    step: Step,
    helper: Option<Helper>,
    question: Option<OpenQuestion>,
    /// The state's `stirs` that it has been told of.
    told: u64,
    slow: HashSet<Attempt>,
    has_more: bool,
    woken: (Instant, u64),
}

impl<'a> Watch<'a> {
    /// An unattended foreman is probed first, and does not start unless every probe holds.
    pub(crate) fn start(
        appointment: ForemanAssignment<'a>,
        campaign: &mut Campaign,
        sealed: &Sealed,
    ) -> Result<Self> {
        let ForemanAssignment { foremen, model, vendors } = appointment;
        let (session, mut ladder) = (foremen.session, foremen.open()?);
        let (environment, standing) =
            (&session.environment, foremen.current(&mut ladder, &model, None)?);
        let user = standing
            .user
            .as_deref()
            .map(|name| other_user(name).map(|uid| (name, uid)))
            .transpose()?;
        let models = session.models();
        let mut variables = Vec::new();
        for name in
            model.adapter.env.iter().map(String::as_str).chain(models.key_variable(&model.adapter))
        {
            variables.extend(
                environment
                    .host
                    .export(name)?
                    .map(|value| (name.to_owned(), value.to_string_lossy().into())),
            );
        }
        let assignment = Assignment {
            model: model.clone(),
            vendors,
            variables,
            retry_policy: RetryPolicy {
                max_secs: session.retry_policy.max_secs.min(MAX_WAIT_SECS),
                ..session.retry_policy.clone()
            },
            hidden: if user.is_some() { Vec::new() } else { vec![campaign.dir.clone()] },
            no_sandbox: !campaign.state().plan().contained,
            targets: user.map(|_| Targets::of(campaign, sealed, &foremen.dir)).transpose()?,
        };
        let helper = Helper::start(environment, &assignment, user)?;
        if let Some((user, _)) = user {
            campaign.record(Event::Probed {
                user: user.into(),
                uid: helper.uid,
                probes: helper.probes.clone(),
            })?;
            let broken = helper.probes.iter().filter_map(|it| {
                Some(format!("it {} ({})", it.claim, it.broken_by.as_ref()?.display()))
            });
            let broken = list(broken, 8);
            if !broken.is_empty() || helper.probes.is_empty() {
                let hint = "Mend those rights; `countersign foreman setup` prints the usual steps. Or use --no-foreman.";
                return Err(Error::new(
                    Code::NotIsolated,
                    format!("for the user `{user}`, it is not true that {broken}"),
                    hint,
                ));
            }
        }
        let what = match (standing.step, user) {
            (Step::Exam, _) => {
                "it only practises, and nothing counts towards a promotion".to_owned()
            }
            (Step::Shadow, _) => "it proposes, and does not act".to_owned(),
            (_, None) => "it acts, and you judge each action afterwards".to_owned(),
            (_, Some((user, _))) => format!(
                "it acts, as the user {user}, for whom all {} probes hold",
                helper.probes.len()
            ),
        };
        (environment.progress)(Progress::Step(
            "foreman",
            format!("{} is on the step `{}`: {what}", model.id, name(&standing.step)),
        ));
        let (step, told, helper) = (standing.step, campaign.state().watch.heeded, Some(helper));
        Ok(Self {
            foremen,
            model,
            ladder,
            ceiling: step,
            step,
            helper,
            question: None,
            told,
            slow: HashSet::new(),
            has_more: false,
            woken: (Instant::now(), 0),
        })
    }

    pub(crate) fn acts(&self) -> bool {
        self.step >= Step::Limited && self.helper.is_some()
    }

    /// Takes an answer that has come, and wakes it if there is cause. `is_still` says that no shard
    /// is running or will. Gives whether the runner should stay for it.
    pub(crate) fn tend(&mut self, campaign: &mut Campaign, is_still: bool) -> Result<bool> {
        let environment = &campaign.session.environment;
        let Some(helper) = &mut self.helper else { return Ok(false) };
        match (helper.answers.try_recv(), helper.uid) {
            (Err(TryRecvError::Empty), _) if self.question.is_some() => return Ok(true),
            (Err(TryRecvError::Empty), _) => {}
            (Ok(exchanges), uid) if self.question.is_some() => {
                return self.answered(campaign, exchanges, uid).map(|()| true);
            }
            _ => {
                environment.warn(
                    "The foreman's process has ended. The campaign goes on without it.".into(),
                );
                self.helper = None;
                return Ok(false);
            }
        }
        let (state, now, (last, count)) = (campaign.state(), Timestamp::now(), self.woken);
        let is_liftable = self.step >= Step::Limited
            && state.pause.as_ref().is_some_and(|it| it.by.foreman_may_lift());
        let has_cause = state.watch.stirs > self.told.max(state.watch.heeded)
            || self.has_more
            || (is_liftable && last.elapsed() >= REMINDER)
            || state.slow(now).any(|(attempt, ..)| !self.slow.contains(&attempt));
        if !has_cause || (!is_still && last.elapsed().as_secs() < (count * count).min(MAX_GAP_SECS))
        {
            return Ok(false);
        } else if state.watch.wakes >= MAX_CALLS {
            environment.warn(format!(
                "The foreman has been called {MAX_CALLS} times. The campaign goes on without it."
            ));
            self.helper = None;
            return Ok(false);
        }
        (self.told, self.has_more, self.woken) =
            (state.watch.stirs, false, (Instant::now(), count + 1));
        self.slow = state.slow(now).map(|(attempt, ..)| attempt).collect();
        let report = state.briefing(now);
        let question = self.foremen.question(report.clone());
        let packet = question.packet(&state.plan().id);
        campaign.session.announce(&self.model, ForemanBody::PURPOSE);
        helper.send(packet.run(), &question);
        self.question = Some(OpenQuestion { packet, report, owner_acts: state.watch.owner_acts });
        Ok(true)
    }

    fn answered(
        &mut self,
        campaign: &mut Campaign,
        exchanges: Vec<CallResult>,
        uid: u32,
    ) -> Result<()> {
        let (session, Some(OpenQuestion { packet, report, owner_acts })) =
            (campaign.session, self.question.take())
        else {
            return Ok(());
        };
        let (mut reply, mut served) = (Ok(String::new()), Vec::new());
        for exchange in exchanges {
            let (call, said) =
                exchange.receipt(session, &campaign.shelf(), &Digest::of_document(&packet))?;
            (session.environment.progress)(Progress::Answered("foreman", &call));
            (reply, served) = (said, call.served_models.clone());
            campaign.record(Event::Called(call.into()))?;
        }
        let decision = match reply.and_then(|text| Decision::parse(&text, &report)) {
            Ok(decision) => decision,
            Err(error) if error.code == countersign_core::Code::KeyLeaked => {
                return Err(error.within("the supervision key has leaked"));
            }
            Err(error) => {
                session.environment.warn(format!(
                    "The foreman gave no decision: {}",
                    shorten(&error.message, 300)
                ));
                return Ok(());
            }
        };
        served.sort();
        let standing = self.foremen.current(&mut self.ladder, &self.model, Some(&served))?;
        self.step = if standing.step < self.ceiling { standing.step } else { self.ceiling };
        let (step, acts, model) = (self.step, standing.may_act(self.step), self.model.id.clone());
        let by = Caller { channel: Channel::Foreman, uid, name: model.to_string(), pid: None };
        let (dir, ladder) = (campaign.dir.clone(), &mut self.ladder);
        let (incident, ruled) = campaign.book.append(|group| {
            let (state, at) = (group.state(), group.at());
            let is_overtaken = state.watch.owner_acts != owner_acts;
            let request = decision.request().filter(|_| acts);
            let ruled = request.as_ref().map(|request| match state.rule(request, true, at) {
                Ok(effect) if effect != Effect::None && is_overtaken => {
                    Err("a person has acted since its report was made".to_owned())
                }
                ruled => ruled,
            });
            let effect =
                ruled.clone().and_then(Result::ok).filter(|effect| *effect != Effect::None);
            let proposed = Incident {
                model: model.clone(),
                step,
                campaign: dir,
                id: packet.run().clone(),
                at,
                report: report.clone(),
                decision: decision.clone(),
                effect,
            };
            let owner_did =
                state.watch.owner_did.clone().filter(|_| state.watch.owner_acts == owner_acts + 1);
            let incident = ladder.append(|rungs| {
                let incident = rungs.add(ladder::Event::Proposed(proposed.into()))?;
                if let Some(right) = owner_did {
                    let (approved, by) =
                        (decision.agrees_with(&right), Caller::here(Channel::Script));
                    rungs.add(ladder::Event::Judged {
                        incident,
                        approved,
                        right: Some(right),
                        reason: None,
                        by,
                    })?;
                }
                Ok(incident)
            })?;
            group.add(Event::Proposed {
                model,
                step,
                incident,
                decision: decision.clone(),
                acts: request.is_some(),
            })?;
            if let Some((request, ruled)) = request.zip(ruled.as_ref()) {
                group.add(request.entry(by, ruled, |text| clean(session, text)))?;
            }
            Ok((incident, ruled))
        })?;
        // One waking gives one action, and the report may have called for more.
        let others = report.failures.len() + report.slow.len() + report.prunable.len() > 1;
        self.has_more = matches!(ruled, Some(Ok(Effect::Requeue { .. } | Effect::Prune { .. })))
            && (others || report.failures.iter().any(|it| it.count > 1));
        // Its action counts as heeding all so far, though the report lacked what came meanwhile.
        self.has_more |= matches!(&ruled, Some(Ok(effect)) if *effect != Effect::None)
            && campaign.state().watch.stirs > self.told;
        let what = match ruled {
            None => format!("proposes {decision}"),
            Some(Ok(_)) => format!("chose {decision}"),
            Some(Err(why)) => format!("was refused {decision}, as {why}"),
        };
        (session.environment.progress)(Progress::Step(
            "foreman",
            format!("incident {incident}: it {what}\n{}", shorten(&decision.reason, 300)),
        ));
        Ok(())
    }
}
