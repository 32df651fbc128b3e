//! Renders a page as plain lines for a terminal.
//!
//! Other people's text either stays on one line or is indented, so that it cannot pose as a line
//! of ours.

use crate::diff::{AnnotatedFile, Comment};
use crate::page::{Block, Facts, Page};
use crate::text::{figure, one_line, printable_lines};

pub fn render(page: &Page) -> String {
    let mut out = heading(&page.title);
    out += &item(&format!("{}: {}", page.status, page.subject));
    write_blocks(&mut out, &page.blocks);
    out
}

/// Indents every line of a text but the first.
pub fn indented(text: &str, columns: usize) -> String {
    text.trim_end().replace('\n', &format!("\n{:columns$}", ""))
}

/// A labelled line of a command's summary, with the line break before it.
pub fn row(label: &str, text: &str) -> String {
    format!("\n  {label:<11} {}", indented(text, 14))
}

/// A [`row`] for each fact.
pub fn rows(facts: &Facts) -> String {
    facts.iter().map(|fact| row(&fact.label, &fact.text)).collect()
}

fn heading(title: &str) -> String {
    let title = one_line(title);
    format!("\n{title}\n{}\n", "-".repeat(title.chars().count()))
}

fn item(text: &str) -> String {
    format!("    {}\n", one_line(text))
}

/// Quotes code or a log, with its lines and spacing kept.
fn verbatim(text: &str) -> String {
    printable_lines(text).lines().map(|line| format!("    | {line}\n")).collect()
}

fn write_blocks(out: &mut String, blocks: &[Block]) {
    for block in blocks {
        if !block.is_empty() {
            write_block(out, block);
        }
    }
}

fn write_block(out: &mut String, block: &Block) {
    match block {
        Block::Section { title, blocks } => {
            *out += &heading(title);
            write_blocks(out, blocks);
        }
        Block::Details { summary, blocks, .. } => {
            *out += &format!("\n{}\n", one_line(summary));
            write_blocks(out, blocks);
        }
        Block::Text(text) | Block::Image { caption: text, .. } => *out += &item(text),
        Block::Facts(facts) => {
            out.extend(facts.iter().map(|fact| item(&format!("{}: {}", fact.label, fact.text))));
        }
        Block::List(items) => out.extend(items.iter().map(|text| item(text))),
        Block::Table(table) => {
            *out += &item(&table.columns.join(" | "));
            out.extend(table.rows.iter().map(|row| item(&row.cells.join(" | "))));
        }
        Block::Log(log) => *out += &verbatim(log),
        Block::Path(steps) => {
            out.extend(steps.iter().map(|step| item(&format!("{} {}", step.node, step.outcome))));
        }
        Block::Diff(files) => out.extend(files.iter().map(file)),
        Block::Timeline(_) => *out += &item("It is drawn in the HTML report."),
        Block::Plot(plot) => {
            *out += &item(&plot.title);
            for (variant, spread) in &plot.variants {
                let mean = figure(spread.mean);
                *out += &item(&format!("{variant}: {mean} over {} shards", spread.count));
            }
        }
    }
}

fn file(file: &AnnotatedFile) -> String {
    let comments = |comments: &[Comment]| -> String {
        comments.iter().map(|comment| item(&comment.text)).collect()
    };
    let mut text = item(&file.path) + &comments(&file.comments);
    for line in &file.lines {
        text += &verbatim(&line.text);
        text += &comments(&line.comments);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_pages::{page_of, page_with_markup_everywhere};
    use crate::tone::Tone;

    #[test]
    fn text_cannot_control_the_terminal_or_start_a_line() {
        let text = render(&page_with_markup_everywhere());
        assert!(text.contains("<script>"));
        assert!(!text.contains(['\u{1b}', '\u{202e}']));
        assert!(!text.contains("\nPASS"), "{text}");
    }

    #[test]
    fn sections_are_underlined_and_empty_ones_are_left_out() {
        let mut facts = Facts::default();
        facts.add("why", "two\nlines");
        facts.add("empty", "");
        let page = page_of([
            Block::section("Found", [Block::details(Tone::Bad, "f1", [Block::Facts(facts)])]),
            Block::section("Nothing", []),
        ]);
        assert_eq!(
            render(&page),
            "\nTitle\n-----\n    PASS: run 1\n\nFound\n-----\n\nf1\n    why: two lines\n"
        );
    }
}
