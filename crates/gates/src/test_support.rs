//! Builds the inputs of unit tests: test results from a few words, and a change from two lists of
//! files.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use countersign_core::contract::{Base, Baseline, ProjectLocation, Submission};
use countersign_core::finding::Finding;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::{GateSettings, TaskFile};
use countersign_core::{BlobStore, Digest, Error, Oid, Result};
use countersign_runners::{Runner, TestId, TestOutcome, TestResult, TestResults};
use countersign_sandbox::{Ending, Host};
use countersign_workspace::{Audience, Changes, Git, Mode, Store};
use tempfile::TempDir;

use crate::candidate::{Candidate, GateContext, Revision};
use crate::executor::TestRun;
use crate::executor::output::CommandOutput;
use crate::proof_time::ProofTime;
use crate::reading::parsed::ParsedChange;
use crate::reading::roles::classify;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// The file of a test whose name does not give one.
pub(crate) const TEST_FILE: &str = "test_a.py";

/// Files as their paths and contents.
pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

/// A test's id from `NAME` or `FILE@NAME`. An empty name stands for the file as a whole.
pub(crate) fn test_id(name: &str) -> TestId {
    let (scope, name) = name.split_once('@').unwrap_or((TEST_FILE, name));
    TestId::new(scope, name)
}

/// One run of a command, from words:
///
/// - a runner's id, such as `pytest` or `tap`; with none, no test results could be read;
/// - `exit-0` or `timeout`; with neither, the command exits 1;
/// - `cut-short` or `unreadable`, for a report that is so;
/// - `measured`, for a run in which lines were measured;
/// - `slow`, for a run that takes ten seconds and not one millisecond;
/// - `NAME=OUTCOME` or `NAME=OUTCOME:MESSAGE` for each test. The outcomes are `ok`, `fail`, `skip`,
///   `xfail` and `collected`. A `~` in the message is a space.
pub(crate) fn test_run(words: &str) -> TestRun {
    let elapsed = Duration::from_millis(1);
    let mut output = CommandOutput { ending: Ending::Exited(1), log: b"the log".to_vec(), elapsed };
    let mut results = TestResults::default();
    for word in words.split_whitespace() {
        match word {
            "exit-0" => output.ending = Ending::Exited(0),
            "timeout" => output.ending = Ending::TimedOut(Duration::from_secs(1)),
            "slow" => output.elapsed = Duration::from_secs(10),
            "measured" => results.lines.was_active = true,
            "cut-short" => results.unfinished.push("report".into()),
            "unreadable" => results.unreadable.push("report".into()),
            // This only shows the reader that the command exits 1 on purpose.
            "crash" => {}
            _ => match word.split_once('=') {
                Some((name, result)) => add_test(&mut results, test_id(name), result),
                None => drop(results.runners.insert(Runner::find(word).expect(word))),
            },
        }
    }
    TestRun { output, results, calls: Default::default() }
}

fn add_test(results: &mut TestResults, id: TestId, result: &str) {
    let (outcome, message) = result.split_once(':').unwrap_or((result, ""));
    let outcome = match outcome {
        "ok" => TestOutcome::Passed,
        "fail" | "flaky" => TestOutcome::Failed,
        "skip" => TestOutcome::Skipped,
        "xfail" => TestOutcome::ExpectedFailure,
        "collected" => TestOutcome::NotRun,
        _ => panic!("`{outcome}` is no outcome"),
    };
    let mut result = TestResult { message: message.replace('~', " "), ..outcome.into() };
    result.function = id.name.split_once('[').map(|(function, _)| function.to_owned());
    if results.has_scopes() {
        result.file = Some(PathBuf::from(&id.scope));
    }
    results.add(id, result);
}

/// A suite's result from the words of [`test_run`]. The outcome `flaky` is allowed too, and the
/// command has a failure of its own only with `crash` or `timeout`.
pub(crate) fn suite(words: &str) -> SuiteResult {
    let mut suite = SuiteResult::of(&test_run(words));
    suite.has_other_failure = suite.timed_out || words.contains("crash");
    for word in words.split_whitespace() {
        if let Some((name, _)) = word.split_once("=flaky") {
            suite.flaky.insert(test_id(name));
        }
    }
    suite
}

/// Each finding as `Level:Rule`, with spaces between.
pub(crate) fn kinds(findings: &[Finding]) -> String {
    let kinds = findings.iter().map(|finding| format!("{:?}:{:?}", finding.level, finding.rule));
    Vec::from_iter(kinds).join(" ")
}

/// A Python file with a test function of each name, all with different bodies.
pub(crate) fn python_tests(names: &[&str]) -> String {
    let functions =
        names.iter().map(|name| format!("def {name}():\n    assert run_{name}() == 1\n"));
    Vec::from_iter(functions).join("\n")
}

#[derive(Default)]
pub(crate) struct MemoryBlobs(RefCell<BTreeMap<Digest, Vec<u8>>>);

impl BlobStore for MemoryBlobs {
    fn put(&self, _: &str, bytes: &[u8]) -> Result<Digest> {
        self.0.borrow_mut().insert(Digest::of(bytes), bytes.to_vec());
        Ok(Digest::of(bytes))
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.0.borrow().get(digest).cloned().ok_or_else(|| Error::invalid("no such blob", ""))
    }
}

/// A base and a candidate in a real git store. A test may change the public fields, which start as
/// those of a supervised run whose test command is `pytest`.
pub(crate) struct TestChange {
    _folder: TempDir,
    pub(crate) store: Store,
    pub(crate) base: Base,
    pub(crate) head: Oid,
    pub(crate) changes: Changes,
    pub(crate) settings: GateSettings,
    pub(crate) policy: GatePolicy,
    pub(crate) baseline: Baseline,
    pub(crate) held_out: BTreeMap<PathBuf, Digest>,
    pub(crate) blobs: MemoryBlobs,
    pub(crate) proof_time: ProofTime,
    pub(crate) sources: BTreeMap<PathBuf, Digest>,
}

impl TestChange {
    /// The candidate is `base` with `edits`. An edit with no contents removes its file, and contents
    /// of the form `-> TARGET` make a link.
    pub(crate) fn new(base: Files, edits: Files) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        fs::create_dir(&root).unwrap();
        for (path, contents) in base {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            match contents.strip_prefix("-> ") {
                Some(target) => std::os::unix::fs::symlink(target, root.join(path)).unwrap(),
                None => fs::write(root.join(path), contents).unwrap(),
            }
        }
        let host = Host::new([("PATH".into(), "/usr/bin:/bin".into())], Vec::new(), &[], |_| false);
        let source = ProjectLocation { root, prefix: PathBuf::new(), in_git: false };
        let store = Store::open(Git::find(&host).unwrap(), folder.path().join("store"), source);
        let base = store.create(&[], Audience::ThisMachine).unwrap().base;

        let mut entries = Vec::new();
        for (path, contents) in edits {
            let entry = match contents.strip_prefix("-> ") {
                Some(target) => Some(store.file(target.into(), Mode::Link).unwrap()),
                None if contents.is_empty() => None,
                None => Some(store.file((*contents).into(), Mode::File).unwrap()),
            };
            entries.push((PathBuf::from(path), entry));
        }
        let head = store.edited(&base.tree, entries).unwrap();
        let changes = store.changes(&base.tree, &head, usize::MAX).unwrap();
        let task = TaskFile {
            objective: Some("Fix it".into()),
            test: Some("pytest".parse().unwrap()),
            ..TaskFile::default()
        };
        let settings = task.resolve(TaskFile::default()).unwrap().settings;
        Self {
            proof_time: ProofTime::new(&settings, &Baseline::default()),
            _folder: folder,
            store,
            base,
            head,
            changes,
            settings,
            policy: GatePolicy::of_worker(),
            baseline: Baseline { tests_passed: Some(true), ..Baseline::default() },
            held_out: BTreeMap::new(),
            blobs: MemoryBlobs::default(),
            sources: BTreeMap::new(),
        }
    }

    /// A change to the product alone, beside a test file with these tests.
    pub(crate) fn to_product(tests: &[&str]) -> Self {
        let base = [("app.py", "x = 1\n"), (TEST_FILE, &python_tests(tests))];
        Self::new(&base, &[("app.py", "x = 2\n")])
    }

    /// The policy under which `check` would judge this change.
    pub(crate) fn policy_of_check(&self) -> GatePolicy {
        let tree = self.head.clone();
        GatePolicy::of_check(&Submission {
            tree,
            commit: None,
            waiver: None,
            acceptances: Vec::new(),
            findings: Vec::new(),
            rival: None,
        })
    }

    pub(crate) fn context(&self) -> GateContext<'_> {
        let revision = Revision { tree: &self.head, commit: &self.base.commit };
        let candidate = Candidate {
            held_out: &self.held_out,
            sources: &self.sources,
            ..Candidate::new(revision, &self.changes, &self.baseline, &self.policy)
        };
        let base = Revision::of_base(&self.base);
        GateContext {
            candidate,
            base,
            settings: &self.settings,
            store: &self.store,
            blobs: &self.blobs,
            proof_time: &self.proof_time,
        }
    }

    /// Calls `body` with the parsed change, and with the base's tree.
    pub(crate) fn parsed<T>(&self, body: impl FnOnce(&ParsedChange, &Tree) -> T) -> T {
        let listing = self.store.listing(&self.base.tree).unwrap();
        let base = Tree::new(&self.store, &self.base.tree, &listing);
        let classified =
            classify(&self.changes, &base, &TestResults::default(), &self.settings).unwrap();
        let pairing = classified.source.pairing();
        body(&ParsedChange::new(&self.store, &self.changes, &classified, &pairing), &base)
    }

    /// Calls `body` with the trees of the base and the candidate.
    pub(crate) fn trees<T>(&self, body: impl FnOnce(&Tree, &Tree) -> T) -> T {
        let base_listing = self.store.listing(&self.base.tree).unwrap();
        let head_listing = self.store.listing(&self.head).unwrap();
        let base = Tree::new(&self.store, &self.base.tree, &base_listing);
        body(&base, &Tree::new(&self.store, &self.head, &head_listing))
    }

    /// The text of a file in any tree of the store.
    pub(crate) fn text(&self, tree: &Oid, path: &str) -> Option<String> {
        let bytes = self.store.contents_of(tree, path.as_ref()).unwrap()?;
        Some(String::from_utf8(bytes).unwrap())
    }
}
