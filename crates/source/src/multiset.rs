//! A set that counts, for finding what one list has more of than another.

use std::collections::BTreeMap;

/// Items, each with the number of times that it is present.
pub(crate) struct Multiset<T>(BTreeMap<T, usize>);

impl<T: Ord> FromIterator<T> for Multiset<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = BTreeMap::new();
        for item in items {
            *counts.entry(item).or_default() += 1;
        }
        Self(counts)
    }
}

impl<T: Ord> Multiset<T> {
    /// Removes one copy of `item`, and says whether there was one.
    pub(crate) fn remove(&mut self, item: &T) -> bool {
        match self.0.get_mut(item) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    /// The `items` that are left when each copy in this set has cancelled one equal item.
    pub(crate) fn subtract_from(mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut left = Vec::new();
        for item in items {
            if !self.remove(&item) {
                left.push(item);
            }
        }
        left
    }
}
