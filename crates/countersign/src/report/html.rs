//! A page as one HTML file. It has no script, and its policy lets it load nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use countersign_core::text::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::diff::{FileDiff, Remark};
use super::{Block, MARK, Page, Tone};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/// Characters that would reorder what is shown are spelt out. `maud` escapes the rest.
pub(super) fn text(text: &str) -> String {
    printable(&text.replace("\r\n", "\n"))
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Warning => "doubt",
        Tone::Bad => "bad",
    }
}

pub(crate) fn render(page: &Page) -> String {
    let markup = html! {
        (DOCTYPE) (PreEscaped(MARK))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.status) ": " (text(&page.title)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header.(class(page.tone)) {
                    p.status { (page.status) }
                    h1 { (text(&page.title)) }
                    p.subject { "Countersign · " (page.subject) }
                }
                (blocks(&page.blocks))
            }
        }
    };
    markup.into_string()
}

fn blocks(all: &[Block]) -> Markup {
    html! { @for each in all.iter().filter(|it| !it.is_empty()) { (block(each)) } }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Section(title, within) => section { h2 { (text(title)) } (blocks(within)) },
            Block::Fold(tone, summary, within) => details open[*tone == Tone::Bad] {
                summary.(class(*tone)) { (text(summary)) }
                (blocks(within))
            },
            Block::Text(words) => p { (text(words)) },
            Block::Facts(facts) => dl { @for (label, words) in facts { dt { (text(label)) } dd { (text(words)) } } },
            Block::List(items) => ul { @for item in items { li { (text(item)) } } },
            Block::Table(head, rows) => table.rows {
                thead { tr { @for name in *head { th { (name) } } } }
                tbody { @for (tone, cells) in rows {
                    tr.(class(*tone)) { @for (cell, name) in cells.iter().zip(*head) { td data-name=(name) { (text(cell)) } } }
                } }
            },
            Block::Log(log) => pre { (text(log)) },
            Block::Path(steps) => ol.path { @for (tone, step, outcome) in steps {
                li.(class(*tone)) { b { (text(step)) } " " (outcome) }
            } },
            Block::Diff(files) => @for file in files { (diff(file)) },
            Block::Image { caption, media_type, bytes } => figure {
                img alt=(text(caption)) src={ "data:" (media_type) ";base64," (BASE64_STANDARD.encode(bytes)) };
                figcaption { (text(caption)) }
            },
            Block::Timeline(timeline) => (timeline.html()),
            Block::Plot(plot) => (plot.html()),
        }
    }
}

fn diff(file: &FileDiff) -> Markup {
    let remarks = |all: &[Remark]| {
        html! {
            @for remark in all { tr { td colspan="3" { div.remark.(class(remark.tone)) { (text(&remark.text)) } } } }
        }
    };
    html! {
        details.file open[!file.lines.is_empty()] {
            summary { (text(&file.path)) }
            table.diff {
                colgroup { col.number; col.number; col; }
                (remarks(&file.remarks))
                @for line in &file.lines {
                    tr.(match line.numbers { [None, Some(_)] => "added", [Some(_), None] => "removed", [None, None] => "hunk", _ => "same" }) {
                        @for number in line.numbers { th { @if let Some(number) = number { (number) } } }
                        td { (text(&line.text)) }
                    }
                    (remarks(&line.remarks))
                }
            }
            @if file.left_out > 0 { p { (file.left_out) " more lines are in the run's change.diff." } }
        }
    }
}
