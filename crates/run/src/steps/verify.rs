//! Runs the gates on the current attempt.

use std::time::Instant;

use countersign_core::budget::Budget;
use countersign_core::event::Event;
use countersign_core::gate::{GateType, Observation, Subject};
use countersign_core::graph::Step;
use countersign_core::packet::{WorkReply, WorkStatus};
use countersign_core::run_kind::GatePolicy;
use countersign_core::state::Attempt;
use countersign_core::text::list;
use countersign_core::{Code, Error, Oid, Result};
use countersign_gates::{Candidate, Revision, RunFacts, run_gates, write_gate_report};
use countersign_ledger::leak;
use countersign_workspace::lists_dependencies;

use crate::run::Run;

impl Run<'_> {
    /// Takes the work as it stands, and runs every gate on it. This is also how a manual
    /// worker's work is handed in, and how work is tested again after it has changed.
    pub fn verify(&mut self) -> Result<()> {
        self.step(|run| {
            let state = run.state();
            let worker = state.open_attempt().map(|open| &open.worker).or(state.worker().ok());
            match state.step() {
                Step::Work if worker.is_some_and(|worker| worker.is_manual()) => {
                    if state.open_attempt().is_none() {
                        run.issue_packet(None)?;
                    }
                    let reply = WorkReply { status: WorkStatus::Done, summary: String::new() };
                    let tree = run.take_work()?;
                    run.hand_in(tree, reply)?;
                }
                Step::Gates => run.read_again(false)?,
                Step::Audit => run.read_again(true)?,
                Step::Pass if state.can_reread() => run.read_again(run.lacks_dry_run())?,
                _ => return Err(state.illegal("there is no work to verify")),
            }
            if run.state().step() == Step::Gates { run.run_gates() } else { Ok(()) }
        })
    }

    /// Voids the attempt's gate report if the work has changed since, or `regardless`.
    pub(crate) fn read_again(&mut self, regardless: bool) -> Result<()> {
        let tree = self.take_work()?;
        match self.state().attempt() {
            Some(attempt) if regardless || attempt.tree.as_ref() != Some(&tree) => {
                self.workspace.store.keep(attempt.number, &tree, &self.setup.base)?;
                if let Some(earlier) = attempt.tree.as_ref().filter(|earlier| **earlier != tree) {
                    let files = self.names_changed(earlier, &tree)?;
                    self.session
                        .environment
                        .warn(format!("{files} changed, so what was decided before is void."));
                }
                self.record(Event::Reread { tree })
            }
            _ => Ok(()),
        }
    }

    fn names_changed(&self, old: &Oid, new: &Oid) -> Result<String> {
        let changed = self.workspace.store.changed(old, new)?;
        Ok(list(changed.iter().map(|change| change.path.display()), 5))
    }

    /// Refuses if the work is no longer the tree that the gates passed.
    pub(crate) fn ensure_unchanged(&self) -> Result<()> {
        let (gated, now) =
            (&self.state().case()?.report.subject.tree, self.work_as_it_stands()?.tree);
        if *gated == now {
            return Ok(());
        }
        let files = self.names_changed(gated, &now)?;
        let hint = "`countersign verify` or `resume` tests the work as it is now.";
        Err(Error::new(
            Code::ChangedAfterGates,
            format!("{files} changed after the gates ran"),
            hint,
        ))
    }

    pub(crate) fn run_gates(&mut self) -> Result<()> {
        let (session, state, workspace) = (self.session, self.state(), &self.workspace);
        let (setup, supervisor) = (&self.setup, self.setup.supervisor()?);
        let attempt = state.attempt().and_then(|attempt| Some((attempt, attempt.tree.clone()?)));
        let (attempt, tree) = attempt.ok_or_else(|| state.illegal("there is no work to verify"))?;

        if setup.kind().judges_whole_work()
            && setup.held_out.is_empty()
            && !setup.task.terms.held_out.is_empty()
        {
            return Err(Error::invalid(
                "this run never took its held-out tests",
                "Start a new run.",
            ));
        }
        Budget { secs: state.budget().secs, ..Budget::default() }.allows_more(state.spent())?;
        let mut changes = workspace.store.changes(
            &setup.base.tree,
            &tree,
            session.environment.limits.diff_bytes,
        )?;
        let holds_key = |bytes: &[u8]| session.environment.host.holds_key(bytes);
        if holds_key(changes.diff.as_bytes())
            || changes.list.iter().any(|c| holds_key(changes.contents(&c.new)))
        {
            return Err(leak("the changed files"));
        }
        changes.diff = workspace.host.secrets.redact(&changes.diff);
        let receipts = state
            .all_calls()
            .iter()
            .flat_map(|call| [call.packet.clone(), call.transcript.clone()]);
        let candidate = Candidate {
            revision: Revision { tree: &tree, commit: &workspace.store.kept(&tree)? },
            changes: &changes,
            baseline: &setup.baseline,
            held_out: &setup.held_out,
            sources: &setup.sources,
            earlier_findings: setup.users_change().map_or(&[], |change| &change.findings),
            policy: &GatePolicy::of_run(setup),
        };
        let facts = RunFacts {
            started: Instant::now(),
            subject: Subject {
                run: setup.run.clone(),
                attempt: attempt.number,
                tree: tree.clone(),
                contract_sha256: state.contract()?.sha256.clone(),
            },
            same_model: state.identity(&attempt.worker).same_as(&state.identity(supervisor)),
            parties: format!("worker {} and supervisor {}", attempt.worker.id, supervisor.id),
            open_holds: state.open_holds().into_iter().cloned().collect(),
            receipts: receipts.collect(),
            repetition: state.repeated_attempt().map(no_progress).or_else(|| {
                let is_rejected =
                    setup.team.as_ref().is_some_and(|part| part.rejected.contains(&tree));
                is_rejected.then(|| turned_down("an earlier try at this step", ""))
            }),
        };
        let announce = |command: &_, purpose: &_| session.environment.announce(command, purpose);
        let executor = workspace.executor(&announce)?;
        let results = run_gates(candidate, &executor, &session.environment.limits, &self.journal)?;
        let report = write_gate_report(results, candidate, facts, &executor, &self.journal)?;
        workspace.ensure_room(
            &report.findings().into_iter().map(|found| found.evidence).collect::<String>(),
        )?;
        let manifest = changes.list.iter().find(|change| lists_dependencies(&change.path));
        if let Some(change) =
            manifest.filter(|_| report.failed().any(|gate| gate.kind == GateType::Command))
        {
            session.environment.warn(format!("{} changed. A new dependency takes a `setup` command that may update the lock file, such as `npm install`.", change.path.display()));
        }
        let report = self.journal.file("the gate report", report)?;
        self.record(Event::Gated(report))
    }
}

fn no_progress(earlier: &Attempt) -> Observation {
    let findings = earlier.verdict.iter().flat_map(|filed| &filed.document.audit.findings);
    let open: String = findings
        .map(|found| format!("\n{}: {} {}", found.artifact, found.evidence, found.correction))
        .collect();
    turned_down(&format!("attempt {}", earlier.number), &open)
}

fn turned_down(what: &str, findings: &str) -> Observation {
    let text =
        format!("no progress: these are the very files of {what}, which was turned down{findings}");
    Observation::fail(
        ".",
        text,
        "Change them as the findings say, or answer `blocked` and say why.",
    )
}
