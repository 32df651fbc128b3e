//! The first step: reports whose right answers are known.

use std::collections::BTreeSet;

use countersign_core::registry::Model;
use countersign_core::{Code, Digest, Result};
use countersign_ledger::BlobDir;
use countersign_models::Question;
use countersign_session::calls::ModelSandbox;
use countersign_session::{Progress, new_id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::helper::ask;
use super::ladder::Event;
use super::question::ForemanBody;
use super::situation::Briefing;
use super::{Decision, Foremen};

pub(super) const PASS_MARK: &str = "80% right on the starter set and on your history, no harmful action, and a better score than doing nothing";

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Case {
    pub(super) name: String,
    pub(super) report: Briefing,
    /// Any one of these.
    pub(super) right: Vec<Decision>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub cases: u64,
    pub right: u64,
    /// Wrong answers that would have changed the campaign.
    pub harmful: u64,
    /// How many a foreman gets right that never does anything.
    pub right_by_doing_nothing: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Examined {
    pub passed: bool,
    /// Model-labelled incidents that come with Countersign.
    pub starter: Score,
    /// The owner's own decisions.
    pub history: Score,
    /// Each case that it got wrong, in words.
    pub mistakes: Vec<String>,
}

fn starter_set() -> Vec<Case> {
    #[derive(Deserialize)]
    struct Set {
        cases: Vec<Case>,
    }
    toml::from_str::<Set>(include_str!("starter.toml")).expect("the starter set parses").cases
}

impl Score {
    /// Gives whether the answer was right. One that could not be read is not.
    fn grade(&mut self, case: &Case, answer: Option<&Decision>) -> bool {
        let is_right = |answer: &Decision| case.right.iter().any(|right| answer.agrees_with(right));
        self.cases += 1;
        self.right += u64::from(answer.is_some_and(is_right));
        self.harmful += u64::from(answer.is_some_and(|it| it.acts() && !is_right(it)));
        self.right_by_doing_nothing += u64::from(is_right(&Decision::nothing()));
        answer.is_some_and(is_right)
    }

    fn is_enough(self) -> bool {
        self.right * 100 >= self.cases * 80 && self.harmful == 0
    }
}

impl Foremen<'_> {
    /// The question about `report`, with the owner's instructions.
    pub(super) fn question(&self, report: Briefing) -> ForemanBody {
        ForemanBody { report, instructions: self.instructions.clone() }
    }

    /// A call that fails ends the exam, and leaves the foreman's standing as it was.
    pub fn examine(&self, model: &Model, no_sandbox: bool) -> Result<Examined> {
        let (session, mut ladder) = (self.session, self.open()?);
        let (environment, fingerprint, id) =
            (&session.environment, self.fingerprint(model), new_id()?);
        let model_sandbox = ModelSandbox::new(environment, &[], no_sandbox)?;
        let caller = session.caller(&model_sandbox.host, model_sandbox.sandbox);
        session.announce(model, ForemanBody::PURPOSE);
        let sets = [starter_set(), ladder.state().history.iter().cloned().collect()];
        let (mut scores, mut mistakes, mut served) =
            ([Score::default(); 2], Vec::new(), BTreeSet::new());
        let cases: Vec<_> = sets
            .iter()
            .enumerate()
            .flat_map(|(set, all)| all.iter().map(move |it| (set, it)))
            .collect();
        for (number, (set, case)) in cases.iter().enumerate() {
            let question = self.question(case.report.clone());
            let packet = question.packet(&id);
            let mut reply = Ok(String::new());
            for exchange in
                ask(&caller, &model_sandbox, model, &id, &question, &session.retry_policy)?
            {
                let (call, said) = exchange.receipt(
                    session,
                    &BlobDir(&self.dir, session.keys.key()),
                    &Digest::of_document(&packet),
                )?;
                served.extend(call.served_models);
                reply = said;
            }
            let answer = match reply.and_then(|text| Decision::parse(&text, &case.report)) {
                Err(error) if error.code != Code::UnreadableReply => return Err(error),
                answer => answer.ok(),
            };
            let is_right = scores[*set].grade(case, answer.as_ref());
            let said = answer.map_or("no answer that can be read".to_owned(), |it| it.to_string());
            let line = format!("{}: {said}", case.name);
            let label = if is_right { "right" } else { "wrong" };
            (environment.progress)(Progress::Step(
                label,
                format!("{} of {}, {line}", number + 1, cases.len()),
            ));
            mistakes.extend((!is_right).then(|| format!("{line}, instead of {}", case.right[0])));
        }
        let [starter, history] = scores;
        let beats_nothing = starter.right + history.right
            > starter.right_by_doing_nothing + history.right_by_doing_nothing;
        let exam = Examined {
            passed: starter.is_enough() && history.is_enough() && beats_nothing,
            starter,
            history,
            mistakes,
        };
        let event = Event::Examined {
            model: model.id.clone(),
            fingerprint,
            served: Vec::from_iter(served),
            exam: exam.clone(),
        };
        ladder.append(|group| group.add(event)).map(|_| exam)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_one_answer_passes_the_starter_set() {
        let cases = starter_set();
        assert!(cases.len() >= 30);
        for case in &cases {
            assert!(
                case.right.iter().all(|it| it.is_known() && it.clone().tidied(&case.report) == *it),
                "{}",
                case.name
            );
        }
        for action in ["none", "pause", "resume", "cancel"] {
            let mut score = Score::default();
            for case in &cases {
                let answer = Decision { action: action.into(), ..Decision::default() };
                score.grade(case, Some(&answer.tidied(&case.report)));
            }
            assert!(score.right * 2 <= score.cases, "{action}: {score:?}");
            assert_eq!(score.harmful == 0, action == "none");
        }
    }
}
