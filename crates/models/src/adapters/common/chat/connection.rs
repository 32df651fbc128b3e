//! Sends the requests of one call to a chat API, and makes sure that the model saw all of each.

use std::time::{Duration, Instant};

use countersign_core::{Code, Error, Result};
use serde_json::{Map, Value};
use tracing::debug;

use super::completion::Completion;
use super::exchange::{Exchange, Outcome, Rejection};
use super::protocol::{ChatRequest, Message, Protocol, ReplyFormat};
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, FailedRequest, Receipt};
use crate::context_window::{ContextWindow, estimate_tokens, truncated};
use crate::errors::timed_out;
use crate::reply_schema::Dialect;

/// The words by which a server shows that it has refused a request for its schema.
const SCHEMA_WORDS: &[&str] = &["response_format", "output_config", "text.format", "schema"];

/// A server that speaks a chat protocol.
pub(crate) struct Endpoint<'a> {
    pub(crate) protocol: &'static dyn Protocol,
    pub(crate) base_url: &'a str,
    pub(crate) key: Option<String>,
    pub(crate) dialect: Dialect,
    pub(crate) window: ContextWindow,
    /// Fields for every request, where the entry's own `request` does not set them.
    pub(crate) default_fields: &'a Map<String, Value>,
    /// Whether the server was started for this call, so that only a new call can bring it back.
    pub(crate) is_started_by_call: bool,
}

/// The requests of one call to an [`Endpoint`], which share one time limit.
pub(crate) struct Connection<'a> {
    context: AdapterContext<'a>,
    request: &'a CallRequest<'a>,
    endpoint: Endpoint<'a>,
    /// The fields of every request, but for the messages.
    fields: Map<String, Value>,
    started: Instant,
    /// The time that has gone into waiting for faults to pass, which no time limit of a call counts.
    waited: Duration,
    // What a request can do without. Each is given up once the server refuses it.
    uses_streams: bool,
    uses_schemas: bool,
    uses_cache: bool,
    picture_tokens: usize,
    longest_prompt: usize,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(
        context: &AdapterContext<'a>,
        request: &'a CallRequest<'a>,
        endpoint: Endpoint<'a>,
    ) -> Result<Self> {
        let config = &request.model.adapter;
        let mut fields = config.request.clone();
        for (key, value) in endpoint.default_fields {
            fields.entry(key).or_insert_with(|| value.clone());
        }
        // Each protocol has its own way to ask for a stream.
        let uses_streams = fields.shift_remove("stream") != Some(Value::Bool(false));
        Ok(Self {
            context: *context,
            request,
            endpoint,
            fields,
            started: Instant::now(),
            waited: Duration::ZERO,
            uses_streams,
            uses_schemas: true,
            // To fill a cache costs extra, and only a conversation reads it again.
            uses_cache: request.is_work(),
            picture_tokens: context.picture_tokens(config, request.packet)?,
            longest_prompt: 0,
        })
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.endpoint.dialect
    }

    pub(super) fn window(&self) -> ContextWindow {
        self.endpoint.window
    }

    /// About how many tokens a request with these messages has.
    pub(super) fn prompt_tokens(&self, messages: &[Message]) -> usize {
        let text_tokens: usize =
            messages.iter().map(|message| estimate_tokens(&message.text)).sum();
        text_tokens + self.picture_tokens
    }

    /// About how many tokens the longest request so far had.
    pub(super) fn longest_prompt(&self) -> usize {
        self.longest_prompt
    }

    /// The text of `completion`, unless the model was stopped before its end.
    pub(super) fn whole_text(&self, completion: &Completion) -> Result<String> {
        let text = completion.text.clone().unwrap_or_default();
        match &completion.early_stop {
            Some(stop) => Err(stop.to_error(&text, Some(self.endpoint.protocol.token_limit_key()))),
            None => Ok(text),
        }
    }

    /// Gets the reply to `messages`. With a `seed`, a model that is set to temperature 0 samples.
    pub(super) fn send(
        &mut self,
        messages: &[Message],
        format: &ReplyFormat,
        seed: Option<u32>,
        receipt: &mut Receipt,
    ) -> Result<Completion> {
        let prompt_tokens = self.prompt_tokens(messages);
        self.window().ensure_fits(prompt_tokens)?;
        self.longest_prompt = self.longest_prompt.max(prompt_tokens);
        let mut is_repeat = false;
        loop {
            match self.send_in_a_form_that_is_taken(messages, format, seed, receipt) {
                Ok(completion) => {
                    self.ensure_whole_prompt_was_read(&completion, prompt_tokens)?;
                    return Ok(completion);
                }
                Err(fault) => self.wait_to_resend(fault, is_repeat, receipt)?,
            }
            is_repeat = true;
        }
    }

    /// Returns once a request of a conversation may be sent again. Any other call has only one
    /// request, and is repeated as a whole.
    fn wait_to_resend(
        &mut self,
        fault: Error,
        is_repeat: bool,
        receipt: &mut Receipt,
    ) -> Result<()> {
        let request = self.request;
        let may_pass = matches!(fault.code, Code::Quota | Code::RateLimited | Code::Outage);
        let can_go_on = may_pass && request.is_work() && !self.endpoint.is_started_by_call;
        let Some(wait) = request.wait_to_resend.filter(|_| can_go_on) else { return Err(fault) };
        let fault = Error { message: receipt.secrets.redact(&fault.message), ..fault };
        receipt.log("fault", &fault.message);
        let mut spent = request.spent.and(request.priced(receipt.usage));
        spent.millis = spent.millis.saturating_add(self.started.elapsed().as_millis() as u64);
        let began_waiting = Instant::now();
        wait(&FailedRequest { fault, is_repeat, spent })?;
        self.waited += began_waiting.elapsed();
        Ok(())
    }

    /// Sends one request, and again in a plainer form or another protocol if the server asks for that.
    fn send_in_a_form_that_is_taken(
        &mut self,
        messages: &[Message],
        format: &ReplyFormat,
        seed: Option<u32>,
        receipt: &mut Receipt,
    ) -> Result<Completion> {
        let mut protocol = self.endpoint.protocol;
        let mut first_refusal = None;
        loop {
            // The prompt spells out the reply's shape too, so a server without schemas will do.
            let lacks_schema = matches!(format, ReplyFormat::Json(_)) && !self.uses_schemas;
            let request = ChatRequest {
                model: self.request.model.adapter.model.as_deref().unwrap_or_default(),
                messages,
                format: if lacks_schema { &ReplyFormat::Free } else { format },
                seed,
                context_tokens: self.window().tokens,
                is_streamed: self.uses_streams,
                is_worth_caching: self.uses_cache,
            };
            let rejection = match self.post(protocol, &request, receipt)? {
                Outcome::Replied(completion) => {
                    self.endpoint.protocol = protocol;
                    return Ok(completion);
                }
                Outcome::Rejected(rejection) => rejection,
            };
            if let Some(other) = protocol.alternative().filter(|_| is_not_offered(&rejection)) {
                debug!(
                    status = rejection.status,
                    "the model is asked for in the server's other protocol"
                );
                protocol = other;
                first_refusal = Some(rejection.error);
            } else if rejection.status == 404 {
                return Err(first_refusal.unwrap_or(rejection.error));
            } else if !self.give_up_refused_feature(&rejection) {
                return Err(rejection.error);
            }
        }
    }

    /// Stops using the feature for which a request was rejected. Returns whether there was one.
    fn give_up_refused_feature(&mut self, rejection: &Rejection) -> bool {
        if !matches!(rejection.status, 400 | 422) {
            return false;
        }
        let body = rejection.body.to_lowercase();
        let mut words = body.split(|c: char| !c.is_ascii_alphabetic());
        if self.uses_cache && body.contains("cache_control") {
            self.uses_cache = false;
        } else if self.uses_streams && words.any(|word| matches!(word, "stream" | "streaming")) {
            self.uses_streams = false;
        } else if self.uses_schemas && SCHEMA_WORDS.iter().any(|word| body.contains(word)) {
            self.uses_schemas = false;
        } else {
            return false;
        }
        debug!(self.uses_cache, self.uses_streams, self.uses_schemas, "asking in a plainer form");
        true
    }

    fn post(
        &self,
        protocol: &dyn Protocol,
        request: &ChatRequest,
        receipt: &mut Receipt,
    ) -> Result<Outcome> {
        let mut body = Value::Object(self.fields.clone());
        protocol.write_request(request, &mut body);
        let body = body.to_string();
        if self.context.host.holds_key(body.as_bytes()) {
            return Err(Error::new(Code::KeyLeaked, "a message for a model", "Replace the key."));
        }
        // The budget counts the waits, and the call's own limit does not.
        let call = self.request;
        let timeout = call.timeout().min(Duration::from_secs(u32::MAX.into()));
        let deadline = (timeout + self.waited).min(call.budget.time_left(call.spent));
        let Some(time_left) = deadline.checked_sub(self.started.elapsed()) else {
            return Err(timed_out(timeout));
        };
        let exchange = Exchange {
            context: &self.context,
            protocol,
            url: &protocol.url(self.endpoint.base_url, request),
            key: self.endpoint.key.as_deref(),
            timeout,
            time_left,
            idle: call.model.adapter.idle_secs.map(Duration::from_secs),
        };
        exchange.post(&body, receipt)
    }

    /// Refuses a reply to a prompt, of about `estimated` tokens, that the server has cut.
    fn ensure_whole_prompt_was_read(
        &self,
        completion: &Completion,
        estimated: usize,
    ) -> Result<()> {
        if completion.is_prompt_truncated {
            return Err(truncated("the server says so"));
        }
        let Some(counted) = completion.input_tokens else { return Ok(()) };
        let counted = usize::try_from(counted).unwrap_or(usize::MAX);
        // A server that cuts a prompt counts what is left: the size of its context, which is a
        // multiple of 1024.
        let is_a_context_size = counted > 1000 && counted.saturating_add(8) % 1024 <= 8;
        if counted >= self.window().tokens || (is_a_context_size && counted < estimated / 2) {
            return Err(truncated(&format!("the server read {counted} tokens")));
        }
        Ok(())
    }
}

/// Whether the server may have the model, but not at the path that was asked.
fn is_not_offered(rejection: &Rejection) -> bool {
    const WORDS: &[&str] =
        &["/responses", "responses api", "operationnotsupported", "unsupported_api_for_model"];
    let body = rejection.body.to_lowercase();
    rejection.status == 404
        || (rejection.status == 400 && WORDS.iter().any(|word| body.contains(word)))
}
