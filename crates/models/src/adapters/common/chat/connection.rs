//! Sends the requests of one call to a chat API, and makes sure that the model saw all of each.

use std::time::{Duration, Instant};

use countersign_core::input::over_limit;
use countersign_core::text::shorten;
use countersign_core::{Code, Error, Result};
use serde_json::{Map, Value};
use ureq::http::Response;

use super::protocol::{ChatRequest, Completion, Message, Protocol, ReplyFormat};
use crate::adapter_context::AdapterContext;
use crate::adapters::common::fault::Fault;
use crate::adapters::common::http::http_client;
use crate::adapters::common::json::sum_known;
use crate::call::{CallRequest, Receipt};
use crate::context_window::{ContextWindow, estimate_tokens, truncated};
use crate::errors::{adapter_failed, timed_out};
use crate::reply_schema::Dialect;

/// The words by which a server shows that it has refused a request for its schema.
const SCHEMA_WORDS: &[&str] = &["response_format", "output_config", "schema"];

/// A server that speaks a chat protocol.
pub(crate) struct Endpoint<'a> {
    pub(crate) protocol: &'a dyn Protocol,
    pub(crate) base_url: &'a str,
    pub(crate) key: Option<String>,
    pub(crate) dialect: Dialect,
    pub(crate) window: ContextWindow,
    /// Fields for every request, where the entry's own `request` does not set them.
    pub(crate) default_fields: &'a Map<String, Value>,
}

/// The requests of one call to an [`Endpoint`], which share one time limit.
pub(crate) struct Connection<'a> {
    context: AdapterContext<'a>,
    endpoint: Endpoint<'a>,
    url: String,
    model: String,
    /// The fields of every request, but for the messages.
    fields: Map<String, Value>,
    started: Instant,
    timeout: Duration,
    takes_schemas: bool,
    picture_tokens: usize,
    longest_prompt: usize,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(
        context: &AdapterContext<'a>,
        request: &CallRequest,
        endpoint: Endpoint<'a>,
    ) -> Result<Self> {
        let config = &request.model.adapter;
        let model = config.model.clone().unwrap_or_default();
        let mut fields = config.request.clone();
        for (key, value) in endpoint.default_fields {
            fields.entry(key).or_insert_with(|| value.clone());
        }
        Ok(Self {
            context: *context,
            url: endpoint.protocol.url(endpoint.base_url, &model),
            endpoint,
            model,
            fields,
            started: Instant::now(),
            timeout: request.timeout().min(Duration::from_secs(u32::MAX.into())),
            takes_schemas: true,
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

    /// Sends one request. With a `seed`, a model that is set to temperature 0 samples.
    pub(super) fn send(
        &mut self,
        messages: &[Message],
        mut format: &ReplyFormat,
        seed: Option<u32>,
        receipt: &mut Receipt,
    ) -> Result<Completion> {
        let prompt_tokens = self.prompt_tokens(messages);
        self.window().ensure_fits(prompt_tokens)?;
        self.longest_prompt = self.longest_prompt.max(prompt_tokens);
        if matches!(format, ReplyFormat::Json(_)) && !self.takes_schemas {
            format = &ReplyFormat::Free;
        }
        let protocol = self.endpoint.protocol;
        let mut body = Value::Object(self.fields.clone());
        protocol
            .write_request(&ChatRequest { model: &self.model, messages, format, seed }, &mut body);
        let response = self.post(body.to_string())?;
        let status = response.status().as_u16();
        let body: Value = serde_json::from_str(response.body()).unwrap_or_default();
        let completion = protocol.read_completion(&body);
        if status != 200 || completion.is_empty() {
            receipt.log(&format!("HTTP {status}"), response.body());
            // The prompt spells out the reply's shape too, so a server without schemas will do.
            if self.takes_schemas && refuses_schema(&response) {
                tracing::debug!(status, "the server takes no schema, so it is asked without one");
                self.takes_schemas = false;
                return self.send(messages, format, seed, receipt);
            }
            return Err(self.failure(&response));
        }
        receipt.add_served_model(&shorten(&completion.served_model, 200));
        let usage = &mut receipt.usage;
        usage.input_tokens = sum_known(&[usage.input_tokens, completion.input_tokens]);
        usage.output_tokens = sum_known(&[usage.output_tokens, completion.output_tokens]);
        receipt.log("assistant", completion.text.as_deref().unwrap_or_default());
        self.ensure_whole_prompt_was_read(&body, &completion, prompt_tokens)?;
        Ok(completion)
    }

    /// Refuses a reply to a prompt, of about `estimated` tokens, that the server has cut.
    fn ensure_whole_prompt_was_read(
        &self,
        body: &Value,
        completion: &Completion,
        estimated: usize,
    ) -> Result<()> {
        // A local server may say so, whichever vendor's protocol it speaks.
        if body["truncated"] == true || body["choices"][0]["truncated"] == true {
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

    /// The error for a response that holds no reply.
    fn failure(&self, response: &Response<String>) -> Error {
        let (status, what) = match response.status().as_u16() {
            200 => (None, "sent no message".to_owned()),
            status => (Some(status.into()), format!("answered {status}")),
        };
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let message = format!("{} {what}: {}", self.url, shorten(response.body().trim(), 600));
        Fault::from_response(status, header, response.body()).into_error(message)
    }

    fn post(&self, body: String) -> Result<Response<String>> {
        let host = self.context.host;
        if host.holds_key(body.as_bytes()) {
            return Err(Error::new(Code::KeyLeaked, "a message for a model", "Replace the key."));
        }
        let Some(time_left) = self.timeout.checked_sub(self.started.elapsed()) else {
            return Err(timed_out(self.timeout));
        };
        let mut request = http_client(host, &self.url, time_left).post(&self.url);
        for (name, value) in self.endpoint.protocol.headers(self.endpoint.key.as_deref()) {
            request = request.header(name, value);
        }
        let mut response = request
            .content_type("application/json")
            .send(host.secrets.redact(&body))
            .map_err(|error| self.transport_error(error))?;
        let reader =
            response.body_mut().with_config().limit(self.context.limits.reply_bytes as u64);
        let bytes = reader.read_to_vec().map_err(|error| self.transport_error(error))?;
        Ok(response.map(|_| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn transport_error(&self, error: ureq::Error) -> Error {
        let message = format!("cannot reach {}: {error}", self.url);
        match error {
            ureq::Error::Timeout(_) => timed_out(self.timeout),
            ureq::Error::BodyExceedsLimit(_) => {
                over_limit("the reply", "reply_bytes", self.context.limits.reply_bytes)
            }
            ureq::Error::Io(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => {
                Fault::outage().into_error(message)
            }
            _ => adapter_failed(message),
        }
    }
}

fn refuses_schema(response: &Response<String>) -> bool {
    let body = response.body().to_lowercase();
    matches!(response.status().as_u16(), 400 | 422)
        && SCHEMA_WORDS.iter().any(|word| body.contains(word))
}
