//! The backlog loop: each call takes one small slice, proves it, commits it and stops.

mod backlog;
mod commit;
mod demerzel;
mod evidence;
mod history;
mod history_line;
mod lock;
mod overseer;
mod own_files;
mod policy;
mod preflight;
mod published;
mod queue;
mod record;
mod review;
mod slice;
mod waiting;

use std::path::Path;

use countersign_core::registry::Registry;
use countersign_core::task::POLICY_FILE;
use countersign_core::{Error, Result};
use countersign_run::setup::policy_in;
use countersign_session::Session;
use countersign_session::trust::{ProjectSettings, Use};
use countersign_workspace::{Branches, Git, locate};

pub use self::demerzel::Baseline;
pub use self::evidence::{Dimension, Evidence, ExitReason, Refusal, Skipped};
pub use self::overseer::{Mode, Report};
pub use self::policy::Policy;
pub use self::preflight::Preflight;
pub use self::record::{ValidatedLoop, validate};

pub struct Loop<'a> {
    session: &'a Session,
    branches: Branches,
    pub policy: Policy,
    /// Those of the policy that take trust.
    settings: ProjectSettings,
}

impl<'a> Loop<'a> {
    /// The loop of the nearest `countersign.toml`. `state` is where loops keep their own files.
    pub fn open(
        session: &'a Session,
        here: &Path,
        state: &Path,
        registry: &Registry,
    ) -> Result<Self> {
        let git = Git::find(&session.environment.host)?;
        let mut source = locate(&git, here)?;
        let governed = source
            .prefix
            .ancestors()
            .find(|prefix| source.root.join(prefix).join(POLICY_FILE).exists());
        source.prefix = governed.map(Path::to_owned).unwrap_or_default();
        let mut defaults = policy_in(&session.environment, &source.artifact_root(), registry)?;
        let settings = session.environment.settings_to_trust(&defaults, &source);
        session.environment.trust.require(&settings, &[Use::Loop])?;
        let written = defaults.cycle.take().filter(|_| source.in_git).ok_or_else(|| {
            let message = format!(
                "{} is not in a git repository whose {POLICY_FILE} has a [loop] table",
                here.display()
            );
            Error::invalid(message, "Add one, with `oracle` and `allow_edit`; see docs/loop.md.")
        })?;
        let policy = Policy::settle(session, source.clone(), state, written, defaults)?;
        policy.check_own_files(state)?;
        let branches = Branches::new(git, source);
        if !branches.is_valid(&policy.branch)? {
            return Err(Error::invalid(
                format!("`{}` is no name for a branch", policy.branch),
                "Correct `branch` under [loop].",
            ));
        }
        Ok(Self { session, branches, policy, settings })
    }

    /// Refuses if one of `uses` needs a setting of the policy that the user has not trusted.
    pub fn require_trust(&self, uses: &[Use]) -> Result<()> {
        self.session.environment.trust.require(&self.settings, uses)
    }
}
