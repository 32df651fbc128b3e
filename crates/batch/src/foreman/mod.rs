//! The foreman: a model that is shown a bounded report, and answers with one of the seven actions
//! or none. What becomes of its answer depends on the step of the ladder that it has earned.
//!
//! In a campaign, `watch` wakes it with a `briefing`, through the `helper` process, and `answer`
//! records its `decision`. `ladder` is what it has earned, and `store` and `exam` are the owner's
//! commands on that.

mod answer;
#[cfg(test)]
mod any_replies;
mod briefing;
mod decision;
mod exam;
mod fingerprint;
mod helper;
mod isolation;
mod ladder;
mod ladder_step;
mod probe;
mod question;
mod score;
mod setup;
mod situation;
mod store;
mod watch;

pub(crate) use self::briefing::owner_decision;
pub use self::decision::Decision;
pub use self::helper::{HELPER_COMMAND, serve_helper};
pub use self::ladder::{Incident, Standing};
pub use self::ladder_step::LadderStep;
pub(crate) use self::probe::Probe;
pub use self::score::{Examined, Score};
pub use self::setup::set_up_steps;
pub use self::situation::{Briefing, Failure, JobLine, Paused, Prunable, Slow};
pub use self::store::{Foremen, Judgement};
pub use self::watch::ForemanAssignment;
pub(crate) use self::watch::{ForemanWatcher, RunnerActivity};
