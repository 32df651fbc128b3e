//! Pairs the reported tests that are gone with those that are new.

use std::collections::{BTreeMap, VecDeque};

use countersign_runners::{TestId, TestResults};
use countersign_source::{Fate, Pairing, Test};

/// Finds written tests by the names that runners report.
pub(crate) struct Index<'a> {
    by_name: BTreeMap<&'a str, Vec<(usize, &'a Test<'a>)>>,
    /// Their titles have placeholders.
    templates: Vec<(usize, &'a Test<'a>)>,
}

impl<'a> Index<'a> {
    pub(crate) fn of(tests: impl IntoIterator<Item = (usize, &'a Test<'a>)>) -> Self {
        let mut index = Self { by_name: BTreeMap::new(), templates: Vec::new() };
        for (number, test) in tests {
            let place = if test.is_template() {
                &mut index.templates
            } else {
                index.by_name.entry(&test.name).or_default()
            };
            place.push((number, test));
        }
        index
    }

    /// The number of the test that is reported as `id`.
    pub(crate) fn find(&self, results: &TestResults, id: &TestId) -> Option<usize> {
        let (name, file) =
            (results.leaf(id), results.tests.get(id).and_then(|result| result.file.as_deref()));
        let fits = |(_, test): &&(usize, &Test)| {
            // A file of another kind was compiled from the test's.
            let file = file.filter(|file| file.extension() == test.path().extension());
            file.is_none_or(|file| file == test.path()) && test.is_called(name)
        };
        let found = self
            .by_name
            .get(name)
            .into_iter()
            .flatten()
            .chain(self.templates.iter().rev())
            .filter(fits);
        found
            .min_by_key(|(_, test)| !test.groups.iter().all(|group| id.name.contains(group)))
            .map(|(number, _)| *number)
    }
}

/// What a lost test and its successor have in common.
#[derive(Clone, Copy)]
enum Sign {
    Name,
    OwnNameAndCase,
    Function,
    SourceAndCase,
    Source,
    /// For a name that holds a time or a random value, in a file that has not changed.
    Line,
}

/// Each of `lost` comes with the results that know it. Successors are taken out of `gained`. A test
/// that has none of its own, but whose values live on, is paired with itself.
pub(crate) fn pair(
    lost: &[(&TestId, &TestResults)],
    gained: &mut Vec<TestId>,
    head: &TestResults,
    pairing: &Pairing,
    are_tests_unchanged: bool,
) -> BTreeMap<TestId, TestId> {
    let old = Index::of(pairing.old.iter().map(|(test, _)| test).enumerate());
    let new = Index::of(pairing.new.iter().enumerate());
    let fate = |id, results| old.find(results, id).map(|number| pairing.old[number].1);
    let key = |sign, id: &TestId, results: &TestResults, source: Option<usize>| {
        let (scope, function) = (&id.scope, results.function(id));
        let case = id.name.get(function.len()..).unwrap_or_default();
        Some(match sign {
            Sign::Name => id.name.clone(),
            Sign::OwnNameAndCase => format!("{}{case}", results.leaf(id)),
            Sign::Function => format!("{scope}\t{function}"),
            Sign::SourceAndCase => format!("{}\t{case}", source?),
            Sign::Source => source?.to_string(),
            Sign::Line => {
                format!("{scope}\t{}", results.tests.get(id)?.line.filter(|_| are_tests_unchanged)?)
            }
        })
    };

    let mut pairs = BTreeMap::new();
    let mut free: BTreeMap<&TestId, Option<usize>> =
        gained.iter().map(|id| (id, new.find(head, id))).collect();
    let fates: Vec<Option<Fate>> = lost.iter().map(|(id, results)| fate(id, results)).collect();
    for sign in [
        Sign::Name,
        Sign::OwnNameAndCase,
        Sign::Function,
        Sign::SourceAndCase,
        Sign::Source,
        Sign::Line,
    ] {
        let mut waiting: BTreeMap<String, VecDeque<&TestId>> = BTreeMap::new();
        for (id, key) in
            free.iter().filter_map(|(id, source)| Some((*id, key(sign, id, head, *source)?)))
        {
            waiting.entry(key).or_default().push_back(id);
        }
        for ((id, results), fate) in lost.iter().zip(&fates) {
            let source = if let Some(Fate::Kept(number)) = fate { Some(*number) } else { None };
            let key = key(sign, id, results, source).filter(|_| !pairs.contains_key(*id));
            if let Some(successor) = key.and_then(|key| waiting.get_mut(&key)?.pop_front()) {
                free.remove(successor);
                pairs.insert((*id).clone(), successor.clone());
            }
        }
    }
    *gained = free.into_keys().cloned().collect();
    for ((id, _), _) in lost.iter().zip(fates).filter(|(_, fate)| *fate == Some(Fate::Absorbed)) {
        pairs.entry((*id).clone()).or_insert_with(|| (*id).clone());
    }
    pairs
}
