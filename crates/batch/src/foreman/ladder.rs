//! What each foreman has earned: the fold of the ladder's own ledger. No I/O.
//!
//! An incident, a case for exams and the start of a step are each identified by the number of the
//! ledger entry that recorded them, which is its `seq`.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use countersign_core::{Digest, ModelId, Result, RunId};
use countersign_ledger::{Entry, Fold, Snapshots, Storage};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::ladder_step::LadderStep;
use super::score::{ExamCase, Examined, PASS_MARK};
use super::situation::Briefing;
use crate::action::ControlEffect;
use crate::event::Caller;

/// To leave shadow, a foreman needs this many judged proposals, this share of them right, and this
/// many right ones that would have acted.
const SHADOW_JUDGED: u64 = 20;
const SHADOW_PERCENT_RIGHT: u64 = 90;
const SHADOW_RIGHT_ACTIONS: u64 = 5;
/// To become unattended, a foreman needs this many approved actions.
const LIMITED_APPROVED: u64 = 10;
/// With this many actions not judged, a limited foreman only proposes.
const MAX_UNJUDGED: u64 = 10;
/// How many of the owner's decisions are kept for exams.
const MAX_CASES: usize = 50;
/// Beyond this many unjudged incidents, the oldest that was only proposed is dropped.
const MAX_OPEN: usize = 500;

/// One entry of the ladder's ledger. The names of its variants and fields are a stored format.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum LadderEvent {
    LadderBegun,
    Examined {
        model: ModelId,
        fingerprint: Digest,
        served: Vec<String>,
        exam: Examined,
    },
    /// A foreman starts over, because its model or its prompt has changed.
    Restarted {
        model: ModelId,
        why: String,
    },
    /// The owner has promoted or demoted a foreman.
    Moved {
        model: ModelId,
        to: LadderStep,
        user: Option<String>,
        by: Caller,
    },
    Proposed(Box<Incident>),
    /// An incident was judged. `right` is what should have been done, where that is known.
    Judged {
        incident: u64,
        approved: bool,
        right: Option<Decision>,
        reason: Option<String>,
        by: Caller,
    },
    /// The owner has made a decision for which no proposal was waiting.
    Learnt {
        report: Briefing,
        right: Decision,
        by: Caller,
    },
    /// A case has left the history. `case` is the number of the entry that added it.
    Forgotten {
        case: u64,
        by: Caller,
    },
}

/// One time that a foreman was woken.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Incident {
    pub model: ModelId,
    pub step: LadderStep,
    pub campaign: PathBuf,
    /// The campaign's id, since its folder may come to hold another.
    pub(super) id: RunId,
    pub at: Timestamp,
    /// What the foreman was shown.
    pub report: Briefing,
    pub decision: Decision,
    /// What the decision did, if it was carried out.
    pub(super) effect: Option<ControlEffect>,
}

impl Incident {
    pub fn was_carried_out(&self) -> bool {
        self.effect.is_some()
    }
}

/// The step that one foreman is on, and its record since it came to that step.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub step: LadderStep,
    pub exam: Option<Examined>,
    /// The user that the foreman runs as, once it is unattended.
    pub user: Option<String>,
    /// The digest of the model's entry and the prompt at the exam.
    pub(super) fingerprint: Option<Digest>,
    /// The names of the models that answered the exam.
    pub(super) served: Vec<String>,
    /// The entry with which the foreman came to this step. The counts below start there.
    since: u64,
    pub judged: u64,
    /// How many of the judged answers the owner has approved.
    pub right: u64,
    /// The right answers that changed the campaign, or would have.
    pub right_actions: u64,
    pub harmful: u64,
    pub unjudged_actions: u64,
    /// Why the foreman last went down.
    pub setback: Option<String>,
}

impl Standing {
    /// Moves to `step` at the entry `seq`, and starts the counts again. On the step `exam` a pass
    /// is forgotten, so that it must be earned again.
    fn move_to(&mut self, step: LadderStep, seq: u64) {
        let Self { mut exam, fingerprint, served, .. } = std::mem::take(self);
        if step == LadderStep::Exam && exam.as_ref().is_some_and(|exam| exam.passed) {
            exam = None;
        }
        *self = Self { step, exam, fingerprint, served, since: seq, ..Self::default() };
    }

    /// What the foreman lacks for the next step, if anything.
    pub fn lacks(&self) -> Option<String> {
        let Self { judged, right, right_actions, harmful, unjudged_actions, .. } = *self;
        let has_earned_next = match self.step {
            LadderStep::Exam => self.exam.as_ref().is_some_and(|exam| exam.passed),
            LadderStep::Shadow => {
                judged >= SHADOW_JUDGED
                    && right * 100 >= judged * SHADOW_PERCENT_RIGHT
                    && right_actions >= SHADOW_RIGHT_ACTIONS
                    && harmful == 0
            }
            LadderStep::Limited => right_actions >= LIMITED_APPROVED && unjudged_actions == 0,
            LadderStep::Unattended => false,
        };
        if has_earned_next {
            return None;
        }
        Some(match self.step {
            LadderStep::Exam => format!("it must pass the exam: {PASS_MARK}"),
            LadderStep::Shadow => format!(
                "it needs {SHADOW_JUDGED} judged proposals, {SHADOW_PERCENT_RIGHT}% of them right, \
                 {SHADOW_RIGHT_ACTIONS} right ones that act and none harmful; it has {judged}, \
                 with {right} right, {right_actions} that act and {harmful} harmful"
            ),
            LadderStep::Limited => format!(
                "it needs {LIMITED_APPROVED} approved actions and none unjudged; \
                 it has {right_actions}, and {unjudged_actions} unjudged"
            ),
            LadderStep::Unattended => "there is no higher step".to_owned(),
        })
    }

    /// Whether the foreman's answers are carried out in a campaign where it works on `step`. The
    /// caller has lowered `step` to the foreman's own, so a demoted foreman stops acting at once.
    pub(super) fn may_act(&self, step: LadderStep) -> bool {
        step == LadderStep::Unattended
            || (step == LadderStep::Limited
                && self.step == step
                && self.unjudged_actions < MAX_UNJUDGED)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ladder {
    pub(super) standings: BTreeMap<ModelId, Standing>,
    /// The incidents that are not judged, by their entries.
    pub(super) open: BTreeMap<u64, Incident>,
    /// The latest reports for which the owner's decision is known.
    pub(super) history: VecDeque<ExamCase>,
}

pub(super) fn case_name(entry: u64) -> String {
    format!("your decision {entry}")
}

impl Ladder {
    pub(super) fn standing(&self, model: &ModelId) -> Standing {
        self.standings.get(model).cloned().unwrap_or_default()
    }

    /// Adds a case to the history, unless its report does not name the decision's target.
    fn learn(&mut self, seq: u64, report: &Briefing, right_decision: &Decision) {
        if !right_decision.can_follow_from(report) {
            return;
        }
        let name = case_name(seq);
        self.history.push_back(ExamCase {
            name,
            report: report.clone(),
            right: vec![right_decision.clone()],
        });
        self.history.drain(..self.history.len().saturating_sub(MAX_CASES));
    }

    /// Counts the judgement of the incident `number`. A rejected action costs the foreman a step.
    fn judge(&mut self, number: u64, incident: &Incident, approved: bool, seq: u64) {
        let standing = self.standings.entry(incident.model.clone()).or_default();
        let acts = if incident.step == LadderStep::Shadow {
            incident.decision.acts()
        } else {
            incident.was_carried_out()
        };
        // A campaign keeps the step that it began with, which may be below the foreman's by now.
        if number > standing.since && incident.step == standing.step {
            standing.judged += 1;
            standing.right += u64::from(approved);
            standing.right_actions += u64::from(approved && acts);
            standing.harmful += u64::from(!approved && acts);
            // `Proposed` counted this action, as it came after `since` and on this very step.
            standing.unjudged_actions -= u64::from(incident.was_carried_out());
        }
        if !approved && incident.was_carried_out() && standing.step >= LadderStep::Limited {
            let step = if standing.step == LadderStep::Unattended {
                LadderStep::Limited
            } else {
                LadderStep::Shadow
            };
            standing.move_to(step, seq);
            standing.setback = Some(format!("its action in incident {number} was rejected"));
        }
    }
}

impl Fold for Ladder {
    type Event = LadderEvent;

    const STORAGE: Storage<Self> = Storage::Shared(Snapshots::JSON);

    /// An exam's calls are kept as blobs, but no entry names them.
    fn blobs(_: &LadderEvent) -> Vec<Digest> {
        Vec::new()
    }

    fn apply(&mut self, Entry { seq, event, .. }: &Entry<LadderEvent>) -> Result<()> {
        match event {
            LadderEvent::LadderBegun => {}
            LadderEvent::Forgotten { case, .. } => {
                self.history.retain(|kept| kept.name != case_name(*case))
            }
            LadderEvent::Examined { model, fingerprint, served, exam } => {
                let standing = self.standings.entry(model.clone()).or_default();
                if !exam.passed
                    || standing.fingerprint.as_ref() != Some(fingerprint)
                    || standing.served != *served
                {
                    standing.move_to(LadderStep::Exam, *seq);
                }
                standing.fingerprint = Some(fingerprint.clone());
                standing.served = served.clone();
                standing.exam = Some(exam.clone());
            }
            LadderEvent::Restarted { model, why } => {
                let standing =
                    Standing { since: *seq, setback: Some(why.clone()), ..Standing::default() };
                self.standings.insert(model.clone(), standing);
            }
            LadderEvent::Moved { model, to, user, .. } => {
                let standing = self.standings.entry(model.clone()).or_default();
                standing.move_to(*to, *seq);
                standing.user = user.clone();
            }
            LadderEvent::Proposed(incident) => {
                let standing = self.standings.entry(incident.model.clone()).or_default();
                standing.unjudged_actions +=
                    u64::from(incident.was_carried_out() && incident.step == standing.step);
                self.open.insert(*seq, (**incident).clone());
                if self.open.len() > MAX_OPEN
                    && let Some((&oldest, _)) =
                        self.open.iter().find(|(_, open)| !open.was_carried_out())
                {
                    self.open.remove(&oldest);
                }
            }
            LadderEvent::Judged { incident: number, approved, right, .. } => {
                let Some(incident) = self.open.remove(number) else { return Ok(()) };
                self.judge(*number, &incident, *approved, *seq);
                if let Some(right) = right {
                    self.learn(*seq, &incident.report, right);
                }
            }
            LadderEvent::Learnt { report, right, .. } => self.learn(*seq, report, right),
        }
        Ok(())
    }
}
