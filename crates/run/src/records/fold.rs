//! What a run's entries mean to its record: the state that they add up to, the blobs that they
//! refer to, and the readable files that they put in the run's folder.

use std::borrow::Cow;
use std::path::Path;

use countersign_core::event::RunEvent;
use countersign_core::state::RunState;
use countersign_core::{Digest, Error, Result};
use countersign_ledger::{Entry, Fold, Storage, Views};
use countersign_models::upgrade_event;

const CONTRACT: &str = "contract.json";
const PACKET: &str = "worker-packet.md";
const REPORT: &str = "gate-report.json";
const DIFF: &str = "change.diff";
const VERDICT: &str = "verdict.json";
pub(crate) const ATTESTATION: &str = "attestation.json";
const ACTION_LOG: &str = "action.log";

/// A run's state, which exists from its first entry on. The rules are those of [`RunState::after`].
#[derive(Clone, Default)]
pub(super) struct RunFold(Option<RunState>);

impl RunFold {
    pub(super) fn state(&self) -> &RunState {
        self.0.as_ref().expect("an open record has accepted its first entry")
    }
}

impl Fold for RunFold {
    type Event = RunEvent;

    const STORAGE: Storage<Self> = Storage::Exclusive;
    const RESERVED_FILES: &[&str] =
        &[CONTRACT, PACKET, REPORT, DIFF, VERDICT, ATTESTATION, ACTION_LOG];
    const EDITED_FILE_HINT: &str =
        "With the file gone, `countersign status` writes it again from the ledger.";

    fn apply(&mut self, entry: &Entry<RunEvent>) -> Result<()> {
        let mut event = Cow::Borrowed(&entry.event);
        if matches!(*event, RunEvent::Started(_) | RunEvent::Dispatched(_)) {
            upgrade_event(event.to_mut());
        }
        let next = match (self.0.take(), &*event) {
            (Some(state), event) => state.after(event)?,
            (None, RunEvent::Started(setup)) => RunState::start((**setup).clone())?,
            (None, _) => {
                return Err(Error::invalid("it does not start a run", "Name a run's folder."));
            }
        };
        self.0 = Some(next);
        Ok(())
    }

    fn blobs(event: &RunEvent) -> Vec<Digest> {
        match event {
            RunEvent::Started(setup) => {
                setup.baseline.results.iter().chain(setup.held_out.values()).cloned().collect()
            }
            RunEvent::Planned(contract) => {
                contract.document.acceptance_tests.iter().map(|file| file.sha256.clone()).collect()
            }
            RunEvent::Called(call) => call.blobs().cloned().collect(),
            RunEvent::Gated(report) => {
                let report = &report.document;
                let evidence = report.evidence().filter_map(|(_, seen)| seen.blob.as_ref());
                let dry_run_log = report.dry_run.iter().map(|dry_run| &dry_run.log);
                evidence.chain(dry_run_log).cloned().collect()
            }
            _ => Vec::new(),
        }
    }

    fn update_views(event: &RunEvent, views: &mut Views) {
        match event {
            RunEvent::Planned(contract) => views.show(CONTRACT, &contract.sha256),
            RunEvent::Dispatched(sent) => {
                show_for_attempt(views, sent.attempt, PACKET, &sent.prompt)
            }
            RunEvent::Gated(report) => {
                let attempt = report.document.subject.attempt;
                show_for_attempt(views, attempt, REPORT, &report.sha256);
                show_for_attempt(views, attempt, DIFF, &report.document.change.diff_sha256);
                for image in &report.document.images {
                    views.show(image.copy(), &image.sha256);
                }
            }
            RunEvent::Signed(verdict) => {
                show_for_attempt(views, verdict.document.subject.attempt, VERDICT, &verdict.sha256);
            }
            RunEvent::Landed(landing) => {
                if let Some(attestation) = &landing.attestation {
                    views.show(ATTESTATION, attestation);
                }
            }
            RunEvent::ActionEnded(performance) => views.show(ACTION_LOG, &performance.log),
            RunEvent::Reread { .. } | RunEvent::Revoked | RunEvent::DryRunExpired => {
                views.withdraw(ATTESTATION);
            }
            _ => {}
        }
    }
}

/// Shows `blob` as the run's latest file of this name, and keeps it in the attempt's own folder.
fn show_for_attempt(views: &mut Views, attempt: u32, name: &str, blob: &Digest) {
    views.show(Path::new("attempts").join(attempt.to_string()).join(name), blob);
    views.show(name, blob);
}
