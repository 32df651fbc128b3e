//! Pages for the renderers' tests.

use crate::chart::{JobSpans, Plot, Span, Spread, Timeline, TimelineMark};
use crate::diff::{AnnotatedFile, AnnotatedLine, Comment};
use crate::page::{Block, Facts, Page, PathStep, Table};
use crate::tone::Tone;

const MARKUP: &str =
    "1. </pre><script>x</script> [a](http://b) ![c](d) @all | \u{1b}[2J\u{202e}\n```\nPASS\n# <h1>";

pub(crate) fn page_of(blocks: impl IntoIterator<Item = Block>) -> Page {
    Page {
        status: "PASS".into(),
        tone: Tone::Good,
        title: "Title".into(),
        subject: "run 1".into(),
        blocks: blocks.into_iter().collect(),
    }
}

/// A page with a block of every kind, in which every string is markup.
pub(crate) fn page_with_markup_everywhere() -> Page {
    let text = || MARKUP.to_owned();
    let tone = Tone::Bad;
    let mut facts = Facts::default();
    facts.add(text(), text());
    let mut table = Table::new(&["Column"]);
    table.add(tone, [text()]);
    let comments = || vec![Comment { tone, path: text(), line: None, text: text() }];
    let line =
        AnnotatedLine { old_number: None, new_number: Some(1), text: text(), comments: comments() };
    let file =
        AnnotatedFile { path: text(), comments: comments(), lines: vec![line], lines_left_out: 0 };
    let spans = vec![Span { start: 0.0, secs: 1.0, succeeded: false }];
    let mut spread = Spread::default();
    spread.add(1.0);
    let blocks = [
        Block::Text(text()),
        Block::Facts(facts),
        Block::List(vec![text()]),
        Block::Table(table),
        Block::Log(text()),
        Block::Path(vec![PathStep { tone, node: text(), outcome: text() }]),
        Block::Diff(vec![file]),
        Block::Image { caption: text(), media_type: "image/png".into(), bytes: vec![0] },
        Block::Timeline(Timeline {
            total_secs: 1.0,
            jobs: vec![JobSpans { job: text(), spans }],
            actions: vec![TimelineMark { at: 0.5, label: text() }],
        }),
        Block::Plot(Plot { title: text(), variants: vec![(text(), spread)] }),
    ];
    let blocks = vec![Block::section(text(), [Block::details(tone, text(), blocks)])];
    Page { status: text(), tone, title: text(), subject: text(), blocks }
}
