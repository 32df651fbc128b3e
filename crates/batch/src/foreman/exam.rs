//! The exam, which is the ladder's first step: the model answers reports whose right answers are
//! known.

use std::collections::BTreeSet;

use countersign_core::registry::Model;
use countersign_core::{Code, Digest, Result, RunId};
use countersign_ledger::BlobDir;
use countersign_models::Question;
use countersign_session::calls::ModelSandbox;
use countersign_session::{Progress, new_id};
use serde::Deserialize;

use super::decision::Decision;
use super::helper::ask;
use super::ladder::LadderEvent;
use super::question::ForemanQuestion;
use super::score::{ExamCase, Examined, Score};
use super::situation::Briefing;
use super::store::Foremen;

fn starter_set() -> Vec<ExamCase> {
    #[derive(Deserialize)]
    struct Set {
        cases: Vec<ExamCase>,
    }
    toml::from_str::<Set>(include_str!("starter.toml")).expect("the starter set parses").cases
}

impl Foremen<'_> {
    /// The question about `report`, with the owner's instructions.
    pub(super) fn question(&self, report: Briefing) -> ForemanQuestion {
        ForemanQuestion { report, instructions: self.instructions.clone() }
    }

    /// Examines `model`, and records the result on the ladder. A call that fails ends the exam, and
    /// leaves the foreman's standing as it was.
    pub fn examine(&self, model: &Model, no_sandbox: bool) -> Result<Examined> {
        let environment = &self.session.environment;
        let mut ladder = self.open()?;
        let fingerprint = self.fingerprint(model);
        let id = new_id()?;
        let model_sandbox = ModelSandbox::new(environment, &[], no_sandbox)?;
        self.session.announce(model, ForemanQuestion::PURPOSE);

        let starter_cases = starter_set();
        let history_cases: Vec<ExamCase> = ladder.state().history.iter().cloned().collect();
        let total = starter_cases.len() + history_cases.len();
        let mut starter = Score::default();
        let mut history = Score::default();
        let mut mistakes = Vec::new();
        let mut served = BTreeSet::new();
        let mut number = 0;
        for (cases, score) in [(&starter_cases, &mut starter), (&history_cases, &mut history)] {
            for case in cases {
                number += 1;
                let answer = self.ask_case(model, &model_sandbox, &id, case, &mut served)?;
                let is_right = score.grade(case, answer.as_ref());
                let line = match answer {
                    Some(answer) => format!("{}: {answer}", case.name),
                    None => format!("{}: no answer that can be read", case.name),
                };
                let label = if is_right { "right" } else { "wrong" };
                (environment.progress)(Progress::Step(
                    label,
                    format!("{number} of {total}, {line}"),
                ));
                if !is_right {
                    mistakes.push(format!("{line}, instead of {}", case.right[0]));
                }
            }
        }

        let beats_nothing = starter.right + history.right
            > starter.right_by_doing_nothing + history.right_by_doing_nothing;
        let passed = starter.is_enough() && history.is_enough() && beats_nothing;
        let exam = Examined { passed, starter, history, mistakes };
        let event = LadderEvent::Examined {
            model: model.id.clone(),
            fingerprint,
            served: Vec::from_iter(served),
            exam: exam.clone(),
        };
        ladder.append(|group| group.add(event))?;
        Ok(exam)
    }

    /// The model's answer to one case, or `None` if it cannot be read. The names of the models that
    /// served the calls are added to `served`.
    fn ask_case(
        &self,
        model: &Model,
        model_sandbox: &ModelSandbox,
        id: &RunId,
        case: &ExamCase,
        served: &mut BTreeSet<String>,
    ) -> Result<Option<Decision>> {
        let session = self.session;
        let caller = session.caller(&model_sandbox.host, model_sandbox.sandbox);
        let question = self.question(case.report.clone());
        let digest = Digest::of_document(&question.packet(id));
        let blob_dir = BlobDir(&self.dir, session.keys.key());
        let mut last_reply = Ok(String::new());
        for result in ask(&caller, model_sandbox, model, id, &question, &session.retry_policy)? {
            let (call, reply) = result.receipt(session, &blob_dir, &digest)?;
            served.extend(call.served_models);
            last_reply = reply;
        }
        match last_reply.and_then(|text| Decision::parse(&text, &case.report)) {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if error.code == Code::UnreadableReply => Ok(None),
            Err(error) => Err(error),
        }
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
                case.right
                    .iter()
                    .all(|right| right.is_known()
                        && right.clone().normalized(&case.report) == *right),
                "{}",
                case.name
            );
        }
        for action in ["none", "pause", "resume", "cancel"] {
            let mut score = Score::default();
            for case in &cases {
                let answer = Decision { action: action.into(), ..Decision::default() };
                score.grade(case, Some(&answer.normalized(&case.report)));
            }
            assert!(score.right * 2 <= score.cases, "{action}: {score:?}");
            assert_eq!(score.harmful == 0, action == "none");
        }
    }
}
