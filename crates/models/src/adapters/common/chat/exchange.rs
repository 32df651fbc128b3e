//! Posts one request to a chat API, and says what has come of it.

use std::time::Duration;

use countersign_core::input::over_limit;
use countersign_core::text::shorten;
use countersign_core::{Error, Result};
use serde_json::Value;
use ureq::http::response::Parts;
use ureq::{Body, Timeout};

use super::completion::Completion;
use super::protocol::Protocol;
use super::response_body::{BodyError, ResponseBody, read_body};
use crate::adapter_context::AdapterContext;
use crate::adapters::common::early_stop::StopKind;
use crate::adapters::common::fault::Fault;
use crate::adapters::common::http::HttpClient;
use crate::call::Receipt;
use crate::context_window::refused_as_too_long;
use crate::errors::timed_out;

/// The words with which servers refuse a prompt that is longer than the model's context.
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "exceeds the context length",
    "longer than the context length",
    "maximum context length",
    "prompt is too long",
];

/// One request, with its limits.
pub(super) struct Exchange<'a> {
    pub(super) context: &'a AdapterContext<'a>,
    pub(super) protocol: &'a dyn Protocol,
    pub(super) url: &'a str,
    pub(super) key: Option<&'a str>,
    /// The time limit of the whole call, and what is left of it.
    pub(super) timeout: Duration,
    pub(super) time_left: Duration,
    /// How long the server may be silent once it has begun its response.
    pub(super) idle: Option<Duration>,
}

/// What has come of a request that has reached the server.
pub(super) enum Outcome {
    /// The model has got to an end, which may be an early one.
    Replied(Completion),
    /// The server has not taken the request. Another form of it might do.
    Rejected(Rejection),
}

pub(super) struct Rejection {
    pub(super) status: u16,
    pub(super) body: String,
    pub(super) error: Error,
}

impl Exchange<'_> {
    /// Sends `body`. What the reply has used goes into `receipt`, even if it breaks off.
    pub(super) fn post(&self, body: &str, receipt: &mut Receipt) -> Result<Outcome> {
        let host = self.context.host;
        let client = HttpClient::new(host, self.url, self.time_left)?;
        let mut request = client.agent.post(self.url).content_type("application/json");
        for (name, value) in self.protocol.headers(self.key) {
            request = request.header(name, value);
        }
        let response = request.send(host.secrets.redact(body)).map_err(|error| match error {
            ureq::Error::Timeout(Timeout::Global) => timed_out(self.timeout),
            error => client.unreachable(self.url, &error),
        })?;
        if let Some(idle) = self.idle {
            client.idle_limit.get_or_init(|| idle);
        }
        let (head, body) = response.into_parts();
        if head.status != 200 {
            return Ok(Outcome::Rejected(self.rejection(&head, body, receipt)));
        }
        let body = read_body(body.into_reader(), self.protocol, self.context.limits.reply_bytes);
        let completion = &body.completion;
        receipt.add_served_model(&shorten(&completion.served_model, 200));
        receipt.add_tokens(completion.input_tokens, completion.output_tokens);
        match &completion.text {
            Some(text) => receipt.log("assistant", text),
            None => receipt.log("HTTP 200", &body.start),
        }
        self.ensure_complete(&head, body).map(Outcome::Replied)
    }

    fn rejection(&self, head: &Parts, mut body: Body, receipt: &mut Receipt) -> Rejection {
        let status = head.status.as_u16();
        // The status says what has happened, even if the body cannot be read.
        let reader = body.with_config().limit(self.context.limits.reply_bytes as u64);
        let body = reader.lossy_utf8(true).read_to_string().unwrap_or_default();
        receipt.log(&format!("HTTP {status}"), &body);
        let fault = Fault::from_response(Some(status.into()), |name| header(head, name), &body);
        let error = self.server_error(fault, &format!("answered {status}"), &body);
        Rejection { status, body, error }
    }

    /// Refuses a body that has not brought the model's reply to an end.
    fn ensure_complete(&self, head: &Parts, body: ResponseBody) -> Result<Completion> {
        let ResponseBody { completion, start, has_events, error } = body;
        if let Some(error) = &completion.error {
            // An error that is a bare sentence is the server's own failure amid the reply.
            let is_crash = error.is_string() && !completion.is_empty();
            let fault = if is_crash { Fault::outage() } else { Fault::from_error_object(error) };
            return Err(self.server_error(fault, "sent an error", &Value::to_string(error)));
        }
        if let Some(error) = error {
            return Err(self.body_error(error));
        }
        if !completion.is_finished() {
            let is_stream = has_events
                || header(head, "content-type").is_some_and(|kind| kind.contains("event-stream"));
            if is_stream || !completion.is_empty() || start.trim().is_empty() {
                return Err(self.broke_off("the model had not finished"));
            }
        }
        match &completion.early_stop {
            Some(stop) if stop.kind == StopKind::ServerFault => Err(stop.to_error("", None)),
            None if completion.is_empty() => {
                Err(self.server_error(Fault::default(), "sent no message", &start))
            }
            _ => Ok(completion),
        }
    }

    fn body_error(&self, error: BodyError) -> Error {
        match error {
            BodyError::TooLarge => {
                over_limit("the reply", "reply_bytes", self.context.limits.reply_bytes)
            }
            BodyError::Malformed => self.broke_off("a part of it is no JSON"),
            BodyError::Io(error) => match ureq::Error::from(error) {
                ureq::Error::Timeout(Timeout::PerRead) => {
                    let secs = self.idle.unwrap_or_default().as_secs();
                    self.broke_off(&format!("nothing came for {secs} s, the entry's `idle_secs`"))
                }
                ureq::Error::Timeout(_) => timed_out(self.timeout),
                error => self.broke_off(&error.to_string()),
            },
        }
    }

    fn broke_off(&self, why: &str) -> Error {
        Fault::outage().into_error(format!("the reply of {} broke off: {why}", self.url))
    }

    /// The error for a server that has done `what`, and has explained it in `body`.
    fn server_error(&self, fault: Fault, what: &str, body: &str) -> Error {
        let message = format!("{} {what}: {}", self.url, shorten(body.trim(), 600));
        if TOO_LONG.iter().any(|words| body.contains(words)) {
            return refused_as_too_long(&message);
        }
        fault.into_error(message)
    }
}

fn header(head: &Parts, name: &str) -> Option<String> {
    Some(head.headers.get(name)?.to_str().ok()?.to_owned())
}
