//! `note` and `validate --public-key`: an attestation on its way to a stranger.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::attestation::Party;
use countersign_core::text::{decode_lossy, in_words, name};
use countersign_ledger::{Index, PublicKey, RecordKind};
use countersign_report::terminal::row;
use countersign_run::Run;
use countersign_run::attested::{AttestationClaim, VerifiedAttestation, check_attestation};
use countersign_session::input::read_bounded;
use countersign_workspace::NOTES_REF;
use serde::Deserialize;

use crate::args::{NoteArgs, ValidateArgs};
use crate::commands::run::show::{SuccessIs, show_run};
use crate::commands::support::find::find_run;
use crate::config::{Config, KeylessConfig};
use crate::output::CommandOutput;
use crate::results::records::{AttestationResult, NoteResult};
use crate::words::phrases::proof_row;

pub(crate) fn note(config: &Config, args: &NoteArgs) -> Result<CommandOutput> {
    let run = Run::open(&config.session, &find_run(config, args.which.name())?)?;
    let commit = match run.attach_attestation(args.commit.as_deref()) {
        Ok(commit) => commit,
        Err(error) => return show_run(config, run.record(), Err(error), SuccessIs::Pass),
    };
    let summary = format!(
        "The attestation is a note on {}. Share it with `git push origin {NOTES_REF}`.",
        commit.short()
    );
    let result = NoteResult { run: &run.state().setup().run, commit, notes_ref: NOTES_REF };
    Ok(CommandOutput::new(&result, summary))
}

pub(crate) fn validate(config: &KeylessConfig, args: &ValidateArgs) -> Result<CommandOutput> {
    let mut keys = Vec::new();
    for file in &args.public_key {
        keys.extend(read_public_keys(config, file)?);
    }
    let file = find_attestation(config, args)?;
    let is_run = args.attestation.is_none() && file.as_ref().is_some_and(|file| file.is_dir());
    // A run knows its own commit.
    let default_commit = if is_run { None } else { Some("HEAD") };
    let claimed = AttestationClaim {
        here: &config.here,
        file: file.as_deref(),
        commit: args.commit.as_deref().or(default_commit),
        base: args.base.as_deref(),
    };
    let attested = check_attestation(&config.environment, &claimed, &keys)?;
    let result = attestation_result(&attested);
    Ok(CommandOutput::new(&result, summarize(&result)))
}

/// Reads PEM, or the JSON result of `key public` that holds it.
fn read_public_keys(config: &KeylessConfig, file: &Path) -> Result<Vec<PublicKey>> {
    #[derive(Deserialize)]
    struct SavedResult {
        pem: String,
    }

    let bytes = read_bounded(file, &config.environment.limits)?;
    let text = decode_lossy(&bytes);
    let keys = match serde_json::from_str::<SavedResult>(&text) {
        Ok(result) => PublicKey::all_in(&result.pem),
        Err(_) => PublicKey::all_in(&text),
    };
    keys.map_err(|error| error.within(file.display()))
}

/// Finds the run's folder or the file that holds the attestation. With neither, it is a git note.
fn find_attestation(config: &KeylessConfig, args: &ValidateArgs) -> Result<Option<PathBuf>> {
    Ok(match args.which.name() {
        Some(name) if name.exists() => Some(name.to_owned()),
        Some(name) => Some(Index::new(&config.runs_dir).find(RecordKind::Run, name)?),
        None => args.attestation.clone(),
    })
}

fn attestation_result(attested: &VerifiedAttestation) -> AttestationResult<'_> {
    let predicate = &attested.statement.predicate;
    let mut accepted_flags = predicate.accepted_flags.clone();
    let mut notes = Vec::new();
    for earlier in &attested.earlier {
        notes
            .push(format!("an earlier part of the change passed in run {}", earlier.predicate.run));
        accepted_flags.extend(earlier.predicate.accepted_flags.iter().cloned());
    }
    AttestationResult {
        valid: true,
        status: predicate.verdict,
        run: &predicate.run,
        commit: &attested.commit,
        tree: &predicate.result.tree,
        fingerprint: &attested.fingerprint,
        base: &attested.base,
        base_checked: true,
        accepted_flags,
        notes,
        statement: &attested.statement,
    }
}

fn summarize(result: &AttestationResult) -> String {
    let predicate = &result.statement.predicate;
    let describe =
        |party: &Party| format!("{} (identity: {})", party.id, in_words(&party.identity));
    let mut text =
        format!("The commit {} is what passed in run {}.", result.commit.short(), result.run);
    text += &proof_row(predicate.proof.as_ref());
    text += &row("key", result.fingerprint);
    text += &row("base", result.base);
    if predicate.makers.is_empty() {
        text += &row("worker", &describe(&predicate.worker));
    }
    for maker in &predicate.makers {
        text += &row("worker", &describe(maker));
    }
    text += &row("supervisor", &describe(&predicate.supervisor));
    text += &row("auditor", &predicate.supervisor_exam.to_string());
    text += &row("sandbox", &name(&predicate.containment.backend));
    for flag in &result.accepted_flags {
        text += &row("accepted", &flag.to_string());
    }
    for caveat in &predicate.not_proved {
        text += &row("not proved", &caveat.message);
    }
    for note in &result.notes {
        text += &row("note", note);
    }
    text
}
