//! Lets a bare model work: a bounded loop of reading, editing and running the tests.

use countersign_core::Result;
use countersign_core::packet::{Body, WorkBody, WorkReply, WorkStatus};
use countersign_core::reply::{extract, unreadable};
use countersign_core::text::{document, excerpt, shorten};
use serde::Deserialize;
use serde_json::json;

use super::code_block;
use super::editor::Editor;
use super::glance::ProjectOverview;
use super::http::Chat;
use super::protocol::{Message, Shape};
use crate::caller::failed;
use crate::job::{CallRequest, Receipt};
use crate::prompt::render;
use crate::schema::{Dialect, Offer, action_schema};

const MAX_STEPS: u32 = 24;
/// After this many steps in a row that achieve nothing, the gates get what there is.
const MAX_IDLE_STEPS: u32 = 3;
/// Small models misquote the text to replace, so they write shorter files than this whole.
const LONG_FILE_BYTES: usize = 1500;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Read { path: String, line: Option<usize> },
    Write { path: String, content: Option<String> },
    Replace { path: String, old: String, new: String },
    Delete { path: String },
    Test,
    Done { summary: Option<String> },
    Blocked { summary: Option<String> },
}

/// What to tell the model about its step. The error is for a step that achieved nothing.
type Told = std::result::Result<String, String>;

struct Conversation<'a> {
    job: &'a CallRequest<'a>,
    chat: &'a Chat<'a>,
    dialect: Dialect,
    notes: &'a mut Receipt,
    editor: Editor<'a>,
    /// The model's context in tokens, which is about a third of it in bytes.
    context: usize,
    messages: Vec<Message>,
    offer: Offer,
    /// A seed to sample with. At temperature 0 a model that is stuck stays stuck.
    variation: Option<u32>,
}

pub(super) fn run(
    job: &CallRequest,
    chat: &Chat,
    dialect: Dialect,
    notes: &mut Receipt,
) -> Result<String> {
    let Body::Work(body) = &job.packet.body else {
        return Err(failed("it is no work packet".into()));
    };
    let mut conversation = Conversation {
        job,
        chat,
        dialect,
        notes,
        editor: Editor::new(job.place, &body.rules)?,
        context: chat.window.tokens,
        messages: Vec::new(),
        offer: Offer {
            read: true,
            replace: false,
            test: job.tests.is_some_and(|tests| !tests.quick),
        },
        variation: None,
    };
    conversation.work(body).map(|reply| document(&reply))
}

impl Conversation<'_> {
    fn work(&mut self, body: &WorkBody) -> Result<WorkReply> {
        let finish = |status, summary: Option<String>| WorkReply {
            status,
            summary: summary.unwrap_or_default(),
        };
        let mut message = self.opening(body)?;
        let (mut idle, mut taken) = (0, Vec::new());
        for step in 0..self.job.model.adapter.max_steps.unwrap_or(MAX_STEPS) {
            self.variation =
                (idle > 0 || body.revision.is_some()).then_some(body.attempt * 1000 + step);
            let text = self.say(message, Shape::Json(action_schema(self.dialect, self.offer)))?;
            if let Ok(reply) = text.clone().and_then(|text| extract(&text, "status")) {
                return Ok(reply);
            }
            let (told, is_repeat) = match text.and_then(|text| extract(&text, "action")) {
                Ok(Action::Done { summary }) => return Ok(finish(WorkStatus::Done, summary)),
                Ok(Action::Blocked { summary }) => return Ok(finish(WorkStatus::Blocked, summary)),
                Ok(mut action) => {
                    let told = self.perform(&mut action)?;
                    let is_repeat = match action {
                        Action::Test => taken.last() == Some(&action),
                        _ => taken.contains(&action),
                    };
                    taken.push(action);
                    (told, is_repeat)
                }
                Err(error) => (Err(format!("{error}. Answer with one short JSON action.")), false),
            };
            idle = if told.is_err() || is_repeat { idle + 1 } else { 0 };
            if idle >= MAX_IDLE_STEPS {
                break;
            }
            message = told.unwrap_or_else(|complaint| complaint);
        }
        if taken.is_empty() {
            return Err(unreadable("the model answered with no action that could be read"));
        }
        let summary = "The model was stopped: it ran out of steps or made no progress.";
        Ok(finish(WorkStatus::Done, Some(summary.into())))
    }

    /// Goes on with the conversation. The inner error is for a reply that was cut off.
    fn say(&mut self, message: String, shape: Shape) -> Result<Result<String>> {
        self.job.may_go_on(self.notes)?;
        self.notes.log("user", &message);
        self.messages.push(Message::user(message));
        // The task stays; the oldest exchanges make way for the newest.
        let size = |messages: &[Message]| messages.iter().map(|m| m.content.len()).sum::<usize>();
        let fits = |messages: &[Message]| self.chat.window.fits(self.chat.prompt_tokens(messages));
        while self.messages.len() > 3
            && (size(&self.messages) > self.context * 2 || !fits(&self.messages))
        {
            self.messages.drain(1..3);
            self.offer.read = true;
        }
        if self.messages.len() == 3 && !fits(&self.messages) {
            self.messages[1] = Message::assistant("(too long to repeat)".into());
            self.offer.read = true;
        }
        let text = self.chat.send(&self.messages, &shape, self.variation, self.notes)?.whole();
        self.messages.push(Message::assistant(text.clone().unwrap_or_else(|_| "(cut off)".into())));
        Ok(text)
    }

    fn opening(&mut self, body: &WorkBody) -> Result<String> {
        let tests =
            (self.tests_by_itself() && body.revision.is_none()).then(|| self.test()).transpose()?;
        let topic = document(self.job.packet) + tests.as_deref().unwrap_or_default();
        let glance =
            ProjectOverview::new(&self.editor, &self.job.place.files, &topic, self.context);
        self.offer.read = !glance.is_complete;
        self.offer.replace = glance.shown.iter().any(|file| file.text.len() > LONG_FILE_BYTES);
        render(
            "bare-work",
            self.job.packet,
            json!({"glance": glance, "tests": tests, "offer": self.offer}),
        )
    }

    fn perform(&mut self, action: &mut Action) -> Result<Told> {
        self.job.reporter(self.notes)(&match &*action {
            Action::Read { path, .. } => format!("reads {path}"),
            Action::Write { path, .. } | Action::Replace { path, .. } => format!("edits {path}"),
            Action::Delete { path } => format!("deletes {path}"),
            _ => "runs the tests".to_owned(),
        });
        let edited = match action {
            Action::Read { path, line } => return Ok(self.read(path, line.unwrap_or(1))),
            Action::Write { path, content: Some(content) } => self.editor.write(path, content),
            Action::Write { path, content } => self
                .ask_for_file(path)?
                .and_then(|text| self.editor.write(path, content.insert(text))),
            Action::Replace { path, old, new } => self.editor.replace(path, old, new),
            Action::Delete { path } => self.editor.delete(path),
            _ => return self.test().map(Ok),
        };
        Ok(match edited {
            Ok(()) if self.tests_by_itself() => Ok(format!("Saved. {}", self.test()?)),
            edited => edited.map(|()| "Saved.".to_owned()),
        })
    }

    /// A file comes as a code block, since small models garble code inside a JSON string.
    fn ask_for_file(&mut self, path: &str) -> Result<Told> {
        if let Err(complaint) = self.editor.writable(path) {
            return Ok(Err(complaint));
        }
        let old = self.editor.read(path).unwrap_or_default();
        let shape = match self.dialect {
            Dialect::Grammar => Shape::Grammar(code_block::grammar(path, &old)),
            Dialect::Strict => Shape::Free,
        };
        let request =
            format!("Write the whole new {path} in one code block. Keep all that need not change.");
        let text = self.say(request, shape)?.unwrap_or_default();
        let block = code_block::content(&text).map(str::to_owned);
        Ok(block.ok_or_else(|| "That was not one whole code block, so nothing was saved.".into()))
    }

    fn read(&mut self, path: &str, first: usize) -> Told {
        let text = self.editor.read(path)?;
        self.offer.replace |= text.len() > LONG_FILE_BYTES;
        let mut shown = String::new();
        for (number, line) in (1..).zip(text.lines()).skip(first.saturating_sub(1)) {
            if shown.len() > self.context / 2 {
                return Ok(format!("{shown}[more: read {path} with \"line\": {number}]"));
            }
            shown += &(shorten(line, self.context / 2) + "\n");
        }
        Ok(if shown.is_empty() { "[empty]".to_owned() } else { shown })
    }

    fn tests_by_itself(&self) -> bool {
        self.job.tests.is_some_and(|tests| tests.quick)
    }

    fn test(&self) -> Result<String> {
        let Some(tests) = self.job.tests else {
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
        let log = excerpt(&lines.join("\n"), (self.context / 8).min(6000));
        Ok(format!("The tests fail:\n{log}\nFind the fault in the code, and mend it there."))
    }
}
