//! Ids for records and jobs, which sort by the time that they were made.

use countersign_core::{Code, Error, Result, RunId};

/// For a run, a review or a job.
pub fn new_id() -> Result<RunId> {
    let random =
        getrandom::u32().map_err(|error| Error::new(Code::Io, error.to_string(), "Try again."))?;
    let now = jiff::Timestamp::now();
    format!("{}-{:03}{:05x}", now.strftime("%Y%m%d-%H%M%S"), now.subsec_millisecond(), random >> 12)
        .parse()
}
