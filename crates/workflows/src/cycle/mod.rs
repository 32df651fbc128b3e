//! The backlog loop: each call takes one small slice, proves it, commits it and stops.

mod backlog;
mod commit;
mod evidence;
mod history;
mod lock;
mod overseer;
mod policy;
mod preflight;
mod queue;
mod review;
mod slice;

use std::path::Path;

use countersign_core::registry::Registry;
use countersign_core::task::POLICY_FILE;
use countersign_core::{Error, Result};
use countersign_run::Context;
use countersign_workspace::{Branches, Git, locate};

pub use self::evidence::{Dimension, Evidence, ExitReason, Refusal, Skipped};
pub use self::overseer::{Mode, Report};
pub use self::policy::{Baseline, Policy};
pub use self::preflight::Preflight;

pub struct Loop<'a> {
    context: &'a Context,
    branches: Branches,
    pub policy: Policy,
}

impl<'a> Loop<'a> {
    /// The loop of the nearest `countersign.toml`. `state` is where loops keep their own files.
    pub fn open(
        context: &'a Context,
        here: &Path,
        state: &Path,
        registry: &Registry,
    ) -> Result<Self> {
        let git = Git::find(&context.machine.host)?;
        let mut source = locate(&git, here)?;
        let governed = source
            .prefix
            .ancestors()
            .find(|prefix| source.root.join(prefix).join(POLICY_FILE).exists());
        source.prefix = governed.map(Path::to_owned).unwrap_or_default();
        let mut defaults = context.machine.policy_in(&source.artifact_root(), registry)?;
        let written = defaults.cycle.take().filter(|_| source.in_git).ok_or_else(|| {
            let message = format!(
                "{} is not in a git repository whose {POLICY_FILE} has a [loop] table",
                here.display()
            );
            Error::invalid(message, "Add one, with `oracle` and `allow_edit`; see docs/loop.md.")
        })?;
        let policy = Policy::settle(context, source.clone(), state, written, defaults)?;
        let branches = Branches::new(git, source);
        if !branches.is_valid(&policy.branch)? {
            return Err(Error::invalid(
                format!("`{}` is no name for a branch", policy.branch),
                "Correct `branch` under [loop].",
            ));
        }
        Ok(Self { context, branches, policy })
    }
}
