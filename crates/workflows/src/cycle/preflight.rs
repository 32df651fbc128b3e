//! Every reason to refuse a cycle. Nothing here calls a model or reaches the network.

use std::path::PathBuf;

use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::setup::{RunPreview, StartRequest, preview_run};
use countersign_session::halt::{Halt, HaltScope};
use schemars::JsonSchema;
use serde::Serialize;

use super::ExitReason::{self, *};
use super::published::Freshness;
use super::{Loop, Refusal, Skipped, lock};

#[derive(Serialize, JsonSchema)]
pub struct Preflight {
    /// Unset if a cycle would start.
    pub exit_reason: Option<ExitReason>,
    pub refusals: Vec<Refusal>,
    pub slice_id: Option<String>,
    pub skipped: Vec<Skipped>,
}

/// `HEAD` is a remote's default branch.
pub(super) const USUAL_BASES: [&str; 5] = ["HEAD", "main", "master", "trunk", "develop"];

pub(super) fn locked() -> Refusal {
    PreflightFailed.because("another cycle holds the lock", "Wait for it to end.")
}

impl Loop<'_> {
    /// The models are looked at only with a `request`.
    pub fn preflight(&self, request: Option<StartRequest>) -> Result<Preflight> {
        let mut refusals = self.refusals()?;
        refusals.extend(lock::is_held(&self.policy.lock).then(locked));
        let queue = self
            .queue(Freshness::LastFetch)
            .map_err(|error| refusals.push(PreflightFailed.of(error)))
            .ok();
        if let Some(mut request) = request {
            request.task.objective = Some("-".to_owned());
            refusals.extend(self.cast(request)?.err());
        }
        let (next, skipped) = queue.map(|queue| (queue.next, queue.skipped)).unwrap_or_default();
        let exit_reason = refusals
            .first()
            .map(|first| first.exit_reason)
            .or(next.is_none().then_some(BacklogEmpty));
        Ok(Preflight { exit_reason, refusals, slice_id: next.map(|entry| entry.id), skipped })
    }

    pub(super) fn switches(&self) -> Vec<Refusal> {
        let halt = Halt::stopping(&self.policy.halt_files, HaltScope::LoopsOnly)
            .map(|halt| HaltAll.of(halt.error()));
        let present = self.policy.stop_files.iter().filter(|file| file.symlink_metadata().is_ok());
        halt.into_iter()
            .chain(present.map(|file| {
                StopMarker.because(
                    format!("the kill switch {} is there", file.display()),
                    "Remove it to let the loop go on.",
                )
            }))
            .collect()
    }

    /// From the top of the repository.
    pub(super) fn dirt(&self) -> Result<Vec<PathBuf>> {
        let (policy, mut dirt) = (&self.policy, self.branches.uncommitted_files()?);
        let ours = || {
            policy
                .own_files()
                .into_iter()
                .chain(&policy.stop_files)
                .chain(&policy.halt_files)
                .chain(&self.session.environment.own_dirs)
        };
        dirt.retain(|file| !ours().any(|own| policy.source.root.join(file).starts_with(own)));
        Ok(dirt)
    }

    /// All but the lock, the backlog and the models.
    pub(super) fn refusals(&self) -> Result<Vec<Refusal>> {
        let (policy, mut refusals, dirt) = (&self.policy, self.switches(), self.dirt()?);
        refusals.extend(self.overseers_objection());
        if let Err(error) = self.branches.refuse_unfinished_operation() {
            refusals.push(PreflightFailed.of(error));
        }
        if !dirt.is_empty() {
            let files = list(dirt.iter().map(|file| file.display()), 10);
            refusals.push(PreflightFailed.because(
                format!("the working tree is dirty: {files}"),
                "Commit or stash that, or give the loop a clone of its own.",
            ));
        }
        if self.branches.is_checked_out(&policy.branch)? {
            refusals.push(PreflightFailed.because(
                format!("the loop's branch {} is checked out", policy.branch),
                "Switch to the branch that it is to be merged into.",
            ));
        }
        refusals.extend(self.stray_head()?);
        if let Some(remote) = &policy.remote
            && !self.branches.has_remote(remote)?
        {
            refusals.push(PreflightFailed.because(
                format!("this repository has no remote `{remote}`"),
                "Add it with `git remote add`, or correct `remote` under [loop].",
            ));
        }
        Ok(refusals)
    }

    /// A cycle builds on HEAD, and its commit may be merged, so that must be no side branch's.
    fn stray_head(&self) -> Result<Option<Refusal>> {
        let (policy, current) = (&self.policy, self.branches.current()?.unwrap_or("HEAD".into()));
        let names = policy.base.as_ref().map_or(USUAL_BASES.to_vec(), |base| vec![base]);
        let is_sound = policy.base.is_none() && !current.starts_with(&policy.held_branch(""));
        let is_reported = current == policy.branch;
        Ok((!is_reported && !self.branches.is_on(&names)?.unwrap_or(is_sound)).then(|| {
            let base = policy.base.as_deref().unwrap_or("the default branch");
            PreflightFailed.because(
                format!("{current} has commits that are not on {base}"),
                "Switch to the branch that the loop builds on, or name that as `base` under [loop].",
            )
        }))
    }

    /// Puts the policy into the request, and finds a producer and a reviewer that are two models.
    pub(super) fn cast(&self, mut request: StartRequest) -> Result<Result<RunPreview, Refusal>> {
        let (policy, task) = (&self.policy, &mut request.task);
        (task.artifact_root, task.test) =
            (Some(policy.source.artifact_root()), Some(policy.oracle.clone()));
        (task.allow, task.protect, task.known_failures) =
            (Some(policy.allow.clone()), policy.protect.clone(), Some(Vec::new()));
        // Nobody is there to do a person's part.
        request.registry.models.retain(|model| !model.is_manual());
        let hint = "A cycle needs two different models. Name them with --worker and --supervisor, or run `countersign setup`.";
        Ok(match preview_run(self.session, request) {
            Ok(preview) if preview.route.worker.is_none() => {
                Err(IndependenceUnreachable.because(preview.route.nobody().message, hint))
            }
            Ok(preview) if !preview.task.terms.holds.is_empty() => Err(PreflightFailed.because(
                "the policy has `holds` or an `action`, which only a person can resolve",
                "Move them to a task file.",
            )),
            Err(error) if error.code == Code::ModelUnavailable => {
                Err(IndependenceUnreachable.because(error.message, hint))
            }
            preview => Ok(preview?),
        })
    }
}
