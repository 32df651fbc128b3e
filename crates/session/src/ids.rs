//! Ids for records and jobs, which sort by the time that they were made.

use countersign_core::{Code, Error, Result, RunId};

/// Makes an id from the time, to the millisecond, and 20 random bits.
pub fn new_id() -> Result<RunId> {
    let random =
        getrandom::u32().map_err(|error| Error::new(Code::Io, error.to_string(), "Try again."))?;
    let now = jiff::Timestamp::now();
    let time = now.strftime("%Y%m%d-%H%M%S");
    format!("{time}-{:03}{:05x}", now.subsec_millisecond(), random >> 12).parse()
}
