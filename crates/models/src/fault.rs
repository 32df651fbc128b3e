//! Tells a quota, a rate limit, a refused login, a missing model and a passing fault apart.

use countersign_core::{Code, Error};
use jiff::Timestamp;
use serde_json::Value;

/// The vendors' names for an allowance or a balance that is used up.
const QUOTA: [&str; 7] = [
    "quota",
    "insufficient_quota",
    "usage_limit_reached",
    "usage_not_included",
    "billing_error",
    "billing_hard_limit_reached",
    "insufficient_balance",
];
const AUTHENTICATION: [&str; 5] = [
    "authentication",
    "authentication_failed",
    "authentication_error",
    "invalid_api_key",
    "API_KEY_INVALID",
];
const NO_SUCH_MODEL: [&str; 2] = ["model_unavailable", "model_not_found"];
const RATE_LIMIT: [&str; 3] = ["rate_limit", "rate_limit_error", "rate_limit_exceeded"];
const OUTAGE: [&str; 4] = ["outage", "server_error", "overloaded_error", "unexpected_response"];

/// What a service or a client has said about a failure, other than in prose.
#[derive(Debug, Default)]
pub(crate) struct Fault {
    pub(crate) status: Option<u64>,
    pub(crate) names: Vec<String>,
    pub(crate) resets_at: Option<i64>,
}

pub(crate) fn in_seconds(seconds: f64) -> i64 {
    (Timestamp::now().as_millisecond() as f64 / 1000.0 + seconds.max(0.0)).ceil() as i64
}

impl Fault {
    pub(crate) fn named(name: &str) -> Self {
        Self { names: vec![name.to_owned()], ..Self::default() }
    }

    pub(crate) fn of_response(
        status: Option<u64>,
        header: impl Fn(&str) -> Option<String>,
        body: &str,
    ) -> Self {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let mut fault = Self::of_object(&body.get(0).unwrap_or(&body)["error"]);
        let number = |name| header(name)?.trim().parse::<f64>().ok();
        let date = || {
            Some(jiff::fmt::rfc2822::parse(&header("retry-after")?).ok()?.timestamp().as_second())
        };
        let delay =
            number("retry-after-ms").map(|millis| millis / 1000.0).or(number("retry-after"));
        let refill = |what| {
            let is_used_up =
                header(&format!("x-ratelimit-remaining-{what}")).is_none_or(|left| left == "0");
            header(&format!("x-ratelimit-reset-{what}"))
                .filter(|_| is_used_up && status == Some(429))?
                .parse::<jiff::SignedDuration>()
                .ok()
        };
        let refilled =
            || refill("requests").max(refill("tokens")).map(|time| in_seconds(time.as_secs_f64()));
        fault.resets_at = fault.resets_at.or(delay.map(in_seconds)).or_else(date).or_else(refilled);
        Self { status: status.or(fault.status), ..fault }
    }

    /// Reads the `error` of a response, or of a program's reply.
    pub(crate) fn of_object(error: &Value) -> Self {
        let details = || error["details"].as_array().into_iter().flatten();
        let names = ["type", "code", "kind"]
            .map(|key| &error[key])
            .into_iter()
            .chain(details().map(|it| &it["reason"]));
        let mut names: Vec<String> = names.filter_map(Value::as_str).map(String::from).collect();
        let mut limits = details().filter_map(|it| it["violations"].as_array()).flatten();
        let is_daily =
            limits.any(|it| it["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        // Anthropic gives an empty balance no name of its own.
        let is_unpaid = error["message"]
            .as_str()
            .is_some_and(|text| text.contains("credit balance is too low"));
        names.extend((is_daily || is_unpaid).then(|| QUOTA[0].to_owned()));
        // With a daily quota, Google still suggests a delay of seconds.
        let suggested = details()
            .filter(|_| !is_daily)
            .find_map(|it| it["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let delay = error["retry_after_secs"]
            .as_f64()
            .or(error["resets_in_seconds"].as_f64())
            .or(suggested);
        Self {
            status: error["code"].as_u64(),
            names,
            resets_at: error["resets_at"].as_i64().or(delay.map(in_seconds)),
        }
    }

    pub(crate) fn error(self, message: String) -> Error {
        let is = |known: &[&str]| self.names.iter().any(|name| known.contains(&name.as_str()));
        let (code, hint) = match self.status.unwrap_or_default() {
            status if status == 402 || is(&QUOTA) => {
                (Code::Quota, "Run `countersign resume` once there is quota again.")
            }
            status if status == 404 || is(&NO_SUCH_MODEL) => (
                Code::ModelUnavailable,
                "Check the model's name, its address, and that your account has it.",
            ),
            status if matches!(status, 401 | 403) || is(&AUTHENTICATION) => (
                Code::Authentication,
                "Log in to that client or set its key, then run `countersign resume`.",
            ),
            status if status == 429 || is(&RATE_LIMIT) => {
                (Code::RateLimited, "Run `countersign resume` a little later.")
            }
            status if matches!(status, 408 | 500..600) || is(&OUTAGE) => {
                (Code::Outage, "Run `countersign resume` once the service is back.")
            }
            _ => return crate::caller::failed(message),
        };
        Error {
            resets_at: self.resets_at.filter(|_| code != Code::Authentication),
            ..Error::new(code, message, hint)
        }
    }
}

/// A fault of the connection, or a stream that broke off.
pub(crate) fn outage(message: String) -> Error {
    Fault::named(OUTAGE[0]).error(message)
}

/// The failure that a user's own program reports in place of a reply.
pub(crate) fn reported(stdout: &str) -> Option<Error> {
    let reply: Value = serde_json::from_str(stdout.trim().lines().last()?)
        .or_else(|_| serde_json::from_str(stdout))
        .ok()?;
    let error = reply.get("error").filter(|error| error["kind"].is_string())?;
    let message = error["message"].as_str().or(error["kind"].as_str()).unwrap_or_default();
    Some(Fault::of_object(error).error(countersign_core::text::shorten(message, 600)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(status: u64, retry_after: &str, error: Value) -> (Code, Option<i64>) {
        let header = |name: &str| (name == "retry-after").then(|| retry_after.to_owned());
        let error = Fault::of_response(Some(status), header, &json!({"error": error}).to_string())
            .error(String::new());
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
}
