//! Bare models behind each chat API, for the scripted server.

use serde_json::{Value, json};

use super::{Heard, Server, Turn, World, merged, plan};

pub(crate) const KINDS: [&str; 5] = ["openai", "openai-responses", "anthropic", "google", "ollama"];

/// A model that plans, mends the total in two steps, and passes every audit.
pub(crate) fn capable(heard: &Heard) -> Turn {
    let reply = if heard.is_plan() {
        plan()
    } else if heard.is_audit() {
        heard.pass()
    } else if heard.said().contains("Saved.") {
        json!({"action": "done", "summary": "ok"})
    } else {
        json!({"action": "write", "path": "total.txt", "content": "190"})
    };
    Turn::Say(reply.to_string())
}

/// Registers the model `id` at `url`. It works if its id starts with `w`, and else supervises.
pub(crate) fn register(world: &World, id: &str, kind: &str, url: &str, adapter_keys: Value) {
    let role = if id.starts_with('w') { "worker" } else { "supervisor" };
    let adapter = merged(json!({"kind": kind, "base_url": url, "model": id}), adapter_keys);
    world.register(json!({"id": id, "roles": [role], "adapter": adapter}));
}

/// A project with a worker that mends it, and a supervisor of `kind` whose audits follow `audit`.
pub(crate) fn with_auditor(
    kind: &str,
    mut audit: impl FnMut(&Heard) -> Turn + Send + 'static,
) -> (World, Server) {
    let server =
        Server::new(move |heard| if heard.is_audit() { audit(heard) } else { capable(heard) });
    let world = World::new();
    world.model("w", super::works(super::FIX));
    register(&world, "s", kind, &server.url, json!({}));
    (world, server)
}

/// A project with a worker of `kind` that follows `work`, and a supervisor that approves.
pub(crate) fn with_worker(
    kind: &str,
    work: impl FnMut(&Heard) -> Turn + Send + 'static,
) -> (World, Server) {
    let server = Server::new(work);
    let world = World::new();
    register(&world, "w", kind, &server.url, json!({}));
    world.model("s", super::approves);
    (world, server)
}
