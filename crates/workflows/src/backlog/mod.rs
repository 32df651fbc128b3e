//! The backlog loop, which is `countersign loop`.
//!
//! One cycle takes one small entry of a Markdown backlog, has a supervised run do it, commits the
//! signed result to the loop's own branch and stops. The user's checkout is never touched. The
//! docs and the JSON results call the change that one cycle makes a *slice*, the test command the
//! *oracle*, and the worker the *producer*.
//!
//! `cycle` is the place to start reading. It goes through these modules in order:
//!
//! 1. `lock` and `preflight` find every reason to refuse, such as the `overseer`'s report.
//! 2. `queue` finds the commit to build on and the entry to take.
//! 3. `guard` watches the run, and `assessment` reads how it has ended.
//! 4. `commit` makes the commit, and `publish` pushes and merges it.
//! 5. `history`, `record` and `evidence` write down what has happened.

mod assessment;
mod commit;
mod context;
mod cycle;
mod demerzel;
mod entries;
mod evidence;
mod guard;
mod history;
mod history_line;
mod lock;
mod overseer;
mod overseer_report;
mod own_files;
mod policy;
mod preflight;
mod prerequisites;
mod publish;
mod queue;
mod record;
mod reviewers;
mod unpushed;
mod waiting;

use std::path::Path;

use countersign_core::registry::Registry;
use countersign_core::task::{Grants, POLICY_FILE};
use countersign_core::{Error, Result};
use countersign_run::setup::{StartRequest, policy_in};
use countersign_session::Session;
use countersign_session::trust::{ProjectSettings, Use};
use countersign_workspace::{Branches, Git, locate};

use self::context::LoopContext;
use self::unpushed::Freshness;

pub use self::demerzel::Baseline;
pub use self::evidence::{CycleEvidence, ExitReason, Refusal, SkippedEntry};
pub use self::overseer_report::{OverseerReport, WorkflowMode};
pub use self::policy::LoopPolicy;
pub use self::preflight::Preflight;
pub use self::record::{ValidatedLoop, validate};

/// One project's backlog loop, with a method for each subcommand of `countersign loop`.
pub struct BacklogLoop<'a> {
    context: LoopContext<'a>,
    /// The settings of the policy that may be used only once the user has trusted them.
    settings: ProjectSettings,
}

impl<'a> BacklogLoop<'a> {
    /// Opens the loop of the nearest `countersign.toml` at or above `here`. `state_dir` is where
    /// loops keep their own files, unless the policy names other places.
    pub fn open(
        session: &'a Session,
        here: &Path,
        state_dir: &Path,
        registry: &Registry,
    ) -> Result<Self> {
        let environment = &session.environment;
        let git = Git::find(&environment.host)?;
        let mut source = locate(&git, here)?;
        let policy_dir = source
            .prefix
            .ancestors()
            .find(|prefix| source.root.join(prefix).join(POLICY_FILE).exists());
        source.prefix = policy_dir.map(Path::to_owned).unwrap_or_default();

        let mut defaults = policy_in(environment, &source.artifact_root(), registry)?;
        let settings = environment.settings_to_trust(&defaults, &source);
        environment.trust.require(&settings, &[Use::Loop])?;
        let table = match defaults.cycle.take() {
            Some(table) if source.in_git => table,
            _ => return Err(no_loop_table(here)),
        };
        let policy = LoopPolicy::load(session, source.clone(), state_dir, table, defaults)?;
        own_files::ensure_overwritable(&policy, state_dir)?;

        let branches = Branches::new(git, source);
        if !branches.is_valid(&policy.branch)? {
            let message = format!("`{}` is no name for a branch", policy.branch);
            return Err(Error::invalid(message, "Correct `branch` under [loop]."));
        }
        Ok(Self { context: LoopContext { session, branches, policy }, settings })
    }

    pub fn policy(&self) -> &LoopPolicy {
        &self.context.policy
    }

    /// Refuses if one of `uses` needs a setting of the policy that the user has not trusted.
    pub fn require_trust(&self, uses: &[Use]) -> Result<()> {
        self.context.session.environment.trust.require(&self.settings, uses)
    }

    /// Writes the overseer's report. The oracle runs with `oracle_grants`, and not at all if that
    /// is `None`.
    pub fn oversee(
        &self,
        oracle_grants: Option<Grants>,
        no_sandbox: bool,
    ) -> Result<OverseerReport> {
        overseer::write_report(&self.context, oracle_grants, no_sandbox)
    }

    /// Says what a cycle would do. The models are checked only if there is a `request`.
    pub fn preflight(&self, request: Option<StartRequest>) -> Result<Preflight> {
        preflight::run(&self.context, request)
    }

    /// Runs one cycle.
    pub fn cycle(&self, request: StartRequest) -> Result<CycleEvidence> {
        cycle::run(&self.context, request)
    }

    /// Forgets the failures of the entry `id`, so that a cycle may take it again.
    pub fn retry(&self, id: &str) -> Result<()> {
        let queue = queue::load(&self.context, Freshness::LastFetch)?;
        let Some(entry) = queue.entries.iter().find(|entry| entry.id.eq_ignore_ascii_case(id))
        else {
            return Err(Error::invalid(
                format!("the backlog has no entry `{id}`"),
                "`countersign loop preflight` lists those that are set aside.",
            ));
        };
        history::add_retry(&self.context, entry)
    }
}

fn no_loop_table(here: &Path) -> Error {
    let message = format!(
        "{} is not in a git repository whose {POLICY_FILE} has a [loop] table",
        here.display()
    );
    Error::invalid(message, "Add one, with `oracle` and `allow_edit`; see docs/loop.md.")
}
