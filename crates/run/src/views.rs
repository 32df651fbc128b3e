//! The files in a run folder that show what the ledger holds. Each is a copy of a blob.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::event::Event;
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_ledger::{Blobs, private_dir, write_atomically};

const CONTRACT: &str = "contract.json";
const PACKET: &str = "worker-packet.md";
const REPORT: &str = "gate-report.json";
const DIFF: &str = "change.diff";
const VERDICT: &str = "verdict.json";
pub(crate) const ATTESTATION: &str = "attestation.json";
const ACTION_LOG: &str = "action.log";

/// Every version that each file has had, the current one last. `None` withdraws the file.
#[derive(Default)]
pub(crate) struct Views(BTreeMap<PathBuf, Vec<Option<Digest>>>);

impl Views {
    pub(crate) fn note(&mut self, event: &Event) {
        let mut add = |attempt: Option<u32>, name: &dyn AsRef<Path>, digest: &Digest| {
            let kept =
                attempt.map(|number| Path::new("attempts").join(number.to_string()).join(name));
            for path in kept.into_iter().chain([name.as_ref().into()]) {
                self.0.entry(path).or_default().push(Some(digest.clone()));
            }
        };
        match event {
            Event::Planned(contract) => add(None, &CONTRACT, &contract.sha256),
            Event::Dispatched(sent) => add(Some(sent.attempt), &PACKET, &sent.prompt),
            Event::Gated(report) => {
                let attempt = Some(report.document.subject.attempt);
                add(attempt, &REPORT, &report.sha256);
                add(attempt, &DIFF, &report.document.change.diff_sha256);
                report
                    .document
                    .images
                    .iter()
                    .for_each(|image| add(None, &image.copy(), &image.sha256));
            }
            Event::Signed(verdict) => {
                add(Some(verdict.document.subject.attempt), &VERDICT, &verdict.sha256)
            }
            Event::Landed(landing) => {
                landing.attestation.iter().for_each(|blob| add(None, &ATTESTATION, blob))
            }
            Event::ActionEnded(performance) => add(None, &ACTION_LOG, &performance.log),
            Event::Reread { .. } | Event::Revoked | Event::DryRunExpired => self
                .0
                .get_mut(Path::new(ATTESTATION))
                .into_iter()
                .for_each(|versions| versions.push(None)),
            _ => {}
        }
    }

    pub(crate) fn show(&mut self, name: PathBuf, digest: Digest) {
        self.0.entry(name).or_default().push(Some(digest));
    }

    /// Writes the files that are missing, or that a crash left at an earlier version.
    pub(crate) fn rebuild(&self, dir: &Path, blobs: &Blobs) -> Result<()> {
        for (name, versions) in &self.0 {
            let (path, found) = (dir.join(name), digest_of(&dir.join(name)));
            let is_stale = found.is_none() || versions.contains(&found);
            match versions.last().filter(|current| **current != found && is_stale) {
                Some(Some(current)) => {
                    private_dir(path.parent().unwrap_or(dir))?;
                    write_atomically(&path, &blobs.get(current)?)?;
                }
                Some(None) => fs::remove_file(&path).at("remove", &path)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Refuses a file that says something other than the ledger does.
    pub(crate) fn check(&self, dir: &Path) -> Result<()> {
        let unwritten =
            [CONTRACT, PACKET, REPORT, DIFF, VERDICT, ATTESTATION, ACTION_LOG].map(PathBuf::from);
        for name in self.0.keys().chain(&unwritten) {
            let (path, expected) =
                (dir.join(name), self.0.get(name).and_then(|all| all.last()?.as_ref()));
            let problem = match (digest_of(&path), expected) {
                (found, expected) if found.as_ref() == expected => continue,
                (None, _) => "is missing",
                (_, None) => "is not in the ledger",
                _ => "differs from the ledger",
            };
            let hint = "With the file gone, `countersign status` writes it again from the ledger.";
            return Err(Error::new(Code::Tampered, format!("{} {problem}", path.display()), hint));
        }
        Ok(())
    }
}

fn digest_of(path: &Path) -> Option<Digest> {
    fs::read(path).ok().map(Digest::of)
}
