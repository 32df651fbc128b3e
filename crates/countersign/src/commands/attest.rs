//! `note` and `validate --public-key`: an attestation on its way to a stranger.

use std::path::Path;

use countersign_core::Result;
use countersign_core::attestation::Party;
use countersign_core::text::{decode_lossy, in_words, name};
use countersign_ledger::{Index, PublicKey, RecordKind};
use countersign_run::Run;
use countersign_run::attested::{Attested, Claimed, check_attestation};
use countersign_session::input::read_bounded;
use countersign_workspace::NOTES_REF;
use serde_json::{Value, json};

use super::steps::{Goal, report};
use super::work::find;
use crate::args::{Global, Note, Validate};
use crate::config::{Config, Keyless};
use crate::output::Outcome;
use crate::summary::row;

pub(super) fn note(config: &Config, args: &Note) -> Result<Outcome> {
    let run = Run::open(&config.session, &find(config, args.which.name())?)?;
    let commit = match run.note(args.commit.as_deref()) {
        Ok(commit) => commit,
        Err(error) => return report(config, run.journal(), Err(error), Goal::Pass),
    };
    let summary = format!(
        "The attestation is a note on {}. Share it with `git push origin {NOTES_REF}`.",
        commit.short()
    );
    let result = json!({"run": run.state().setup().run, "commit": commit, "notes_ref": NOTES_REF});
    Ok(Outcome::new(true, &result, summary))
}

/// PEM, or the JSON result of `key public` that holds it.
fn read_keys(file: &Path, keyless: &Keyless) -> Result<Vec<PublicKey>> {
    let bytes = read_bounded(file, &keyless.environment.limits)?;
    let text = decode_lossy(&bytes);
    let result: Value = serde_json::from_str(&text).unwrap_or_default();
    PublicKey::all_in(result["pem"].as_str().unwrap_or(&text))
        .map_err(|error| error.within(file.display()))
}

pub(super) fn validate(global: &Global, args: &Validate) -> Result<Outcome> {
    let keyless = Keyless::load(global)?;
    let keys = args.public_key.iter().map(|file| read_keys(file, &keyless));
    let keys = keys.collect::<Result<Vec<_>>>()?.concat();
    let file = match args.which.name() {
        Some(name) if !name.exists() => {
            Some(Index::new(&keyless.runs_dir).find(RecordKind::Run, name)?)
        }
        name => name.or(args.attestation.as_deref()).map(Path::to_owned),
    };
    let is_run = args.attestation.is_none() && file.as_ref().is_some_and(|file| file.is_dir());
    let (commit, base) = (args.commit.as_deref(), args.base.as_deref());
    let commit = commit.or((!is_run).then_some("HEAD"));
    let claimed = Claimed { here: &keyless.here, file: file.as_deref(), commit, base };
    let Attested { commit, fingerprint, statement, base, earlier } =
        check_attestation(&keyless.environment, &claimed, &keys)?;

    let said = &statement.predicate;
    let mut notes = Vec::new();
    let mut accepted_flags = said.accepted_flags.clone();
    for statement in &earlier {
        notes.push(format!(
            "an earlier part of the change passed in run {}",
            statement.predicate.run
        ));
        accepted_flags.extend(statement.predicate.accepted_flags.iter().cloned());
    }
    let mut summary = format!("The commit {} is what passed in run {}.", commit.short(), said.run);
    let mut add = |label: &str, text: &str| summary += &row(label, text);
    let party = |party: &Party| format!("{} (identity: {})", party.id, in_words(&party.identity));
    add("key", &fingerprint);
    add("base", &base);
    let workers =
        if said.makers.is_empty() { std::slice::from_ref(&said.worker) } else { &said.makers };
    workers.iter().for_each(|worker| add("worker", &party(worker)));
    add("supervisor", &party(&said.supervisor));
    add("sandbox", &name(&said.containment.backend));
    for flag in &accepted_flags {
        add("accepted", &flag.to_string());
    }
    said.not_proved.iter().for_each(|caveat| add("not proved", &caveat.message));
    notes.iter().for_each(|note| add("note", note));
    let result = json!({
        "valid": true, "status": said.verdict, "run": said.run, "commit": commit,
        "tree": said.result.tree, "fingerprint": fingerprint, "base": base, "base_checked": true,
        "accepted_flags": accepted_flags, "notes": notes, "statement": statement,
    });
    Ok(Outcome::new(true, &result, summary))
}
