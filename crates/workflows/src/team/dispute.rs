//! A reviewer's objection, and the rules that decide it by its kind. Nobody's vote is counted.

use countersign_core::command::CommandLine;
use countersign_core::correction::{Correction, ObjectionKind};
use countersign_core::reproduction::CommandTrial;
use countersign_core::text::{name, shorten};
use countersign_core::{ModelId, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One finding of a reviewer or a breaker, with the decision on it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    /// The id that `team resume --overrule` takes.
    pub id: String,
    pub step: String,
    pub model: ModelId,
    pub run: RunId,
    pub kind: ObjectionKind,
    pub finding: Correction,
    /// The steps that passed the same work.
    pub passed_by: Vec<String>,
    /// The reviewer's command, which exits 0 once the fault is fixed.
    pub reproduction: Option<CommandLine>,
    /// How that command ended on the reviewed work.
    pub experiment: Option<CommandTrial>,
    pub decision: Ruling,
    pub why: String,
    /// What the decision leaves open.
    pub uncertain: Option<String>,
}

/// What becomes of an objection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// The fault must be fixed.
    Upheld,
    Dismissed,
    /// The objection becomes one more criterion for the verifier.
    Referred,
    OpenRisk,
    FollowUp,
    /// The user has set the objection aside.
    Overruled,
}

impl Dispute {
    /// The objection and the decision on it, in one line.
    pub fn in_words(&self) -> String {
        let Self { id, step, why, .. } = self;
        let kind = name(&self.kind).replace('_', "-");
        let decision = name(&self.decision).replace('_', " ");
        let claim = shorten(self.finding.evidence.lines().next().unwrap_or_default(), 200);
        format!("{id} ({kind}, from {step}): {claim}: {decision}, as {why}")
    }

    /// The reproduction, if it has become a command that must pass on the team's result.
    pub(super) fn gate(&self) -> Option<&CommandLine> {
        let timed_out = self.experiment.as_ref().is_some_and(|trial| trial.timed_out);
        match self.decision {
            Ruling::Upheld => self.reproduction.as_ref(),
            Ruling::Referred if timed_out => self.reproduction.as_ref(),
            _ => None,
        }
    }

    /// The finding with the output of its reproduction, for the builder that is to fix it.
    pub(super) fn as_finding(&self) -> Correction {
        match (&self.reproduction, &self.experiment) {
            (Some(command), Some(trial)) => self.finding.with_output_of(command, trial),
            _ => self.finding.clone(),
        }
    }

    /// Sets the objection aside at the user's word.
    pub(super) fn overrule(&mut self) {
        self.uncertain = Some(format!("it was not fixed, although {}", self.why));
        self.decision = Ruling::Overruled;
        self.why = "the user decided so".to_owned();
    }
}

/// All that the decision on an objection rests on.
pub(super) struct ObjectionFacts {
    /// The kind that the reviewer gave it.
    pub(super) kind: Option<ObjectionKind>,
    /// Whether its reproduction exited 0. It is `None` unless one ran to its end.
    pub(super) passed: Option<bool>,
    pub(super) timed_out: bool,
    /// Whether it names a criterion of the reviewer's contract.
    pub(super) names_a_criterion: bool,
}

/// A ruling with its reason, and what it leaves uncertain.
pub(super) struct ReasonedRuling {
    pub(super) ruling: Ruling,
    pub(super) why: &'static str,
    pub(super) uncertain: Option<&'static str>,
}

/// Decides an objection. This is the table under "Disagreement" in `docs/team.md`.
pub(super) fn rule_on(facts: &ObjectionFacts) -> ReasonedRuling {
    use ObjectionKind::{Fact, Requirement, Risk, Scope, TradeOff};
    use Ruling::{Dismissed, FollowUp, OpenRisk, Referred, Upheld};

    let certain = |ruling, why| ReasonedRuling { ruling, why, uncertain: None };
    let uncertain = |ruling, why, doubt| ReasonedRuling { ruling, why, uncertain: Some(doubt) };
    if facts.timed_out {
        // The command may hang on the very fault, or only be slow.
        let why = "its reproduction did not end in time, and must pass on the result";
        return certain(Referred, why);
    }
    match (facts.kind, facts.passed) {
        (Some(Scope), _) => certain(FollowUp, "the scope stays as the contract has it"),
        (_, Some(false)) => certain(Upheld, "its reproduction fails"),
        (Some(Requirement), _) if facts.names_a_criterion => uncertain(
            Upheld,
            "the contract has that criterion",
            "no command showed that it is missed",
        ),
        (None | Some(Fact | Risk), Some(true)) => {
            uncertain(Dismissed, "its reproduction passes", "the reproduction may miss the fault")
        }
        (None, None) => uncertain(
            Upheld,
            "it names no kind, and so counts as a requirement",
            "no command showed it",
        ),
        (Some(Risk), None) => uncertain(
            OpenRisk,
            "no experiment ran, and the work stays on a branch that can be dropped",
            "the risk is untested",
        ),
        (Some(Fact), None) => {
            uncertain(Referred, "no check was run", "it rests on the verifier's reading")
        }
        (Some(Requirement | TradeOff), _) => uncertain(
            Referred,
            "the agreed criteria decide it",
            "it rests on the verifier's reading",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_decided_in_its_own_way() {
        use ObjectionKind::*;
        for (kind, passed, names_a_criterion, expected) in [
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
            let facts = ObjectionFacts { kind, passed, timed_out: false, names_a_criterion };
            assert_eq!(rule_on(&facts).ruling, expected, "{kind:?} {passed:?}");
        }
    }
}
