//! Document review, which is `countersign review`.
//!
//! One model, the *lead*, reads a plan or requirements through several *lenses*. A *peer* of
//! another model family reads through those lenses that rest on judgement, and the report says
//! where the two agree. A review goes through these modules in order:
//!
//! 1. `prepare` reads the `document`, has `intake` choose the lenses and `peer_choice` the peer,
//!    and fixes all that in a `plan`. Nothing has been sent yet.
//! 2. `dispatch` starts the peer's jobs (`peer_pass`) and asks the lead (`lead_pass`).
//! 3. `lens_reply` drops the findings that do not stand, and `tally` counts the rest.
//! 4. `synthesis` merges them, and `group` decides which fixes are safe.
//! 5. `report` shows the `outcome`, and `decide` writes the fixes that the user accepts.

mod decide;
mod dispatch;
mod document;
mod file;
mod group;
mod history;
mod intake;
mod lead_pass;
mod lens;
mod lens_reply;
mod outcome;
mod outline;
mod peer_choice;
mod peer_job;
mod peer_pass;
mod plan;
mod prepare;
mod questions;
mod raw_finding;
mod reconcile;
mod record;
mod report;
mod running;
mod synthesis;
mod tally;
mod variables;

pub use self::decide::{DecisionResult, Decisions};
pub use self::intake::Intake;
pub use self::lens::Lens;
pub use self::outcome::{FindingRoute, ReviewFinding, ReviewOutcome, ReviewStatus};
pub use self::peer_job::{PEER_JOB_COMMAND, PeerJob};
pub use self::peer_pass::reap_peers;
pub use self::plan::{Peer, ReviewPlan};
pub use self::prepare::{PreparedReview, ReviewRequest};
pub use self::record::{Disposition, Review, reviews_in, validate};
pub use self::report::{disclosure, is_report, page};
