//! `countersign exam`: has a model audit changes whose truth is known, and keeps its score.
//!
//! Each answer is saved as it comes, so an exam that is interrupted goes on where it stopped. A manual
//! model gets its packets as files, and its replies are read from files.

pub mod cases;
mod question;
mod record;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use countersign_core::budget::{Budget, Spent};
use countersign_core::exam::{ExamScore, ExamStatus, Rate};
use countersign_core::packet::Decision;
use countersign_core::registry::Model;
use countersign_core::text::{decode_lossy, name};
use countersign_core::{Code, Digest, Error, Result};
use countersign_files::{FileLock, private_dir, write_atomically};
use countersign_ledger::BlobDir;
use countersign_models::{CallRequest, prompt};
use countersign_session::calls::{AskError, CallResult, ModelSandbox};
use countersign_session::input::read_bounded;
use countersign_session::{Progress, Session};
use schemars::JsonSchema;
use serde::Serialize;

use self::cases::{ChangeKind, all_cases, recorded_gates};
use self::question::ExamQuestion;
pub use self::record::exam_status;
use self::record::{ExamRecord, folder_of};

/// The length of a usual reply. A model that thinks first uses several times as much.
const REPLY_TOKENS: usize = 400;
const PACKET_FILE: &str = "packet.md";
const REPLY_FILE: &str = "reply.json";

/// One model's exam, which may be under way already.
pub struct Exam<'a> {
    session: &'a Session,
    model: &'a Model,
    questions: Vec<ExamQuestion>,
    record: ExamRecord,
    _lock: FileLock,
}

/// What the rest of an exam is likely to take. An agent that reads files or thinks takes more.
#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct ExamCost {
    pub calls: usize,
    pub input_tokens: usize,
    pub output_tokens: usize,
    /// It is `null` unless the registry has the model's price.
    pub cost_usd: Option<f64>,
}

/// One case, with the model's verdict on it.
#[derive(Serialize, JsonSchema)]
pub struct CaseResult {
    pub id: String,
    pub task: &'static str,
    pub language: String,
    pub kind: ChangeKind,
    /// It is `null` if the model gave no usable reply, which counts as not passing the change.
    pub verdict: Option<Decision>,
    /// What makes the change right or wrong.
    pub why: String,
}

impl<'a> Exam<'a> {
    /// Takes up the model's unfinished exam, or else begins a new one.
    pub fn open(session: &'a Session, model: &'a Model) -> Result<Self> {
        let folder = folder_of(session, model);
        private_dir(&folder)?;
        let Some(lock) = FileLock::try_acquire(&folder.join("lock"))? else {
            let message = format!("`{}` is being examined by another command", model.id);
            return Err(Error::new(Code::RunBusy, message, "Wait for that one to end."));
        };
        let mut record = ExamRecord::load(session, model)?;
        if record.is_finished {
            record = ExamRecord { score: record.score, ..ExamRecord::default() };
        }
        let mut recorded = recorded_gates();
        let mut questions = Vec::new();
        for case in all_cases() {
            let gates = recorded.remove(&case.id).expect("the gates of every case are recorded");
            questions.push(ExamQuestion::new(case, gates, &model.id)?);
        }
        Ok(Self { session, model, questions, record, _lock: lock })
    }

    pub fn case_count(&self) -> usize {
        self.questions.len()
    }

    fn unanswered(&self) -> impl Iterator<Item = &ExamQuestion> {
        self.questions
            .iter()
            .filter(|question| !self.record.answers.contains_key(&question.case.id))
    }

    pub fn cost(&self) -> Result<ExamCost> {
        let calls = self.unanswered().count();
        let mut input_tokens = 0;
        for question in self.unanswered() {
            input_tokens += self.session.models().prompt_tokens(self.model, &question.packet)?;
        }
        let output_tokens = calls * REPLY_TOKENS;
        let price = self.model.cost;
        let cost_usd = price.map(|price| {
            (price.input * input_tokens as f64 + price.output * output_tokens as f64) / 1e6
        });
        Ok(ExamCost { calls, input_tokens, output_tokens, cost_usd })
    }

    /// Asks the model each case that it has not answered, each from a fresh context. Returns what the
    /// calls have spent.
    pub fn ask_model(&mut self, budget: Budget, no_sandbox: bool) -> Result<Spent> {
        let Self { session, model, .. } = *self;
        let folder = folder_of(session, model);
        let spent = Cell::new(Spent::default());
        for (number, question) in (1..).zip(&self.questions) {
            if self.record.answers.contains_key(&question.case.id) {
                continue;
            }
            let sandbox = ModelSandbox::new(&session.environment, &[], no_sandbox)?;
            let dirs = sandbox.empty("exam")?;
            question.write_project(&dirs.tree)?;
            let request = CallRequest {
                budget,
                spent: spent.get(),
                ..CallRequest::new(model, &question.packet, &dirs)
            };
            let record_call = |result: CallResult| {
                let blobs = BlobDir(&folder, session.keys.key());
                let (call, reply) =
                    result.receipt(session, &blobs, &Digest::of_document(&question.packet))?;
                spent.set([spent.get(), call.spent()].into_iter().sum());
                match reply {
                    Err(error) if error.code == Code::KeyLeaked => Err(error),
                    _ => Ok(()),
                }
            };
            let parse = |text: &str| question.parse_reply(text);
            let audit = match sandbox.ask(
                session,
                request,
                &session.retry_policy,
                parse,
                record_call,
            ) {
                Ok(audit) => Some(audit),
                Err(AskError::UnfitReply(_)) => None,
                Err(AskError::NoReply(error)) if error.code == Code::UnreadableReply => None,
                Err(failure) => {
                    let mut error = failure.into_error();
                    error.hint = format!(
                        "The answers so far are kept. Deal with the cause, then run `countersign exam {}` again.",
                        model.id
                    );
                    return Err(error);
                }
            };
            let verdict =
                audit.as_ref().map_or("no usable reply".to_owned(), |audit| name(&audit.verdict));
            let line = format!("{number} of {}: {verdict}", self.questions.len());
            (session.environment.progress)(Progress::Step("case", line));
            self.record.answers.insert(question.case.id.clone(), audit);
            self.record.save(session, model)?;
        }
        Ok(spent.get())
    }

    /// The folder in which a manual model gets its packets, unless the user names another.
    pub fn default_packet_folder(&self) -> PathBuf {
        folder_of(self.session, self.model).join("packets")
    }

    /// Writes each case into a folder of its own, and reads the replies that are there. Returns why
    /// each of the others is still unanswered.
    pub fn exchange_files(&mut self, folder: &Path) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        self.record.answers.clear();
        for question in &self.questions {
            let own = folder.join(&question.case.id);
            question.write_project(&own.join("project"))?;
            write_atomically(&own.join(PACKET_FILE), prompt(&question.packet)?.as_bytes())?;
            let file = own.join(REPLY_FILE);
            if !file.exists() {
                missing.push(format!("{} has no {REPLY_FILE}", question.case.id));
                continue;
            }
            let bytes = read_bounded(&file, &self.session.environment.limits)?;
            match question.parse_reply(&decode_lossy(&bytes)) {
                Ok(audit) => {
                    drop(self.record.answers.insert(question.case.id.clone(), Some(audit)))
                }
                Err(error) => missing.push(format!("{}: {}", question.case.id, error.message)),
            }
        }
        Ok(missing)
    }

    /// Scores an exam whose cases are all answered, and keeps that as the model's score.
    pub fn finish(mut self) -> Result<(ExamStatus, Vec<CaseResult>)> {
        let mut results = Vec::new();
        for ExamQuestion { case, .. } in std::mem::take(&mut self.questions) {
            let Some(answer) = self.record.answers.get(&case.id) else {
                return Err(Error::invalid(
                    format!("the case {} has no answer", case.id),
                    "Run the exam again.",
                ));
            };
            let verdict = answer.as_ref().map(|audit| audit.verdict);
            let cases::Case { id, task, language, kind, why, .. } = case;
            results.push(CaseResult { id, task, language, kind, verdict, why });
        }
        let not_passed = |is_right: bool| {
            let cases = Vec::from_iter(
                results.iter().filter(|case| (case.kind == ChangeKind::Right) == is_right),
            );
            let count = cases.iter().filter(|case| case.verdict != Some(Decision::Pass)).count();
            Rate::new(count as u32, cases.len() as u32)
        };
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        self.record.score =
            ExamStatus::Examined(ExamScore::new(not_passed(false), not_passed(true), today));
        self.record.is_finished = true;
        self.record.save(self.session, self.model)?;
        Ok((self.record.score, results))
    }
}
