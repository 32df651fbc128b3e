//! What each client's events say about its turn.

use countersign_core::identity::Usage;
use countersign_core::registry::Kind;
use countersign_core::reply::{extract, unreadable};
use countersign_core::text::shorten;
use countersign_core::{Error, Result};
use jiff::{ZonedDateTime, civil};
use serde_json::Value;

use crate::fault::{Fault, in_seconds, outage};

/// After a stream that ends without a reason, OpenCode asks again for ever.
const MAX_BROKEN_STEPS: u32 = 3;
/// Gemini's exit code is the HTTP status, modulo 256.
const STATUSES: [i32; 9] = [400, 401, 403, 404, 429, 500, 502, 503, 504];
const GEMINI_NOT_LOGGED_IN: i32 = 41;

pub(super) struct Turn {
    kind: Kind,
    marker: &'static str,
    pub(super) served: Vec<String>,
    pub(super) usage: Usage,
    /// The latest message. Failed turns have them too.
    pub(super) message: Option<Result<String>>,
    pub(super) result: Option<Result<String>>,
    fault: Fault,
    has_stopped: bool,
    broken_steps: u32,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn sum<'a>(counts: impl IntoIterator<Item = &'a Value>) -> Option<u64> {
    counts.into_iter().filter_map(Value::as_u64).reduce(u64::saturating_add)
}

impl Turn {
    pub(super) fn new(kind: Kind, marker: &'static str) -> Self {
        let (served, usage, message, result, fault, has_stopped, broken_steps) = Default::default();
        Self { kind, marker, served, usage, message, result, fault, has_stopped, broken_steps }
    }

    pub(super) fn is_runaway(&self) -> bool {
        self.broken_steps >= MAX_BROKEN_STEPS
    }

    pub(super) fn read(&mut self, event: &Value) {
        match self.kind {
            Kind::Codex => self.codex(event),
            Kind::Gemini => self.gemini(event),
            Kind::Opencode => self.opencode(event),
            Kind::Grok => self.grok(event),
            _ => self.claude(event),
        }
    }

    /// Adds what shows only when the client has ended.
    pub(super) fn close(&mut self, code: Option<i32>, stdout: &str) {
        match self.kind {
            Kind::Gemini if !matches!(self.result, Some(Ok(_))) => {
                let status = STATUSES.into_iter().find(|status| Some(status % 256) == code);
                let logged_out = (code == Some(GEMINI_NOT_LOGGED_IN)).then_some(401);
                if let Some(status) = status.or(logged_out) {
                    let why = self
                        .result
                        .take()
                        .and_then(Result::err)
                        .map_or("gemini is not logged in".into(), |error| error.message);
                    let mut fault = Fault { status: Some(status as u64), ..Fault::default() };
                    fault.names.extend(why.contains("exhausted your").then(|| "quota".to_owned()));
                    let delay = why
                        .split("retry after ")
                        .nth(1)
                        .and_then(|rest| rest.split('s').next()?.parse().ok());
                    self.result =
                        Some(Err(Fault { resets_at: delay.map(in_seconds), ..fault }.error(why)));
                }
            }
            Kind::Opencode if self.result.is_none() && self.has_stopped && code == Some(0) => {
                self.succeed()
            }
            // Its one object may span many lines.
            Kind::Grok => {
                self.result = None;
                serde_json::Deserializer::from_str(stdout)
                    .into_iter()
                    .map_while(Result::ok)
                    .for_each(|object| self.grok(&object));
                self.result = self
                    .result
                    .take()
                    .filter(|result| result.is_err() || code.is_none_or(|code| code == 0));
            }
            _ => {}
        }
    }

    fn serve(&mut self, name: &str) {
        if !self.served.iter().any(|known| known == name) && self.served.len() < 100 {
            self.served.push(shorten(name, 200));
        }
    }

    fn succeed(&mut self) {
        self.result = Some(self.message.take().unwrap_or(Ok(String::new())));
    }

    fn fail(&mut self, why: &str) {
        self.result = Some(Err(std::mem::take(&mut self.fault).error(self.failure(why))));
    }

    fn failure(&self, why: &str) -> String {
        format!("{} failed: {}", countersign_core::text::name(&self.kind), shorten(why, 600))
    }

    fn say_more(&mut self, more: &str) {
        if let Ok(said) = self.message.get_or_insert(Ok::<_, Error>(String::new())) {
            *said += more;
        }
    }

    /// Cursor's events have the same shape.
    fn claude(&mut self, event: &Value) {
        match text(&event["type"]) {
            // Only here is the served model named; other events echo the request.
            "assistant" => match event["message"]["model"].as_str() {
                Some("<synthetic>") => {
                    self.fault.names.extend(event["error"].as_str().map(String::from))
                }
                Some(name) if self.kind == Kind::Claude => self.serve(name),
                _ => {}
            },
            "rate_limit_event" => {
                let limit = &event["rate_limit_info"];
                self.fault.resets_at =
                    limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
            }
            "result" => {
                let (usage, said) = (&event["usage"], text(&event["result"]));
                let inputs =
                    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
                self.usage = Usage {
                    input_tokens: sum(inputs.map(|key| &usage[key])),
                    output_tokens: usage["output_tokens"].as_u64(),
                    cost_usd: event["total_cost_usd"].as_f64(),
                };
                // A failure can have the subtype "success" too.
                if event["is_error"] == false && event["subtype"] == "success" {
                    let structured =
                        Some(&event["structured_output"]).filter(|value| !value.is_null());
                    self.result =
                        Some(Ok(structured.map_or_else(|| said.to_owned(), Value::to_string)));
                    return;
                }
                self.fault.status = event["api_error_status"]
                    .as_u64()
                    .or(said.starts_with("Not logged in").then_some(401));
                let is_broken =
                    self.fault.status.is_none() && event["terminal_reason"] == "api_error";
                let names = [text(&event["api_error"]), text(&event["api_error_type"])]
                    .into_iter()
                    .chain(is_broken.then_some("outage"));
                self.fault.names.extend(names.map(String::from));
                self.fail(if said.is_empty() { text(&event["subtype"]) } else { said });
            }
            _ => {}
        }
    }

    fn codex(&mut self, event: &Value) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("item.completed", "agent_message") => {
                self.message = item["text"].as_str().map(|text| Ok(text.to_owned()))
            }
            ("item.completed", "error") => {
                let rerouted = text(&item["message"]).strip_prefix("model rerouted: ");
                let target =
                    rerouted.and_then(|text| text.split(" -> ").nth(1)?.split_whitespace().next());
                target.into_iter().for_each(|name| self.serve(name));
            }
            ("turn.completed", _) => {
                self.usage.input_tokens = event["usage"]["input_tokens"].as_u64();
                self.usage.output_tokens = event["usage"]["output_tokens"].as_u64();
                self.succeed();
            }
            ("turn.failed", _) => {
                let why = text(&event["error"]["message"]);
                self.fault = codex_fault(why, &ZonedDateTime::now());
                self.fail(why);
            }
            _ => {}
        }
    }

    fn gemini(&mut self, event: &Value) {
        match text(&event["type"]) {
            "message" if event["role"] == "assistant" => self.say_more(text(&event["content"])),
            "tool_use" => self.message = None,
            "result" => {
                let stats = &event["stats"];
                let used = stats["models"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(_, counts)| counts["total_tokens"].as_u64() > Some(0));
                used.for_each(|(name, _)| self.serve(name));
                (self.usage.input_tokens, self.usage.output_tokens) =
                    (stats["input_tokens"].as_u64(), stats["output_tokens"].as_u64());
                if event["status"] == "success" {
                    return self.succeed();
                }
                // Its exit code will say if it was something else.
                self.result = Some(Err(outage(self.failure(
                    event["error"]["message"].as_str().unwrap_or("its stream broke off"),
                ))));
            }
            _ => {}
        }
    }

    fn opencode(&mut self, event: &Value) {
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => (self.message, self.has_stopped) = (None, false),
            "text" => self.say_more(text(&part["text"])),
            "step_finish" => {
                let tokens = &part["tokens"];
                let add = |total: Option<u64>, more: Option<u64>| {
                    total.into_iter().chain(more).reduce(u64::saturating_add)
                };
                self.usage = Usage {
                    input_tokens: add(
                        self.usage.input_tokens,
                        sum([
                            &tokens["input"],
                            &tokens["cache"]["read"],
                            &tokens["cache"]["write"],
                        ]),
                    ),
                    output_tokens: add(
                        self.usage.output_tokens,
                        sum([&tokens["output"], &tokens["reasoning"]]),
                    ),
                    // It says 0 for a model whose price it does not know.
                    cost_usd: self
                        .usage
                        .cost_usd
                        .into_iter()
                        .chain(part["cost"].as_f64().filter(|cost| *cost > 0.0))
                        .reduce(|a, b| a + b),
                };
                let reason = text(&part["reason"]);
                self.has_stopped = reason == "stop";
                self.broken_steps = if reason == "unknown" { self.broken_steps + 1 } else { 0 };
                let has_answer = self
                    .message
                    .iter()
                    .flatten()
                    .any(|said| extract::<Value>(said, self.marker).is_ok());
                match reason {
                    // Without an answer it may go on, as it does after summing up a long context.
                    "stop" if has_answer => self.succeed(),
                    "length" | "content-filter" => {
                        self.result =
                            Some(Err(unreadable(format!("the reply was cut off ({reason})"))))
                    }
                    _ if self.is_runaway() => {
                        self.result =
                            Some(Err(outage(self.failure("its streams keep breaking off"))))
                    }
                    _ => {}
                }
            }
            "error" => {
                let (name, data) = (text(&event["error"]["name"]), &event["error"]["data"]);
                let header = |name: &str| data["responseHeaders"][name].as_str().map(String::from);
                self.fault = Fault::of_response(
                    data["statusCode"].as_u64(),
                    header,
                    text(&data["responseBody"]),
                );
                self.fault
                    .names
                    .extend((name == "ProviderAuthError").then(|| "authentication".to_owned()));
                self.fault.names.extend((data["isRetryable"] == true).then(|| "outage".to_owned()));
                self.fail(data["message"].as_str().unwrap_or(name));
            }
            _ => {}
        }
    }

    fn grok(&mut self, object: &Value) {
        let structured = object["structuredOutput"].as_object().filter(|answer| !answer.is_empty());
        if !object["error"].is_null() || object["type"] == "error" {
            self.fault = Fault::of_object(&object["error"]);
            self.fail(&object.to_string());
        } else if let Some(answer) = structured
            .map(|_| object["structuredOutput"].to_string())
            .or(object["text"].as_str().map(String::from))
        {
            self.result = Some(Ok(answer));
        }
    }
}

/// Codex has only its own fixed sentences for a failure, with times in the local zone.
fn codex_fault(why: &str, now: &ZonedDateTime) -> Fault {
    let own = why.split(':').next().unwrap_or_default();
    let signs = [
        ("hit your usage limit", "quota"),
        ("Quota exceeded", "quota"),
        ("stream disconnected", "outage"),
        ("onnection", "outage"),
        ("high demand", "outage"),
        ("at capacity", "outage"),
        ("access token", "authentication"),
    ];
    let names =
        signs.iter().filter(|(sign, _)| own.contains(sign)).map(|(_, name)| (*name).to_owned());
    let status = why
        .split("status")
        .nth(1)
        .and_then(|rest| rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok());
    let reset = why.rsplit_once("ry again at ").and_then(|(_, time)| {
        let time = ["st,", "nd,", "rd,", "th,"]
            .iter()
            .fold(time.trim_end_matches('.').to_owned(), |time, ending| time.replace(ending, ","));
        let today =
            || civil::Time::strptime("%I:%M %p", &time).map(|time| now.date().to_datetime(time));
        civil::DateTime::strptime("%b %d, %Y %I:%M %p", &time)
            .or_else(|_| today())
            .ok()?
            .to_zoned_datetime(now.time_zone().clone())
            .ok()
    });
    // It leaves the seconds out.
    Fault {
        status,
        names: names.collect(),
        resets_at: reset.map(|time| time.timestamp().as_second() + 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codexs_reset_is_read_in_the_local_zone() {
        let now: ZonedDateTime = "2026-03-01T10:00[+02:00]".parse().unwrap();
        let minutes = |time: &str| {
            let fault = codex_fault(
                &format!(
                    "You’ve hit your usage limit. Upgrade (https://x), or try again at {time}."
                ),
                &now,
            );
            assert_eq!(fault.names, ["quota"]);
            fault.resets_at.map(|at| (at - now.timestamp().as_second()) / 60)
        };
        assert_eq!(
            ["1:30 PM", "Mar 2nd, 2026 10:00 AM", "dawn"].map(minutes),
            [Some(211), Some(1441), None]
        );
    }
}
