//! A foreman beside a runner: when it is woken, and what becomes of its answer.

use std::collections::HashSet;
use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use countersign_core::registry::Model;
use countersign_core::text::{list, name, shorten};
use countersign_core::{Code, Error, Result};
use countersign_ledger::Record;
use countersign_models::Question;
use countersign_session::calls::{CallResult, RetryPolicy};
use countersign_session::{Progress, Session};
use jiff::Timestamp;

use super::answer::OpenQuestion;
use super::briefing::{briefing, slow_attempts};
use super::decision::Decision;
use super::helper::{Helper, HelperConfig};
use super::isolation::{ForemanUser, ProbeTargets};
use super::ladder::{Incident, Ladder};
use super::ladder_step::LadderStep;
use super::question::ForemanQuestion;
use super::situation::Briefing;
use super::store::Foremen;
use crate::action::{ControlEffect, ControlRequest};
use crate::campaign::{Campaign, redact};
use crate::control::{OrRefusal, entry_for_request};
use crate::event::{Attempt, Caller, CampaignEvent, Channel};
use crate::sealed::Sealed;
use crate::state::CampaignState;

/// The most calls to a foreman in one campaign.
const MAX_CALLS: u64 = 200;
/// A foreman is woken again this often during a pause that it may lift.
const REMINDER: Duration = Duration::from_secs(600);
/// The time between two wakings grows up to this.
const MAX_GAP_SECS: u64 = 300;
/// An answer that took longer would be about a campaign that has moved on.
const MAX_WAIT_SECS: u64 = 300;

/// A model that is to watch a campaign.
pub struct ForemanAssignment<'a> {
    pub foremen: &'a Foremen<'a>,
    pub model: Model,
    /// The user's overrides of the vendors' settings.
    pub vendors: toml::Table,
}

/// What the runner is doing when it polls the foreman.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunnerActivity {
    Working,
    /// No shard is running or will be launched, so a waking is not put off.
    Idle,
}

/// The runner's side of a foreman.
pub(crate) struct ForemanWatcher<'a> {
    foremen: &'a Foremen<'a>,
    model: Model,
    ladder: Record<Ladder>,
    /// The step at the start, above which the foreman cannot rise until the runner starts again.
    highest_step: LadderStep,
    step: LadderStep,
    /// This is `None` once the campaign goes on without a foreman.
    helper: Option<Helper>,
    question: Option<OpenQuestion>,
    /// The state's `wake_causes`, and the slow attempts, as of the last report.
    reported_causes: u64,
    reported_slow: HashSet<Attempt>,
    /// The last answer may have left trouble that calls for another action.
    has_more_to_do: bool,
    last_waking: Instant,
    wakings: u64,
}

impl<'a> ForemanWatcher<'a> {
    /// Starts the helper. An unattended foreman does not start unless every probe holds.
    pub(crate) fn start(
        assignment: ForemanAssignment<'a>,
        campaign: &mut Campaign,
        sealed: &Sealed,
    ) -> Result<Self> {
        let ForemanAssignment { foremen, model, vendors } = assignment;
        let session = foremen.session;
        let mut ladder = foremen.open()?;
        let standing = foremen.verified_standing(&mut ladder, &model, None)?;
        let user = standing.user.as_deref().map(ForemanUser::find).transpose()?;
        let mut config = HelperConfig {
            model: model.clone(),
            vendors,
            variables: adapter_variables(session, &model)?,
            retry_policy: RetryPolicy {
                max_secs: session.retry_policy.max_secs.min(MAX_WAIT_SECS),
                ..session.retry_policy.clone()
            },
            hidden: Vec::new(),
            no_sandbox: !campaign.state().plan().contained,
            targets: None,
        };
        // Another user is kept from the campaign by the rights on its files, which are probed.
        if user.is_some() {
            config.targets = Some(ProbeTargets::of(campaign, sealed, &foremen.dir)?);
        } else {
            config.hidden.push(campaign.dir.clone());
        }
        let helper = Helper::start(&session.environment, &config, user.as_ref())?;
        if let Some(user) = &user {
            check_probes(campaign, &user.name, &helper)?;
        }

        let step = standing.step;
        let role = match (step, &user) {
            (LadderStep::Exam, _) => {
                "it only practises, and nothing counts towards a promotion".to_owned()
            }
            (LadderStep::Shadow, _) => "it proposes, and does not act".to_owned(),
            (_, None) => "it acts, and you judge each action afterwards".to_owned(),
            (_, Some(user)) => format!(
                "it acts, as the user {}, for whom all {} probes hold",
                user.name,
                helper.probes.len()
            ),
        };
        let message = format!("{} is on the step `{}`: {role}", model.id, name(&step));
        (session.environment.progress)(Progress::Step("foreman", message));
        Ok(Self {
            foremen,
            model,
            ladder,
            highest_step: step,
            step,
            helper: Some(helper),
            question: None,
            reported_causes: campaign.state().watch.handled_causes,
            reported_slow: HashSet::new(),
            has_more_to_do: false,
            last_waking: Instant::now(),
            wakings: 0,
        })
    }

    /// Whether the foreman is still there, on a step where it acts.
    pub(crate) fn acts(&self) -> bool {
        self.step >= LadderStep::Limited && self.helper.is_some()
    }

    /// Handles an answer that has come, or wakes the foreman if there is cause. It never waits, and
    /// returns whether the runner should stay for the foreman.
    pub(crate) fn poll(
        &mut self,
        campaign: &mut Campaign,
        activity: RunnerActivity,
    ) -> Result<bool> {
        let environment = &campaign.session.environment;
        let Some(helper) = &self.helper else { return Ok(false) };
        let uid = helper.uid;
        match helper.answers.try_recv() {
            Err(TryRecvError::Empty) if self.question.is_some() => return Ok(true),
            Err(TryRecvError::Empty) => {}
            Ok(calls) if self.question.is_some() => {
                self.handle_answer(campaign, calls, uid)?;
                return Ok(true);
            }
            // The helper has gone, or has answered what nobody asked.
            _ => {
                environment.warn(
                    "The foreman's process has ended. The campaign goes on without it.".into(),
                );
                self.helper = None;
                return Ok(false);
            }
        }
        let now = Timestamp::now();
        let gap_secs = (self.wakings * self.wakings).min(MAX_GAP_SECS);
        let is_too_soon =
            activity == RunnerActivity::Working && self.last_waking.elapsed().as_secs() < gap_secs;
        if is_too_soon || !self.has_cause_to_wake(campaign.state(), now) {
            return Ok(false);
        }
        if campaign.state().watch.wakes >= MAX_CALLS {
            environment.warn(format!(
                "The foreman has been called {MAX_CALLS} times. The campaign goes on without it."
            ));
            self.helper = None;
            return Ok(false);
        }
        self.wake(campaign, now);
        Ok(true)
    }

    fn has_cause_to_wake(&self, state: &CampaignState, now: Timestamp) -> bool {
        let may_lift_pause = self.step >= LadderStep::Limited
            && state.pause.as_ref().is_some_and(|pause| pause.by.foreman_may_lift());
        state.watch.wake_causes > self.reported_causes.max(state.watch.handled_causes)
            || self.has_more_to_do
            || (may_lift_pause && self.last_waking.elapsed() >= REMINDER)
            || slow_attempts(state, now).any(|slow| !self.reported_slow.contains(&slow.attempt))
    }

    /// Sends the helper a report on the campaign.
    fn wake(&mut self, campaign: &Campaign, now: Timestamp) {
        let Some(helper) = &mut self.helper else { return };
        let state = campaign.state();
        self.reported_causes = state.watch.wake_causes;
        self.reported_slow = slow_attempts(state, now).map(|slow| slow.attempt).collect();
        self.has_more_to_do = false;
        self.last_waking = Instant::now();
        self.wakings += 1;

        let report = briefing(state, now);
        let question = self.foremen.question(report.clone());
        let packet = question.packet(&state.plan().id);
        campaign.session.announce(&self.model, ForemanQuestion::PURPOSE);
        helper.send(packet.run(), &question);
        self.question = Some(OpenQuestion { packet, report, owner_acts: state.watch.owner_acts });
    }

    /// Records the answer to the open question. `uid` is the user that the helper runs as.
    fn handle_answer(
        &mut self,
        campaign: &mut Campaign,
        calls: Vec<CallResult>,
        uid: u32,
    ) -> Result<()> {
        let Some(question) = self.question.take() else { return Ok(()) };
        let Some((decision, served)) = question.record_calls(campaign, calls)? else {
            return Ok(());
        };
        // The foreman may have lost a step since its last answer.
        let standing =
            self.foremen.verified_standing(&mut self.ladder, &self.model, Some(&served))?;
        self.step =
            if standing.step < self.highest_step { standing.step } else { self.highest_step };
        let request = if standing.may_act(self.step) { decision.request() } else { None };
        let (incident, decided) =
            self.record_decision(campaign, &question, &decision, request, uid)?;

        self.has_more_to_do = match &decided {
            Some(Ok(effect)) => self.leaves_trouble(*effect, &question.report, campaign.state()),
            _ => false,
        };
        let what = match decided {
            None => format!("proposes {decision}"),
            Some(Ok(_)) => format!("chose {decision}"),
            Some(Err(why)) => format!("was refused {decision}, as {why}"),
        };
        let message = format!("incident {incident}: it {what}\n{}", shorten(&decision.reason, 300));
        (campaign.session.environment.progress)(Progress::Step("foreman", message));
        Ok(())
    }

    /// Records a decision on the ladder and in the campaign, all under the campaign's lock. Returns
    /// the incident's number, and what became of `request` if the decision was made one.
    fn record_decision(
        &mut self,
        campaign: &mut Campaign,
        question: &OpenQuestion,
        decision: &Decision,
        request: Option<ControlRequest>,
        uid: u32,
    ) -> Result<(u64, Option<OrRefusal<ControlEffect>>)> {
        let session = campaign.session;
        let dir = campaign.dir.clone();
        let model = &self.model.id;
        campaign.ledger.append(|group| {
            let at = group.at();
            let decided =
                request.as_ref().map(|request| question.decide(group.state(), request, at));
            let effect = match &decided {
                Some(Ok(effect)) if *effect != ControlEffect::None => Some(*effect),
                _ => None,
            };
            let incident = Incident {
                model: model.clone(),
                step: self.step,
                campaign: dir,
                id: question.packet.run().clone(),
                at,
                report: question.report.clone(),
                decision: decision.clone(),
                effect,
            };
            let number = question.record_incident(&mut self.ladder, group.state(), incident)?;
            group.add(CampaignEvent::Proposed {
                model: model.clone(),
                step: self.step,
                incident: number,
                decision: decision.clone(),
                acts: request.is_some(),
            })?;
            if let Some(request) = &request
                && let Some(decided) = &decided
            {
                let by =
                    Caller { channel: Channel::Foreman, uid, name: model.to_string(), pid: None };
                group.add(entry_for_request(request, by, decided, |text| redact(session, text)))?;
            }
            Ok((number, decided))
        })
    }

    /// Whether the foreman should be woken again after an action that it took on `report`.
    fn leaves_trouble(
        &self,
        effect: ControlEffect,
        report: &Briefing,
        state: &CampaignState,
    ) -> bool {
        // One waking gives one action, and the report may have called for more.
        let has_other_targets = report.failures.len() + report.slow.len() + report.prunable.len()
            > 1
            || report.failures.iter().any(|failure| failure.count > 1);
        // An action counts as handling every cause so far, even those that came after the report.
        let has_unreported_causes = state.watch.wake_causes > self.reported_causes;
        match effect {
            ControlEffect::None => false,
            ControlEffect::Requeue { .. } | ControlEffect::Prune { .. } => {
                has_other_targets || has_unreported_causes
            }
            _ => has_unreported_causes,
        }
    }
}

/// The environment variables that the model's adapter needs, for a helper that may inherit none.
fn adapter_variables(session: &Session, model: &Model) -> Result<Vec<(String, String)>> {
    let models = session.models();
    let mut variables = Vec::new();
    for name in
        model.adapter.env.iter().map(String::as_str).chain(models.key_variable(&model.adapter))
    {
        if let Some(value) = session.environment.host.export(name)? {
            variables.push((name.to_owned(), value.to_string_lossy().into_owned()));
        }
    }
    Ok(variables)
}

/// Records the probes of an unattended foreman's user, and fails unless there are some and all
/// hold.
fn check_probes(campaign: &mut Campaign, user: &str, helper: &Helper) -> Result<()> {
    campaign.record(CampaignEvent::Probed {
        user: user.into(),
        uid: helper.uid,
        probes: helper.probes.clone(),
    })?;
    let mut broken = Vec::new();
    for probe in &helper.probes {
        if let Some(path) = &probe.broken_by {
            broken.push(format!("it {} ({})", probe.claim, path.display()));
        }
    }
    if !broken.is_empty() || helper.probes.is_empty() {
        let message = format!("for the user `{user}`, it is not true that {}", list(broken, 8));
        let hint = "Fix those rights; `countersign foreman setup` prints the usual steps. Or use --no-foreman.";
        return Err(Error::new(Code::NotIsolated, message, hint));
    }
    Ok(())
}
