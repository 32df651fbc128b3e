//! When two entries are one model, and the receipt of a call.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::budget::Spent;
use crate::packet::Purpose;
use crate::registry::{Kind, Model};
use crate::visual::Picture;
use crate::{Digest, Error, ModelId, text};

/// The receipt of one call to a model, whether it succeeded or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub model: ModelId,
    pub purpose: Purpose,
    pub adapter: Kind,
    pub requested_model: Option<String>,
    /// What the route said it served. Empty where it does not say.
    pub served_models: Vec<String>,
    #[serde(flatten)]
    pub usage: Usage,
    pub millis: u64,
    /// The blobs that hold what was sent and what came back.
    pub packet: Digest,
    pub transcript: Digest,
    /// The pictures that the adapter put into its request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    pub error: Option<Error>,
    /// The time since the fault of the call before.
    #[serde(default)]
    pub waited_millis: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
}

impl Call {
    /// The blobs that it refers to.
    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        [&self.packet, &self.transcript].into_iter().chain(self.answer.iter().map(|it| &it.reply))
    }

    pub fn spent(&self) -> Spent {
        Spent { millis: self.millis.saturating_add(self.waited_millis), ..Spent::default() }
            .and(self.usage)
    }
}

/// What it takes to use a reply after a crash, instead of calling again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The digest of the packet as it was first put.
    pub question: Digest,
    pub reply: Digest,
}

/// Tokens and money. `None` is unknown, never zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// Every name under which a model is known. Two models that share a name are one.
#[derive(Debug, Clone)]
pub struct Identity {
    names: BTreeSet<String>,
    kind: Kind,
    /// The client picks the model and never says which, so it could be any of that client's.
    wildcard: bool,
}

impl Identity {
    pub fn of(model: &Model) -> Self {
        let adapter = &model.adapter;
        let mut names = BTreeSet::from([format!("the id {}", model.id)]);
        names.extend(model.underlying.as_deref().map(plain_name));
        names.extend(match (&adapter.model, adapter.kind) {
            (Some(file), Kind::LlamaCpp) => Some(file.clone()),
            (Some(name), _) => Some(plain_name(name)),
            (None, Kind::Command | Kind::Cli) => {
                let words = adapter.argv.as_ref().and_then(|argv| argv.split().ok());
                words.map(|words| format!("the program {}", words.join(" ")))
            }
            (None, Kind::Manual) => None,
            (None, kind) => Some(format!("the default model of {}", text::name(&kind))),
        });
        let wildcard =
            matches!(adapter.kind, Kind::Codex | Kind::Opencode | Kind::Cursor | Kind::Grok)
                && adapter.model.is_none();
        Self { names, kind: adapter.kind, wildcard }
    }

    /// Adds what the receipts of `calls` say was served.
    pub fn served<'a>(self, calls: impl IntoIterator<Item = &'a Call>) -> Self {
        self.also_called(calls.into_iter().flat_map(|call| &call.served_models))
    }

    pub(crate) fn also_called<'a>(mut self, names: impl IntoIterator<Item = &'a String>) -> Self {
        self.names.extend(names.into_iter().map(|name| plain_name(name)));
        self
    }

    /// Why the two count as one model, if they do.
    pub fn same_as(&self, other: &Self) -> Option<String> {
        if let Some(name) = self.names.intersection(&other.names).next() {
            return Some(format!("both are {name}"));
        }
        (self.kind == other.kind && (self.wildcard || other.wildcard)).then(|| {
            let client = text::name(&self.kind);
            format!("{client} does not say which model is its default; name both as {client}:MODEL")
        })
    }
}

/// A model's name without what a route adds to it: `Acme/M-1:latest` and `m-1-20260101`
/// are both `m-1`.
pub fn plain_name(name: &str) -> String {
    let name = name.trim().rsplit('/').next().unwrap_or(name).to_lowercase();
    let name = name.trim_end_matches(":latest").trim_end_matches("-latest");
    let undated = ["-00000000", "@00000000", "-0000-00-00"].iter().find_map(|shape| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let digits_as_zero = end.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
        digits_as_zero.eq(shape.chars()).then_some(stem)
    });
    undated.unwrap_or(name).to_owned()
}

/// Whether two models share a family, or `None` if either's is unknown.
pub fn share_family(a: &Model, b: &Model) -> Option<bool> {
    Some(a.family.as_ref()?.trim().eq_ignore_ascii_case(b.family.as_ref()?.trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(a: Value, b: Value) -> bool {
        let identity = |id, adapter| {
            Identity::of(&serde_json::from_value(json!({"id": id, "adapter": adapter})).unwrap())
        };
        identity("a", a).same_as(&identity("b", b)).is_some()
    }

    #[test]
    fn one_model_under_two_ids_or_routes_is_one_model() {
        let api = |model| json!({"kind": "openai", "base_url": "http://h", "model": model});
        assert!(check(api("Acme/M-1:latest"), json!({"kind": "codex", "model": "m-1"})));
        assert!(check(api("m-1-2026-01-01"), api("m-1-20260301")));
        assert!(!check(api("m-1"), api("m-2")));
        assert!(!check(api("m:7b"), api("m:70b")));
        let program = |argv| json!({"kind": "command", "argv": argv});
        assert!(check(program(json!("p x")), program(json!(["p", "x"]))));
        assert!(!check(program(json!("p x")), program(json!("p y"))));
    }

    #[test]
    fn a_default_that_no_receipt_names_could_be_any_model_of_that_client() {
        assert!(check(json!({"kind": "codex"}), json!({"kind": "codex", "model": "m"})));
        assert!(check(json!({"kind": "claude"}), json!({"kind": "claude"})));
        assert!(!check(json!({"kind": "claude"}), json!({"kind": "claude", "model": "m"})));
        assert!(!check(json!({"kind": "claude"}), json!({"kind": "codex"})));
    }
}
