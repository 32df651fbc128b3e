//! How much a model can read at once, and whether a prompt fits into that.
//!
//! Some servers cut a long prompt without a word, and a verdict on half of a prompt must not pass
//! for one on all of it. So every prompt goes through [`ContextWindow::ensure_fits`].

use countersign_core::packet::{Body, Packet};
use countersign_core::registry::{Kind, Model};
use countersign_core::text::name;
use countersign_core::{Code, Error, Result};
use serde_json::json;

use crate::caller::Caller;
use crate::chat::{self, ServerContext};
use crate::prompt::render;

/// The most tokens that are kept free for the reply. A small context keeps an eighth.
const MAX_REPLY_TOKENS: usize = 2048;
const PIXELS_PER_TOKEN: u64 = 750;
const MIN_PICTURE_TOKENS: usize = 256;

const WAY_ON: &str = "Give the model a larger context on its server, then run `countersign resume`. \
    Or start anew with a higher `context_tokens`, another model or a shorter task.";

/// The number of tokens that a prompt and its reply have to share.
#[derive(Debug, Clone, Copy)]
pub struct ContextWindow {
    pub tokens: usize,
    /// The server has named this size or a larger one, so it need not be asked again.
    pub(crate) is_confirmed: bool,
}

impl ContextWindow {
    /// Whether a prompt of this size leaves room for the reply.
    pub fn fits(self, prompt_tokens: usize) -> bool {
        prompt_tokens + (self.tokens / 8).min(MAX_REPLY_TOKENS) <= self.tokens
    }

    pub(crate) fn ensure_fits(self, prompt_tokens: usize) -> Result<()> {
        if self.fits(prompt_tokens) { Ok(()) } else { Err(self.overflow(prompt_tokens)) }
    }

    /// The blocker for a prompt that does not fit.
    pub fn overflow(self, prompt_tokens: usize) -> Error {
        let message = format!(
            "the prompt has about {prompt_tokens} tokens, which leaves no room for a reply in the \
             model's context, its `context_tokens` ({})",
            self.tokens
        );
        Error::new(Code::LimitExceeded, message, WAY_ON)
    }
}

/// The blocker for a reply to a prompt that the model saw only a part of.
pub(crate) fn truncated(evidence: &str) -> Error {
    let message = format!(
        "the prompt was truncated to the model's context, so the reply is void: {evidence}"
    );
    Error::new(Code::LimitExceeded, message, WAY_ON)
}

/// About how many tokens `text` has. It errs on the high side, since no tokenizer is at hand:
/// digits, capitals and punctuation make far shorter tokens than words do.
pub(crate) fn estimate_tokens(text: &str) -> usize {
    let hundredths = |byte: u8| match byte {
        b'a'..=b'z' => 30,
        b'A'..=b'Z' => 60,
        b'0'..=b'9' => 90,
        b' ' | b'\t' | b'\n' => 20,
        0x80.. => 35,
        _ => 70,
    };
    text.bytes().map(hundredths).sum::<usize>().div_ceil(100)
}

impl Caller<'_> {
    /// The smaller of what the adapter and its server say. `None` for an agent or a command that
    /// has no `context_tokens`, and so looks after its own context.
    pub fn context_window(&self, model: &Model) -> Option<ContextWindow> {
        let adapter = &model.adapter;
        if adapter.kind.is_chat_api() {
            return Some(self.chat_context_window(model));
        }
        adapter.context_tokens.map(|tokens| ContextWindow { tokens, is_confirmed: false })
    }

    pub(crate) fn chat_context_window(&self, model: &Model) -> ContextWindow {
        let configured = model.adapter.context_tokens;
        match chat::ask_server_for_context(self, &model.adapter) {
            ServerContext::Exactly(tokens) => ContextWindow {
                tokens: tokens.min(configured.unwrap_or(usize::MAX)),
                is_confirmed: true,
            },
            ServerContext::OllamaDefault { at_most } => ContextWindow {
                tokens: configured.unwrap_or(self.vendors.ollama.context_tokens).min(at_most),
                is_confirmed: false,
            },
            ServerContext::Unknown => ContextWindow {
                tokens: chat::context_tokens(self, &model.adapter),
                is_confirmed: false,
            },
        }
    }

    /// About how many tokens `packet` takes, with its pictures, in the form that `model` gets.
    pub fn prompt_tokens(&self, model: &Model, packet: &Packet) -> Result<usize> {
        let text = match model.adapter.kind {
            Kind::Command => json!(packet).to_string(),
            kind => {
                let context = json!({"brief": kind == Kind::LlamaCpp, "glance": null});
                render(&name(&packet.purpose()), packet, context)?
            }
        };
        Ok(estimate_tokens(&text) + self.picture_tokens(model, packet)?)
    }

    /// About how many tokens the pictures of `packet` take.
    pub fn picture_tokens(&self, model: &Model, packet: &Packet) -> Result<usize> {
        let Body::Audit(audit) = &packet.body else { return Ok(0) };
        let mut tokens = 0;
        for picture in &audit.pictures {
            let pixels = u64::from(picture.region.width) * u64::from(picture.region.height);
            let pixels_sent = pixels.min(self.sight(model)?.pixels);
            tokens += ((pixels_sent / PIXELS_PER_TOKEN) as usize).max(MIN_PICTURE_TOKENS);
        }
        Ok(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_text_counts_for_more_than_prose() {
        let prose = estimate_tokens(&"the total is wrong ".repeat(100));
        let digits = estimate_tokens(&"3141592653589793238".repeat(100));
        assert!((400..600).contains(&prose), "{prose}");
        assert!(digits > 3 * prose);
        assert!(estimate_tokens(&"字".repeat(100)) >= 100);
    }

    #[test]
    fn a_prompt_must_leave_room_for_the_reply() {
        let window = |tokens| ContextWindow { tokens, is_confirmed: false };
        assert!(window(4096).fits(3584) && !window(4096).fits(3585));
        assert!(window(100_000).fits(97_952) && !window(100_000).fits(97_953));
    }
}
