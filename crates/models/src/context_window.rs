//! How much a model can read at once, and whether a prompt fits into that.
//!
//! Some servers cut a long prompt without a word, and a verdict on half of a prompt must not pass
//! for one on all of it. So every prompt goes through [`ContextWindow::ensure_fits`].

use countersign_core::adapter::AdapterConfig;
use countersign_core::{Code, Error, Result};

/// The most tokens that are kept free for the reply. A small context keeps an eighth.
const MAX_REPLY_TOKENS: usize = 2048;

const HINT: &str = "Give the model a larger context on its server, then run `countersign resume`. \
    Or start anew with a higher `context_tokens`, another model or a shorter task.";

/// The number of tokens that a prompt and its reply have to share.
#[derive(Debug, Clone, Copy)]
pub struct ContextWindow {
    pub tokens: usize,
    /// The server has named this size or a larger one, so it need not be asked again.
    pub(crate) is_confirmed: bool,
}

impl ContextWindow {
    /// A size that no server has confirmed.
    pub(crate) fn assumed(tokens: usize) -> Self {
        Self { tokens, is_confirmed: false }
    }

    /// The entry's `context_tokens`, if it has that key.
    pub(crate) fn configured(config: &AdapterConfig) -> Option<Self> {
        config.context_tokens.map(Self::assumed)
    }

    /// Whether a prompt of this size leaves room for the reply.
    pub fn fits(self, prompt_tokens: usize) -> bool {
        prompt_tokens + (self.tokens / 8).min(MAX_REPLY_TOKENS) <= self.tokens
    }

    /// Refuses a prompt that does not leave room for the reply.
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
        Error::new(Code::LimitExceeded, message, HINT)
    }
}

/// The blocker for a reply to a prompt that the model saw only a part of.
pub(crate) fn truncated(evidence: &str) -> Error {
    let message = format!(
        "the prompt was truncated to the model's context, so the reply is void: {evidence}"
    );
    Error::new(Code::LimitExceeded, message, HINT)
}

/// The blocker for a prompt that the server has refused for its length.
pub(crate) fn refused_as_too_long(evidence: &str) -> Error {
    let message = format!("the prompt is longer than the model's context: {evidence}");
    Error::new(Code::LimitExceeded, message, HINT)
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
        let window = ContextWindow::assumed;
        assert!(window(4096).fits(3584) && !window(4096).fits(3585));
        assert!(window(100_000).fits(97_952) && !window(100_000).fits(97_953));
    }
}
