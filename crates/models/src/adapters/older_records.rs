//! The traits of adapters in records that were written before traits were stored.
//!
//! This table says how those releases behaved, so it never changes and no new adapter is added to it.

use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::event::RunEvent;
use countersign_core::registry::Registry;
use countersign_core::with_traits;
use serde::Deserializer;

/// Adds the adapters' traits to an entry of a run's ledger, if the entry has none stored.
pub fn upgrade_event(event: &mut RunEvent) {
    match event {
        RunEvent::Started(setup) => {
            let makers = setup.team.iter_mut().flat_map(|part| &mut part.makers);
            let models =
                setup.registry.models.iter_mut().chain(makers.map(|maker| &mut maker.model));
            for model in models {
                add_missing_traits(&mut model.adapter);
            }
        }
        RunEvent::Dispatched(dispatch) => {
            if let Some(config) = &mut dispatch.adapter {
                add_missing_traits(config);
            }
        }
        _ => {}
    }
}

/// Reads a registry that a record of any release has stored, for serde's `deserialize_with`.
pub fn read_stored_registry<'de, D: Deserializer<'de>>(input: D) -> Result<Registry, D::Error> {
    let mut registry: Registry = with_traits::deserialize(input)?;
    for model in &mut registry.models {
        add_missing_traits(&mut model.adapter);
    }
    Ok(registry)
}

/// Fills in a stored configuration's missing traits with those that its kind had at the time.
fn add_missing_traits(config: &mut AdapterConfig) {
    use ModelSource::{File, Person, Program, Service};
    use Pictures::{Carried, NoProjector, NotCarried};

    if config.traits.is_some() {
        return;
    }
    let (tools, model_source, names_served_model, pictures) = match config.kind.as_str() {
        "claude" => (Tools::Own, Service, true, Carried),
        "codex" | "opencode" => (Tools::Own, Service, false, Carried),
        "gemini" => (Tools::Own, Service, true, NotCarried),
        "cursor" | "grok" => (Tools::Own, Service, false, NotCarried),
        "cli" => (Tools::Own, Program, false, NotCarried),
        "command" => (Tools::None, Program, false, Carried),
        "openai" | "anthropic" | "google" => (Tools::Editor, Service, true, Carried),
        "llama-cpp" if config.mmproj.is_some() => (Tools::Editor, File, true, Carried),
        "llama-cpp" => (Tools::Editor, File, true, NoProjector),
        "manual" => (Tools::None, Person, false, Carried),
        kind => {
            tracing::debug!(kind, "a stored adapter has no traits, and gets the strict answers");
            return;
        }
    };
    config.traits = Some(AdapterTraits { tools, model_source, names_served_model, pictures });
}

#[cfg(test)]
mod tests {
    use countersign_core::identity::Identity;
    use countersign_core::registry::Model;
    use serde_json::{Value, json};

    use super::*;

    fn stored(id: &str, adapter: Value) -> Model {
        let mut model: Model =
            serde_json::from_value(json!({"id": id, "adapter": adapter})).unwrap();
        add_missing_traits(&mut model.adapter);
        model
    }

    #[test]
    fn each_kind_is_judged_as_it_was_then() {
        let hides_its_default = ["codex", "opencode", "cursor", "grok"];
        let sees_no_pictures = ["cli", "gemini", "cursor", "grok", "llama-cpp"];
        let others = ["claude", "command", "openai", "anthropic", "google", "manual"];
        for kind in [&hides_its_default[..], &sees_no_pictures, &others].concat() {
            let default = stored("a", json!({"kind": kind}));
            let named = stored("b", json!({"kind": kind, "model": "m"}));
            let are_one = Identity::of(&default).same_as(&Identity::of(&named)).is_some();
            assert_eq!(are_one, hides_its_default.contains(&kind), "{kind}");
            assert_eq!(
                named.no_vision_reason().is_some(),
                sees_no_pictures.contains(&kind),
                "{kind}"
            );
            assert_eq!(named.adapter.is_model_file(), kind == "llama-cpp", "{kind}");
        }
        let with_projector = stored("a", json!({"kind": "llama-cpp", "model": "m", "mmproj": "p"}));
        assert_eq!(with_projector.no_vision_reason(), None);
    }

    #[test]
    fn an_adapter_that_stood_in_for_the_workers_is_upgraded_too() {
        let mut event: RunEvent = serde_json::from_value(json!({
            "type": "dispatched", "attempt": 1, "worker": "w", "adapter": {"kind": "claude"},
            "prompt": "0".repeat(64), "key_exposed": false,
        }))
        .unwrap();
        upgrade_event(&mut event);
        assert_eq!(json!(event)["adapter"]["traits"]["names_served_model"], true);
    }

    #[test]
    fn stored_traits_stand() {
        let mut config = AdapterConfig::new("claude", None);
        config.traits = Some(AdapterTraits::PERSON);
        add_missing_traits(&mut config);
        assert_eq!(config.traits, Some(AdapterTraits::PERSON));
    }
}
