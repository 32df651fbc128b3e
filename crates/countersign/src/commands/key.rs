//! `key`: shows and replaces the supervision key.

use std::fs;

use countersign_core::text::name;
use countersign_core::{Error, KEY_VARIABLE, Result};
use countersign_ledger::{KeySource, Keyring};
use serde_json::json;

use super::files::write_new;
use crate::args::{Key, Public};
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn key(config: &mut Config, action: &Key) -> Result<Outcome> {
    let keys = &mut config.session.keys;
    match action {
        Key::Show => Ok(show(keys)),
        Key::Public(args) => public(keys, args),
        Key::Rotate => rotate(keys),
    }
}

fn show(keys: &Keyring) -> Outcome {
    let (id, source, dir) = (keys.key().id(), keys.source(), keys.dir());
    let fingerprint = keys.key().public().fingerprint();
    let mut summary = format!(
        "Key {id} ({fingerprint}), from the {}. Its records are in {}.",
        name(&source),
        dir.display()
    );
    let mut retired = Vec::new();
    for key in keys.retired() {
        summary += &format!("\nRetired: {} ({})", key.id(), key.public().fingerprint());
        retired.push(json!({"id": key.id(), "fingerprint": key.public().fingerprint()}));
    }
    let result = json!({"id": id, "source": source, "dir": dir, "fingerprint": fingerprint, "retired": retired});
    Outcome::new(true, &result, summary)
}

fn public(keys: &Keyring, args: &Public) -> Result<Outcome> {
    let mut known = [keys.key().clone()].into_iter().chain(keys.retired());
    let key = known.find(|key| {
        args.id.as_ref().is_none_or(|id| id == key.id() || *id == key.public().fingerprint())
    });
    let key = key.ok_or_else(|| {
        Error::invalid("there is no key with that id", "`countersign key show` lists the keys.")
    })?;
    let pem = key.public().to_pem();
    let summary = match &args.out {
        Some(file) => {
            // Whatever else is there, an older public key included, may be the only copy.
            if fs::read(file).ok().as_deref() != Some(pem.as_bytes()) {
                write_new(file, &pem)?;
            }
            format!("Wrote the public half of key {} to {}.", key.id(), file.display())
        }
        None => format!("{pem}--out FILE writes it to a file."),
    };
    let result = json!({"id": key.id(), "fingerprint": key.public().fingerprint(), "pem": pem});
    Ok(Outcome::new(true, &result, summary))
}

fn rotate(keys: &mut Keyring) -> Result<Outcome> {
    let (old, source) = (keys.key().id().to_owned(), keys.source());
    keys.rotate()?;
    crate::debug_log::hide_key(keys.key());
    let new = (source == KeySource::File).then(|| keys.key().id());
    let next = match new {
        Some(id) => format!("The new key is {id}; hand out `countersign key public` again."),
        None => {
            format!("Now set {KEY_VARIABLE} to a new one, such as `openssl rand -hex 32` makes.")
        }
    };
    let summary = format!("Key {old} is retired; runs that it signed still open. {next}");
    Ok(Outcome::new(true, &json!({"retired": old, "id": new, "source": source}), summary))
}
