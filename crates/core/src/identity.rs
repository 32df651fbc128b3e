//! The receipt of a call, and the rule by which two entries of a registry count as one model.
//!
//! Nobody may approve their own work, so where it is in doubt, two entries are one model.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::adapter::{AdapterConfig, AdapterKind, ModelSource};
use crate::budget::Spent;
use crate::purpose::Purpose;
use crate::registry::Model;
use crate::usage::Usage;
use crate::visual::Picture;
use crate::{Digest, Error, ModelId};

/// The receipt of one call to a model, whether it succeeded or not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub model: ModelId,
    pub purpose: Purpose,
    pub adapter: AdapterKind,
    pub requested_model: Option<String>,
    /// The models that the route said it served. The list is empty where the route does not say.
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
    /// The hosts that the model's program reached through our proxy, each as `HOST:PORT`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts_reached: Vec<String>,
    /// Those that it asked for and did not reach, each with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hosts_refused: BTreeMap<String, String>,
    pub error: Option<Error>,
    /// The time since the fault of the call before.
    pub waited_millis: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<StoredReply>,
}

impl Call {
    /// The blobs that the receipt refers to.
    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        let reply = self.answer.iter().map(|answer| &answer.reply);
        [&self.packet, &self.transcript].into_iter().chain(reply)
    }

    /// What the call counts against a budget, including the wait before it.
    pub fn spent(&self) -> Spent {
        let millis = self.millis.saturating_add(self.waited_millis);
        Spent { millis, ..Spent::default() }.and(self.usage)
    }
}

/// A reply and the question that it answers, so that a resumed run need not call again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StoredReply {
    /// The digest of the packet as it was first put.
    pub question: Digest,
    pub reply: Digest,
}

/// Every name under which a model is known. Two models that share a name are one.
#[derive(Debug, Clone)]
pub struct Identity {
    names: BTreeSet<String>,
    kind: AdapterKind,
    /// The adapter picks the model and never says which, so it could be any model of that kind.
    is_any_of_its_kind: bool,
}

/// The name that `config` gives its model, if `source` is what decides on the model.
fn configured_name(config: &AdapterConfig, source: ModelSource) -> Option<String> {
    match (&config.model, source) {
        (Some(file), ModelSource::File) => Some(file.clone()),
        (Some(name), _) => Some(plain_name(name)),
        (None, ModelSource::Program) => {
            let words = config.argv.as_ref()?.split().ok()?;
            Some(format!("the program {}", words.join(" ")))
        }
        (None, ModelSource::Person) => None,
        (None, _) => Some(format!("the default model of {}", config.serving_kind())),
    }
}

impl Identity {
    /// The names that the registry's entry gives the model.
    pub fn of(model: &Model) -> Self {
        let config = &model.adapter;
        let mut names = BTreeSet::from([format!("the id {}", model.id)]);
        names.extend(model.underlying.as_deref().map(plain_name));
        let hides_default = match config.traits {
            Some(traits) => {
                names.extend(configured_name(config, traits.model_source));
                traits.model_source == ModelSource::Service && !traits.names_served_model
            }
            // Without traits, the model has every name that any traits would give it.
            None => {
                for source in [ModelSource::Service, ModelSource::File, ModelSource::Program] {
                    names.extend(configured_name(config, source));
                }
                true
            }
        };
        let is_any_of_its_kind = hides_default && config.model.is_none();
        Self { names, kind: config.serving_kind().clone(), is_any_of_its_kind }
    }

    /// Adds what the receipts of `calls` say was served.
    pub fn served<'a>(self, calls: impl IntoIterator<Item = &'a Call>) -> Self {
        self.also_called(calls.into_iter().flat_map(|call| &call.served_models))
    }

    /// Adds more names for the model.
    pub(crate) fn also_called<'a>(mut self, names: impl IntoIterator<Item = &'a String>) -> Self {
        self.names.extend(names.into_iter().map(|name| plain_name(name)));
        self
    }

    /// Why the two count as one model, if they do.
    pub fn same_as(&self, other: &Self) -> Option<String> {
        if let Some(name) = self.names.intersection(&other.names).next() {
            return Some(format!("both are {name}"));
        }
        if self.kind == other.kind && (self.is_any_of_its_kind || other.is_any_of_its_kind) {
            let kind = &self.kind;
            return Some(format!(
                "{kind} does not say which model is its default; name both as {kind}:MODEL"
            ));
        }
        None
    }
}

/// A model's name without what a route adds to it: `Acme/M-1:latest` and `m-1-20260101`
/// are both `m-1`.
pub fn plain_name(name: &str) -> String {
    let name = name.trim().rsplit('/').next().unwrap_or(name).to_lowercase();
    let name = name.trim_end_matches(":latest").trim_end_matches("-latest");
    for date_shape in ["-00000000", "@00000000", "-0000-00-00"] {
        let Some(start) = name.len().checked_sub(date_shape.len()) else { continue };
        let Some((undated, end)) = name.split_at_checked(start) else { continue };
        if end.replace(|c: char| c.is_ascii_digit(), "0") == date_shape {
            return undated.to_owned();
        }
    }
    name.to_owned()
}

/// Whether two models share a family, or `None` if either's is unknown.
pub fn share_family(a: &Model, b: &Model) -> Option<bool> {
    Some(a.family.as_ref()?.trim().eq_ignore_ascii_case(b.family.as_ref()?.trim()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::adapter::AdapterTraits;

    /// Whether two adapters are one model. Each kind here is named for its traits.
    fn check(a: Value, b: Value) -> bool {
        let identity = |id, adapter| {
            let mut model: Model =
                serde_json::from_value(json!({"id": id, "adapter": adapter})).unwrap();
            let traits = |model_source, names_served_model| {
                Some(AdapterTraits { model_source, names_served_model, ..AdapterTraits::PERSON })
            };
            model.adapter.traits = match model.adapter.kind.as_str() {
                "naming" => traits(ModelSource::Service, true),
                "silent" => traits(ModelSource::Service, false),
                "program" => traits(ModelSource::Program, false),
                "file" => traits(ModelSource::File, true),
                _ => None,
            };
            Identity::of(&model)
        };
        identity("a", a).same_as(&identity("b", b)).is_some()
    }

    #[test]
    fn one_model_under_two_ids_or_routes_is_one_model() {
        let api = |model| json!({"kind": "naming", "base_url": "http://h", "model": model});
        assert!(check(api("Acme/M-1:latest"), json!({"kind": "silent", "model": "m-1"})));
        assert!(check(api("m-1-2026-01-01"), api("m-1-20260301")));
        assert!(!check(api("m-1"), api("m-2")));
        assert!(!check(api("m:7b"), api("m:70b")));
        let program = |argv| json!({"kind": "program", "argv": argv});
        assert!(check(program(json!("p x")), program(json!(["p", "x"]))));
        assert!(!check(program(json!("p x")), program(json!("p y"))));
    }

    #[test]
    fn a_default_that_no_receipt_names_could_be_any_model_of_that_client() {
        assert!(check(json!({"kind": "silent"}), json!({"kind": "silent", "model": "m"})));
        assert!(check(json!({"kind": "naming"}), json!({"kind": "naming"})));
        assert!(!check(json!({"kind": "naming"}), json!({"kind": "naming", "model": "m"})));
        assert!(!check(json!({"kind": "naming"}), json!({"kind": "silent"})));
    }

    #[test]
    fn an_adapter_without_traits_gets_the_strict_answer() {
        assert!(check(json!({"kind": "unknown"}), json!({"kind": "unknown", "model": "m"})));
        let with_file = |kind| json!({"kind": kind, "model": "/models/M.gguf"});
        assert!(check(with_file("unknown"), with_file("file")));
        let with_program = |kind| json!({"kind": kind, "argv": "p x"});
        assert!(check(with_program("unknown"), with_program("program")));
    }
}
