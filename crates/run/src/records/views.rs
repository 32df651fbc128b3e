//! The files in a run folder that show what the ledger holds. Each is a copy of a blob.

use std::path::Path;

use countersign_core::Digest;
use countersign_core::event::Event;
use countersign_ledger::Views;

const CONTRACT: &str = "contract.json";
const PACKET: &str = "worker-packet.md";
const REPORT: &str = "gate-report.json";
const DIFF: &str = "change.diff";
const VERDICT: &str = "verdict.json";
pub(crate) const ATTESTATION: &str = "attestation.json";
const ACTION_LOG: &str = "action.log";

/// The files that may be in a run's folder only if its ledger says so.
pub(crate) const RESERVED: &[&str] =
    &[CONTRACT, PACKET, REPORT, DIFF, VERDICT, ATTESTATION, ACTION_LOG];

/// Notes the files that `event` sets or withdraws.
pub(crate) fn note_files(views: &mut Views, event: &Event) {
    let mut add = |attempt: Option<u32>, name: &dyn AsRef<Path>, digest: &Digest| {
        let kept = attempt.map(|number| Path::new("attempts").join(number.to_string()).join(name));
        for path in kept.into_iter().chain([name.as_ref().into()]) {
            views.show(path, digest.clone());
        }
    };
    match event {
        Event::Planned(contract) => add(None, &CONTRACT, &contract.sha256),
        Event::Dispatched(sent) => add(Some(sent.attempt), &PACKET, &sent.prompt),
        Event::Gated(report) => {
            let attempt = Some(report.document.subject.attempt);
            add(attempt, &REPORT, &report.sha256);
            add(attempt, &DIFF, &report.document.change.diff_sha256);
            report.document.images.iter().for_each(|image| add(None, &image.copy(), &image.sha256));
        }
        Event::Signed(verdict) => {
            add(Some(verdict.document.subject.attempt), &VERDICT, &verdict.sha256)
        }
        Event::Landed(landing) => {
            landing.attestation.iter().for_each(|blob| add(None, &ATTESTATION, blob))
        }
        Event::ActionEnded(performance) => add(None, &ACTION_LOG, &performance.log),
        Event::Reread { .. } | Event::Revoked | Event::DryRunExpired => {
            views.withdraw(Path::new(ATTESTATION))
        }
        _ => {}
    }
}
