//! Where each unit of a job stands, in a byte.

use std::fmt::Write;

use serde::{Deserialize, Serialize, Serializer};

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub(crate) enum Mark {
    Waiting = b'w',
    /// It had failed when the campaign was reopened.
    Reopened = b'r',
    Succeeded = b's',
    Failed = b'f',
}

impl Mark {
    pub(crate) fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Reopened)
    }
}

/// The units past its end are waiting. It is stored as runs, such as `900sf20s`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Table(Vec<Mark>);

impl Table {
    pub(crate) fn get(&self, unit: u64) -> Mark {
        self.0.get(unit as usize).copied().unwrap_or(Mark::Waiting)
    }

    pub(crate) fn set(&mut self, unit: u64, mark: Mark) {
        if self.0.len() <= unit as usize {
            self.0.resize(unit as usize + 1, Mark::Waiting);
        }
        self.0[unit as usize] = mark;
    }

    pub(crate) fn reopen(&mut self) {
        self.0.iter_mut().filter(|mark| **mark == Mark::Failed).for_each(|it| *it = Mark::Reopened);
    }
}

impl Serialize for Table {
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

impl TryFrom<String> for Table {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (mut marks, mut count) = (Vec::new(), 0);
        for byte in text.bytes() {
            let mark = match byte {
                b'0'..=b'9' => {
                    count = count * 10 + usize::from(byte - b'0');
                    continue;
                }
                b'w' => Mark::Waiting,
                b'r' => Mark::Reopened,
                b's' => Mark::Succeeded,
                b'f' => Mark::Failed,
                _ => return Err("not a table of shards"),
            };
            marks.resize(marks.len() + std::mem::take(&mut count).max(1), mark);
        }
        Ok(Self(marks))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_stored_as_runs() {
        let mut table = Table::default();
        (0..900).for_each(|unit| table.set(unit, Mark::Succeeded));
        table.set(912, Mark::Failed);
        let stored = serde_json::to_string(&table).unwrap();
        assert_eq!(stored, "\"900s12wf\"");
        assert_eq!(serde_json::from_str::<Table>(&stored).unwrap(), table);
        assert_eq!(table.get(913), Mark::Waiting);
    }
}
