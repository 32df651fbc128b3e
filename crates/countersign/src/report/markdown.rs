//! A page as Markdown, short enough for a pull request.

use countersign_core::text::{excerpt, fenced, printable, shorten};
use countersign_workflows::review::Style;

use super::diff::FileDiff;
use super::{Block, MARK, Page, Tone};
use crate::campaign::figure;

/// GitHub takes 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_TEXT: usize = 600;

/// It can make no markup, and with a word joiner in it no mention or link either.
fn text(words: &str) -> String {
    let line = Style::Markdown.text(&shorten(words, MAX_TEXT));
    let line = line
        .replace('@', "@\u{2060}")
        .replace("://", ":\u{2060}//")
        .replace("www.", "www\u{2060}.");
    if line.starts_with(|c: char| c.is_ascii_digit() || "-+=".contains(c)) && line.contains(' ') {
        format!("\u{2060}{line}")
    } else {
        line
    }
}

fn code(language: &str, contents: &str) -> String {
    fenced(&printable(&contents.replace("\r\n", "\n"))).replacen('\n', &format!("{language}\n"), 1)
        + "\n\n"
}

fn table(head: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows = rows.map(|cells| {
        format!("| {} |\n", cells.iter().map(|it| text(it)).collect::<Vec<_>>().join(" | "))
    });
    format!(
        "| {} |\n|{}\n{}\n",
        head.join(" | "),
        "---|".repeat(head.len()),
        rows.collect::<String>()
    )
}

/// Each finding ends the code block, and stands under its line.
fn diff(file: &FileDiff) -> String {
    let quoted = |all: &[super::diff::Remark]| {
        all.iter().map(|it| format!("> {}\n\n", text(&it.text))).collect::<String>()
    };
    let pieces = file.lines.split_inclusive(|line| !line.remarks.is_empty()).map(|lines| {
        let all: String = lines.iter().map(|line| format!("{}\n", line.text)).collect();
        code("diff", &all) + &lines.last().map(|line| quoted(&line.remarks)).unwrap_or_default()
    });
    format!("**{}**\n\n{}{}", text(&file.path), quoted(&file.remarks), pieces.collect::<String>())
}

#[derive(Default)]
struct Writer {
    out: String,
    left_out: usize,
}

impl Writer {
    /// Whole, or not at all, so that no code block is left open.
    fn put(&mut self, piece: &str) {
        if self.out.len() + piece.len() <= MAX_BYTES {
            self.out += piece
        } else {
            self.left_out += 1
        }
    }

    fn blocks(&mut self, all: &[Block]) {
        all.iter().filter(|block| !block.is_empty()).for_each(|block| self.block(block));
    }

    fn block(&mut self, block: &Block) {
        let piece = match block {
            Block::Section(title, within) => {
                self.put(&format!("### {}\n\n", text(title)));
                return self.blocks(within);
            }
            Block::Fold(_, summary, _) if self.out.len() + 4000 > MAX_BYTES => {
                format!("**{}** …\n\n", text(summary))
            }
            Block::Fold(tone, summary, within) => {
                let open = if *tone == Tone::Bad { " open" } else { "" };
                self.put(&format!(
                    "<details{open}><summary>\n\n{}\n\n</summary>\n\n",
                    text(summary)
                ));
                self.blocks(within);
                return self.out += "</details>\n\n";
            }
            Block::Text(words) => format!("{}\n\n", text(words)),
            Block::Facts(facts) => {
                facts
                    .iter()
                    .map(|(label, words)| format!("- **{}:** {}\n", text(label), text(words)))
                    .collect::<String>()
                    + "\n"
            }
            Block::List(items) => {
                items.iter().map(|item| format!("- {}\n", text(item))).collect::<String>() + "\n"
            }
            Block::Table(head, rows) => table(head, rows.iter().map(|row| row.1.clone())),
            Block::Log(log) => code("", &excerpt(log, 3000)),
            Block::Path(steps) => {
                let steps =
                    steps.iter().map(|(_, step, outcome)| format!("**{}** {outcome}", text(step)));
                steps.collect::<Vec<_>>().join(" → ") + "\n\n"
            }
            Block::Diff(files) => return files.iter().for_each(|file| self.put(&diff(file))),
            Block::Image { caption, .. } => format!("- {}\n\n", text(caption)),
            Block::Timeline(_) => "It is drawn in the HTML report.\n\n".to_owned(),
            Block::Plot(plot) => {
                let rows = plot.rows.iter().map(|(name, it)| {
                    vec![
                        name.clone(),
                        figure(it.mean),
                        figure(it.range.0),
                        figure(it.range.1),
                        it.count.to_string(),
                    ]
                });
                format!(
                    "**{}**\n\n{}",
                    text(&plot.title),
                    table(&["Variant", "Mean", "Least", "Most", "Shards"], rows)
                )
            }
        };
        self.put(&piece);
    }
}

pub(crate) fn render(page: &Page) -> String {
    let mut writer = Writer::default();
    writer.put(&format!(
        "{MARK}\n## {}: {}\n\nCountersign, {}\n\n",
        page.status,
        text(&page.title),
        page.subject
    ));
    writer.blocks(&page.blocks);
    if writer.left_out > 0 {
        writer.out += &format!(
            "**{} parts were too long, and are left out.** `countersign report` has them.\n",
            writer.left_out
        );
    }
    writer.out
}
