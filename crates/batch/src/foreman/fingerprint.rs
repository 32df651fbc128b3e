//! The digest of all that shapes a foreman's answers. When it changes, the foreman loses its
//! standing, so it must stay the same from release to release.

use std::fs::File;
use std::path::Path;

use countersign_core::Digest;
use countersign_core::adapter::AdapterConfig;
use countersign_core::registry::Model;
use countersign_core::stable_form::Field::{self, Plain};
use countersign_core::stable_form::stable_form;
use serde_json::json;

/// A script is part of its model. A larger file is a program, or weights that a receipt names.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

const ADAPTER: &[Field] = &[
    Plain("kind"),
    Plain("model"),
    Plain("effort"),
    Plain("argv"),
    Plain("mmproj"),
    Plain("program"),
    Plain("args"),
    Plain("base_url"),
    Plain("api_key_env"),
    Plain("env"),
    Plain("read"),
    Plain("write"),
    Plain("request"),
    Plain("context_tokens"),
    Plain("max_steps"),
    Plain("max_diff_bytes"),
    Plain("image_edge"),
];

/// The fingerprint of `model` with this prompt and the owner's addition to it. It leaves out the
/// weights, which each call's receipt names, and the time limit.
pub(super) fn fingerprint(model: &Model, prompt: &str, instructions: Option<&str>) -> Digest {
    let adapter = AdapterConfig { timeout_secs: None, ..model.adapter.clone() };
    let scripts = script_digests(&adapter);
    let adapter = stable_form(&adapter, ADAPTER);
    Digest::of_document(&json!([adapter, model.underlying, scripts, prompt, instructions]))
}

/// The digest of each script that the adapter's command names, or `None` for an unreadable one.
fn script_digests(adapter: &AdapterConfig) -> Vec<Option<Digest>> {
    let mut digests = Vec::new();
    for word in adapter.argv.iter().flat_map(|argv| argv.split().unwrap_or_default()) {
        let path = Path::new(&word);
        let is_script = path.is_absolute()
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SCRIPT_BYTES);
        if is_script {
            digests.push(File::open(path).and_then(Digest::of_stream).ok());
        }
    }
    digests
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_of_a_foreman_never_changes() {
        let adapter = json!({
            "kind": "command", "model": "m", "effort": "low", "argv": ["ask"], "mmproj": "/v",
            "program": "p", "args": ["-x"], "base_url": "http://localhost", "api_key_env": "K",
            "env": ["E"], "read": ["/r"], "write": ["/w"], "request": {"seed": 1},
            "context_tokens": 1, "max_steps": 2, "max_diff_bytes": 3, "image_edge": 4,
            "timeout_secs": 5
        });
        let adapter = serde_json::from_value(adapter).unwrap();
        let model = Model::new("foreman".parse().unwrap(), None, adapter);
        let expected = "af41154ea183d0ea0b092bbc60baaa96fe0230adec461c82ad76ef4a42c4d6f5";
        assert_eq!(fingerprint(&model, "Prompt", Some("More")).as_str(), expected);
    }
}
