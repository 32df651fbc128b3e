//! `key`: shows and replaces the supervision key.

use std::fs;

use countersign_core::text::name;
use countersign_core::{Error, KEY_VARIABLE, Result};
use countersign_ledger::{Key, KeySource, Keyring};

use crate::args::{KeyCommand, PublicKeyArgs};
use crate::output::CommandOutput;
use crate::results::setup::{KeyRotateResult, KeyShowResult, PublicKeyResult, RetiredKey};
use crate::terminal::debug_log;
use crate::user_files::write_new;

pub(crate) fn execute(keys: &mut Keyring, command: &KeyCommand) -> Result<CommandOutput> {
    match command {
        KeyCommand::Show => Ok(show(keys)),
        KeyCommand::Public(args) => public(keys, args),
        KeyCommand::Rotate => rotate(keys),
    }
}

fn show(keys: &Keyring) -> CommandOutput {
    let id = keys.key().id();
    let fingerprint = keys.key().public().fingerprint();
    let mut summary = format!(
        "Key {id} ({fingerprint}), from the {}. Its records are in {}.",
        name(&keys.source()),
        keys.dir().display()
    );
    let mut retired = Vec::new();
    for key in keys.retired() {
        let fingerprint = key.public().fingerprint();
        summary += &format!("\nRetired: {} ({fingerprint})", key.id());
        retired.push(RetiredKey { id: key.id().to_owned(), fingerprint });
    }
    let result = KeyShowResult { id, source: keys.source(), dir: keys.dir(), fingerprint, retired };
    CommandOutput::new(&result, summary)
}

/// Finds the current key or a retired one, by its id or its fingerprint.
fn find_key(keys: &Keyring, id: &str) -> Result<Key> {
    let mut known = [keys.key().clone()].into_iter().chain(keys.retired());
    known.find(|key| id == key.id() || id == key.public().fingerprint()).ok_or_else(|| {
        Error::invalid("there is no key with that id", "`countersign key show` lists the keys.")
    })
}

fn public(keys: &Keyring, args: &PublicKeyArgs) -> Result<CommandOutput> {
    let key = match &args.id {
        Some(id) => find_key(keys, id)?,
        None => keys.key().clone(),
    };
    let pem = key.public().to_pem();
    let summary = match &args.out {
        Some(file) => {
            // Whatever else is there, an older public key included, may be the only copy.
            if !fs::read(file).is_ok_and(|contents| contents == pem.as_bytes()) {
                write_new(file, &pem)?;
            }
            format!("Wrote the public half of key {} to {}.", key.id(), file.display())
        }
        None => format!("{pem}--out FILE writes it to a file."),
    };
    let result =
        PublicKeyResult { id: key.id().to_owned(), fingerprint: key.public().fingerprint(), pem };
    Ok(CommandOutput::new(&result, summary))
}

fn rotate(keys: &mut Keyring) -> Result<CommandOutput> {
    let retired = keys.key().id().to_owned();
    let source = keys.source();
    keys.rotate()?;
    debug_log::hide_key(keys.key());
    let mut summary = format!("Key {retired} is retired; runs that it signed still open. ");
    let mut id = None;
    if source == KeySource::File {
        let new_id = keys.key().id();
        summary += &format!("The new key is {new_id}; hand out `countersign key public` again.");
        id = Some(new_id.to_owned());
    } else {
        summary +=
            &format!("Now set {KEY_VARIABLE} to a new one, such as `openssl rand -hex 32` makes.");
    }
    Ok(CommandOutput::new(&KeyRotateResult { retired, id, source }, summary))
}
