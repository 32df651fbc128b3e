//! The section with which the page of a run or a check begins: what the tests have shown.

use countersign_core::proof::{AcceptanceOutcome, Proof, line_ranges};
use countersign_core::text::{in_words, list};
use countersign_report::{Block, Table, Tone};

const MAX_LISTED: usize = 200;
/// The sentences of a proof name this many fixed tests, and as many ranges of lines or more.
const NAMED_IN_SENTENCES: usize = 3;

pub(super) fn section(proof: Option<&Proof>) -> Block {
    let Some(proof) = proof else { return Block::section("Proof", Vec::new()) };
    let mut blocks = vec![Block::List(proof.in_words())];
    for (title, items) in [
        ("All fixed tests", proof.fixed_tests.clone()),
        ("All lines that no test ran", line_ranges(&proof.lines_not_run)),
    ] {
        if items.len() > NAMED_IN_SENTENCES {
            blocks.push(Block::details(Tone::Plain, title, [Block::Text(list(items, MAX_LISTED))]));
        }
    }
    let mut table = Table::new(&["Result", "Acceptance test", "On the base"]);
    for result in &proof.acceptance_tests {
        let tone = match result.outcome {
            AcceptanceOutcome::Passed => Tone::Good,
            AcceptanceOutcome::Failed => Tone::Bad,
            AcceptanceOutcome::Withdrawn | AcceptanceOutcome::NotRun => Tone::Warning,
        };
        let on_base = if result.fails_on_base { "fails" } else { "passes" };
        table.add(tone, [in_words(&result.outcome), result.test.clone(), on_base.to_owned()]);
    }
    blocks.extend(table.truncated(MAX_LISTED, "in the JSON result"));
    Block::section("Proof", blocks)
}
