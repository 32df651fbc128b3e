//! The supervisor's acceptance tests in a run: taking them from its plan, showing them to it again,
//! and adding them to the change that has passed.

use countersign_core::acceptance_tests::{AcceptanceFile, WrittenFile};
use countersign_core::contract::Setup;
use countersign_core::proof::AcceptanceOutcome;
use countersign_core::run_kind::RunKind;
use countersign_core::task::{Profile, stays_inside};
use countersign_core::text::{printable, shorten};
use countersign_core::{BlobStore, Oid, Result};
use countersign_files::normalize;
use countersign_gates::{is_test_file, try_acceptance_tests};
use countersign_workspace::Mode;

use crate::run::Run;

const MAX_FILES: usize = 3;
const MAX_FILE_BYTES: usize = 40_000;

/// Whether the run's supervisor is asked for acceptance tests.
pub(super) fn may_write_tests(setup: &Setup) -> bool {
    let settings = &setup.task.settings;
    setup.kind() == RunKind::Supervised
        && setup.task.profile == Profile::Code
        && settings.test.is_some()
        && !settings.no_acceptance_tests
        && !settings.has_other_gates()
}

/// Tries the `written` files on the base, and stores those that can be used. The rest are dropped
/// with a warning, since the run is no worse off without them than with no tests at all.
pub(super) fn freeze_acceptance_tests(
    run: &Run,
    written: &[WrittenFile],
) -> Result<Vec<AcceptanceFile>> {
    let environment = &run.session.environment;
    let mut usable: Vec<WrittenFile> = Vec::new();
    for file in written.iter().filter(|_| may_write_tests(&run.setup)) {
        if let Some(problem) = why_unusable(run, file, &usable)? {
            let path = shorten(&printable(&file.path.to_string_lossy()), 200);
            environment.warn(format!("The acceptance tests in {path} are dropped, as {problem}."));
        } else {
            usable.push(WrittenFile { path: normalize(&file.path), content: file.content.clone() });
        }
    }
    if usable.is_empty() {
        return Ok(Vec::new());
    }
    let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
    let executor = run.workspace.executor(&announce)?;
    let warn = |text| environment.warn(text);
    try_acceptance_tests(&executor, &run.setup.baseline, &usable, &run.record, &warn)
}

fn why_unusable(
    run: &Run,
    file: &WrittenFile,
    taken: &[WrittenFile],
) -> Result<Option<&'static str>> {
    let path = normalize(&file.path);
    let is_plain = |part: &std::ffi::OsStr| {
        let part = part.to_string_lossy();
        !part.starts_with(['.', ':']) && part.len() < 200 && !part.contains(char::is_control)
    };
    if !stays_inside(&file.path) || !path.iter().all(is_plain) || !is_test_file(&path) {
        return Ok(Some("that is no path of a test file in the project"));
    }
    if taken.len() == MAX_FILES || file.content.len() > MAX_FILE_BYTES {
        return Ok(Some("there are too many of them"));
    }
    let mut is_taken =
        taken.iter().any(|other| other.path.starts_with(&path) || path.starts_with(&other.path));
    for place in path.ancestors().filter(|place| !place.as_os_str().is_empty()) {
        is_taken |= run.workspace.store.entry(&run.setup.base.tree, place)?.is_some();
    }
    Ok(is_taken.then_some("another file has that path"))
}

/// The files of which a test has an outcome that `is_wanted`, on the current attempt.
fn files_with(
    run: &Run,
    is_wanted: impl Fn(&[AcceptanceOutcome]) -> bool,
) -> Result<Vec<WrittenFile>> {
    let results = run.state().proof().map_or(&[][..], |proof| &proof.acceptance_tests);
    let mut files = Vec::new();
    for file in &run.state().contract()?.document.acceptance_tests {
        let own = results.iter().filter(|result| file.path.as_os_str() == result.path.as_str());
        let outcomes = Vec::from_iter(own.map(|result| result.outcome));
        if !outcomes.is_empty() && is_wanted(&outcomes) {
            let content = String::from_utf8_lossy(&run.record.get(&file.sha256)?).into_owned();
            files.push(WrittenFile { path: file.path.clone(), content });
        }
    }
    Ok(files)
}

/// The files with a test that has failed or has not run, for which the supervisor must now answer.
pub(super) fn failing_files(run: &Run) -> Result<Vec<WrittenFile>> {
    let needs_an_answer = [AcceptanceOutcome::Failed, AcceptanceOutcome::NotRun];
    files_with(run, |outcomes| outcomes.iter().any(|outcome| needs_an_answer.contains(outcome)))
}

/// The signed `tree` with each file of acceptance tests that has passed in full on it.
pub(super) fn with_upheld_tests(run: &Run, tree: &Oid) -> Result<Oid> {
    let store = &run.workspace.store;
    let all_pass =
        |outcomes: &[_]| outcomes.iter().all(|outcome| *outcome == AcceptanceOutcome::Passed);
    let mut edits = Vec::new();
    for file in files_with(run, all_pass)? {
        // The worker may have given a file of its own the same path.
        if store.entry(tree, &file.path)?.is_none() {
            edits.push((
                store.source().prefix.join(file.path),
                Some(store.file(file.content, Mode::File)?),
            ));
        }
    }
    for file in files_with(run, |outcomes| !all_pass(outcomes))? {
        let path = printable(&file.path.to_string_lossy()).to_string();
        run.session
            .environment
            .warn(format!("{path} is not kept, as not all of its tests passed."));
    }
    if edits.is_empty() {
        run.session
            .environment
            .warn("No file of acceptance tests has passed in full, so none is kept.".to_owned());
    }
    store.edited(tree, edits)
}
