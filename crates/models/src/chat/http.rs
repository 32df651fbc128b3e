//! Sends a conversation to a model's API.

use std::cell::Cell;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use countersign_core::input::over_limit;
use countersign_core::text::shorten;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::Host;
use serde_json::{Map, Value, json};
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::protocol::{Completion, Message, Protocol, Shape};
use crate::caller::{Caller, failed, timed_out};
use crate::context::{ContextWindow, estimate_tokens, truncated};
use crate::fault::{Fault, outage};
use crate::job::{CallRequest, Receipt};

pub(super) struct Chat<'a> {
    caller: &'a Caller<'a>,
    protocol: Protocol,
    url: String,
    model: String,
    key: Option<String>,
    /// The fields of every request, but for the messages.
    fields: Map<String, Value>,
    started: Instant,
    timeout: Duration,
    takes_schemas: Cell<bool>,
    pub(super) window: ContextWindow,
    picture_tokens: usize,
    longest_prompt: Cell<usize>,
}

pub(crate) fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A client that follows no redirect, since that would change the recipient.
fn client(host: &Host, url: &str, timeout: Duration) -> Agent {
    let uri = url.parse::<Uri>().ok();
    let setting = |name: &str| host.var(name).or(host.var(&name.to_uppercase()))?.to_str();
    let exempt = |uri: &Uri| {
        let name = uri.host().unwrap_or_default();
        let mut exempt = setting("no_proxy")
            .unwrap_or_default()
            .split(',')
            .map(|e| e.trim().trim_start_matches('.'));
        is_loopback(uri)
            || exempt.any(|e| e == "*" || e == name || name.ends_with(&format!(".{e}")))
    };
    let proxy = uri.filter(|uri| !exempt(uri)).and_then(|uri| {
        Proxy::new(setting(&format!("{}_proxy", uri.scheme_str()?)).or(setting("all_proxy"))?).ok()
    });
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(proxy);
    config.tls_config(tls).timeout_global(Some(timeout)).build().into()
}

/// A quick look at a local server. `None` for anything but JSON with the status 200.
pub(crate) fn get_json(host: &Host, url: &str, key: &str) -> Option<Value> {
    let request = client(host, url, Duration::from_secs(5)).get(url);
    read_json(request.header("Authorization", format!("Bearer {key}")).call().ok()?)
}

/// Like [`get_json`], for a question that has a body.
pub(super) fn post_json(host: &Host, url: &str, key: &str, body: &Value) -> Option<Value> {
    let request = client(host, url, Duration::from_secs(5)).post(url);
    let request = request.header("Authorization", format!("Bearer {key}"));
    read_json(request.content_type("application/json").send(body.to_string()).ok()?)
}

fn read_json(mut response: Response<ureq::Body>) -> Option<Value> {
    if response.status() != 200 {
        return None;
    }
    serde_json::from_slice(&response.body_mut().read_to_vec().ok()?).ok()
}

/// Whether a server that counted `counted` tokens in a prompt of about `estimated` has cut it.
/// Such a server counts what is left: the size of its context, which is a multiple of 1024.
fn looks_truncated(counted: usize, estimated: usize) -> bool {
    let is_a_context_size = counted > 1000 && counted.saturating_add(8) % 1024 <= 8;
    is_a_context_size && counted < estimated / 2
}

impl<'a> Chat<'a> {
    pub(super) fn new(
        caller: &'a Caller,
        job: &CallRequest,
        base_url: &str,
        key: Option<String>,
        window: ContextWindow,
    ) -> Result<Self> {
        let adapter = &job.model.adapter;
        let (protocol, model) =
            (Protocol::of(adapter.kind), adapter.model.clone().unwrap_or_default());
        let (url, fields) = (protocol.url(base_url, &model), adapter.request.clone());
        let timeout = job.timeout().min(Duration::from_secs(u32::MAX.into()));
        Ok(Self {
            caller,
            protocol,
            url,
            model,
            key,
            fields,
            started: Instant::now(),
            timeout,
            takes_schemas: Cell::new(true),
            window,
            picture_tokens: caller.picture_tokens(job.model, job.packet)?,
            longest_prompt: Cell::new(0),
        })
    }

    /// About how many tokens a request with these messages has.
    pub(super) fn prompt_tokens(&self, messages: &[Message]) -> usize {
        let text: usize = messages.iter().map(|message| estimate_tokens(&message.content)).sum();
        text + self.picture_tokens
    }

    /// The tokens of the longest request so far.
    pub(super) fn longest_prompt(&self) -> usize {
        self.longest_prompt.get()
    }

    pub(super) fn with_defaults(mut self, defaults: &Map<String, Value>) -> Self {
        for (key, value) in defaults {
            self.fields.entry(key).or_insert_with(|| value.clone());
        }
        self
    }

    /// With a `variation`, a model that is set to temperature 0 samples, with that seed.
    pub(super) fn send(
        &self,
        messages: &[Message],
        shape: &Shape,
        variation: Option<u32>,
        notes: &mut Receipt,
    ) -> Result<Completion> {
        let prompt_tokens = self.prompt_tokens(messages);
        self.window.ensure_fits(prompt_tokens)?;
        self.longest_prompt.set(self.longest_prompt.get().max(prompt_tokens));
        let shape = if matches!(shape, Shape::Json(_)) && !self.takes_schemas.get() {
            &Shape::Free
        } else {
            shape
        };
        let mut request = self.protocol.request(&self.fields, &self.model, messages, shape);
        let variation = variation.filter(|_| self.protocol == Protocol::ChatCompletions);
        if let Some(seed) = variation.filter(|_| request["temperature"].as_f64() == Some(0.0)) {
            (request["temperature"], request["seed"]) = (json!(0.7), json!(seed));
        }
        let response = self.post(request.to_string())?;
        let (status, body) = (response.status().as_u16(), response.body());
        let completion = self.protocol.completion(&serde_json::from_str(body).unwrap_or_default());
        if status != 200 || completion.is_empty() {
            notes.log(&format!("HTTP {status}"), body);
            // The prompt spells out the reply's shape too, so a server without schemas will do.
            let about_schema = ["response_format", "output_config", "schema"]
                .iter()
                .any(|word| body.to_lowercase().contains(word));
            if matches!(status, 400 | 422) && about_schema && self.takes_schemas.replace(false) {
                return self.send(messages, shape, variation, notes);
            }
            let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
            let what = if status == 200 {
                "sent no message".to_owned()
            } else {
                format!("answered {status}")
            };
            let fault = Fault::of_response(
                Some(status.into()).filter(|status| *status != 200),
                header,
                body,
            );
            return Err(fault.error(format!("{} {what}: {}", self.url, shorten(body.trim(), 600))));
        }
        notes.served(&shorten(&completion.served, 200));
        let usage = &mut notes.usage;
        for (total, more) in
            [&mut usage.input_tokens, &mut usage.output_tokens].into_iter().zip(completion.tokens)
        {
            *total = total.iter().copied().chain(more).reduce(u64::saturating_add);
        }
        notes.log("assistant", completion.text.as_deref().unwrap_or_default());
        if completion.is_truncated {
            return Err(truncated("the server says so"));
        }
        if let [Some(counted), _] = completion.tokens {
            let counted = usize::try_from(counted).unwrap_or(usize::MAX);
            if counted >= self.window.tokens || looks_truncated(counted, prompt_tokens) {
                return Err(truncated(&format!("the server read {counted} tokens")));
            }
        }
        Ok(completion)
    }

    fn post(&self, body: String) -> Result<Response<String>> {
        if self.caller.host.holds_key(body.as_bytes()) {
            return Err(Error::new(Code::KeyLeaked, "a message for a model", "Replace the key."));
        }
        let left = self
            .timeout
            .checked_sub(self.started.elapsed())
            .ok_or_else(|| timed_out(self.timeout))?;
        let limit = self.caller.limits.reply_bytes;
        let mut request = client(self.caller.host, &self.url, left).post(&self.url);
        for (name, value) in self.protocol.headers(self.key.as_deref()) {
            request = request.header(name, value);
        }
        let exchange = || {
            let mut response = request
                .content_type("application/json")
                .send(self.caller.host.secrets.redact(&body))?;
            let bytes = response.body_mut().with_config().limit(limit as u64).read_to_vec()?;
            Ok(response.map(|_| String::from_utf8_lossy(&bytes).into_owned()))
        };
        exchange().map_err(|error| match error {
            ureq::Error::Timeout(_) => timed_out(self.timeout),
            ureq::Error::BodyExceedsLimit(_) => over_limit("the reply", "reply_bytes", limit),
            error @ (ureq::Error::Io(_)
            | ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed) => {
                outage(format!("cannot reach {}: {error}", self.url))
            }
            error => failed(format!("cannot reach {}: {error}", self.url)),
        })
    }
}
