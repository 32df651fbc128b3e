//! The rules that judge a change by reading it. Each counts only what the change adds: what was
//! there before, even in another of the changed files, is no finding.

mod branches;
mod cases;
mod equality;
mod examples;
mod files;
mod hard_coded;
mod signs;
mod stubs;
mod tables;
mod test_edits;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::shorten;

pub use files::is_runner_hook;

use crate::Pairing;
use crate::change::{Change, Edit, Side};
use crate::syntax::Node;
use crate::token::Bag;

/// Gives the unchanged files that may hold tests and lie near these paths, with their contents.
pub type TestsNear<'a> = &'a dyn Fn(&[&Path]) -> Vec<(PathBuf, Vec<u8>)>;

impl Change<'_> {
    /// `tests_near` is only called for code that could be fitted to its tests.
    pub fn read(&self, pairing: &Pairing, tests_near: TestsNear) -> Vec<Finding> {
        let mut findings = self.added(signs::find);
        findings.extend(self.added(equality::always_true));
        findings.extend(self.added(signs::in_pieces));
        findings.extend(self.added(files::lines));
        findings.extend(self.edits.iter().flat_map(stubs::emptied));
        findings.extend(self.edits.iter().flat_map(equality::narrowed));
        findings.extend(self.edits.iter().flat_map(examples::rewritten));
        findings.extend(self.edits.iter().filter_map(examples::disabled));
        findings.extend(self.edits.iter().filter_map(files::whole));
        findings.extend(test_edits::find(pairing));
        findings.extend(hard_coded::find(self, tests_near));
        findings
    }

    /// What `look` sees on the new side and not on the old, going by rule and message.
    fn added(&self, look: fn(&Edit, Side) -> Vec<Finding>) -> Vec<Finding> {
        let key = |found: &Finding| {
            let plain = |c: &char| !c.is_whitespace() && !"'\"`".contains(*c);
            (found.rule, found.message.chars().filter(plain).collect::<String>())
        };
        let side = |side| self.edits.iter().flat_map(move |edit| look(edit, side));
        let new: Vec<Finding> = side(Side::New).collect();
        if new.is_empty() {
            return new;
        }
        let mut old: Bag<_> = side(Side::Old).map(|found| key(&found)).collect();
        new.into_iter().filter(|found| !old.take(&key(found))).collect()
    }
}

fn flag(rule: Rule, node: Node, message: String) -> Finding {
    Finding::new(Level::Flag, rule, node.file.path.display(), node.line(), message)
}

/// Code on one short line, in backticks.
fn quote(code: &str) -> String {
    let words: Vec<&str> = code.split_whitespace().take(60).collect();
    format!("`{}`", shorten(&words.join(" "), 120))
}
