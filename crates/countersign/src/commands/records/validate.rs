//! `validate`: checks every entry and blob of a record again.

use std::path::Path;

use countersign_batch::Campaign;
use countersign_core::Result;
use countersign_core::text::name;
use countersign_ledger::{RecordKind, Validation};
use countersign_run::records::validate_run;
use countersign_session::Session;
use countersign_workflows::{backlog, review, team};

use crate::args::RunSelector;
use crate::commands::support::find::find_record;
use crate::config::Config;
use crate::config::paths::folder_name;
use crate::output::CommandOutput;
use crate::results::records::{ValidateResult, ValidatedRecord};
use crate::words::phrases::blocked_remark;

/// A record that has been found intact.
struct IntactRecord {
    /// What the record is of, for a sentence.
    subject: String,
    status: String,
    id: ValidatedRecord,
    validation: Validation,
}

pub(crate) fn validate(config: &Config, which: &RunSelector) -> Result<CommandOutput> {
    let session = &config.session;
    let dir = find_record(config, which.name())?;
    let record = match RecordKind::of(&dir) {
        RecordKind::Run => check_run(session, &dir)?,
        RecordKind::Review => check_review(session, &dir)?,
        RecordKind::Team => check_team(session, &dir)?,
        RecordKind::Campaign => check_campaign(session, &dir)?,
        RecordKind::Loop => check_loop(session, &dir)?,
    };
    Ok(show(record, &dir))
}

fn check_run(session: &Session, dir: &Path) -> Result<IntactRecord> {
    let (record, validation) = validate_run(session, dir)?;
    let state = record.state();
    let run = state.setup().run.clone();
    let subject = match &state.setup().team {
        Some(part) => format!("run {run}, the step `{}` of team {},", part.step, part.team),
        None => format!("run {run}"),
    };
    let id = ValidatedRecord::Run { run, blockers: state.blockers() };
    Ok(IntactRecord { subject, status: name(&state.status()), id, validation })
}

fn check_loop(session: &Session, dir: &Path) -> Result<IntactRecord> {
    let found = backlog::validate(session, dir)?;
    Ok(IntactRecord {
        subject: format!("loop {}", found.id),
        status: "OPEN".to_owned(),
        id: ValidatedRecord::Loop { id: found.id.to_string(), cycles: found.cycles },
        validation: found.validation,
    })
}

fn check_review(session: &Session, dir: &Path) -> Result<IntactRecord> {
    let (validation, ended) = review::validate(session, dir)?;
    let review = folder_name(dir);
    Ok(IntactRecord {
        subject: format!("review {review}"),
        status: ended.map_or("INTERRUPTED".into(), |ended| name(&ended.outcome.status)),
        id: ValidatedRecord::Review { review },
        validation,
    })
}

fn check_team(session: &Session, dir: &Path) -> Result<IntactRecord> {
    let (validation, ended) = team::validate(session, dir)?;
    let status = match ended {
        Some(outcome) => name(&outcome.status),
        None => name(&team::unfinished_status(dir)),
    };
    let team = folder_name(dir);
    let subject = format!("team {team}");
    Ok(IntactRecord { subject, status, id: ValidatedRecord::Team { team }, validation })
}

fn check_campaign(session: &Session, dir: &Path) -> Result<IntactRecord> {
    let (campaign, validation) = Campaign::validate(session, dir)?;
    let view = campaign.view();
    Ok(IntactRecord {
        subject: format!("campaign {}", view.campaign),
        status: name(&view.status),
        id: ValidatedRecord::Campaign { campaign: view.campaign },
        validation,
    })
}

fn show(record: IntactRecord, dir: &Path) -> CommandOutput {
    let IntactRecord { subject, status, id, validation } = record;
    let remark = match &id {
        ValidatedRecord::Run { blockers, .. } => blocked_remark(blockers),
        _ => "",
    };
    let mut summary = format!(
        "The record of {subject} is intact: {} entries and {} blobs. Its status is {status}{remark}.",
        validation.entries, validation.blobs,
    );
    for note in &validation.notes {
        summary += &format!("\n  note: {note}");
    }
    let run_dir = dir.display().to_string();
    let result =
        ValidateResult { valid: true, status, run_dir, record: id, validation: &validation };
    CommandOutput::new(&result, summary)
}
