//! Examines one candidate: reads it, runs its commands, and then runs what tests the tests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline, Submission};
use countersign_core::finding::{Check, Integrity, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::{Code, Digest, Error, Oid, Result};
use countersign_workspace::{Changes, Checkout, Store};

use crate::bench::TESTED;
use crate::failures::Tolerance;
use crate::reading::Reading;
use crate::scrutiny::Scrutiny;
use crate::suite::Suite;
use crate::variants::Variants;
use crate::{Shell, excuses, files};

/// Where the gates keep logs and listings.
pub trait Records {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest>;
    fn get(&self, digest: &Digest) -> Result<Vec<u8>>;
}

pub struct Gates<'a> {
    pub shell: Shell<'a>,
    pub store: &'a Store,
    pub base: &'a Base,
    pub limits: &'a Limits,
    /// The gates' own copy, which no worker can write.
    pub copy: Checkout<'a>,
    /// Another, for what must start from nothing and leave nothing.
    pub spare: Checkout<'a>,
    /// Told of each command before it starts, and why if it is run for more than its own gate.
    pub announce: &'a dyn Fn(&CommandLine, &str),
}

pub struct Candidate<'a> {
    pub tree: &'a Oid,
    pub commit: &'a Oid,
    pub changes: &'a Changes,
    pub baseline: &'a Baseline,
    pub held_out: &'a BTreeMap<PathBuf, Digest>,
    pub sources: &'a BTreeMap<PathBuf, Digest>,
    /// What fails on the base must come to pass.
    pub must_mend: bool,
    /// For a finished change of the user's.
    pub submission: Option<&'a Submission>,
}

pub struct Examination {
    pub integrity: Integrity,
    /// A failure was excused by one on the base that may have had another cause.
    pub needs_fresh_base: bool,
    /// Each run of the setup, the test command and the others.
    pub(crate) commands: Vec<Observation>,
    pub(crate) held_out: Option<Observation>,
    pub(crate) reused_cache: bool,
}

impl Gates<'_> {
    pub fn examine(&self, candidate: &Candidate, records: &dyn Records) -> Result<Examination> {
        let (store, terms, changes) = (self.store, self.shell.terms, candidate.changes);
        let base_files = store.listing(&self.base.tree)?;
        let reading = Reading {
            store,
            terms,
            changes,
            base: &self.base.tree,
            base_files: &base_files,
            is_check: candidate.submission.is_some(),
        };
        let change = reading.parse()?;
        let pairing = change.pairing();
        let mut read = reading.findings(&change, &pairing)?;
        read.extend(files::required(store, candidate.tree, terms)?);
        read.extend(candidate.submission.iter().flat_map(|submission| submission.findings.clone()));

        let base = base_suite(candidate.baseline, records)?;
        let known = candidate.must_mend.then_some(&terms.known_failures[..]);
        let tolerance = Tolerance { base: &base, known };
        let mut reused_cache = self.copy.exists()
            && self.copy.mark(TESTED).is_some_and(|tested| tested != candidate.tree.as_str());
        let mut round = self.round(candidate, &tolerance, records, "")?;
        if round.passed() && terms.clean_run.unwrap_or(reused_cache) {
            self.copy.clear_output()?;
            self.copy.set_mark(TESTED, candidate.tree.as_str())?;
            let clean = self.round(candidate, &tolerance, records, " with no cached output")?;
            round = round.then(clean);
            reused_cache = false;
        }

        let mut integrity = Integrity { findings: round.findings, ..Integrity::default() };
        let needs_fresh_base =
            round.tests.as_ref().is_some_and(|head| tolerance.is_stretched(head))
                || integrity.at(Level::Flag).any(|found| found.rule == Rule::CommandFailed);
        let mut held_out = None;
        if let Some((head, bench)) = round.tests.as_ref().zip(self.bench(&self.copy)) {
            let variants = Variants { store, changes, change: &change, pairing: &pairing };
            let scrutiny = Scrutiny { bench, candidate, base: &base, head, variants };
            held_out = scrutiny.run(&mut integrity, &mut read, records)?;
        } else if !candidate.held_out.is_empty() {
            integrity.skip(Check::HeldOut, "the test command did not run");
        }
        read.append(&mut integrity.findings);
        integrity.findings = excuses::settle(read, &change, terms, candidate.submission);
        Ok(Examination {
            integrity,
            needs_fresh_base,
            commands: round.commands,
            held_out,
            reused_cache,
        })
    }
}

/// A run that began before results were kept knows only the exit code.
fn base_suite(baseline: &Baseline, records: &dyn Records) -> Result<Suite> {
    let Some(digest) = &baseline.results else {
        let passed = baseline.tests_passed == Some(true);
        return Ok(Suite {
            passed,
            fails_otherwise: baseline.tests_passed == Some(false),
            ..Suite::default()
        });
    };
    serde_json::from_slice(&records.get(digest)?).map_err(|error| {
        Error::new(
            Code::Tampered,
            format!("the base's test results cannot be read: {error}"),
            "Start again.",
        )
    })
}
