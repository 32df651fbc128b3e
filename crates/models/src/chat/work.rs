//! Lets a bare model work: a bounded loop of reading, editing and running the tests.

use countersign_core::Result;
use countersign_core::packet::{Body, WorkReply, WorkStatus};
use countersign_core::reply::{extract, unreadable};
use countersign_core::text::{document, excerpt, shorten};
use serde::Deserialize;
use serde_json::json;

use super::context_tokens;
use super::editor::Editor;
use super::glance::Glance;
use super::http::{Chat, Message};
use crate::caller::{Caller, Job, Notes, failed};
use crate::prompt::render;
use crate::schema::{Dialect, action_schema};

const MAX_STEPS: u32 = 24;
/// After this many steps in a row that achieve nothing, the gates get what there is.
const MAX_IDLE_STEPS: u32 = 3;
/// Small models misquote the text to replace, so they write shorter files than this whole.
const LONG_FILE_BYTES: usize = 1500;

#[derive(PartialEq, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Read { path: String, line: Option<usize> },
    Write { path: String, content: String },
    Replace { path: String, old: String, new: String },
    Delete { path: String },
    Test,
    Done { summary: Option<String> },
    Blocked { summary: Option<String> },
}

struct Bench<'a> {
    job: &'a Job<'a>,
    editor: Editor<'a>,
    /// The model's context in tokens, which is about a third of it in bytes.
    context: usize,
}

pub(super) fn run(
    caller: &Caller,
    job: &Job,
    chat: &Chat,
    dialect: Dialect,
    notes: &mut Notes,
) -> Result<String> {
    let Body::Work(body) = &job.packet.body else {
        return Err(failed("it is no work packet".into()));
    };
    let editor = Editor::new(job.place, &body.rules)?;
    let bench = Bench { job, editor, context: context_tokens(caller, &job.model.adapter) };
    let finish = |status, summary: Option<String>| {
        Ok(document(&WorkReply { status, summary: summary.unwrap_or_default() }))
    };

    let (opening, mut long_files) = bench.opening(body.revision.is_none())?;
    let mut messages = vec![Message::user(opening)];
    let (mut idle, mut understood, mut seen) = (0, false, Vec::new());
    for step in 0..job.model.adapter.max_steps.unwrap_or(MAX_STEPS) {
        // The task stays; the oldest exchanges make way for the newest.
        while messages.len() > 3
            && messages.iter().map(|m| m.content.len()).sum::<usize>() > bench.context * 2
        {
            messages.drain(1..3);
        }
        notes.log("user", &messages[messages.len() - 1].content);
        // At temperature 0 a model that is stuck stays stuck.
        let variation = (idle > 0 || body.revision.is_some()).then_some(body.attempt * 1000 + step);
        let text = chat.send(&messages, &action_schema(dialect, long_files), variation, notes)?.whole();
        if let Some(reply) =
            text.as_ref().ok().and_then(|text| extract::<WorkReply>(text, "status").ok())
        {
            return finish(reply.status, Some(reply.summary));
        }
        let action = text.clone().and_then(|text| extract::<Action>(&text, "action"));
        understood |= action.is_ok();
        let outcome = match &action {
            Ok(Action::Done { summary }) => return finish(WorkStatus::Done, summary.clone()),
            Ok(Action::Blocked { summary }) => return finish(WorkStatus::Blocked, summary.clone()),
            Ok(action) => bench.perform(action)?,
            Err(error) => Err(format!("{error}. Answer with one short JSON action.")),
        };
        let repeated = action
            .as_ref()
            .is_ok_and(|action| *action != Action::Test && seen.contains(action))
            || (action.as_ref().ok() == Some(&Action::Test) && seen.last() == Some(&Action::Test));
        idle = if outcome.is_err() || repeated { idle + 1 } else { 0 };
        if idle >= MAX_IDLE_STEPS {
            break;
        }
        if let (Ok(Action::Read { .. }), Ok(text)) = (&action, &outcome) {
            long_files |= text.len() > LONG_FILE_BYTES;
        }
        seen.extend(action);
        messages.push(Message::assistant(text.unwrap_or_else(|_| "(cut off)".to_owned())));
        messages.push(Message::user(outcome.unwrap_or_else(|complaint| complaint)));
    }
    if !understood {
        return Err(unreadable("the model answered with no action that could be read"));
    }
    finish(
        WorkStatus::Done,
        Some("The model was stopped: it ran out of steps or made no progress.".into()),
    )
}

impl Bench<'_> {
    /// The first message, and whether it shows a long file.
    fn opening(&self, with_tests: bool) -> Result<(String, bool)> {
        let quick = self.job.tests.is_some_and(|tests| tests.quick);
        let tests = (quick && with_tests).then(|| self.test()).transpose()?;
        let topic = document(self.job.packet) + tests.as_deref().unwrap_or_default();
        let glance = Glance::new(&self.editor, &self.job.place.files, &topic, self.context.min(24_000) / 2);
        let long_files = glance.shown.iter().any(|file| file.text.len() > LONG_FILE_BYTES);
        let extra = json!({"glance": glance, "tests": tests, "can_test": self.job.tests.is_some()});
        Ok((render("bare-work", self.job.packet, extra)?, long_files))
    }

    /// What to tell the model. The inner error is for a step that achieved nothing.
    fn perform(&self, action: &Action) -> Result<Result<String, String>> {
        let edited = match action {
            Action::Read { path, line } => return Ok(self.read(path, line.unwrap_or(1))),
            Action::Write { path, content } => self.editor.write(path, content),
            Action::Replace { path, old, new } => self.editor.replace(path, old, new),
            Action::Delete { path } => self.editor.delete(path),
            _ => return self.test().map(Ok),
        };
        Ok(match edited {
            Ok(()) if self.job.tests.as_ref().is_some_and(|tests| tests.quick) => {
                Ok(format!("Saved. {}", self.test()?))
            }
            edited => edited.map(|()| "Saved.".to_owned()),
        })
    }

    fn read(&self, path: &str, first: usize) -> Result<String, String> {
        let text = self.editor.read(path)?;
        let mut shown = String::new();
        for (number, line) in (1..).zip(text.lines()).skip(first.saturating_sub(1)) {
            if shown.len() > self.context / 2 {
                return Ok(format!("{shown}[more: read {path} with \"line\": {number}]"));
            }
            shown += &(shorten(line, self.context / 2) + "\n");
        }
        Ok(if shown.is_empty() { "[empty]".to_owned() } else { shown })
    }

    fn test(&self) -> Result<String> {
        let Some(tests) = &self.job.tests else {
            return Ok("This project has no test command.".into());
        };
        let output = (tests.run)()?;
        if output.succeeded() {
            return Ok(
                "The tests pass. Unless something is left to do, answer with the action done.".into()
            );
        }
        let log = output.stdout.text().replace(&format!("{}/", self.editor.workdir.display()), "");
        // Rules and blank lines cost tokens and say nothing.
        let lines: Vec<&str> = log.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
        Ok(format!("The tests fail:\n{}", excerpt(&lines.join("\n"), (self.context / 8).min(6000))))
    }
}
