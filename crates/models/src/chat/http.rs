//! The Chat Completions protocol.

use std::cell::Cell;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use countersign_core::input::over_limit;
use countersign_core::reply::unreadable;
use countersign_core::text::shorten;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::Host;
use serde_json::{Map, Value, json};
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::caller::{Attachment, Caller, Job, Notes, failed, failed_with, timed_out};

pub(super) struct Message {
    role: &'static str,
    pub(super) content: String,
    /// As `data:` addresses.
    pictures: Vec<String>,
}

impl Message {
    pub(super) fn user(content: String) -> Self {
        Self { role: "user", content, pictures: Vec::new() }
    }

    pub(super) fn assistant(content: String) -> Self {
        Self { role: "assistant", ..Self::user(content) }
    }

    pub(super) fn with(self, pictures: &[Attachment]) -> Self {
        let address = |it: &Attachment| format!("data:{};base64,{}", it.media_type, it.base64());
        Self { pictures: pictures.iter().map(address).collect(), ..self }
    }

    fn to_json(&self) -> Value {
        if self.pictures.is_empty() {
            return json!({"role": self.role, "content": self.content});
        }
        let picture =
            |url| json!({"type": "image_url", "image_url": {"url": url, "detail": "high"}});
        let parts = self
            .pictures
            .iter()
            .map(picture)
            .chain([json!({"type": "text", "text": self.content})]);
        json!({"role": self.role, "content": parts.collect::<Value>()})
    }
}

/// What the server is asked to hold a reply to.
pub(super) enum Shape {
    Json(Value),
    Grammar(String),
    Free,
}

pub(super) struct Completion {
    text: String,
    finish_reason: Option<String>,
}

impl Completion {
    /// The text, unless the model was stopped before its end.
    pub(super) fn whole(self) -> Result<String> {
        match self.finish_reason.as_deref() {
            Some(why @ ("length" | "content_filter" | "error")) => {
                Err(unreadable(format!("the reply was cut off (finish_reason: {why})")))
            }
            _ => Ok(self.text),
        }
    }
}

pub(super) struct Chat<'a> {
    caller: &'a Caller<'a>,
    url: String,
    key: Option<String>,
    /// The fields of every request, but for the messages.
    fields: Map<String, Value>,
    started: Instant,
    timeout: Duration,
    takes_schemas: Cell<bool>,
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
    let mut response = request.header("Authorization", format!("Bearer {key}")).call().ok()?;
    let bytes = response.body_mut().read_to_vec().ok().filter(|_| response.status() == 200)?;
    serde_json::from_slice(&bytes).ok()
}

impl<'a> Chat<'a> {
    pub(super) fn new(caller: &'a Caller, job: &Job, base_url: &str, key: Option<String>) -> Self {
        let adapter = &job.model.adapter;
        let mut fields = adapter.request.clone();
        fields.insert("model".into(), json!(adapter.model));
        let url = format!("{}/chat/completions", base_url.trim_end_matches('/'));
        let timeout = job.timeout().min(Duration::from_secs(u32::MAX.into()));
        Self {
            caller,
            url,
            key,
            fields,
            started: Instant::now(),
            timeout,
            takes_schemas: Cell::new(true),
        }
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
        notes: &mut Notes,
    ) -> Result<Completion> {
        let mut request = Value::Object(self.fields.clone());
        request["messages"] = messages.iter().map(Message::to_json).collect();
        if let Some(seed) = variation.filter(|_| request["temperature"].as_f64() == Some(0.0)) {
            (request["temperature"], request["seed"]) = (json!(0.7), json!(seed));
        }
        match shape {
            Shape::Json(schema) if self.takes_schemas.get() => {
                let format = json!({"name": "reply", "strict": true, "schema": schema});
                request["response_format"] = json!({"type": "json_schema", "json_schema": format});
            }
            Shape::Grammar(grammar) => request["grammar"] = json!(grammar),
            _ => {}
        }
        let (status, body) = self.post(request.to_string())?;
        if status != 200 {
            notes.log(&format!("HTTP {status}"), &body);
            // The prompt spells out the reply's shape too, so a server without schemas will do.
            let about_schema = body.contains("response_format") || body.contains("schema");
            if matches!(status, 400 | 422) && about_schema && self.takes_schemas.replace(false) {
                return self.send(messages, shape, variation, notes);
            }
            let message = format!("{} answered {status}: {}", self.url, shorten(body.trim(), 600));
            return Err(failed_with(Some(status.into()), message));
        }
        let response: Value = serde_json::from_str(&body).unwrap_or_default();
        notes.served(&shorten(response["model"].as_str().unwrap_or_default(), 200));
        let usage = &mut notes.usage;
        for (total, key) in [
            (&mut usage.input_tokens, "prompt_tokens"),
            (&mut usage.output_tokens, "completion_tokens"),
        ] {
            *total = total
                .iter()
                .copied()
                .chain(response["usage"][key].as_u64())
                .reduce(u64::saturating_add);
        }
        let choice = &response["choices"][0];
        let Some(text) = choice["message"]["content"].as_str() else {
            notes.log("HTTP 200", &body);
            return Err(failed(format!(
                "{} sent no message: {}",
                self.url,
                shorten(body.trim(), 600)
            )));
        };
        notes.log("assistant", text);
        let finish_reason = choice["finish_reason"].as_str().map(str::to_owned);
        Ok(Completion { text: text.to_owned(), finish_reason })
    }

    fn post(&self, body: String) -> Result<(u16, String)> {
        if self.caller.host.holds_key(body.as_bytes()) {
            return Err(Error::new(Code::KeyLeaked, "a message for a model", "Replace the key."));
        }
        let left = self
            .timeout
            .checked_sub(self.started.elapsed())
            .ok_or_else(|| timed_out(self.timeout))?;
        let limit = self.caller.limits.reply_bytes;
        let mut request = client(self.caller.host, &self.url, left).post(&self.url);
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let exchange = || {
            let mut response = request.content_type("application/json").send(body)?;
            let bytes = response.body_mut().with_config().limit(limit as u64).read_to_vec()?;
            Ok((response.status().as_u16(), String::from_utf8_lossy(&bytes).into_owned()))
        };
        exchange().map_err(|error| match error {
            ureq::Error::Timeout(_) => timed_out(self.timeout),
            ureq::Error::BodyExceedsLimit(_) => over_limit("the reply", "reply_bytes", limit),
            error => failed(format!("cannot reach {}: {error}", self.url)),
        })
    }
}
