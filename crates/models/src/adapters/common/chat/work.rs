//! Lets a bare model work: a bounded loop of reading, editing and running the tests.

use countersign_core::packet::{WorkReply, WorkStatus};
use countersign_core::reply::{extract, unreadable};
use countersign_core::text::{document, excerpt, shorten};
use countersign_core::{Error, Result};
use serde_json::json;

use super::code_block;
use super::connection::Connection;
use super::editor::Editor;
use super::overview::ProjectOverview;
use super::protocol::{Message, ReplyFormat};
use super::work_action::{Offer, WorkAction, action_schema};
use crate::call::{CallRequest, Receipt};
use crate::prompt::render;
use crate::reply_schema::Dialect;

const PROMPT: &str = include_str!("../../../../prompts/bare-work.md");
const MAX_STEPS: u32 = 24;
/// After this many steps in a row that achieve nothing, the gates get what there is.
const MAX_IDLE_STEPS: u32 = 3;
/// Small models misquote the text to replace, so they write shorter files than this whole.
const LONG_FILE_BYTES: usize = 1500;

/// Which attempt of a run the model is making.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub(super) number: u32,
    pub(super) is_revision: bool,
}

/// What came of one step of the model's.
enum StepOutcome {
    /// The step did something, and the model is told this.
    Progress(String),
    /// The step achieved nothing, and the model is told this.
    Idle(String),
    Finished(WorkReply),
}

/// The conversation in which a bare model works.
struct Conversation<'a, 'c> {
    request: &'a CallRequest<'a>,
    connection: &'a mut Connection<'c>,
    receipt: &'a mut Receipt,
    editor: Editor<'a>,
    /// The model's context in tokens, which is about a third of it in bytes.
    context_tokens: usize,
    messages: Vec<Message>,
    /// The actions that the model has taken so far.
    actions: Vec<WorkAction>,
    offer: Offer,
    /// A seed to sample with. At temperature 0 a model that is stuck stays stuck.
    seed: Option<u32>,
    has_edited: bool,
    /// Why a reply was too long, if one was since the last step that did something.
    overlong: Option<Error>,
}

/// Lets the model work until it is done or gets nowhere, and returns its [`WorkReply`] as JSON.
pub(super) fn run(
    request: &CallRequest,
    editor: Editor,
    attempt: Attempt,
    connection: &mut Connection,
    receipt: &mut Receipt,
) -> Result<String> {
    let has_slow_tests = request.tests.is_some_and(|tests| !tests.quick);
    let mut conversation = Conversation {
        request,
        context_tokens: connection.window().tokens,
        connection,
        receipt,
        editor,
        messages: Vec::new(),
        actions: Vec::new(),
        offer: Offer { read: true, replace: false, test: has_slow_tests },
        seed: None,
        has_edited: false,
        overlong: None,
    };
    Ok(document(&conversation.work(attempt)?))
}

fn finished(status: WorkStatus, summary: &Option<String>) -> StepOutcome {
    StepOutcome::Finished(WorkReply { status, summary: summary.clone().unwrap_or_default() })
}

impl Conversation<'_, '_> {
    fn work(&mut self, attempt: Attempt) -> Result<WorkReply> {
        let mut message = self.first_message(attempt)?;
        let mut idle_steps = 0;
        for step in 0..self.request.model.adapter.max_steps.unwrap_or(MAX_STEPS) {
            let may_be_stuck = idle_steps > 0 || attempt.is_revision;
            self.seed = if may_be_stuck { Some(attempt.number * 1000 + step) } else { None };
            match self.take_step(message)? {
                StepOutcome::Finished(reply) => return Ok(reply),
                StepOutcome::Progress(text) => {
                    idle_steps = 0;
                    self.overlong = None;
                    message = text;
                }
                StepOutcome::Idle(text) => {
                    idle_steps += 1;
                    message = text;
                }
            }
            if idle_steps >= MAX_IDLE_STEPS {
                break;
            }
        }
        tracing::debug!(actions = self.actions.len(), idle_steps, "stopped a bare model");
        let summary = match self.overlong.take() {
            Some(error) if !self.has_edited => return Err(error),
            Some(error) => format!("The model was stopped: {error}."),
            None if self.actions.is_empty() => {
                return Err(unreadable("the model answered with no action that could be read"));
            }
            None => "The model was stopped: it ran out of steps or made no progress.".to_owned(),
        };
        Ok(WorkReply { status: WorkStatus::Done, summary })
    }

    /// The task, with an overview of the project and, where it is cheap, the result of the tests.
    fn first_message(&mut self, attempt: Attempt) -> Result<String> {
        let tests = if self.has_quick_tests() && !attempt.is_revision {
            Some(self.run_tests()?)
        } else {
            None
        };
        let topic = document(self.request.packet) + tests.as_deref().unwrap_or_default();
        let overview = ProjectOverview::new(
            &self.editor,
            &self.request.dirs.files,
            &topic,
            self.context_tokens,
        );
        self.offer.read = !overview.is_complete;
        self.offer.replace = overview.shown.iter().any(|file| file.text.len() > LONG_FILE_BYTES);
        render(
            PROMPT,
            self.request.packet,
            json!({"glance": overview, "tests": tests, "offer": self.offer}),
        )
    }

    /// Sends `message`, and carries out the action that the model answers with.
    fn take_step(&mut self, message: String) -> Result<StepOutcome> {
        let schema = action_schema(self.connection.dialect(), self.offer);
        let text = self.send(message, ReplyFormat::Json(schema))?;
        if let Ok(text) = &text
            && let Ok(reply) = extract(text, self.request.packet.reply_key())
        {
            return Ok(StepOutcome::Finished(reply));
        }
        let mut action: WorkAction = match text.and_then(|text| extract(&text, "action")) {
            Ok(action) => action,
            Err(error) => {
                return Ok(StepOutcome::Idle(format!(
                    "{error}. Answer with one short JSON action."
                )));
            }
        };
        let outcome = self.perform(&mut action)?;
        let is_repeat = match action {
            WorkAction::Test => self.actions.last() == Some(&action),
            _ => self.actions.contains(&action),
        };
        self.actions.push(action);
        Ok(match outcome {
            StepOutcome::Progress(text) if is_repeat => StepOutcome::Idle(text),
            outcome => outcome,
        })
    }

    /// Adds `message` to the conversation, and gets the model's reply. The inner error is for a
    /// reply that was too long, after which the model can go on.
    fn send(&mut self, message: String, format: ReplyFormat) -> Result<Result<String>> {
        self.request.ensure_within_budget(self.receipt)?;
        self.receipt.log("user", &message);
        self.messages.push(Message::user(message));
        self.make_room();
        let completion = self.connection.send(&self.messages, &format, self.seed, self.receipt)?;
        let reply = self.connection.whole_text(&completion);
        match &reply {
            Ok(text) => self.messages.push(Message::model(text.clone())),
            Err(error) if completion.early_stop.is_some_and(|stop| stop.is_for_length()) => {
                self.messages.push(Message::model("(cut off)".into()));
                self.overlong = Some(error.clone());
            }
            Err(error) => return Err(error.clone()),
        }
        Ok(reply)
    }

    /// Drops the oldest exchanges until the newest fit. The task, which is the first message, stays.
    fn make_room(&mut self) {
        let bytes =
            |messages: &[Message]| messages.iter().map(|message| message.text.len()).sum::<usize>();
        let fits = |messages: &[Message]| {
            self.connection.window().fits(self.connection.prompt_tokens(messages))
        };
        while self.messages.len() > 3
            && (bytes(&self.messages) > self.context_tokens * 2 || !fits(&self.messages))
        {
            self.messages.drain(1..3);
            self.offer.read = true;
        }
        if self.messages.len() == 3 && !fits(&self.messages) {
            self.messages[1] = Message::model("(too long to repeat)".into());
            self.offer.read = true;
        }
    }

    /// Carries out `action`. A `Write` gets its content filled in, so that a repeat of it shows.
    fn perform(&mut self, action: &mut WorkAction) -> Result<StepOutcome> {
        let report = self.request.reporter(self.receipt);
        let edited = match action {
            WorkAction::Done { summary } => return Ok(finished(WorkStatus::Done, summary)),
            WorkAction::Blocked { summary } => return Ok(finished(WorkStatus::Blocked, summary)),
            WorkAction::Test => {
                report("runs the tests");
                return Ok(StepOutcome::Progress(self.run_tests()?));
            }
            WorkAction::Read { path, line } => {
                report(&format!("reads {path}"));
                return Ok(self.read(path, line.unwrap_or(1)));
            }
            WorkAction::Write { path, content } => {
                report(&format!("edits {path}"));
                if content.is_none() {
                    if let Err(complaint) = self.editor.writable(path) {
                        return Ok(StepOutcome::Idle(complaint));
                    }
                    match self.ask_for_content(path)? {
                        Ok(text) => *content = code_block::content(&text).map(str::to_owned),
                        Err(error) => {
                            return Ok(StepOutcome::Idle(format!("Nothing was saved: {error}.")));
                        }
                    }
                }
                match content {
                    Some(content) => self.editor.write(path, content),
                    None => Err("That was not one whole code block, so nothing was saved.".into()),
                }
            }
            WorkAction::Replace { path, old, new } => {
                report(&format!("edits {path}"));
                self.editor.replace(path, old, new)
            }
            WorkAction::Delete { path } => {
                report(&format!("deletes {path}"));
                self.editor.delete(path)
            }
        };
        self.has_edited |= edited.is_ok();
        Ok(match edited {
            Err(complaint) => StepOutcome::Idle(complaint),
            Ok(()) if self.has_quick_tests() => {
                StepOutcome::Progress(format!("Saved. {}", self.run_tests()?))
            }
            Ok(()) => StepOutcome::Progress("Saved.".to_owned()),
        })
    }

    /// Asks for the new file as a code block, since small models garble code inside a JSON string.
    fn ask_for_content(&mut self, path: &str) -> Result<Result<String>> {
        let old = self.editor.read(path).unwrap_or_default();
        let format = match self.connection.dialect() {
            Dialect::Grammar => ReplyFormat::Grammar(code_block::grammar(path, &old)),
            Dialect::Strict => ReplyFormat::Free,
        };
        let message =
            format!("Write the whole new {path} in one code block. Keep all that need not change.");
        self.send(message, format)
    }

    /// Shows as much of a file as there is room for, from `first_line` on.
    fn read(&mut self, path: &str, first_line: usize) -> StepOutcome {
        let text = match self.editor.read(path) {
            Ok(text) => text,
            Err(complaint) => return StepOutcome::Idle(complaint),
        };
        self.offer.replace |= text.len() > LONG_FILE_BYTES;
        let room = self.context_tokens / 2;
        let mut shown = String::new();
        for (number, line) in (1..).zip(text.lines()).skip(first_line.saturating_sub(1)) {
            if shown.len() > room {
                shown += &format!("[more: read {path} with \"line\": {number}]");
                break;
            }
            shown += &(shorten(line, room) + "\n");
        }
        StepOutcome::Progress(if shown.is_empty() { "[empty]".to_owned() } else { shown })
    }

    /// Whether the tests run unasked after every edit.
    fn has_quick_tests(&self) -> bool {
        self.request.tests.is_some_and(|tests| tests.quick)
    }

    /// Runs the tests, and returns what the model is told of them.
    fn run_tests(&self) -> Result<String> {
        let Some(tests) = self.request.tests else {
            return Ok("This project has no test command.".into());
        };
        let output = (tests.run)()?;
        if output.succeeded() {
            return Ok(
                "The tests pass. Unless something is left to do, answer with the action done."
                    .into(),
            );
        }
        let log = output.stdout.text().replace(&format!("{}/", self.editor.workdir.display()), "");
        // Rules and blank lines cost tokens and say nothing.
        let lines: Vec<&str> =
            log.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
        let log = excerpt(&lines.join("\n"), (self.context_tokens / 8).min(6000));
        Ok(format!("The tests fail:\n{log}\nFind the fault in the code, and fix it there."))
    }
}
