//! Picks the inputs on which two solutions really disagree.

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
    // Two errors are the same refusal, whatever their classes.
    let both_raise =
        |each: &Compared| each.candidate.raised.is_some() && each.other.raised.is_some();
    let mut different =
        Vec::from_iter(compared.iter().filter(|each| each.differs() && !both_raise(each)));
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
