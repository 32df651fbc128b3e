//! A maintainer's acceptance of one finding, and the line that asks for one.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::text::shorten;
use crate::{Error, FindingId};

/// The command in a report that is read elsewhere than it was made. The GitHub action recognises it
/// in a maintainer's comment.
pub const CHECK_COMMAND: &str = "countersign check";

/// Stands where the reason must be written, in the line that accepts a finding.
const NO_REASON: &str = "WHY";

/// A maintainer's acceptance of one finding. It never comes from the change itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub id: FindingId,
    pub reason: String,
}

impl FromStr for Acceptance {
    type Err = Error;

    /// Reads `ID=REASON`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let (id, reason) = text.split_once('=').unwrap_or((text, ""));
        let id = id.trim().to_lowercase().parse()?;
        if ["", NO_REASON].contains(&reason.trim()) {
            return Err(Error::invalid(
                format!("the acceptance {:?} gives no reason", shorten(text, 80)),
                "Write it as ID=REASON, and say who accepts the finding and why.",
            ));
        }
        Ok(Self { id, reason: reason.trim().to_owned() })
    }
}

impl Finding {
    /// The correction, and below it the line that accepts the finding, or else only its id.
    /// `command` is the check to which the acceptance is added.
    pub fn next_steps(&self, command: &str) -> String {
        let correction = &self.correction;
        match (self.id_to_accept(), &self.id) {
            (Some(id), _) => {
                format!("{correction}\nTo accept it: {command} --accept '{id}={NO_REASON}'")
            }
            (None, Some(id)) => format!("{correction}\nId: {id}"),
            (None, None) => correction.clone(),
        }
    }
}
