//! What the agent has reported so far in its turn, and which tools it may use.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use agent_client_protocol::TransportFrame;
use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, MessageId, PermissionOptionKind, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, SelectedPermissionOutcome, SessionId,
    SessionUpdate, StopReason, ToolCallId, ToolKind,
};
use countersign_core::Error;
use countersign_core::input::{Limits, over_limit};
use countersign_core::reply::unreadable;
use countersign_core::text::shorten;
use countersign_core::usage::Usage;
use countersign_sandbox::Captured;
use serde::Deserialize;
use serde_json::Value;

use super::failure;
use crate::adapters::common::fault::Fault;
use crate::adapters::common::json::sum_known;

const MAX_MODELS: usize = 100;

/// What is fixed for the whole turn.
pub(super) struct TurnRules {
    /// The agent's name in errors.
    pub(super) agent: String,
    pub(super) is_work: bool,
    pub(super) limits: Limits,
    pub(super) counts_thoughts_apart: bool,
    pub(super) reports_usage_after_reply: bool,
    pub(super) max_messages_in_a_row: Option<u32>,
}

/// The state of the agent's turn.
pub(super) struct Turn {
    pub(super) rules: TurnRules,
    report: Box<dyn Fn(&str) + Send>,
    /// The session, from when the prompt is sent.
    pub(super) session: Option<SessionId>,
    /// What the agent has said since it last used a tool.
    pub(super) reply: String,
    /// Whether a `usage_update` has come since the agent last spoke or used a tool.
    is_reply_counted: bool,
    last_message: Option<MessageId>,
    messages_in_a_row: u32,
    last_tool: Option<(ToolCallId, ToolKind)>,
    pub(super) usage: Usage,
    pub(super) models_used: Vec<String>,
    /// The names of the ways to log in that the agent offers.
    pub(super) login_methods: Vec<String>,
    /// Why the turn cannot give an answer, whatever the agent goes on to say.
    pub(super) failure: Option<Error>,
    /// What was wrong with the line at which reading stopped. It is no fault after the turn's end.
    pub(super) bad_line: Option<Error>,
    pub(super) last_heard: Instant,
    pub(super) stdout: Captured,
}

/// A turn that the reader of the pipe, the session and the watchdog all see.
#[derive(Clone)]
pub(super) struct SharedTurn(Arc<Mutex<Turn>>);

impl SharedTurn {
    pub(super) fn new(turn: Turn) -> Self {
        Self(Arc::new(Mutex::new(turn)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Turn> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn {
    /// A turn that tells `report` what the agent is doing.
    pub(super) fn new(rules: TurnRules, report: Box<dyn Fn(&str) + Send>) -> Self {
        Self {
            stdout: Captured::new(rules.limits.log_bytes),
            rules,
            report,
            session: None,
            reply: String::new(),
            is_reply_counted: false,
            last_message: None,
            messages_in_a_row: 0,
            last_tool: None,
            usage: Usage::default(),
            models_used: Vec::new(),
            login_methods: Vec::new(),
            failure: None,
            bad_line: None,
            last_heard: Instant::now(),
        }
    }

    /// Fails the turn, unless it has already failed for another reason.
    pub(super) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    /// Logs a line of the agent's output, and returns it if it is a message of the protocol.
    pub(super) fn accept_line(&mut self, line: Vec<u8>) -> Option<String> {
        self.last_heard = Instant::now();
        self.stdout.push(&line);
        let limit = self.rules.limits.reply_bytes;
        if line.len() > limit {
            self.bad_line = Some(over_limit("a message", "reply_bytes", limit));
            return None;
        }
        let text = String::from_utf8_lossy(&line).trim().to_owned();
        if !matches!(TransportFrame::parse_json(&text), TransportFrame::Single(_)) {
            self.bad_line = Some(failure::not_the_protocol(&self.rules.agent, &text));
            return None;
        }
        Some(text)
    }

    /// Reads the parameters of a `session/update`. Those of another session, such as a subagent's,
    /// are no part of the reply.
    pub(super) fn read_update(&mut self, params: &Value) {
        if self.session.as_ref().is_none_or(|session| params["sessionId"] != *session.0) {
            return;
        }
        match SessionUpdate::deserialize(&params["update"]) {
            Ok(SessionUpdate::AgentMessageChunk(chunk)) => self.read_message(chunk),
            Ok(SessionUpdate::ToolCall(call)) => {
                (self.report)(&call.title);
                self.reply.clear();
                self.is_reply_counted = false;
                self.messages_in_a_row = 0;
                self.last_tool = Some((call.tool_call_id, call.kind));
            }
            Ok(SessionUpdate::ToolCallUpdate(update)) => {
                if let Some(title) = &update.fields.title {
                    (self.report)(title);
                }
            }
            Ok(SessionUpdate::UsageUpdate(update)) => {
                self.is_reply_counted = true;
                // The cost is the whole session's. It is 0 for a model whose price is not known.
                let cost = update.cost.filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
                self.usage.cost_usd = cost.map(|cost| cost.amount).or(self.usage.cost_usd);
            }
            // The rest of a reply must not stand in for the whole.
            Err(_) if params["update"]["sessionUpdate"] == "agent_message_chunk" => {
                self.fail(unreadable("a part of the reply is not in the protocol's form"));
            }
            Ok(_) | Err(_) => {}
        }
    }

    fn read_message(&mut self, chunk: ContentChunk) {
        self.is_reply_counted = false;
        // Gemini CLI starts its reply again after a stream that broke off.
        if chunk.meta.is_some_and(|meta| meta.get("reset") == Some(&Value::Bool(true))) {
            self.reply.clear();
        }
        if chunk.message_id != self.last_message {
            self.last_message = chunk.message_id;
            self.messages_in_a_row += 1;
        }
        if self.rules.max_messages_in_a_row.is_some_and(|most| self.messages_in_a_row > most) {
            let message = format!("{} failed: its streams keep breaking off", self.rules.agent);
            self.fail(Fault::outage().into_error(message));
        }
        let ContentBlock::Text(content) = chunk.content else { return };
        let limit = self.rules.limits.reply_bytes;
        if self.reply.len() + content.text.len() > limit {
            self.fail(over_limit("the reply", "reply_bytes", limit));
        } else {
            self.reply += &content.text;
        }
    }

    /// Lets a worker use any tool, as the sandbox is what holds it, and a reviewer only look.
    pub(super) fn permit(&self, request: &RequestPermissionRequest) -> RequestPermissionOutcome {
        use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};

        if self.failure.is_some() {
            return RequestPermissionOutcome::Cancelled;
        }
        let call = &request.tool_call;
        let announced = self.last_tool.as_ref().filter(|(id, _)| *id == call.tool_call_id);
        let kind = call.fields.kind.or(announced.map(|(_, kind)| *kind));
        let wanted: &[PermissionOptionKind] = match kind {
            _ if self.rules.is_work => &[AllowOnce, AllowAlways],
            Some(ToolKind::Read | ToolKind::Search | ToolKind::Think) => &[AllowOnce, RejectOnce],
            _ => &[RejectOnce, RejectAlways],
        };
        let offered = |kind| request.options.iter().find(|option| option.kind == kind);
        match wanted.iter().copied().find_map(offered) {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        }
    }

    /// Reads the response that ends the turn.
    pub(super) fn read_response(&mut self, response: &PromptResponse) {
        self.read_usage(response);
        // A release that gives no usage here gives none after its replies either.
        let must_count = self.rules.reports_usage_after_reply && response.usage.is_some();
        if must_count && response.stop_reason == StopReason::EndTurn && !self.is_reply_counted {
            let why = "its model's stream broke off, or had no count of tokens";
            self.fail(Fault::outage().into_error(format!("{} failed: {why}", self.rules.agent)));
        }
    }

    fn read_usage(&mut self, response: &PromptResponse) {
        if let Some(usage) = response.usage.as_ref().filter(|usage| usage.total_tokens > 0) {
            // Agents differ on whether these are part of the input and the output. The total tells.
            let main = usage.input_tokens.saturating_add(usage.output_tokens);
            let mut rest = usage.total_tokens.saturating_sub(main);
            let cached = sum_known(&[usage.cached_read_tokens, usage.cached_write_tokens]);
            let cached = cached.filter(|tokens| *tokens <= rest);
            rest -= cached.unwrap_or(0);
            let are_apart = |tokens: &u64| self.rules.counts_thoughts_apart || *tokens <= rest;
            let thoughts = usage.thought_tokens.filter(are_apart);
            self.usage.input_tokens = sum_known(&[Some(usage.input_tokens), cached]);
            self.usage.output_tokens = sum_known(&[Some(usage.output_tokens), thoughts]);
        }
        // The protocol has no field for the models. This one is Gemini CLI's.
        let quota = response.meta.as_ref().and_then(|meta| meta.get("quota"));
        let models = quota.and_then(|quota| quota["model_usage"].as_array()).into_iter().flatten();
        let names = models.filter_map(|entry| entry["model"].as_str()).take(MAX_MODELS);
        self.models_used = names.map(|name| shorten(name, 200)).collect();
    }
}
