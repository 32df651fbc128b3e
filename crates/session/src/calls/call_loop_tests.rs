//! Tests the call loop against a fake adapter.

use std::path::PathBuf;

use countersign_core::budget::Budget;
use countersign_core::input::Limits;
use countersign_core::purpose::Purpose;
use countersign_core::reply::unreadable;
use countersign_models::fake::{FakeAdapter, TOKENS_PER_CALL};
use countersign_models::reply_schema::Dialect;
use countersign_models::{CallDirs, Question, Vendors};
use countersign_sandbox::{Host, Policy, Sandbox};
use serde::Serialize;
use serde_json::Value;

use super::*;

#[derive(Serialize)]
struct Ping {}

impl Question for Ping {
    type Reply = Value;
    const PURPOSE: Purpose = Purpose::new("ping");
    const REPLY_KEY: &'static str = "pong";
    const PROMPT: &'static str = "Ping";

    fn reply_schema(&self, _: Dialect) -> Value {
        Value::Null
    }
}

/// An asker that judges a reply by its one word, and writes down what it is told.
struct Notes<'a> {
    events: &'a mut Vec<String>,
    calls_until_halt: usize,
}

impl Asker for Notes<'_> {
    type Reply = ();

    fn before_call(&mut self, packet: &Packet) -> Result<()> {
        self.calls_until_halt = self.calls_until_halt.checked_sub(1).ok_or(error(Code::Halted))?;
        self.events.extend(packet.rejected.iter().map(|why| format!("told {why}")));
        Ok(())
    }

    fn record_call(&mut self, _: CallResult) -> Result<()> {
        self.events.push("call".into());
        Ok(())
    }

    fn accept(&mut self, text: &str) -> Result<(), Rejection> {
        match text {
            "good" => Ok(()),
            // These two have one code, so only the kind of rejection tells them apart.
            "void" => Err(Rejection::Void(error(Code::Io))),
            "unjudged" => Err(Rejection::NotJudged(error(Code::Io))),
            _ => Err(Rejection::Unfit(unreadable(text))),
        }
    }

    fn record_refusal(&mut self, _: &Error) -> Result<()> {
        self.events.push("refusal".into());
        Ok(())
    }

    fn record_wait(&mut self, _: Timestamp, _: &Error) -> Result<()> {
        self.events.push("wait".into());
        Ok(())
    }
}

fn error(code: Code) -> Error {
    Error::new(code, "why", "hint")
}

struct Case {
    budget: Budget,
    calls_until_halt: usize,
    policy: RetryPolicy,
}

impl Default for Case {
    fn default() -> Self {
        let policy = RetryPolicy { max_secs: 60, pauses_secs: Vec::new() };
        Self { budget: Budget::default(), calls_until_halt: usize::MAX, policy }
    }
}

/// Asks a model that gives `replies` in turn, and returns how that ended and what the asker was told.
fn check(case: Case, replies: &[Result<&'static str, Error>]) -> (Result<(), AskError>, String) {
    let mut replies = Vec::from(replies).into_iter();
    let mut vendors = Vendors::with(&Default::default()).unwrap();
    let model = FakeAdapter::install(&mut vendors, "fake", move |_| {
        replies.next().unwrap().map(String::from)
    });
    let host = Host::new([], Vec::new(), &[], |_| false);
    let caller = Caller {
        host: &host,
        sandbox: Sandbox::None,
        vendors: &vendors,
        limits: &Limits::default(),
    };
    let packet = Packet::new(&crate::new_id().unwrap(), "Ping", &Ping {});
    let dirs = CallDirs {
        tree: PathBuf::new(),
        workdir: PathBuf::new(),
        scratch: PathBuf::new(),
        policy: Policy::default(),
        variables: Vec::new(),
        homes: PathBuf::new(),
        project: None,
        files: Vec::new(),
    };
    let request = CallRequest { budget: case.budget, ..CallRequest::new(&model, &packet, &dirs) };
    let mut events = Vec::new();
    let asker = Notes { events: &mut events, calls_until_halt: case.calls_until_halt };
    (ask_model(&caller, request, &case.policy, asker), events.join(", "))
}

#[test]
fn an_unfit_reply_is_explained_and_asked_for_once_more() {
    let (ending, events) = check(Case::default(), &[Ok("bad"), Ok("good")]);
    assert_eq!((ending, events.as_str()), (Ok(()), "call, refusal, told bad, call"));
    let (ending, _) = check(Case::default(), &[Ok("bad"), Ok("worse"), Ok("good")]);
    assert_eq!(ending, Err(AskError::UnfitReply(unreadable("worse"))));
    let (ending, events) = check(Case::default(), &[Err(unreadable("cut off")), Ok("good")]);
    assert_eq!((ending, events.as_str()), (Ok(()), "call, told cut off, call"));
}

#[test]
fn a_void_reply_is_refused_and_one_that_was_not_judged_stands() {
    let (ending, events) = check(Case::default(), &[Ok("void")]);
    assert_eq!(
        (ending, events.as_str()),
        (Err(AskError::NoReply(error(Code::Io))), "call, refusal")
    );
    let (ending, events) = check(Case::default(), &[Ok("unjudged")]);
    assert_eq!((ending, events.as_str()), (Err(AskError::Stopped(error(Code::Io))), "call"));
}

#[test]
fn a_crash_is_tried_once_more_and_a_refused_login_is_not() {
    let crash = || Err(error(Code::AdapterFailed));
    assert_eq!(check(Case::default(), &[crash(), Ok("good")]).0, Ok(()));
    let (ending, _) = check(Case::default(), &[crash(), crash(), Ok("good")]);
    assert_eq!(ending, Err(AskError::NoReply(error(Code::AdapterFailed))));
    let (ending, _) = check(Case::default(), &[Err(error(Code::Authentication)), Ok("good")]);
    assert_eq!(ending, Err(AskError::NoReply(error(Code::Authentication))));
}

#[test]
fn a_wait_does_not_use_up_the_further_try() {
    let case =
        Case { policy: RetryPolicy { max_secs: 60, pauses_secs: vec![1] }, ..Case::default() };
    let (ending, events) = check(case, &[Err(error(Code::RateLimited)), Ok("bad"), Ok("good")]);
    assert_eq!((ending, events.as_str()), (Ok(()), "call, wait, call, refusal, told bad, call"));
}

#[test]
fn a_reset_past_the_longest_wait_is_not_waited_for() {
    let quota =
        Error { resets_at: Some(Timestamp::now().as_second() + 3600), ..error(Code::Quota) };
    let (ending, events) = check(Case::default(), &[Err(quota)]);
    assert!(ending.unwrap_err().into_error().message.contains("past --max-wait"));
    assert_eq!(events, "call");
}

#[test]
fn a_halt_or_a_used_up_budget_stops_the_next_try() {
    let replies = [Ok("bad"), Ok("good")];
    let (ending, _) = check(Case { calls_until_halt: 1, ..Case::default() }, &replies);
    assert_eq!(ending, Err(AskError::Stopped(error(Code::Halted))));
    let budget = Budget { tokens: Some(TOKENS_PER_CALL), ..Budget::default() };
    let (ending, events) = check(Case { budget, ..Case::default() }, &replies);
    assert!(matches!(ending, Err(AskError::Stopped(error)) if error.code == Code::BudgetExceeded));
    assert_eq!(events, "call, refusal");
}

#[test]
fn the_wait_for_a_model_file_ends_with_the_time_budget() {
    let model = tempfile::NamedTempFile::new().unwrap();
    let budget = Budget { secs: Some(1), ..Budget::default() };
    let spent = Spent { millis: 950, ..Spent::default() };
    let first = wait_for_turn(model.path(), budget, spent).unwrap();
    assert_eq!(wait_for_turn(model.path(), budget, spent).unwrap_err().code, Code::BudgetExceeded);
    drop(first);
    assert!(wait_for_turn(model.path(), Budget::default(), spent).unwrap().is_some());
}
