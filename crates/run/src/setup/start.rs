//! Starts a run: makes its folder, snapshots the base, tries the commands on it, and writes the
//! ledger's first entry. No model is called here.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::{Base, Baseline, Setup};
use countersign_core::exam::ExamStatus;
use countersign_core::flag::Flag;
use countersign_core::scope::exactly;
use countersign_core::task::{GateSettings, Task};
use countersign_core::{IoContext, Result, RunId};
use countersign_files::{FileLock, private_dir};
use countersign_gates::baseline::WithheldNeeds;
use countersign_gates::{action_scripts, hash_sources, oracle_files, program_files};
use countersign_ledger::{BlobDir, lock_new};
use countersign_sandbox::Host;
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::{Progress, Session, new_id};
use countersign_workspace::{Store, both, rebase_with_file, remove_tree};

use crate::base_failures::unused_pattern_warnings;
use crate::exam::exam_status;
use crate::records::gc::label_copies;
use crate::records::run_record::RunRecord;
use crate::run::Run;
use crate::setup::advice::{check_settings, refuse_shared_writes};
use crate::setup::base_snapshot::snapshot_for_models;
use crate::setup::held_out::freeze_held_out;
use crate::setup::leaks::find_and_redact_key;
use crate::setup::preview::{LoopEntry, RunPreview};
use crate::setup::required_tests::require_tests;
use crate::workspace::RunWorkspace;

/// Starts the run that `preview` describes. On an error, nothing is left behind.
pub fn start_run(session: &Session, preview: RunPreview) -> Result<Run<'_>> {
    require_tests(&session.environment, &preview.task.settings, &preview.source)?;
    begin_run(session, new_id()?, |id, dir| setup_from_preview(session, preview, id, dir))
}

/// Starts a run of any kind, and removes its folders again if that fails.
///
/// `make_setup` makes the store in the new run's folder, and returns the run's setup without its
/// baseline, its held-out tests and its supervisor's score.
pub(crate) fn begin_run(
    session: &Session,
    id: RunId,
    make_setup: impl FnOnce(&RunId, &Path) -> Result<Setup>,
) -> Result<Run<'_>> {
    session.check_halt()?;
    let dir = session.runs_dir.join(id.as_str());
    let copies = session.copies_of(&id);
    private_dir(&session.runs_dir)?;
    private_dir(&session.environment.work_dir)?;
    fs::create_dir(&dir).at("create", &dir)?;
    let started = lock_new(&dir).and_then(|lock| {
        label_copies(&copies, &dir)?;
        create_run(session, make_setup(&id, &dir)?, &dir, lock)
    });
    let error = match started {
        Ok(run) => return Ok(run),
        Err(error) => session.screen(error, "a command printed the supervision key"),
    };
    for folder in [&dir, &copies] {
        if let Err(cleanup) = remove_tree(folder) {
            tracing::debug!(folder = %folder.display(), code = ?cleanup.code, "a folder is left");
        }
    }
    Err(error)
}

/// Snapshots the base into the run's folder `dir`, and completes the task with what is in it.
fn setup_from_preview(
    session: &Session,
    preview: RunPreview,
    id: &RunId,
    dir: &Path,
) -> Result<Setup> {
    let environment = &session.environment;
    let RunPreview {
        mut task,
        source,
        supervisor,
        graph,
        registry,
        worker,
        rival,
        no_sandbox,
        loop_entry,
        ..
    } = preview;

    let sandbox = sandbox(&environment.host, no_sandbox)?;
    let (store, mut base) = snapshot_for_models(environment, store_dir(dir), &source, &task, &[])?;
    if let Some(entry) = &loop_entry {
        base = base_for_loop_entry(&store, base, entry, &mut task.settings)?;
    }
    refuse_shared_writes(&registry, &source, &base)?;
    redact_credentials(&mut task, &environment.host);
    let warn = |text| environment.warn(text);
    if let Some(shortfall) = sandbox.shortfall() {
        warn(shortfall.to_string());
    }
    let sources = hash_sources(&store, &base.tree, &task.settings, &environment.limits, &warn)?;
    let scripts = action_scripts(&store, &base.tree, &task.settings)?;
    task.settings.protect.extend(scripts.iter().map(|path| exactly(path)));
    Ok(Setup {
        run: id.clone(),
        task,
        graph,
        registry,
        supervisor,
        named_worker: worker,
        rival,
        supervisor_exam: ExamStatus::default(),
        source,
        base,
        containment: sandbox.containment(),
        baseline: Baseline::default(),
        held_out: BTreeMap::new(),
        sources,
        submission: None,
        is_loop_cycle: loop_entry.is_some(),
        team: None,
    })
}

/// Moves `base` to the commit that a loop's cycle starts from, and protects the scripts that will
/// judge the cycle's work.
fn base_for_loop_entry(
    store: &Store,
    base: Base,
    entry: &LoopEntry,
    settings: &mut GateSettings,
) -> Result<Base> {
    let (path, contents) = &entry.edit;
    let base = rebase_with_file(store, base, &entry.commit, path, contents)?;
    let mut scripts = program_files(store, &base.tree, &entry.guarded)?;
    if let Some(test) = &settings.test {
        scripts.extend(oracle_files(store, &base.tree, test)?);
    }
    settings.protect.extend(scripts.iter().map(|path| exactly(path)));
    Ok(base)
}

/// Takes any known credential out of the parts of the task that models will read.
fn redact_credentials(task: &mut Task, host: &Host) {
    for text in task.criteria.iter_mut().chain(&mut task.plan).chain([&mut task.objective]) {
        *text = host.secrets.redact(text);
    }
}

/// Completes `setup`, and records it as the ledger's first entry. If the key is in what the models
/// would get, no command is run, and the run ends at once with the leak on record.
fn create_run<'a>(
    session: &'a Session,
    mut setup: Setup,
    dir: &Path,
    lock: FileLock,
) -> Result<Run<'a>> {
    setup.supervisor_exam = exam_status(session, setup.supervisor()?)?;
    if Flag::of_supervisor(&setup).is_some() {
        let supervisor = &setup.supervisor;
        session.environment.warn(format!(
            "`{supervisor}` did no better in its exam than always passing, so its PASS will wait for you."
        ));
    }
    let mut workspace = RunWorkspace::of_run(session, &setup, dir)?;
    let base_files = workspace.store.files(&setup.base.tree)?;
    let leak = find_and_redact_key(session, &mut setup, &base_files)?;
    if leak.is_none() {
        workspace.choose_ignored_files(&session.environment)?;
        workspace.keep_ignored_files()?;
        try_base(session, &workspace, &mut setup, &base_files, dir)?;
    }
    if setup.task.settings.action.is_some() {
        session.keys.expect_action(setup.run.as_str())?;
    }
    let record = RunRecord::create(dir, &session.keys, setup, lock)?;
    (session.environment.progress)(Progress::Recorded(&record.entries()[0].event, record.state()));
    let mut run = Run::new(session, record)?;
    if let Some(place) = leak {
        run.record_leak(place)?;
        run.abort_if_leaked_at_start()?;
    }
    Ok(run)
}

/// Freezes the held-out tests and runs the commands on the base, and adds both to `setup`.
fn try_base(
    session: &Session,
    workspace: &RunWorkspace,
    setup: &mut Setup,
    base_files: &[PathBuf],
    dir: &Path,
) -> Result<()> {
    let environment = &session.environment;
    let blobs = BlobDir(dir, session.keys.key());
    check_settings(environment, &workspace.settings, &workspace.store, base_files)?;
    if setup.kind().judges_whole_work() {
        setup.held_out = freeze_held_out(workspace, base_files, &environment.limits, &blobs)?;
    }
    let submission = setup.submission.as_ref();
    let withheld_needs =
        if submission.is_none() { WithheldNeeds::Refuse } else { WithheldNeeds::GoOn };
    let ((), baseline) = both(
        || workspace.prepare_model_copies(session, setup),
        || {
            workspace.measure_base(
                environment,
                submission,
                setup.team.as_deref(),
                withheld_needs,
                &blobs,
            )
        },
    );
    setup.baseline = baseline?;
    for warning in unused_pattern_warnings(setup) {
        environment.warn(warning);
    }
    Ok(())
}
