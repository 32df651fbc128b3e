//! Finds the source of a reported test among some parsed tests, by its name.

use std::collections::BTreeMap;

use countersign_runners::{TestId, TestResults};
use countersign_source::SourceTest;

/// Some tests as they are written in the source, indexed by name. Each keeps its position in the
/// list that the index was made from.
pub(crate) struct WrittenTests<'a> {
    by_name: BTreeMap<&'a str, Vec<(usize, &'a SourceTest<'a>)>>,
    /// The tests whose titles have placeholders, and so match many reported names.
    templates: Vec<(usize, &'a SourceTest<'a>)>,
}

impl<'a> WrittenTests<'a> {
    pub(crate) fn new(tests: impl IntoIterator<Item = &'a SourceTest<'a>>) -> Self {
        let mut index = Self { by_name: BTreeMap::new(), templates: Vec::new() };
        for (position, test) in tests.into_iter().enumerate() {
            if test.is_template() {
                index.templates.push((position, test));
            } else {
                index.by_name.entry(&test.name).or_default().push((position, test));
            }
        }
        index
    }

    /// The position of the test that `results` report as `id`. Of several with its name, one that
    /// is also in the reported groups is preferred.
    pub(crate) fn find(&self, results: &TestResults, id: &TestId) -> Option<usize> {
        let name = results.leaf(id);
        let reported_file = results.tests.get(id).and_then(|result| result.file.as_deref());
        let with_name = self.by_name.get(name).into_iter().flatten();

        let mut first_match = None;
        for (position, test) in with_name.chain(self.templates.iter().rev()) {
            // A reported file with another ending was compiled from the test's, as from TypeScript.
            let is_in_other_file = reported_file.is_some_and(|file| {
                file.extension() == test.path().extension() && file != test.path()
            });
            if is_in_other_file || !test.is_called(name) {
                continue;
            }
            if test.groups.iter().all(|group| id.name.contains(group)) {
                return Some(*position);
            }
            first_match = first_match.or(Some(*position));
        }
        first_match
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use countersign_source::parse_source;

    use super::*;
    use crate::test_support::{suite, test_id};

    #[test]
    fn a_test_is_found_only_under_its_own_name_in_its_own_file_or_one_compiled_from_it() {
        let text = "test('adds', () => {}); test.each([1])('takes %i', () => {});";
        let file = parse_source(Path::new("a.test.ts"), text.as_bytes()).unwrap();
        let written = file.tests();
        let index = WrittenTests::new(&written);
        for (reported, expected) in [
            ("a.test.ts@adds", Some(0)),
            ("a.test.js@adds", Some(0)),
            ("b.test.ts@adds", None),
            ("a.test.ts@other", None),
        ] {
            let results = suite(&format!("jest {reported}=ok")).results;
            assert_eq!(index.find(&results, &test_id(reported)), expected, "{reported}");
        }
    }
}
