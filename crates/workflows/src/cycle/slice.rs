//! One cycle: a supervised run on one entry, and what becomes of it.

use countersign_core::finding::Rule;
use countersign_core::gate::GateType;
use countersign_core::graph::Step;
use countersign_core::scope::Scope;
use countersign_core::state::State;
use countersign_core::text::{list, shorten};
use countersign_core::{Code, Error, Result};
use countersign_run::Run;
use countersign_run::setup::{LoopEntry, StartRequest, start_run};
use jiff::Timestamp;

use super::ExitReason::*;
use super::backlog::Entry;
use super::evidence::{Vote, write_json};
use super::history_line::Line;
use super::lock::Lock;
use super::preflight::locked;
use super::published::Freshness;
use super::queue::Queue;
use super::review::review;
use super::{Dimension, Evidence, Loop, Refusal};

const KEPT: &str = "Nothing was committed. The attempt is in the run's folder.";

impl Loop<'_> {
    /// The evidence is written however it ends.
    pub fn cycle(&self, request: StartRequest) -> Result<Evidence> {
        let started_at = Timestamp::now();
        let cycle_id = format!("{}-{}", started_at.strftime("%Y%m%dT%H%M%SZ"), std::process::id());
        let mut evidence =
            Evidence { schema_version: 1, cycle_id, started_at, ..Evidence::default() };
        let lock = Lock::take(&self.policy.lock)?;
        let tried = self.refusals().and_then(|refusals| {
            refusals
                .into_iter()
                .chain(lock.is_none().then(locked))
                .for_each(|refusal| evidence.refuse(refusal));
            if evidence.refusals.is_empty() {
                self.take_slice(request, &mut evidence)
            } else {
                Ok(())
            }
        });
        let failure =
            tried.err().inspect(|error| evidence.refuse(PreflightFailed.of(error.clone())));
        evidence.finished_at = Timestamp::now();
        write_json(&self.policy.evidence, &evidence)?;
        failure
            .filter(|error| !matches!(error.code, Code::Git | Code::Conflict))
            .map_or(Ok(evidence), Err)
    }

    fn take_slice(&self, mut request: StartRequest, evidence: &mut Evidence) -> Result<()> {
        let policy = &self.policy;
        policy.remote.iter().try_for_each(|remote| self.catch_up(remote))?;
        let queue = match self.queue(Freshness::AskRemote) {
            Ok(queue) => queue,
            Err(error) => {
                evidence.refuse(PreflightFailed.of(error));
                return Ok(());
            }
        };
        self.push_arrears(&queue)?;
        (evidence.base_sha, evidence.skipped) = (Some(queue.commit.clone()), queue.skipped.clone());
        let Some(entry) = &queue.next else {
            evidence.exit_reason = Some(BacklogEmpty);
            return Ok(());
        };
        evidence.slice_id = Some(entry.id.clone());
        if let Some(dir) = &queue.accepted_run {
            let run = Run::open(self.session, dir)?;
            evidence.run_dir = Some(dir.clone());
            evidence.base_sha.clone_from(&run.state().setup().base.head);
            if let Some(change) = run.change()? {
                evidence.files_changed = change.list.len();
                evidence.lines_changed = change.lines();
                evidence.independence.rewrite_budget = Dimension::Held;
            }
            return self.conclude(run, entry, &queue, evidence);
        }
        request.task.objective = Some(entry.text.clone());
        let limits = format!(
            "Change at most {} lines in {} files. The backlog is ticked for you.",
            policy.max_lines, policy.max_files
        );
        request.task.plan =
            Some(format!("Do this one entry of the backlog, and nothing else. {limits}"));
        let edit = (policy.backlog.clone(), entry.ticked(&queue.backlog));
        request.loop_entry = Some(LoopEntry {
            commit: queue.commit.clone(),
            edit,
            guarded: Vec::from_iter(policy.merge.clone()),
        });
        let mut run = match self.cast(request)? {
            Ok(preview) => start_run(self.session, preview)?,
            Err(refusal) => {
                evidence.independence.producer_reviewer = Dimension::Unreachable;
                evidence.refuse(refusal);
                return Ok(());
            }
        };
        evidence.run_dir = Some(run.journal().dir().to_owned());
        run.drive_with_guard(|run| {
            let refusal = self.guard(run, evidence)?.or_else(|| queue.start.objection_to(run));
            let refusal = refusal.inspect(|refusal| evidence.refuse(refusal.clone()));
            Ok(refusal.map(|refusal| Error::new(Code::Aborted, refusal.message, refusal.hint)))
        })?;
        self.conclude(run, entry, &queue, evidence)
    }

    /// Has the remaining reviews made, commits what may be committed, and writes the history.
    fn conclude(
        &self,
        mut run: Run,
        entry: &Entry,
        queue: &Queue,
        evidence: &mut Evidence,
    ) -> Result<()> {
        let is_to_blame = self.judge(&mut run, evidence)?;
        if matches!(evidence.exit_reason, None | Some(IndependenceUnreachable))
            && run.state().supervisors_pass().is_some()
        {
            let is_behind = run.state().setup().base.head.as_ref() != Some(&queue.commit);
            if evidence.independence.cross_vendor == Dimension::Unreachable {
                run.hold_cycle(list(evidence.refusals.iter().map(|refusal| &refusal.message), 3))?;
            } else if is_behind {
                run.hold_cycle("the branch has moved on since it was tested".to_owned())?;
                evidence.held = true;
            }
            self.commit(&mut run, entry, queue, evidence)?;
        }
        self.remember_cycle(line(entry, run.state(), evidence, is_to_blame), &run)
    }

    /// Looks at each attempt before it is tested, and for a kill switch before each step.
    fn guard(&self, run: &Run, evidence: &mut Evidence) -> Result<Option<Refusal>> {
        let (policy, state) = (&self.policy, run.state());
        if let Some(switch) = self.switches().into_iter().next() {
            return Ok(Some(switch));
        }
        let change = match (state.step() == Step::Gates).then(|| run.change()).transpose() {
            Err(error) if error.code == Code::LimitExceeded => {
                return Ok(Some(BudgetExceeded.because(error.message, KEPT)));
            }
            change => change?.flatten(),
        };
        let Some(change) = change else { return Ok(None) };
        let (files, lines) = (change.list.len(), change.lines());
        let is_within = files <= policy.max_files && lines <= policy.max_lines;
        (evidence.files_changed, evidence.lines_changed) = (files, lines);
        evidence.independence.rewrite_budget =
            if is_within { Dimension::Held } else { Dimension::Failed };
        let scope = Scope::new(&[], &state.setup().task.terms.protect)?;
        let touched = list(
            change.list.iter().filter(|it| scope.protects(&it.path)).map(|it| it.path.display()),
            10,
        );
        Ok(if !touched.is_empty() {
            Some(ProtectedPath.because(
                format!("the producer touched what is protected: {touched}"),
                format!("{KEPT} The entry is set aside for you."),
            ))
        } else if !is_within {
            let message = format!(
                "{lines} lines in {files} files changed, and the budget is {} lines in {} files",
                policy.max_lines, policy.max_files
            );
            Some(BudgetExceeded.because(message, format!("{KEPT} Split the entry.")))
        } else {
            None
        })
    }

    /// Reads the run into the evidence. Gives whether a failure is the entry's.
    fn judge(&self, run: &mut Run, evidence: &mut Evidence) -> Result<bool> {
        let (state, oracle) = (run.state(), self.policy.oracle.to_string());
        let report = state
            .attempt()
            .and_then(|attempt| attempt.report.as_ref())
            .map(|filed| &filed.document);
        if let Some(report) = report {
            evidence.skipped_tests.clone_from(&report.integrity.skipped_tests);
        }
        evidence.oracle_exit = report.and_then(|report| {
            report.evidence().filter(|(_, seen)| seen.artifact == oracle).last()?.1.exit_code
        });
        let verdict = state.attempt().and_then(|attempt| attempt.verdict.as_ref());
        if let Some(filed) = verdict {
            evidence.reviews.push(review(state.setup().supervisor()?, &filed.document.audit));
            (evidence.independence.producer_reviewer, evidence.independence.fresh_context) =
                (Dimension::Held, Dimension::Held);
        }
        if let (Some(blocker), None) = (state.blocker(), evidence.exit_reason) {
            let has_ended = state.step() == Step::Blocked;
            let was_reviewed = state
                .attempts()
                .iter()
                .rev()
                .find(|it| !it.failed(GateType::Progress))
                .is_some_and(|it| it.verdict.is_some());
            let is_one_model =
                state.attempt().is_some_and(|last| last.failed(GateType::RoleSeparation));
            let reason = match blocker.code {
                Code::Halted => HaltAll,
                Code::BudgetExceeded => BudgetExceeded,
                _ if is_one_model || state.step() == Step::Audit => IndependenceUnreachable,
                _ if !has_ended && state.step() != Step::Route => PreflightFailed,
                _ if was_reviewed => ReviewFailed,
                _ => VerifyFailed,
            };
            if reason == IndependenceUnreachable {
                evidence.independence.producer_reviewer = Dimension::Unreachable;
            }
            evidence.refuse(reason.because(blocker.message, KEPT));
        } else if let Some(blocker) = state.flag_blocker() {
            let hint = format!(
                "Nothing was committed. {} The next cycle goes on from there.",
                blocker.hint
            );
            evidence.refuse(HumanHold.because(blocker.message, hint));
        } else if state.supervisors_pass().is_some() {
            let mut files = report.iter().flat_map(|report| &report.change.files);
            evidence.independence.cross_vendor = Dimension::NotRequired;
            if files.any(|file| self.policy.doors.protects(file.as_ref())) {
                self.seek_two_vendors(run, evidence)?;
            }
        }
        evidence.held = evidence.reviews.iter().any(|review| review.vote == Vote::Warn)
            || evidence.independence.cross_vendor == Dimension::Unreachable;
        evidence.held &= !matches!(evidence.exit_reason, Some(ReviewFailed | HumanHold));
        Ok(matches!(
            evidence.exit_reason,
            Some(ProtectedPath | BudgetExceeded | VerifyFailed | ReviewFailed)
        ))
    }
}

fn line(entry: &Entry, state: &State, evidence: &Evidence, is_to_blame: bool) -> Line {
    let reports = state
        .attempts()
        .iter()
        .filter_map(|attempt| Some(&attempt.report.as_ref()?.document.integrity));
    let is_flaky = reports
        .flat_map(|integrity| &integrity.findings)
        .any(|found| found.rule == Rule::FlakyTest);
    Line {
        exit_reason: evidence.exit_reason,
        failure: evidence
            .refusals
            .first()
            .filter(|_| is_to_blame)
            .map(|refusal| shorten(&refusal.message, 400)),
        oracle_unreliable: is_flaky && is_to_blame,
        waiting_run: if state.flag_blocker().is_some() { evidence.run_dir.clone() } else { None },
        ..Line::about(entry)
    }
}
