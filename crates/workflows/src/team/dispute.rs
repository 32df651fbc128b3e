//! Settles each objection by its kind. Nobody's vote is counted.

use std::collections::BTreeMap;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::packet::Finding;
use countersign_core::team::{ObjectionKind, TeamRole};
use countersign_core::{ModelId, Result, RunId};
use countersign_run::setup::Trial;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Team;
use super::digests::dispute_id;
use super::order::WorkItem;
use super::ran::{Ending, StepResult, is_away};
use super::record::{Event, TeamHistory, entries};
use super::schedule::Work;

/// For each reviewer or breaker.
const MAX_EXPERIMENTS: usize = 5;
const EXPERIMENT_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    pub id: String,
    pub step: String,
    pub model: ModelId,
    pub run: RunId,
    pub kind: ObjectionKind,
    pub finding: Finding,
    /// The steps that passed the same work.
    pub passed_by: Vec<String>,
    pub reproduction: Option<CommandLine>,
    pub experiment: Option<Trial>,
    pub decision: Ruling,
    pub why: String,
    pub uncertain: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// It must be mended.
    Upheld,
    Dismissed,
    /// It becomes one more criterion for the verifier.
    Referred,
    OpenRisk,
    FollowUp,
    /// By the user.
    Overruled,
}

/// The decision, why, and what stays uncertain.
type Decided = (Ruling, &'static str, Option<&'static str>);

/// It may hang on the very fault, or only be slow.
const TOO_SLOW: Decided =
    (Ruling::Referred, "its reproduction did not end in time, and must pass on the result", None);

/// `passed` is how its reproduction ended, if one ran to its end.
fn rule(kind: Option<ObjectionKind>, passed: Option<bool>, is_in_contract: bool) -> Decided {
    use ObjectionKind::*;
    match (kind, passed) {
        (Some(Scope), _) => (Ruling::FollowUp, "the scope stays as the contract has it", None),
        (_, Some(false)) => (Ruling::Upheld, "its reproduction fails", None),
        (Some(Requirement), _) if is_in_contract => (
            Ruling::Upheld,
            "the contract has that criterion",
            Some("no command showed that it is missed"),
        ),
        (None | Some(Fact | Risk), Some(true)) => (
            Ruling::Dismissed,
            "its reproduction passes",
            Some("the reproduction may miss the fault"),
        ),
        (None, None) => (
            Ruling::Upheld,
            "it names no kind, and so counts as a requirement",
            Some("no command showed it"),
        ),
        (Some(Risk), None) => (
            Ruling::OpenRisk,
            "no experiment ran, and the work stays on a branch that can be dropped",
            Some("the risk is untested"),
        ),
        (Some(Fact), None) => {
            (Ruling::Referred, "no check was run", Some("it rests on the verifier's reading"))
        }
        (Some(Requirement | TradeOff), _) => (
            Ruling::Referred,
            "the agreed criteria decide it",
            Some("it rests on the verifier's reading"),
        ),
    }
}

impl Team<'_> {
    /// A step whose objection only its own run holds, so that another plan would lose it.
    pub(super) fn unsettled_step(&self) -> Option<String> {
        let book = self.book();
        let settled: Vec<_> = entries!(book, Event::Settled(it) => &it.id).collect();
        let latest =
            BTreeMap::from_iter(TeamHistory(&book).runs().into_values().map(|it| (&it.step, it)));
        let is_unsettled = |ran: &&StepResult| match (ran.role, ran.status) {
            // It has begun to answer, or another model would have been asked.
            (TeamRole::Verifier, Ending::Stalled) => {
                ran.absent.is_none() && is_away(ran.obstacle().code)
            }
            (TeamRole::Reviewer | TeamRole::Breaker, Ending::Objected) => {
                ran.findings.iter().any(|it| !settled.contains(&&dispute_id(&ran.run, it)))
            }
            _ => false,
        };
        latest.into_values().find(is_unsettled).map(|ran| ran.step.clone())
    }

    pub(super) fn settle(
        &self,
        order: &WorkItem,
        ran: &StepResult,
        passed_by: &[String],
    ) -> Result<Vec<Dispute>> {
        let (mut disputes, mut experiments) = (Vec::<Dispute>::new(), 0);
        let limit = EXPERIMENT_TIME.min(Duration::from_secs(order.task.terms.command_timeout_secs));
        for finding in &ran.findings {
            let id = dispute_id(&ran.run, finding);
            if disputes.iter().any(|it| it.id == id) {
                continue;
            }
            let reproduction =
                finding.reproduction.clone().and_then(|words| CommandLine::try_from(words).ok());
            let reproduction = reproduction.filter(|_| {
                finding.kind != Some(ObjectionKind::Scope) && experiments < MAX_EXPERIMENTS
            });
            experiments += usize::from(reproduction.is_some());
            let known = entries!(self.book(), Event::Settled(it) => it)
                .find(|it| it.id == id)
                .map(|it| (**it).clone());
            let dispute = match known {
                Some(dispute) => dispute,
                None => {
                    self.session.check_halt()?;
                    let trial = reproduction.as_ref().zip(ran.tree.as_ref());
                    let experiment = trial
                        .map(|(command, tree)| self.stores.try_command(tree, command, limit))
                        .transpose()?;
                    let passed = experiment.as_ref().and_then(|trial| trial.passed);
                    let number = finding
                        .gate
                        .trim()
                        .to_lowercase()
                        .strip_prefix('c')
                        .and_then(|it| it.parse().ok());
                    let is_in_contract =
                        number.is_some_and(|it| (1..=order.task.criteria.len()).contains(&it));
                    let (decision, why, uncertain) =
                        match experiment.as_ref().is_some_and(|it| it.timed_out) {
                            true => TOO_SLOW,
                            false => rule(finding.kind, passed, is_in_contract),
                        };
                    let dispute = Dispute {
                        id,
                        step: ran.step.clone(),
                        model: ran.supervisor.clone(),
                        run: ran.run.clone(),
                        kind: finding.kind.unwrap_or(if passed.is_some() {
                            ObjectionKind::Fact
                        } else {
                            ObjectionKind::Requirement
                        }),
                        finding: finding.clone(),
                        passed_by: passed_by.to_vec(),
                        reproduction: reproduction
                            .filter(|_| passed == Some(false) || decision != Ruling::Upheld),
                        experiment,
                        decision,
                        why: why.into(),
                        uncertain: uncertain.map(String::from),
                    };
                    self.say("settled", dispute.in_words());
                    self.record(Event::Settled(Box::new(dispute.clone())))?;
                    dispute
                }
            };
            disputes.push(self.unless_overruled(dispute));
        }
        Ok(disputes)
    }

    fn unless_overruled(&self, mut dispute: Dispute) -> Dispute {
        if TeamHistory(&self.book()).directions().any(|given| given.overrule.contains(&dispute.id))
        {
            dispute.uncertain = Some(format!("it was not mended, although {}", dispute.why));
            (dispute.decision, dispute.why) = (Ruling::Overruled, "the user decided so".into());
        }
        dispute
    }

    /// An objection stands even if a resume has not come by the review that raised it.
    pub(super) fn recall_disputes(&self, work: &mut Work) {
        let all: Vec<_> = entries!(self.book(), Event::Settled(it) => (**it).clone()).collect();
        for dispute in all {
            if work.disputes.iter().all(|it| it.id != dispute.id) {
                work.disputes.push(self.unless_overruled(dispute));
            }
        }
    }
}

impl Dispute {
    pub fn in_words(&self) -> String {
        use countersign_core::text::{name, shorten};
        let (kind, decision) = (name(&self.kind), name(&self.decision));
        let claim = shorten(self.finding.evidence.lines().next().unwrap_or_default(), 200);
        format!(
            "{} ({}, from {}): {claim}: {}, as {}",
            self.id,
            kind.replace('_', "-"),
            self.step,
            decision.replace('_', " "),
            self.why
        )
    }

    /// The command that must pass on the result.
    pub(super) fn gate(&self) -> Option<&CommandLine> {
        let timed_out = self.experiment.as_ref().is_some_and(|trial| trial.timed_out);
        let stands =
            self.decision == Ruling::Upheld || (self.decision == Ruling::Referred && timed_out);
        self.reproduction.as_ref().filter(|_| stands)
    }

    /// For the builder that is to mend it.
    pub(super) fn as_finding(&self) -> Finding {
        let mut finding = self.finding.clone();
        if let Some((command, trial)) = self.reproduction.as_ref().zip(self.experiment.as_ref()) {
            finding.evidence += &format!("\n`{command}` must exit 0, but {}", trial.output);
        }
        finding
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_settled_in_its_own_way() {
        use ObjectionKind::*;
        for (kind, passed, is_in_contract, expected) in [
            (Some(Fact), Some(false), false, Ruling::Upheld),
            (Some(Fact), Some(true), true, Ruling::Dismissed),
            (Some(Fact), None, true, Ruling::Referred),
            (Some(Requirement), Some(true), true, Ruling::Upheld),
            (Some(Requirement), None, false, Ruling::Referred),
            (Some(TradeOff), None, true, Ruling::Referred),
            (Some(Risk), Some(false), false, Ruling::Upheld),
            (Some(Risk), None, false, Ruling::OpenRisk),
            (Some(Scope), None, true, Ruling::FollowUp),
            (None, None, false, Ruling::Upheld),
        ] {
            assert_eq!(rule(kind, passed, is_in_contract).0, expected, "{kind:?} {passed:?}");
        }
    }
}
