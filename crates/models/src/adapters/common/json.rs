//! Field types for vendors' JSON, whose shape changes from one release to the next.

use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A field that takes its default if it is missing, null or of another type.
///
/// One odd field must not cost the whole event, which may be the one that reports a failure or
/// names the model that served.
#[derive(Default)]
pub(crate) struct Lenient<T>(pub(crate) T);

/// A string that is empty if it is absent.
pub(crate) type Text = Lenient<String>;
pub(crate) type Optional<T> = Lenient<Option<T>>;

impl<T> Deref for Lenient<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Serde lets a field be missing only if it is read as an option.
        let value = Option::<Value>::deserialize(input)?;
        Ok(Self(value.map(|value| parse_or_default(&value)).unwrap_or_default()))
    }
}

/// `value` as a `T`, or the default of `T` if it has another shape.
pub(crate) fn parse_or_default<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_else(|_| {
        tracing::debug!(expected = std::any::type_name::<T>(), "a vendor's JSON has another shape");
        T::default()
    })
}

/// The sum of the counts that are known, or `None` if none of them is.
pub(crate) fn sum_known(counts: &[Option<u64>]) -> Option<u64> {
    counts.iter().flatten().copied().reduce(u64::saturating_add)
}

/// A size in tokens, if `value` is a number above 0.
pub(crate) fn positive_size(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok().filter(|tokens| *tokens > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Default, Deserialize)]
    struct Sample {
        name: Text,
        count: Optional<u64>,
        missing: Text,
    }

    #[test]
    fn an_odd_or_missing_field_does_not_cost_the_others() {
        let sample: Sample = parse_or_default(&json!({"name": "a", "count": "many"}));
        assert_eq!((sample.name.as_str(), *sample.count, sample.missing.as_str()), ("a", None, ""));
    }
}
