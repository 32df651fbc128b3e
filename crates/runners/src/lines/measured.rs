//! What is known about the changed lines, after one run or several.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The changed lines of each watched file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MeasuredLines {
    /// By their paths from the artifact root.
    pub files: BTreeMap<PathBuf, FileLines>,
    /// Some process was measured, so that could be why the command has failed.
    pub was_active: bool,
}

/// The changed lines of one file. A line that the compiler has made no code for is in neither set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileLines {
    pub reach: Reach,
    pub ran: BTreeSet<u32>,
    /// The lines that were not seen to run. `reach` says whether that means that they did not.
    pub not_seen: BTreeSet<u32>,
}

/// How much of what the tests did with a file was seen. Of two commands, the later answer in this
/// list holds for both together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The command says nothing about the file: it tests another language, or did not compile it.
    #[default]
    Outside,
    /// A runner of its language was measured, and no process loaded the file.
    NotLoaded,
    /// No process was seen to load it, but one ran code whose sources are not known.
    MaybeLoaded,
    /// Every process that loaded it was measured.
    Whole,
    /// It takes a run of its own.
    Postponed,
    /// Some of its lines may have run unseen.
    Partial,
}

impl FileLines {
    /// Whether `ran` and `not_seen` are the lines that ran and those that did not.
    pub fn is_known(&self) -> bool {
        if self.not_seen.is_empty() {
            return !self.ran.is_empty();
        }
        matches!(self.reach, Reach::NotLoaded | Reach::Whole)
    }

    fn add_lines_run(&mut self, ran: BTreeSet<u32>) {
        self.ran.extend(ran);
        self.not_seen.retain(|line| !self.ran.contains(line));
    }
}

impl MeasuredLines {
    /// Adds what another project's command has run.
    pub fn merge(&mut self, other: Self) {
        for (path, lines) in other.files {
            let own = self.files.entry(path).or_default();
            if lines.reach > own.reach {
                own.reach = lines.reach;
                own.not_seen = lines.not_seen;
            } else if lines.reach == own.reach {
                own.not_seen.extend(lines.not_seen);
            }
            own.add_lines_run(lines.ran);
        }
    }

    /// Takes the answers of a later run of the same command. The lines that have run stay so.
    pub fn update(&mut self, later: Self) {
        for (path, mut lines) in later.files {
            lines.add_lines_run(self.files.remove(&path).unwrap_or_default().ran);
            self.files.insert(path, lines);
        }
    }

    /// Says that the command stopped before some of its tests, which a further run can reach.
    pub fn postpone(&mut self) {
        for lines in self.files.values_mut() {
            lines.reach = lines.reach.max(Reach::Postponed);
        }
    }

    /// Says that the tests did not run as they should, so that they may have run fewer lines.
    pub fn distrust(&mut self) {
        for lines in self.files.values_mut() {
            lines.reach = Reach::Partial;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measured(reach: Reach, ran: &[u32], not_seen: &[u32]) -> MeasuredLines {
        let set = |lines: &[u32]| lines.iter().copied().collect();
        let lines = FileLines { reach, ran: set(ran), not_seen: set(not_seen) };
        MeasuredLines { files: [("a".into(), lines)].into(), was_active: false }
    }

    #[test]
    fn a_line_has_run_if_any_command_ran_it_in_either_order() {
        let whole = measured(Reach::Whole, &[1], &[2, 3]);
        for (other, expected) in [
            (measured(Reach::Outside, &[], &[1, 2, 3, 4]), whole.clone()),
            (measured(Reach::NotLoaded, &[], &[1, 2, 3, 4]), whole.clone()),
            (measured(Reach::Whole, &[2], &[1, 3]), measured(Reach::Whole, &[1, 2], &[3])),
            (measured(Reach::Partial, &[], &[1, 2]), measured(Reach::Partial, &[1], &[2])),
        ] {
            for (mut one, two) in [(whole.clone(), other.clone()), (other, whole.clone())] {
                one.merge(two);
                assert_eq!(one, expected);
            }
        }
    }

    #[test]
    fn a_later_run_settles_a_postponed_file() {
        let mut lines = measured(Reach::Postponed, &[1], &[2, 3]);
        lines.update(measured(Reach::Whole, &[2], &[1, 3]));
        assert_eq!(lines, measured(Reach::Whole, &[1, 2], &[3]));
    }

    #[test]
    fn a_file_that_was_partly_seen_is_known_only_if_all_its_lines_ran() {
        let is_known = |lines: MeasuredLines| lines.files.values().all(FileLines::is_known);
        assert!(is_known(measured(Reach::Partial, &[1], &[])));
        assert!(!is_known(measured(Reach::Partial, &[1], &[2])));
        assert!(!is_known(measured(Reach::Whole, &[], &[])));
    }
}
