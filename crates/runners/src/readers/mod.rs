//! The readers of the runners' reports.

mod events;
#[cfg(test)]
mod fuzz;
mod gotest;
mod jest;
mod junit;
mod libtest;
mod prove;
mod read;
mod report_text;
mod tap;
mod tap_lines;
mod written;

pub(crate) use read::Reader;
pub(crate) use written::REPORT_PATTERNS;

use crate::results::{TestId, TestOutcome, TestResult, TestResults};
use crate::runner::Runner;
