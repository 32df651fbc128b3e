//! Tells apart the reasons for which a model stops before it has answered.
//!
//! The vocabulary is shared, because a gateway passes on the reasons of any vendor's API.

use countersign_core::Error;
use countersign_core::reply::unreadable;
use countersign_core::text::shorten;

use super::fault::Fault;

// The vendors' reasons, in small letters and without underscores.
const NATURAL_END: &[&str] = &[
    "stop",
    "stopsequence",
    "endturn",
    "eos",
    "eostoken",
    "endoftext",
    "complete",
    "completed",
    "finished",
    "normal",
];
const TOKEN_LIMIT: &[&str] = &["length", "maxtokens", "maxoutputtokens"];
const FULL_CONTEXT: &[&str] = &["modellength", "modelcontextwindowexceeded"];
const REFUSAL: &[&str] = &["refusal"];
const CONTENT_FILTER: &[&str] = &[
    "contentfilter",
    "contentfiltered",
    "guardrailintervened",
    "safety",
    "imagesafety",
    "recitation",
    "blocklist",
    "prohibitedcontent",
    "spii",
];
const SERVER_FAULT: &[&str] = &["error", "abort", "networkerror", "insufficientsystemresource"];

/// The end of a reply that is not the model's whole answer.
#[derive(Debug, Clone)]
pub(crate) struct EarlyStop {
    pub(crate) kind: StopKind,
    /// The vendor's word for it.
    reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum StopKind {
    TokenLimit,
    FullContext,
    Refusal,
    ContentFilter,
    ServerFault,
    Other,
}

/// Whether a server's `reason` is known to mean that the model has said all that it had to say.
pub(crate) fn is_natural_end(reason: &str) -> bool {
    NATURAL_END.contains(&plain_word(reason).as_str())
}

fn plain_word(reason: &str) -> String {
    reason.to_lowercase().replace('_', "")
}

impl EarlyStop {
    /// The stop for a `reason` that is known not to be a natural end.
    pub(crate) fn new(reason: &str) -> Self {
        let word = plain_word(reason);
        let kinds = [
            (TOKEN_LIMIT, StopKind::TokenLimit),
            (FULL_CONTEXT, StopKind::FullContext),
            (REFUSAL, StopKind::Refusal),
            (CONTENT_FILTER, StopKind::ContentFilter),
            (SERVER_FAULT, StopKind::ServerFault),
        ];
        let known = kinds.into_iter().find(|(words, _)| words.contains(&word.as_str()));
        Self { kind: known.map_or(StopKind::Other, |(_, kind)| kind), reason: shorten(reason, 80) }
    }

    /// Whether a shorter reply would have been whole.
    pub(crate) fn is_for_length(&self) -> bool {
        matches!(self.kind, StopKind::TokenLimit | StopKind::FullContext)
    }

    /// The error for this stop. `said` is what the model wrote, and `limit_key` is the setting that
    /// bounds the tokens of a reply, if the user has one.
    pub(crate) fn to_error(&self, said: &str, limit_key: Option<&str>) -> Error {
        let reason = &self.reason;
        let mut message = match self.kind {
            StopKind::TokenLimit => format!("the reply reached its limit of tokens ({reason})"),
            StopKind::FullContext => format!("the reply filled the model's context ({reason})"),
            StopKind::Refusal => "the model refused to answer".to_owned(),
            StopKind::ContentFilter => {
                format!("the service's content filter refused the reply ({reason})")
            }
            StopKind::Other => {
                format!("the model was stopped before the end of its reply ({reason})")
            }
            StopKind::ServerFault => {
                return Fault::outage()
                    .into_error(format!("the server gave up on the reply ({reason})"));
            }
        };
        if self.kind == StopKind::Refusal && !said.trim().is_empty() {
            message += &format!(": {:?}", shorten(said.trim(), 300));
        }
        if self.kind == StopKind::TokenLimit
            && let Some(key) = limit_key
        {
            message += &format!(", which {key} sets");
        }
        unreadable(message)
    }
}
