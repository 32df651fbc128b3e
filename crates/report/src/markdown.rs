//! Renders a page as Markdown.

use countersign_core::text::{excerpt, fenced, shorten};

use crate::chart::Plot;
use crate::diff::{AnnotatedFile, Comment};
use crate::page::{Block, Fact, MARKER, Page, PathStep, Table};
use crate::text::{figure, one_line, printable_lines};
use crate::tone::Tone;

/// The size at which a pull request's report stops. GitHub takes 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_TEXT_BYTES: usize = 600;
const MAX_LOG_BYTES: usize = 3000;
/// With less room than this left, a pull request gets only the summary of a details block.
const ROOM_FOR_DETAILS: usize = 4000;
/// An invisible character. It keeps a code host from seeing a link, a mention or a list.
const WORD_JOINER: char = '\u{2060}';

/// Where the Markdown will be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// In the body of a pull request, so it is limited in size and its details are collapsed.
    PullRequest,
    /// As a file, so nothing is shortened and it holds no HTML. This layout has no [`MARKER`]:
    /// a record's own `report.md` is signed, and `report --out` must not take it for replaceable.
    Document,
}

pub fn render(page: &Page, layout: Layout) -> String {
    let mut writer = Writer { layout, out: String::new(), parts_left_out: 0 };
    let status = writer.inline(&page.status);
    let title = writer.inline(&page.title);
    let subject = writer.inline(&page.subject);
    writer.push(&match layout {
        Layout::PullRequest => {
            format!("{MARKER}\n## {status}: {title}\n\nCountersign, {subject}\n\n")
        }
        Layout::Document => format!("# {title}\n\n**{status}**: {subject}\n\n"),
    });
    writer.write_blocks(&page.blocks);
    if writer.parts_left_out > 0 {
        writer.out += &format!(
            "**{} parts were too long, and are left out.** `countersign report` has them.\n",
            writer.parts_left_out
        );
    }
    writer.out
}

/// Puts text on one line, with a backslash before each character that Markdown reads as markup.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text).chars() {
        if "\\`*_[]<>&|~$#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn code_block(language: &str, contents: &str) -> String {
    fenced(&printable_lines(contents)).replacen('\n', &format!("{language}\n"), 1) + "\n\n"
}

/// The Markdown that has been written so far.
struct Writer {
    layout: Layout,
    out: String,
    parts_left_out: usize,
}

impl Writer {
    fn has_room_for(&self, bytes: usize) -> bool {
        self.layout == Layout::Document || self.out.len() + bytes <= MAX_BYTES
    }

    /// Adds a part whole or not at all, so that no code block is left open.
    fn push(&mut self, part: &str) {
        if self.has_room_for(part.len()) {
            self.out += part;
        } else {
            self.parts_left_out += 1;
        }
    }

    /// Escapes text for the middle of a line, so that it makes no markup, mention or link.
    fn inline(&self, text: &str) -> String {
        let escaped = match self.layout {
            Layout::PullRequest => escape(&shorten(text, MAX_TEXT_BYTES)),
            Layout::Document => escape(text),
        };
        escaped
            .replace('@', &format!("@{WORD_JOINER}"))
            .replace("://", &format!(":{WORD_JOINER}//"))
            .replace("www.", &format!("www{WORD_JOINER}."))
    }

    /// Escapes text for the start of a line, where it could also begin a list or a rule.
    fn line_start(&self, text: &str) -> String {
        let line = self.inline(text);
        if line.starts_with(|first: char| first.is_ascii_digit() || "-+=".contains(first)) {
            format!("{WORD_JOINER}{line}")
        } else {
            line
        }
    }

    fn write_blocks(&mut self, blocks: &[Block]) {
        for block in blocks {
            if !block.is_empty() {
                self.write_block(block);
            }
        }
    }

    fn write_block(&mut self, block: &Block) {
        match block {
            Block::Section { title, blocks } => {
                let level = if self.layout == Layout::Document { "##" } else { "###" };
                self.push(&format!("{level} {}\n\n", self.inline(title)));
                self.write_blocks(blocks);
            }
            Block::Details { tone, summary, blocks } => self.write_details(*tone, summary, blocks),
            Block::Text(text) => self.push(&format!("{}\n\n", self.line_start(text))),
            Block::Facts(facts) => {
                let lines: String = facts.iter().map(|fact| self.fact(fact)).collect();
                self.push(&format!("{lines}\n"));
            }
            Block::List(items) => {
                let lines: String = items.iter().map(|item| self.list_item(item)).collect();
                self.push(&format!("{lines}\n"));
            }
            Block::Table(table) => self.push(&self.table(table)),
            Block::Log(log) if self.layout == Layout::Document => self.push(&code_block("", log)),
            Block::Log(log) => self.push(&code_block("", &excerpt(log, MAX_LOG_BYTES))),
            Block::Path(steps) => self.push(&self.path(steps)),
            Block::Diff(files) => {
                for file in files {
                    self.push(&self.file(file));
                }
            }
            Block::Image { caption, .. } => self.push(&format!("{}\n", self.list_item(caption))),
            Block::Timeline(_) => self.push("It is drawn in the HTML report.\n\n"),
            Block::Plot(plot) => self.push(&self.plot(plot)),
        }
    }

    fn write_details(&mut self, tone: Tone, summary: &str, blocks: &[Block]) {
        if self.layout == Layout::Document {
            self.push(&format!("### {}\n\n", self.inline(summary)));
            self.write_blocks(blocks);
        } else if self.has_room_for(ROOM_FOR_DETAILS) {
            let open = if tone == Tone::Bad { " open" } else { "" };
            let summary = self.line_start(summary);
            self.out += &format!("<details{open}><summary>\n\n{summary}\n\n</summary>\n\n");
            self.write_blocks(blocks);
            self.out += "</details>\n\n";
        } else {
            self.push(&format!("**{}** …\n\n", self.inline(summary)));
        }
    }

    fn fact(&self, fact: &Fact) -> String {
        let text = self.inline(&fact.text);
        match self.layout {
            Layout::PullRequest => format!("- **{}:** {text}\n", self.inline(&fact.label)),
            Layout::Document => format!("- {}: {text}\n", self.line_start(&fact.label)),
        }
    }

    fn list_item(&self, text: &str) -> String {
        format!("- {}\n", self.line_start(text))
    }

    fn table(&self, table: &Table) -> String {
        let rule = "---|".repeat(table.columns.len());
        let mut text = format!("| {} |\n|{rule}\n", table.columns.join(" | "));
        for row in &table.rows {
            let cells: Vec<String> = row.cells.iter().map(|cell| self.inline(cell)).collect();
            text += &format!("| {} |\n", cells.join(" | "));
        }
        text + "\n"
    }

    fn path(&self, steps: &[PathStep]) -> String {
        let steps: Vec<String> = steps
            .iter()
            .map(|step| format!("**{}** {}", self.inline(&step.node), self.inline(&step.outcome)))
            .collect();
        steps.join(" → ") + "\n\n"
    }

    /// A comment ends the code block, so that it stands under its line.
    fn file(&self, file: &AnnotatedFile) -> String {
        let mut text =
            format!("**{}**\n\n{}", self.inline(&file.path), self.quotes(&file.comments));
        for lines in file.lines.split_inclusive(|line| !line.comments.is_empty()) {
            let code: String = lines.iter().map(|line| format!("{}\n", line.text)).collect();
            text += &code_block("diff", &code);
            if let Some(last) = lines.last() {
                text += &self.quotes(&last.comments);
            }
        }
        text
    }

    fn quotes(&self, comments: &[Comment]) -> String {
        comments.iter().map(|comment| format!("> {}\n\n", self.line_start(&comment.text))).collect()
    }

    fn plot(&self, plot: &Plot) -> String {
        let mut table = Table::new(&["Variant", "Mean", "Least", "Most", "Shards"]);
        for (variant, spread) in &plot.variants {
            let [mean, min, max] = [spread.mean, spread.min, spread.max].map(figure);
            table.add(Tone::Plain, [variant.clone(), mean, min, max, spread.count.to_string()]);
        }
        format!("**{}**\n\n{}", self.inline(&plot.title), self.table(&table))
    }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::test_pages::{page_of, page_with_markup_everywhere};

    #[test]
    fn text_cannot_become_markup_a_link_or_a_mention() {
        let our_html = [MARKER, "<details open><summary>", "</summary>", "</details>"];
        for layout in [Layout::PullRequest, Layout::Document] {
            let markdown = render(&page_with_markup_everywhere(), layout);
            assert!(!markdown.contains(['\u{1b}', '\u{202e}']));
            let mut is_in_code = false;
            for event in Parser::new_ext(&markdown, Options::all()) {
                match event {
                    Event::Html(html) | Event::InlineHtml(html) => {
                        assert!(our_html.contains(&html.trim()), "{html}");
                    }
                    Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::List(Some(_))) => {
                        panic!("{markdown}")
                    }
                    Event::Start(tag) => is_in_code = matches!(tag, Tag::CodeBlock(_)),
                    Event::Text(text) if !is_in_code => {
                        assert!(!text.contains("@all") && !text.contains("://"), "{text}");
                    }
                    _ => {}
                }
            }
        }
    }

    #[test]
    fn a_pull_request_is_cut_and_a_document_is_not() {
        let long = "x".repeat(2000);
        let page = page_of((0..200).map(|_| Block::Text(long.clone())));
        let short = render(&page, Layout::PullRequest);
        assert!(short.starts_with(MARKER) && short.len() < 65_536);
        assert!(short.contains("parts were too long"));
        let whole = render(&page, Layout::Document);
        assert!(!whole.contains(MARKER));
        assert_eq!(whole.matches(&long).count(), 200);
    }

    #[test]
    fn a_truncated_table_counts_the_other_rows() {
        let mut table = Table::new(&["Letter"]);
        for letter in ["a|", "b", "c"] {
            table.add(Tone::Plain, [letter.to_owned()]);
        }
        assert_eq!(
            render(&page_of(table.truncated(1, "elsewhere")), Layout::Document),
            "# Title\n\n**PASS**: run 1\n\n| Letter |\n|---|\n| a\\| |\n\nAnd 2 more, elsewhere.\n\n"
        );
    }
}
