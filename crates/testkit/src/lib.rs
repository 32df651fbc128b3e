//! Seeded cases for the property tests, and for fuzzing the parsers. `COUNTERSIGN_TEST_SEED`
//! chooses others, and `COUNTERSIGN_TEST_TIMES` multiplies their number.

pub use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
pub use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// What tends to break a parser, whatever it reads.
const AWKWARD: [&str; 16] = [
    "\n",
    "\r\n",
    "\r",
    " ",
    "\t",
    "\0",
    "\u{feff}",
    "é",
    "İ",
    "🔒",
    "\"",
    "\\",
    "-1",
    "4294967296",
    "18446744073709551615",
    "1e999",
];

/// A number from the environment.
pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect(name))
}

/// Panics with the smallest case that it finds for which `test` panics.
pub fn check<S: Strategy>(cases: u64, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: (cases * setting("COUNTERSIGN_TEST_TIMES", 1)).try_into().expect("fewer cases"),
        rng_seed: RngSeed::Fixed(setting("COUNTERSIGN_TEST_SEED", 1)),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |case| {
        test(case);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{:.3000}", failure.to_string()));
}

/// One of `samples` after a few edits, which can also put in the format's own `words`.
pub fn mangled(
    samples: &[impl ToString],
    words: &[&'static str],
) -> impl Strategy<Value = String> + 'static {
    let samples: Vec<String> = samples.iter().map(ToString::to_string).collect();
    let edit = (0..40u8, any::<[Index; 2]>(), 1..12usize, select([words, &AWKWARD].concat()));
    (select(samples.clone()), vec(edit, 0..6)).prop_map(move |(sample, edits)| {
        edits.into_iter().fold(sample, |mut text, (kind, [place, other], length, word)| {
            let at = text.floor_char_boundary(place.index(text.len() + 1));
            let near = text.ceil_char_boundary(at + length);
            let line = text[..at].rfind('\n').map_or(0, |end| end + 1);
            match kind {
                0..8 => text.replace_range(at..near, ""),
                8..16 => text.insert_str(at, word),
                16..22 => text.replace_range(at..near, word),
                22..28 => text.insert_str(line, word),
                28..32 => text.insert_str(line, other.get::<String>(&samples)),
                32..36 => text.insert_str(at, other.get::<String>(&samples)),
                36..39 => text.truncate(at),
                _ => text.insert_str(at, &word.repeat(other.index(300))),
            }
            text
        })
    })
}
