//! Turns a packet into a prompt. Each question brings its own template; the parts that several of
//! them include are in `prompts/`.

use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::text::{excerpt, fenced};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::errors::adapter_failed;
use crate::question::Packet;

const SHARED_PARTS: &[(&str, &str)] = &[
    ("deliverables", include_str!("../prompts/deliverables.md")),
    ("glance", include_str!("../prompts/glance.md")),
    ("handoff", include_str!("../prompts/handoff.md")),
];

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).build();
    templates.set_syntax(syntax.expect("the syntax is valid"));
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("fenced", fenced);
    templates.add_filter("excerpt", |text: &str, limit: usize| excerpt(text, limit));
    for (name, source) in SHARED_PARTS {
        templates.add_template(name, source).expect("the templates parse");
    }
    templates
});

/// The prompt that carries `packet` to an agent or a person.
pub fn prompt(packet: &Packet) -> Result<String> {
    render(packet.prompt_template(), packet, json!({"brief": false, "glance": null}))
}

/// Fills in `template` with the packet, as `p`, and the other `variables`.
pub(crate) fn render(template: &str, packet: &Packet, mut variables: Value) -> Result<String> {
    let failed = |error| adapter_failed(format!("cannot write the prompt: {error}"));
    let mut templates = TEMPLATES.clone();
    for (name, source) in packet.prompt_parts() {
        templates.add_template(name, source).map_err(failed)?;
    }
    variables["p"] = json!(packet);
    let variables = minijinja::Value::from(minijinja::value::Serde(&variables));
    let text = templates.render_str(template, variables).map_err(failed)?;
    Ok(text + "\n")
}
