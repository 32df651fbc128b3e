//! Renders a page as one HTML file. It has no script, and its content policy lets it load nothing.
//!
//! `maud` escapes markup. Characters that would reorder what is shown are spelt out before that.

mod charts;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::diff::{AnnotatedFile, AnnotatedLine, Comment};
use crate::page::{Block, MARKER, Page, Table};
use crate::text::printable_lines as text;
use crate::tone::Tone;

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    base-uri 'none'; form-action 'none'";

pub fn render(page: &Page) -> String {
    let markup = html! {
        (DOCTYPE) (PreEscaped(MARKER))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(&page.status)) ": " (text(&page.title)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header.(class(page.tone)) {
                    p.status { (text(&page.status)) }
                    h1 { (text(&page.title)) }
                    p.subject { "Countersign · " (text(&page.subject)) }
                }
                (render_blocks(&page.blocks))
            }
        }
    };
    markup.into_string()
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Warning => "doubt",
        Tone::Bad => "bad",
    }
}

fn render_blocks(blocks: &[Block]) -> Markup {
    html! { @for block in blocks { @if !block.is_empty() { (render_block(block)) } } }
}

fn render_block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Section { title, blocks } => section {
                h2 { (text(title)) }
                (render_blocks(blocks))
            },
            Block::Details { tone, summary, blocks } => details open[*tone == Tone::Bad] {
                summary.(class(*tone)) { (text(summary)) }
                (render_blocks(blocks))
            },
            Block::Text(paragraph) => p { (text(paragraph)) },
            Block::Facts(facts) => dl {
                @for fact in facts.iter() { dt { (text(&fact.label)) } dd { (text(&fact.text)) } }
            },
            Block::List(items) => ul { @for item in items { li { (text(item)) } } },
            Block::Table(table) => (render_table(table)),
            Block::Log(log) => pre { (text(log)) },
            Block::Path(steps) => ol.path {
                @for step in steps {
                    li.(class(step.tone)) { b { (text(&step.node)) } " " (text(&step.outcome)) }
                }
            },
            Block::Diff(files) => @for file in files { (render_file(file)) },
            Block::Image { caption, media_type, bytes } => figure {
                img alt=(text(caption))
                    src={ "data:" (media_type) ";base64," (BASE64_STANDARD.encode(bytes)) };
                figcaption { (text(caption)) }
            },
            Block::Timeline(timeline) => (charts::timeline(timeline)),
            Block::Plot(plot) => (charts::plot(plot)),
        }
    }
}

/// Each cell carries its column's name, which the style sheet shows on a narrow screen.
fn render_table(table: &Table) -> Markup {
    html! {
        table.rows {
            thead { tr { @for column in table.columns { th { (column) } } } }
            tbody {
                @for row in &table.rows {
                    tr.(class(row.tone)) {
                        @for (cell, column) in row.cells.iter().zip(table.columns) {
                            td data-name=(column) { (text(cell)) }
                        }
                    }
                }
            }
        }
    }
}

fn render_file(file: &AnnotatedFile) -> Markup {
    html! {
        details.file open[!file.lines.is_empty()] {
            summary { (text(&file.path)) }
            table.diff {
                colgroup { col.number; col.number; col; }
                (render_comments(&file.comments))
                @for line in &file.lines {
                    tr.(line_class(line)) {
                        @for number in [line.old_number, line.new_number] {
                            th { @if let Some(number) = number { (number) } }
                        }
                        td { (text(&line.text)) }
                    }
                    (render_comments(&line.comments))
                }
            }
            @if file.lines_left_out > 0 {
                p { (file.lines_left_out) " more lines are in the run's change.diff." }
            }
        }
    }
}

fn line_class(line: &AnnotatedLine) -> &'static str {
    match (line.old_number, line.new_number) {
        (None, Some(_)) => "added",
        (Some(_), None) => "removed",
        (Some(_), Some(_)) => "same",
        (None, None) => "hunk",
    }
}

fn render_comments(comments: &[Comment]) -> Markup {
    html! {
        @for comment in comments {
            tr { td colspan="3" { div.remark.(class(comment.tone)) { (text(&comment.text)) } } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_pages::{page_of, page_with_markup_everywhere};

    #[test]
    fn text_cannot_become_markup() {
        let html = render(&page_with_markup_everywhere());
        assert!(html.contains("&lt;script&gt;"));
        for forbidden in ["<script", "\u{1b}", "\u{202e}"] {
            assert!(!html.contains(forbidden), "{forbidden:?} in {html}");
        }
    }

    #[test]
    fn empty_sections_are_left_out_and_only_bad_details_start_open() {
        let html = render(&page_of([
            Block::section("Nothing", [Block::List(Vec::new())]),
            Block::details(Tone::Good, "fine", []),
            Block::details(Tone::Bad, "broken", []),
        ]));
        assert!(!html.contains("Nothing"));
        assert!(html.contains(r#"<details><summary class="good">fine"#));
        assert!(html.contains(r#"<details open><summary class="bad">broken"#));
    }
}
