//! The error for each way in which an agent's turn can end without an answer.

use agent_client_protocol::v1::schema::StopReason;
use agent_client_protocol::{
    Error as ProtocolError, ErrorCode, is_connection_terminated, is_incoming_transport_closed,
};
use countersign_core::reply::unreadable;
use countersign_core::text::{excerpt, list, name, shorten};
use countersign_core::{Code, Error};
use countersign_sandbox::{Ending, Output};

use super::turn::Turn;
use crate::adapters::common::fault::Fault;
use crate::errors::adapter_failed;

const CHECK_ARGV: &str = "Check that `argv` starts the agent in its ACP mode, and that it logs only to \
                          stderr. A change to the registry takes a new run.";

/// The error for a turn that has ended for `reason`, or `None` if it has ended with an answer.
pub(super) fn stopped_early(turn: &Turn, reason: StopReason) -> Option<Error> {
    let agent = &turn.rules.agent;
    let what = match reason {
        StopReason::EndTurn => return None,
        StopReason::MaxTokens => {
            return Some(unreadable(format!(
                "{agent} stopped at its limit of tokens (max_tokens)"
            )));
        }
        StopReason::Refusal => "refused to go on",
        StopReason::MaxTurnRequests => "stopped at its limit of requests in one turn",
        _ => "stopped without an answer",
    };
    let mut message = format!("{agent} {what} ({})", name(&reason));
    if !turn.reply.trim().is_empty() {
        message += &format!(": {}", shorten(turn.reply.trim(), 300));
    }
    Some(adapter_failed(message))
}

/// Whether `error` means only that the agent's output has ended.
pub(super) fn is_hang_up(error: &ProtocolError) -> bool {
    is_incoming_transport_closed(error) || is_connection_terminated(error)
}

/// The error for a request that has failed. `output` is what the agent's process has left.
pub(super) fn request_failed(turn: &Turn, error: &ProtocolError, output: &Output) -> Error {
    let agent = &turn.rules.agent;
    if is_hang_up(error) {
        if let Some(error) = &turn.bad_line {
            return error.clone();
        }
        let ending = match output.ending {
            Ending::Exited(_) => output.ending.to_string(),
            _ => "closed its output".to_owned(),
        };
        let printed = excerpt(&output.stderr.text(), 1200);
        let error =
            adapter_failed(format!("{agent} {ending} without finishing its turn: {printed}"));
        let has_spoken = turn.stdout.total() > 0;
        return if has_spoken { error } else { Error { hint: CHECK_ARGV.into(), ..error } };
    }
    if error.code == ErrorCode::AUTH_REQUIRED {
        let mut message = format!("{agent} needs a login: {}", describe(error));
        if !turn.login_methods.is_empty() {
            message += &format!(". It offers: {}", shorten(&list(&turn.login_methods, 5), 300));
        }
        let hint = "Log in with the agent itself, or set its key, then run `countersign resume`. An \
                    agent other than a known client sees only what `api_key_env`, `env`, `read` and \
                    `write` name.";
        return Error::new(Code::Authentication, message, hint);
    }
    // An agent may pass on its service's error as the data, or its HTTP status as the code.
    let data = error.data.clone().unwrap_or_default();
    let mut fault = Fault::from_error_object(data.get("error").unwrap_or(&data));
    let status = u64::try_from(i32::from(error.code)).ok().filter(|code| (400..600).contains(code));
    fault.status = status.or(fault.status);
    fault.into_error(format!("{agent} failed: {}", describe(error)))
}

pub(super) fn not_the_protocol(agent: &str, line: &str) -> Error {
    let line = shorten(line, 300);
    let message = format!("{agent} printed a line that is no message of the protocol: {line:?}");
    Error::new(Code::AdapterFailed, message, CHECK_ARGV)
}

pub(super) fn model_refused(agent: &str, model: &str, error: &ProtocolError) -> Error {
    let message = format!("{agent} will not use the model {model}: {}", describe(error));
    Error::new(Code::ModelUnavailable, message, "Give `model` one of the agent's own names.")
}

pub(super) fn takes_no_pictures(agent: &str) -> Error {
    let hint = "Start a new run, with a supervisor that can see.";
    Error::new(Code::ModelUnavailable, format!("{agent} says that it takes no pictures"), hint)
}

fn describe(error: &ProtocolError) -> String {
    match &error.data {
        Some(data) => shorten(&format!("{} {data}", error.message), 600),
        None => shorten(&error.message, 600),
    }
}
