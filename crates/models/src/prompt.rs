//! Turns a packet into a prompt. The words are in `prompts/`.

use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::packet::Packet;
use countersign_core::text::{excerpt, fenced, name};
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use crate::caller::failed;

/// What every worker is told, whatever carries the packet.
pub const WORK_INSTRUCTIONS: &str = include_str!("../prompts/instructions.txt").trim_ascii();

/// A foreman's standing depends on it, so a change to it starts every foreman over.
pub const FOREMAN_PROMPT: &str = include_str!("../prompts/foreman.md");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .build()
            .expect("the syntax is valid"),
    );
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("fenced", fenced);
    templates.add_filter("excerpt", |text: &str, limit: usize| excerpt(text, limit));
    for (name, source) in [
        ("plan", include_str!("../prompts/plan.md")),
        ("work", include_str!("../prompts/work.md")),
        ("bare-work", include_str!("../prompts/bare-work.md")),
        ("deliverables", include_str!("../prompts/deliverables.md")),
        ("evidence", include_str!("../prompts/evidence.md")),
        ("glance", include_str!("../prompts/glance.md")),
        ("audit", include_str!("../prompts/audit.md")),
        ("handoff", include_str!("../prompts/handoff.md")),
        ("propose", include_str!("../prompts/propose.md")),
        ("judge", include_str!("../prompts/judge.md")),
        ("foreman", FOREMAN_PROMPT),
        ("lens", include_str!("../prompts/lens.md")),
        ("reconcile", include_str!("../prompts/reconcile.md")),
        ("coherence", include_str!("../prompts/lenses/coherence.md")),
        ("feasibility", include_str!("../prompts/lenses/feasibility.md")),
        ("design-lens", include_str!("../prompts/lenses/design-lens.md")),
        ("scope-guardian", include_str!("../prompts/lenses/scope-guardian.md")),
        ("product-lens", include_str!("../prompts/lenses/product-lens.md")),
        ("security-lens", include_str!("../prompts/lenses/security-lens.md")),
        ("adversarial", include_str!("../prompts/lenses/adversarial.md")),
        ("whole-doc", include_str!("../prompts/lenses/whole-doc.md")),
    ] {
        templates.add_template(name, source).expect("the templates parse");
    }
    templates
});

/// The prompt that carries `packet` to an agent or a person.
pub fn prompt(packet: &Packet) -> Result<String> {
    render(&name(&packet.purpose()), packet, json!({"brief": false, "glance": null}))
}

pub(crate) fn render(template: &str, packet: &Packet, mut context: Value) -> Result<String> {
    context["p"] = json!(packet);
    let context = minijinja::Value::from(minijinja::value::Serde(&context));
    let rendered = TEMPLATES.get_template(template).and_then(|template| template.render(context));
    rendered
        .map(|text| text + "\n")
        .map_err(|error| failed(format!("cannot write the prompt: {error}")))
}
