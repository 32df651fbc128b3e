//! Joins the findings that are about one thing, so that an intended change reads as one item: the
//! cases of one test, what reading and running say about it, and the tests that share a new value.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use countersign_core::FindingId;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::list;
use countersign_source::{FileRole, is_parsed};

use super::EditedTest;
use super::changed_values::ValueChange;
use crate::comparison::differences::FAILS_ON_NEW_CODE;
use crate::reading::parsed::ParsedChange;

/// An item quotes this many of its findings, and names the tests of the rest.
const MAX_QUOTED: usize = 3;
/// An item's first line has this many changed values.
const MAX_VALUES: usize = 5;

/// What the findings of one item have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    /// A test in a changed file, by its position.
    EditedTest(usize),
    /// The place of a test in another file.
    Place(String),
    /// The name of a test whose line is not known, without its case.
    Function(String),
    /// The parts in which the old and the new values differ.
    Values(BTreeSet<ValueChange>),
}

/// Findings about one thing, with the changes of value that they show.
#[derive(Default)]
struct Item {
    findings: Vec<Finding>,
    values: Vec<ValueChange>,
    /// No failure shows the values, so they may be inputs of the test and not results.
    is_only_read: bool,
    /// Further values that the edit replaces, which may be inputs.
    other_edits: Vec<ValueChange>,
}

/// Each finding must have its id. That of an item follows from those of its findings.
pub(super) fn merge_related(findings: Vec<Finding>, change: &ParsedChange) -> Vec<Finding> {
    let mut merged = Vec::new();
    let mut by_test: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
    for finding in findings {
        match subject(&finding, change) {
            Some(subject) => {
                by_test.entry((finding.level, finding.rule, subject)).or_default().push(finding);
            }
            None => merged.push(finding),
        }
    }

    let edited_values = OnceCell::new();
    let mut items: BTreeMap<_, Item> = BTreeMap::new();
    for ((level, rule, subject), findings) in by_test {
        let mut own = Item { findings, ..Item::default() };
        if rule == Rule::ExpectationChanged {
            own.find_values(change, edited_values.get_or_init(|| values_by_file(change)));
        }
        let subject = own.distinctive_values().unwrap_or(subject);
        let item = items.entry((level, rule, subject)).or_default();
        item.findings.extend(own.findings);
        item.is_only_read |= own.is_only_read;
        extend_distinct(&mut item.values, own.values);
        extend_distinct(&mut item.other_edits, own.other_edits);
    }
    merged.extend(items.into_values().map(Item::into_finding));
    merged
}

/// The test that `finding` is about, if it is of a kind that is joined.
fn subject(finding: &Finding, change: &ParsedChange) -> Option<Subject> {
    let is_joined =
        matches!(finding.rule, Rule::ExpectationChanged | Rule::TestRemoved | Rule::TestSkipped);
    if !is_joined || finding.level == Level::Note {
        return None;
    }
    if let Some(test) = EditedTest::of(finding, change.pairing) {
        return Some(Subject::EditedTest(test.position));
    }
    // A test that was not found in its file is at the first line.
    Some(match finding.tests.first() {
        Some(_) if finding.line > 1 => Subject::Place(finding.place()),
        Some(name) => Subject::Function(name.split('[').next()?.to_owned()),
        None => Subject::Function(finding.to_string()),
    })
}

/// The values that the change replaces in each file that has tests or their data.
fn values_by_file<'a>(change: &ParsedChange<'a>) -> BTreeMap<&'a Path, Vec<ValueChange>> {
    let mut values = BTreeMap::new();
    for edit in change.source.edits.iter().filter(|edit| edit.role.is_test_side()) {
        let is_data = edit.role == FileRole::Fixture;
        let own = ValueChange::in_edit(&edit.old_text(), &edit.new_text(), is_data);
        values.insert(edit.path.as_path(), own);
    }
    values
}

fn extend_distinct(values: &mut Vec<ValueChange>, more: impl IntoIterator<Item = ValueChange>) {
    for value in more {
        if !values.contains(&value) {
            values.push(value);
        }
    }
}

impl Item {
    /// Finds what one test's findings show to have changed. An edited value that the original's
    /// failure has too is the surest, then the failure's own values, and then the edit alone.
    fn find_values(&mut self, change: &ParsedChange, by_file: &BTreeMap<&Path, Vec<ValueChange>>) {
        let first = &self.findings[0];
        let path = Path::new(&first.path);
        let test = EditedTest::of(first, change.pairing);
        let own_edits = match test {
            Some(EditedTest { old, new: Some(new), .. }) => {
                ValueChange::in_edit(old.text(), new.text(), false)
            }
            // A file that is not parsed is taken to be one test.
            None if !is_parsed(path) => by_file.get(path).cloned().unwrap_or_default(),
            _ => Vec::new(),
        };

        for finding in &self.findings {
            let Some((_, failure)) = finding.message.split_once(FAILS_ON_NEW_CODE) else {
                continue;
            };
            let is_shown = |edit: &&ValueChange| edit.is_shown_by(failure);
            let original = test.map_or("", |test| test.old.text());
            let value = (own_edits.iter().find(is_shown).cloned())
                .or_else(|| ValueChange::in_failure(failure, original))
                .or_else(|| by_file.values().flatten().find(is_shown).cloned());
            extend_distinct(&mut self.values, value);
        }
        if self.values.is_empty() && own_edits.len() == 1 {
            self.values = own_edits;
            self.is_only_read = true;
        } else {
            self.other_edits = own_edits;
            self.other_edits.retain(|edit| !self.values.contains(edit));
        }
    }

    /// The item's values, unless two tests could well have them by chance, as with `true` or `2`.
    fn distinctive_values(&self) -> Option<Subject> {
        let parts = BTreeSet::from_iter(self.values.iter().map(|value| value.differing_part(0)));
        let is_distinctive = |part: &ValueChange| {
            let [old, new] =
                [&part.old, &part.new].map(|text| text.trim_matches('…').to_lowercase());
            old.len().max(new.len()) >= 3 && !["true", "false"].contains(&old.as_str())
        };
        if parts.iter().any(is_distinctive) { Some(Subject::Values(parts)) } else { None }
    }

    fn into_finding(self) -> Finding {
        let mut lines = Vec::new();
        if !self.values.is_empty() {
            let values = self.values.iter().map(ValueChange::quoted);
            let values = values.map(|[old, new]| format!("was {old}, and is now {new}"));
            let mut values = Vec::from_iter(values);
            if values.len() > MAX_VALUES {
                let rest = values.split_off(MAX_VALUES);
                values.push(format!("and {} more", rest.len()));
            }
            let what = if self.is_only_read { "the value in the test" } else { "this behaviour" };
            lines.push(format!("{what} {}", values.join("; ")));
        }
        let (quoted, rest) = self.findings.split_at(self.findings.len().min(MAX_QUOTED));
        lines.extend(quoted.iter().map(|finding| finding.message.clone()));
        if !rest.is_empty() {
            let names = rest.iter().flat_map(|finding| &finding.tests);
            lines.push(format!("likewise {}", list(names.map(|name| format!("`{name}`")), 10)));
        }
        if !self.other_edits.is_empty() {
            let edits = self.other_edits.iter().map(|edit| edit.quoted().join(" to "));
            lines.push(format!("the edit changes {}", list(edits, 10)));
        }

        let ids = BTreeSet::from_iter(self.findings.iter().map(|finding| &finding.id));
        let id =
            if ids.len() > 1 { Some(FindingId::of(&ids)) } else { self.findings[0].id.clone() };
        let item = Finding { id, message: lines.join("\n"), ..self.findings[0].clone() };
        item.about(self.findings.iter().flat_map(|finding| &finding.tests))
    }
}
