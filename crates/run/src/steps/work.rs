//! The work step: sends the worker its packet, and snapshots what it has made.

use countersign_core::adapter::{AdapterConfig, Tools};
use countersign_core::event::{Dispatch, RunEvent};
use countersign_core::graph::NodeKind;
use countersign_core::identity::Identity;
use countersign_core::packet::{WorkBody, WorkReply};
use countersign_core::registry::Model;
use countersign_core::run_kind::{BehaviourChange, GatePolicy};
use countersign_core::text::shorten;
use countersign_core::{BlobStore, Oid, Result};
use countersign_gates::{CommandLauncher, TestAccess};
use countersign_ledger::KeySource;
use countersign_models::{CallDirs, CallRequest, Packet, Tests, WORK_INSTRUCTIONS, prompt};
use countersign_sandbox::looks_like_credential;
use countersign_session::calls::Rejection;
use countersign_session::folders::COPY;
use countersign_workspace::Checkout;

use crate::base_failures::tests_to_fix;
use crate::run::Run;
use crate::steps::left_out::keep_ignored_files;
use crate::steps::rival::let_rival_work;
use crate::steps::work_reply::{WorkerEdits, parse_work_reply};
use crate::steps::worker_copy::{calls_before_copy, prepare_worker_copy};
use crate::workspace::RunWorkspace;

/// Tests that took less than this on the base may be run after each of the worker's edits.
const QUICK_TEST_MILLIS: u64 = 10_000;
const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_LISTED_TESTS: usize = 50;

impl Run<'_> {
    /// Has the worker make an attempt, through its own adapter or through `adapter`. For a manual
    /// worker it only writes the packet.
    pub fn dispatch(&mut self, adapter: Option<AdapterConfig>) -> Result<()> {
        self.step(|run| {
            let (worker, packet) = open_attempt(run, adapter)?;
            if worker.is_manual() {
                return Ok(());
            }
            let workspace = run.workspace.clone();
            let (tree, reply) = let_model_work(run, &workspace, &worker, &packet, COPY)?;
            hand_in(run, tree, reply)
        })
    }
}

/// Records that an attempt has begun, and returns its worker and its packet.
pub(super) fn open_attempt(
    run: &mut Run,
    adapter: Option<AdapterConfig>,
) -> Result<(Model, Packet)> {
    let_rival_work(run)?;
    let state = run.state();
    state.expect(NodeKind::Work)?;
    let mut worker = state.worker()?.clone();
    let supervisor = state.identity(run.setup.supervisor()?);
    if let Some(adapter) = &adapter {
        worker.adapter = adapter.clone();
        if let Some(why) = Identity::of(&worker).same_as(&supervisor) {
            return Err(
                state.illegal_step(&format!("that adapter is the supervisor's model ({why})"))
            );
        }
    }
    let attempt = state.next_attempt();
    let packet = run.packet(&work_body(run)?);
    let is_key_in_file = run.session.keys.source() == KeySource::File;
    let dispatch = Dispatch {
        attempt,
        worker: worker.id.clone(),
        adapter,
        prompt: run.record.put("the work packet", prompt(&packet)?.as_bytes())?,
        key_exposed: run.setup.is_uncontained(&worker) && is_key_in_file,
    };
    run.append(RunEvent::Dispatched(Box::new(dispatch)))?;
    Ok((worker, packet))
}

/// The task, with what earlier attempts have added to it.
pub(super) fn work_body(run: &Run) -> Result<WorkBody> {
    let state = run.state();
    let contract = &state.contract()?.document;
    let policy = GatePolicy::of_run(&run.setup, contract.changes_behaviour);
    Ok(WorkBody {
        attempt: state.next_attempt(),
        plan: contract.plan.clone(),
        criteria: contract.criteria.clone(),
        rules: state.setup().into(),
        failing_tests: tests_to_fix(&run.setup).take(MAX_LISTED_TESTS).cloned().collect(),
        needs_fixed_test: policy.behaviour_change == BehaviourChange::Expected
            && !contract.settings.no_tests,
        reproductions: state.reproductions().iter().map(ToString::to_string).collect(),
        revision: state.revision().cloned(),
        instructions: WORK_INSTRUCTIONS.to_owned(),
    })
}

/// Lets `worker` edit the copy that has this name. Returns what it has made, and its reply.
pub(super) fn let_model_work(
    run: &mut Run,
    workspace: &RunWorkspace,
    worker: &Model,
    packet: &Packet,
    copy_name: &str,
) -> Result<(Oid, WorkReply)> {
    let session = run.session;
    let launcher = workspace.launcher()?;
    let mut copy = workspace.copy(copy_name);
    // A copy at the project's path would cover the files there that the worker's adapter needs.
    if session.models().reaches_into(worker, &run.setup.source.root) {
        copy = copy.at_own_path();
    }
    let tree_before = prepare_worker_copy(run, workspace, &copy, worker)?;
    let stale_calls = calls_before_copy(&copy);
    let ignored_before = copy.ignored()?;
    let dirs = worker_dirs(workspace, &launcher, &copy, worker)?;

    let install_new_dependencies = || -> Result<()> {
        if let Some(command) = &workspace.settings.setup
            && copy.needs_setup().unwrap_or(false)
        {
            session.environment.announce(command, "for the worker's new dependencies");
            // If it fails, so will the gates, and they say why.
            copy.run_setup(|| Ok(launcher.update_dependencies(&copy, command).ok()))?;
        }
        Ok(())
    };
    let run_tests = workspace.settings.test.as_ref().map(|test| {
        || install_new_dependencies().and_then(|()| launcher.process(&copy, test)?.run())
    });
    let quick = run.setup.baseline.test_millis < QUICK_TEST_MILLIS;
    let tests = run_tests.as_ref().map(|run_tests| Tests { run: run_tests, quick });

    let request = CallRequest { tests: tests.as_ref(), ..CallRequest::new(worker, packet, &dirs) };
    let is_revising_flags = run.state().is_revising_flags_only();
    let (tree, reply) = run.ask(request, stale_calls, |_, text, _| {
        // On a full disk the worker's files may be cut short, so this is no reply to keep.
        workspace.ensure_disk_space(text).map_err(Rejection::Void)?;
        install_new_dependencies().map_err(Rejection::NotJudged)?;
        let tree = copy.snapshot().map_err(Rejection::NotJudged)?;
        let edits = if tree != tree_before {
            WorkerEdits::Files
        } else if is_revising_flags {
            WorkerEdits::NothingAfterFlags
        } else {
            WorkerEdits::Nothing
        };
        let mut reply = parse_work_reply(text, worker, edits).map_err(Rejection::Unfit)?;
        reply.summary = shorten(&reply.summary, MAX_SUMMARY_BYTES);
        Ok((tree, reply))
    })?;

    run.add_secrets_of(worker)?;
    // Only the worker's files can become the user's.
    if copy_name != COPY {
        return Ok((tree, reply));
    }
    let mut ignored: Vec<_> = copy.ignored()?.difference(&ignored_before).cloned().collect();
    ignored.extend(copy.edited_includes().iter().map(|file| workspace.store.relative(file)));
    keep_ignored_files(run, &copy, &ignored)?;
    Ok((tree, reply))
}

/// The folders and variables of a call to the worker, which gets what it needs to run the tests.
fn worker_dirs(
    workspace: &RunWorkspace,
    launcher: &CommandLauncher,
    copy: &Checkout,
    worker: &Model,
) -> Result<CallDirs> {
    let TestAccess { policy, mut variables } = launcher.test_access(copy)?;
    // A model gets no credential but its own.
    variables.retain(|(name, value)| {
        !looks_like_credential(name)
            && workspace.host.secrets.found_in(value.as_encoded_bytes()).next().is_none()
    });
    // An agent lists the files for itself. A model that has only our editor must be told of them.
    let files = if worker.adapter.has_tools(Tools::Editor) {
        workspace.project_files(&copy.snapshot()?)?
    } else {
        Vec::new()
    };
    Ok(CallDirs { policy, variables, files, ..workspace.call_dirs(copy) })
}

/// Keeps `tree` in the run's store, and records it as the attempt's work.
pub(super) fn hand_in(run: &mut Run, tree: Oid, reply: WorkReply) -> Result<()> {
    run.workspace.store.keep(run.state().next_attempt(), &tree, &run.setup.base)?;
    run.append(RunEvent::Worked { tree, reply })
}
