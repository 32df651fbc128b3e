//! A model's reply to one request, as far as it has come.

use serde_json::Value;

use crate::adapters::common::early_stop::EarlyStop;

/// What the body or the events of a response have said.
#[derive(Default)]
pub(crate) struct Completion {
    pub(crate) text: Option<String>,
    /// Why the text is not the model's whole answer, if it is not.
    pub(crate) early_stop: Option<EarlyStop>,
    pub(crate) progress: Progress,
    /// Whether the text that is now being streamed is no part of the answer.
    pub(crate) is_in_commentary: bool,
    /// The error that the server has sent in place of the rest of the reply.
    pub(crate) error: Option<Value>,
    /// Whether the server says that it has cut the prompt.
    pub(crate) is_prompt_truncated: bool,
    pub(crate) served_model: String,
    pub(crate) input_tokens: Option<u64>,
    pub(crate) output_tokens: Option<u64>,
}

/// How far a reply has come.
#[derive(Default, Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    /// If the response ends here, it has broken off.
    #[default]
    Unfinished,
    /// The model has stopped, but the reply is whole only with the protocol's last event.
    AwaitsLastEvent,
    /// The model has stopped. More events may follow, such as one with the counts of tokens.
    Finished,
    /// The protocol's last event has come.
    Closed,
}

impl Completion {
    pub(crate) fn append(&mut self, text: &str) {
        self.text.get_or_insert_default().push_str(text);
    }

    /// Notes that the model was stopped for `reason`. The first such reason counts.
    pub(crate) fn stop_early(&mut self, reason: &str) {
        self.early_stop.get_or_insert_with(|| EarlyStop::new(reason));
    }

    /// Adds a piece of the model's refusal.
    pub(crate) fn append_refusal(&mut self, text: &str) {
        if !text.is_empty() {
            self.append(text);
            self.stop_early("refusal");
        }
    }

    /// Keeps the name and the counts that an event gives. Each count is a total so far.
    pub(crate) fn note_usage(&mut self, model: &str, input: Option<u64>, output: Option<u64>) {
        if !model.is_empty() {
            model.clone_into(&mut self.served_model);
        }
        self.input_tokens = self.input_tokens.max(input);
        self.output_tokens = self.output_tokens.max(output);
    }

    /// Ends a reply that has come in one piece, and so need not say why the model stopped.
    pub(crate) fn close_if_not_empty(&mut self) {
        if !self.is_empty() {
            self.progress = Progress::Closed;
        }
    }

    /// Whether the response may end here.
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.progress, Progress::Finished | Progress::Closed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_none() && self.early_stop.is_none()
    }
}
