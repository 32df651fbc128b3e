//! Helpers for the tests of each language.

use crate::assertion::AssertionStrength;
use crate::inject::with_injected_failures;
use crate::languages::parse_source;
use crate::swap_tests::swap_tests;
use crate::syntax::SourceFile;

fn parse(path: &str, text: &str) -> SourceFile {
    parse_source(path.as_ref(), text.as_bytes()).unwrap()
}

/// Checks the tests that are found in `text`. Each is described as `group/name`, its marks in
/// brackets, and the strengths of its assertions: `Cart/test_sum [disabled]: exact, loose
/// swallowed`.
#[track_caller]
pub(crate) fn check(path: &str, text: &str, expected: &[&str]) {
    let file = parse(path, text);
    let mut found = Vec::new();
    for test in file.tests() {
        let mut description: String = test.groups.iter().map(|name| format!("{name}/")).collect();
        description += &test.name;
        if test.is_inverted() {
            description += " [inverted]";
        } else if test.is_disabled() {
            description += " [disabled]";
        }
        if !test.can_take_injection() {
            description += " [no injection]";
        }
        for (index, assertion) in test.assertions.iter().enumerate() {
            description += if index == 0 { ": " } else { ", " };
            description += match assertion.strength {
                AssertionStrength::Vacuous => "vacuous",
                AssertionStrength::Loose => "loose",
                AssertionStrength::Near(_) => "near",
                AssertionStrength::Exact => "exact",
            };
            if assertion.is_swallowed {
                description += " swallowed";
            }
        }
        found.push(description);
    }
    assert_eq!(found, expected);
}

/// `text` with a failure that compares 1007 with 1008 in its first test.
pub(crate) fn injected(path: &str, text: &str) -> String {
    let file = parse(path, text);
    with_injected_failures(&file, &[&file.tests()[0]], 7)
}

/// `product` with the tests of `donor`, on one line.
pub(crate) fn swapped(path: &str, product: &str, donor: &str) -> Option<String> {
    let text = swap_tests(path.as_ref(), product.as_bytes(), donor.as_bytes())?;
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}
