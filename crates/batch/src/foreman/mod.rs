//! The foreman: a model that is shown a bounded report, and answers with one of the seven actions
//! or none. What becomes of its answer depends on the step that it has earned.

#[cfg(test)]
mod any_replies;
mod briefing;
mod decision;
mod exam;
mod fingerprint;
mod helper;
mod isolation;
mod ladder;
mod office;
mod question;
mod set_up;
mod situation;
mod watch;

pub use self::decision::Decision;
pub use self::exam::{Examined, Score};
pub use self::helper::{HELPER_COMMAND, serve_helper};
pub(crate) use self::isolation::Probe;
pub use self::ladder::{Incident, Standing, Step};
pub use self::office::Foremen;
pub use self::set_up::set_up_steps;
pub use self::situation::{Briefing, Failure, JobLine, Paused, Prunable, Slow};
pub use self::watch::ForemanAssignment;
pub(crate) use self::watch::Watch;
