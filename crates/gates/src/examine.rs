//! Examines one candidate: reads it, runs its commands, and then runs what tests the tests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline, Submission};
use countersign_core::finding::{Check, Finding, Integrity, Level, ProjectTests, Rule};
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::{BlobStore, Code, Digest, Error, Oid, Result};
use countersign_workspace::{Changes, Checkout, Store};

use crate::bench::TESTED;
use crate::failures::{AllowedFailures, OldFailures};
use crate::reading::Reading;
use crate::round::fails_a_command;
use crate::scrutiny::Scrutiny;
use crate::suite::Suite;
use crate::tree::Tree;
use crate::untested::count_skipped;
use crate::variants::Variants;
use crate::{Shell, excuses, files};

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
    /// The test command's results on the base and on the candidate, if it ran.
    pub(crate) suites: Vec<Suite>,
}

impl Examination {
    /// Adds the examination of a further project.
    pub(crate) fn add_project(&mut self, project: ProjectTests, other: Self) {
        self.commands.extend(other.commands);
        self.integrity.add_project(project, other.integrity);
    }
}

impl Gates<'_> {
    pub fn examine(&self, candidate: &Candidate, records: &dyn BlobStore) -> Result<Examination> {
        let (store, terms) = (self.store, self.shell.terms);
        let base_files = store.listing(&self.base.tree)?;
        let base_tree = Tree::new(store, &self.base.tree, &base_files);
        let head_files = store.listing(candidate.tree)?;
        let head_tree = Tree::new(store, candidate.tree, &head_files);
        let base = base_suite(candidate.baseline, records)?;
        let reading = Reading::of_candidate(self, candidate, &base_tree, &base.results)?;
        let change = reading.parse()?;
        let pairing = change.pairing();
        let mut read = reading.findings(&change, &pairing)?;
        read.extend(files::required(store, candidate.tree, terms)?);
        read.extend(candidate.submission.iter().flat_map(|submission| submission.findings.clone()));

        let variants = Variants::new(&reading, &change, &pairing);
        let mut examination =
            self.run_commands(candidate, &head_tree, &base, variants, &mut read, records)?;
        if !examination.integrity.findings.iter().any(fails_a_command) {
            let findings = self.run_original_commands(candidate, &base_tree, &variants)?;
            examination.integrity.findings.extend(findings);
        }
        self.test_other_projects(
            candidate,
            &base_tree,
            &head_tree,
            &mut examination,
            &mut read,
            records,
        )?;

        let integrity = &mut examination.integrity;
        let is_all_proved = !integrity.ran.is_empty()
            && integrity.skipped.is_empty()
            && integrity.findings.iter().all(|found| found.level == Level::Note);
        for guess in &mut read {
            if is_all_proved && guess.rule == Rule::TestSetupChanged {
                guess.excuse("the same tests run, and can still fail");
            }
        }
        read.append(&mut integrity.findings);
        integrity.findings = excuses::settle(read, &change, terms, candidate.submission);
        Ok(examination)
    }

    /// Runs the task's commands on the candidate, and then the checks that test its tests. It
    /// takes out of `read` the findings by reading that running the tests has settled.
    pub(crate) fn run_commands(
        &self,
        candidate: &Candidate,
        head_tree: &Tree,
        base: &Suite,
        variants: Variants,
        read: &mut Vec<Finding>,
        records: &dyn BlobStore,
    ) -> Result<Examination> {
        let terms = self.shell.terms;
        let old_failures = match candidate.submission {
            _ if candidate.must_mend => OldFailures::MustBeFixed,
            Some(_) => OldFailures::AreFlagged,
            None => OldFailures::AreLeftToOthers,
        };
        let tolerance = AllowedFailures { base, known: &terms.known_failures, old_failures };
        let mut reused_cache = self.copy.exists()
            && self.copy.mark(TESTED).is_some_and(|tested| tested != candidate.tree.as_str());
        let mut round = self.round(candidate, &tolerance, records, "")?;
        // A setup command may fail only because of what it made for an earlier tree.
        let needs_clean_run = if round.passed() {
            terms.clean_run.unwrap_or(reused_cache)
        } else {
            round.setup_failed && reused_cache
        };
        if needs_clean_run {
            self.copy.clear_output()?;
            self.copy.set_mark(TESTED, candidate.tree.as_str())?;
            let clean = self.round(candidate, &tolerance, records, " with no cached output")?;
            round = if round.setup_failed { clean } else { round.then(clean) };
            reused_cache = false;
        }

        let mut integrity = Integrity { findings: round.findings, ..Integrity::default() };
        let needs_fresh_base =
            round.tests.as_ref().is_some_and(|head| tolerance.failure_differs(head))
                || integrity.at(Level::Flag).any(|found| found.rule == Rule::CommandFailed);
        self.explain_old_failures(head_tree, &mut integrity.findings)?;
        let mut held_out = None;
        let mut suites = Vec::new();
        if let Some((head, bench)) = round.tests.zip(self.bench(&self.copy)) {
            let unaccepted = tolerance.unaccepted_failures(&head);
            integrity.findings.extend(self.untested_tests(head_tree, base, &head, &unaccepted)?);
            integrity.findings.extend(self.undefined_tests(head_tree, &head.results)?);
            integrity.findings.extend(self.unreported_skips(head_tree, &head)?);
            integrity.skipped_tests = count_skipped(base, &head);
            let scrutiny = Scrutiny { bench, candidate, base, head: &head, variants };
            held_out = scrutiny.run(&mut integrity, read, records)?;
            suites = vec![base.clone(), head];
        } else if !candidate.held_out.is_empty() {
            integrity.skip(Check::HeldOut, "the test command did not run");
        }
        Ok(Examination {
            integrity,
            needs_fresh_base,
            commands: round.commands,
            held_out,
            reused_cache,
            suites,
        })
    }
}

/// A run that began before results were kept knows only the exit code.
pub(crate) fn base_suite(baseline: &Baseline, records: &dyn BlobStore) -> Result<Suite> {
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
