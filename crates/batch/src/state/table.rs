//! Where each unit of a job stands, in a byte.

use std::fmt::Write;

use serde::{Deserialize, Serialize, Serializer};

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub(crate) enum UnitStatus {
    Waiting = b'w',
    /// The unit had failed when the campaign was reopened, and is to run again.
    Reopened = b'r',
    Succeeded = b's',
    Failed = b'f',
}

impl UnitStatus {
    /// Whether the unit has no result.
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Reopened)
    }
}

/// The status of each unit of a job. The units past its end are waiting. It is stored with
/// run-length encoding, as in `900sf20s`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct UnitTable(Vec<UnitStatus>);

impl UnitTable {
    pub(crate) fn get(&self, unit: u64) -> UnitStatus {
        self.0.get(unit as usize).copied().unwrap_or(UnitStatus::Waiting)
    }

    pub(crate) fn set(&mut self, unit: u64, status: UnitStatus) {
        if self.0.len() <= unit as usize {
            self.0.resize(unit as usize + 1, UnitStatus::Waiting);
        }
        self.0[unit as usize] = status;
    }

    /// Makes every failed unit due again.
    pub(crate) fn reopen(&mut self) {
        for status in &mut self.0 {
            if *status == UnitStatus::Failed {
                *status = UnitStatus::Reopened;
            }
        }
    }
}

impl Serialize for UnitTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut text = String::new();
        for run in self.0.chunk_by(PartialEq::eq) {
            if run.len() > 1 {
                let _ = write!(text, "{}", run.len());
            }
            text.push(run[0] as u8 as char);
        }
        serializer.serialize_str(&text)
    }
}

impl TryFrom<String> for UnitTable {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut statuses = Vec::new();
        let mut count = 0;
        for byte in text.bytes() {
            let status = match byte {
                b'0'..=b'9' => {
                    count = count * 10 + usize::from(byte - b'0');
                    continue;
                }
                b'w' => UnitStatus::Waiting,
                b'r' => UnitStatus::Reopened,
                b's' => UnitStatus::Succeeded,
                b'f' => UnitStatus::Failed,
                _ => return Err("not a table of shards"),
            };
            statuses.resize(statuses.len() + count.max(1), status);
            count = 0;
        }
        Ok(Self(statuses))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_stored_as_runs() {
        let mut table = UnitTable::default();
        for unit in 0..900 {
            table.set(unit, UnitStatus::Succeeded);
        }
        table.set(912, UnitStatus::Failed);
        let stored = serde_json::to_string(&table).unwrap();
        assert_eq!(stored, "\"900s12wf\"");
        assert_eq!(serde_json::from_str::<UnitTable>(&stored).unwrap(), table);
        assert_eq!(table.get(913), UnitStatus::Waiting);
    }
}
