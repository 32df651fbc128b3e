//! Tells a quota, a rate limit, a refused login, a missing model and a passing fault apart.
//!
//! The vocabulary is shared, because a client or a proxy passes on the errors of any vendor's API.

use countersign_core::text::shorten;
use countersign_core::{Code, Error};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::json::{Lenient, Optional, Text, parse_or_default};
use crate::errors::adapter_failed;

/// The vendors' names for an allowance or a balance that is used up.
const QUOTA: &[&str] = &[
    "quota",
    "insufficient_quota",
    "usage_limit_reached",
    "usage_not_included",
    "billing_error",
    "billing_hard_limit_reached",
    "insufficient_balance",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
];
/// Anthropic gives an empty balance, and a spend limit that the user has set, no name of their own.
const QUOTA_SENTENCES: &[&str] = &[
    "credit balance is too low",
    "reached your specified API usage limits",
    "reached your specified workspace API usage limits",
];
const AUTHENTICATION: &[&str] = &[
    "authentication",
    "authentication_failed",
    "authentication_error",
    "invalid_api_key",
    "API_KEY_INVALID",
];
const NO_SUCH_MODEL: &[&str] = &["model_unavailable", "model_not_found"];
const RATE_LIMIT: &[&str] = &["rate_limit", "rate_limit_error", "rate_limit_exceeded"];
const OUTAGE: &[&str] =
    &["outage", "server_error", "api_error", "overloaded_error", "unexpected_response"];

/// What a service or a client has said about a failure, other than in prose.
#[derive(Debug, Default)]
pub(crate) struct Fault {
    /// The HTTP status.
    pub(crate) status: Option<u64>,
    /// The types, codes and reasons that were given for the failure.
    pub(crate) names: Vec<String>,
    /// When a limit is said to lift, in seconds since 1970.
    pub(crate) resets_at: Option<i64>,
}

/// The `error` object of a response, with the fields that any vendor puts into it.
#[derive(Default, Deserialize)]
struct ErrorObject {
    r#type: Optional<String>,
    /// A name for some vendors, and the HTTP status for others.
    code: Lenient<Value>,
    kind: Optional<String>,
    message: Text,
    /// A list of [`ErrorDetail`] for some vendors, and an object with an `error_code` for others.
    details: Lenient<Value>,
    retry_after_secs: Optional<f64>,
    resets_in_seconds: Optional<f64>,
    resets_at: Optional<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorDetail {
    reason: Optional<String>,
    retry_delay: Text,
    violations: Lenient<Vec<Lenient<Violation>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Violation {
    quota_id: Text,
}

/// The time that is `seconds` from now, in seconds since 1970.
pub(crate) fn seconds_from_now(seconds: f64) -> i64 {
    (Timestamp::now().as_millisecond() as f64 / 1000.0 + seconds.max(0.0)).ceil() as i64
}

/// When the `Retry-After` headers say to call again.
fn retry_time(header: &impl Fn(&str) -> Option<String>) -> Option<i64> {
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let delay = number("retry-after-ms").map(|millis| millis / 1000.0).or(number("retry-after"));
    if let Some(seconds) = delay {
        return Some(seconds_from_now(seconds));
    }
    let date = jiff::fmt::rfc2822::parse(&header("retry-after")?).ok()?;
    Some(date.timestamp().as_second())
}

/// When the `X-RateLimit` headers say that all the used-up allowances are refilled.
fn refill_time(header: &impl Fn(&str) -> Option<String>) -> Option<i64> {
    let mut longest: Option<SignedDuration> = None;
    for allowance in ["requests", "tokens"] {
        if header(&format!("x-ratelimit-remaining-{allowance}")).is_none_or(|left| left == "0") {
            let reset = header(&format!("x-ratelimit-reset-{allowance}"));
            longest = longest.max(reset.and_then(|time| time.parse().ok()));
        }
    }
    Some(seconds_from_now(longest?.as_secs_f64()))
}

impl Fault {
    /// A fault of the connection, or a stream that broke off.
    pub(crate) fn outage() -> Self {
        Self { names: vec!["outage".to_owned()], ..Self::default() }
    }

    /// Reads a failed HTTP response. `header` looks up a header by its name in small letters.
    pub(crate) fn from_response(
        status: Option<u64>,
        header: impl Fn(&str) -> Option<String>,
        body: &str,
    ) -> Self {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let mut fault = Self::from_error_object(&body.get(0).unwrap_or(&body)["error"]);
        fault.status = status.or(fault.status);
        fault.resets_at = fault.resets_at.or_else(|| retry_time(&header));
        if status == Some(429) && fault.resets_at.is_none() {
            fault.resets_at = refill_time(&header);
        }
        fault
    }

    /// Reads the `error` of a response, or of a program's reply.
    pub(crate) fn from_error_object(error: &Value) -> Self {
        let error: ErrorObject = parse_or_default(error);
        let mut names = Vec::from_iter(error.r#type.0);
        names.extend(error.code.as_str().map(String::from));
        names.extend(error.kind.0);
        names.extend(error.details["error_code"].as_str().map(String::from));
        let mut is_daily_quota = false;
        let mut suggested_delay = None;
        for Lenient(detail) in parse_or_default::<Vec<Lenient<ErrorDetail>>>(&error.details) {
            names.extend(detail.reason.0);
            is_daily_quota |=
                detail.violations.iter().any(|limit| limit.quota_id.contains("PerDay"));
            let delay = detail.retry_delay.strip_suffix('s').and_then(|secs| secs.parse().ok());
            suggested_delay = suggested_delay.or(delay);
        }
        if is_daily_quota || QUOTA_SENTENCES.iter().any(|words| error.message.contains(words)) {
            names.push("quota".to_owned());
        }
        // With a daily quota, Google still suggests a delay of seconds.
        if is_daily_quota {
            suggested_delay = None;
        }
        let delay = error.retry_after_secs.or(*error.resets_in_seconds).or(suggested_delay);
        let resets_at = error.resets_at.or(delay.map(seconds_from_now));
        Self { status: error.code.as_u64(), names, resets_at }
    }

    pub(crate) fn add_name(&mut self, name: &str) {
        self.names.push(name.to_owned());
    }

    /// The error for this fault, whose code decides whether the call is made again.
    pub(crate) fn into_error(self, message: String) -> Error {
        let is_named =
            |known: &[&str]| self.names.iter().any(|name| known.contains(&name.as_str()));
        let status = self.status.unwrap_or_default();
        let (code, hint) = if status == 402 || is_named(QUOTA) {
            (Code::Quota, "Run `countersign resume` once there is quota again.")
        } else if status == 404 || is_named(NO_SUCH_MODEL) {
            let hint = "Check the model's name, its address, and that your account has it.";
            (Code::ModelUnavailable, hint)
        } else if matches!(status, 401 | 403) || is_named(AUTHENTICATION) {
            let hint = "Log in to that client or set its key, then run `countersign resume`.";
            return Error::new(Code::Authentication, message, hint);
        } else if status == 429 || is_named(RATE_LIMIT) {
            (Code::RateLimited, "Run `countersign resume` a little later.")
        } else if matches!(status, 408 | 500..600) || is_named(OUTAGE) {
            (Code::Outage, "Run `countersign resume` once the service is back.")
        } else {
            tracing::debug!(status, "a fault is of no known kind");
            return adapter_failed(message);
        };
        Error { resets_at: self.resets_at, ..Error::new(code, message, hint) }
    }
}

/// The failure that a user's own program has printed in place of a reply, if it has.
pub(crate) fn reported_failure(stdout: &str) -> Option<Error> {
    let last_line = stdout.trim().lines().last()?;
    let reply: Value =
        serde_json::from_str(last_line).or_else(|_| serde_json::from_str(stdout)).ok()?;
    let error = reply.get("error")?;
    let kind = error["kind"].as_str()?;
    let message = error["message"].as_str().unwrap_or(kind);
    Some(Fault::from_error_object(error).into_error(shorten(message, 600)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(status: u64, retry_after: &str, error: Value) -> (Code, Option<i64>) {
        let header =
            |name: &str| if name == "retry-after" { Some(retry_after.to_owned()) } else { None };
        let error =
            Fault::from_response(Some(status), header, &json!({"error": error}).to_string())
                .into_error(String::new());
        (error.code, error.resets_at.map(|at| (at - Timestamp::now().as_second() + 30) / 60))
    }

    #[test]
    fn each_vendors_signals_are_read_and_prose_is_not() {
        assert_eq!(check(429, "120", json!({"message": "quota"})), (Code::RateLimited, Some(2)));
        assert_eq!(check(429, "", json!({"code": "insufficient_quota"})), (Code::Quota, None));
        assert_eq!(
            check(429, "", json!({"details": [{"retryDelay": "300s"}]})),
            (Code::RateLimited, Some(5))
        );
        let daily = json!({"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "3s"}]});
        assert_eq!(check(429, "", daily), (Code::Quota, None));
        assert_eq!(
            check(400, "", json!({"details": [{"reason": "API_KEY_INVALID"}]})),
            (Code::Authentication, None)
        );
        assert_eq!(check(529, "", json!({})), (Code::Outage, None));
        assert!(check(503, "Fri, 31 Dec 2100 23:59:59 GMT", json!({})).1 > Some(1_000_000));
        assert_eq!(check(400, "", json!({"message": "rate_limit"})), (Code::AdapterFailed, None));
    }

    #[test]
    fn a_spend_limit_is_a_quota_and_no_rate_limit() {
        let details = json!({"error_code": "enforced_spend_limit_reached"});
        let own_limit = "You have reached your specified workspace API usage limits.";
        for (status, error) in [
            (429, json!({"type": "rate_limit_error", "details": details})),
            (400, json!({"type": "invalid_request_error", "message": own_limit})),
            (429, json!({"code": "project_spend_limit_exceeded"})),
        ] {
            assert_eq!(check(status, "", error), (Code::Quota, None));
        }
        let other = json!({"type": "rate_limit_error", "details": {"error_code": "other"}});
        assert_eq!(check(429, "", other), (Code::RateLimited, None));
    }
}
