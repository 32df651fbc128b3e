//! Picks the inputs on which two solutions really disagree.

use std::collections::BTreeSet;

use countersign_runners::calls::Value;

use super::Compared;

/// The inputs on which the candidate and the rival disagree, with the smallest first.
///
/// It is `None` if the two functions cannot be compared: the rival's cannot take the tests' own
/// inputs, as happens if it has other parameters or its objects have other fields.
pub(crate) fn disagreements<'a>(compared: &'a [Compared<'a>]) -> Option<Vec<&'a Compared<'a>>> {
    let mut own = compared.iter().filter(|each| each.is_own);
    if !own.any(|each| each.other.raised.is_none() || !each.differs()) {
        return None;
    }
    let candidates_errors =
        BTreeSet::from_iter(compared.iter().flat_map(|each| &each.candidate.raised));
    let mut different = Vec::new();
    for each in compared.iter().filter(|each| each.differs()) {
        let counts = match (&each.candidate.raised, &each.other.raised) {
            // Two errors are the same refusal, whatever their classes.
            (Some(_), Some(_)) => false,
            // If only the rival ever refuses inputs in this way, this one is likely not a valid input.
            (None, Some(error)) => each.is_own || candidates_errors.contains(error),
            _ => true,
        };
        if counts {
            different.push(each);
        }
    }
    different.sort_by_key(|each| {
        let one_raises = each.candidate.raised.is_some() || each.other.raised.is_some();
        let size: usize = each.input.arguments.iter().map(|(_, value)| size_of(value)).sum();
        (one_raises, size)
    });
    Some(different)
}

/// A measure by which a simpler input is smaller.
fn size_of(value: &Value) -> usize {
    let own = match value {
        Value::Text(text) => text.len(),
        _ => value.number().map_or(0, |number| number.to_string().len()),
    };
    1 + own + value.parts().into_iter().map(size_of).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nearby::test_support::Results;

    /// The inputs of the disagreements. The first row is the test's own input.
    fn check(rows: &[(i64, &str, &str)]) -> Option<Vec<i64>> {
        let results = Results::new(rows);
        let compared = results.compared();
        Some(disagreements(&compared)?.into_iter().map(Results::input_of).collect())
    }

    #[test]
    fn the_smallest_input_with_two_results_comes_first() {
        let rows = [(5, "1", "1"), (500, "1", "2"), (6, "Error", "2"), (50, "1", "2")];
        assert_eq!(check(&rows).unwrap(), [50, 500, 6]);
    }

    #[test]
    fn a_refusal_by_the_rival_counts_only_if_the_change_refuses_in_that_way_too() {
        assert_eq!(
            check(&[(5, "1", "1"), (0, "0", "ValueError"), (-1, "KeyError", "ValueError")])
                .unwrap(),
            [0; 0]
        );
        assert_eq!(
            check(&[(5, "1", "1"), (0, "0", "ValueError"), (-1, "ValueError", "ValueError")])
                .unwrap(),
            [0]
        );
    }

    #[test]
    fn a_rival_that_cannot_take_the_tests_inputs_is_not_compared() {
        assert_eq!(check(&[(5, "1", "TypeError"), (6, "1", "2")]), None);
    }
}
