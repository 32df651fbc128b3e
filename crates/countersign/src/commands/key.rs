//! `key`: shows and replaces the supervision key.

use countersign_core::text::name;
use countersign_core::{KEY_VARIABLE, Result};
use countersign_ledger::KeySource;
use serde_json::json;

use crate::args::Key;
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn key(config: &mut Config, action: &Key) -> Result<Outcome> {
    let keys = &mut config.context.keys;
    let (old, source) = (keys.key().id().to_owned(), keys.source());
    let Key::Rotate = action else {
        let summary = format!(
            "Key {old}, from the {}. Its records are in {}.",
            name(&source),
            keys.dir().display()
        );
        return Ok(Outcome::new(
            true,
            &json!({"id": old, "source": source, "dir": keys.dir()}),
            summary,
        ));
    };
    keys.rotate()?;
    let new = (source == KeySource::File).then(|| keys.key().id());
    let next = match new {
        Some(id) => format!("The new key is {id}."),
        None => {
            format!("Now set {KEY_VARIABLE} to a new one, such as `openssl rand -hex 32` makes.")
        }
    };
    let summary = format!("Key {old} is retired; runs that it signed still open. {next}");
    Ok(Outcome::new(true, &json!({"retired": old, "id": new, "source": source}), summary))
}
