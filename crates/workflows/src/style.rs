//! How a report is set: for a terminal, or as Markdown.

use countersign_core::text::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Terminal,
    Markdown,
}

impl Style {
    /// Someone else's text, on one line, and as nothing but text.
    pub fn text(self, text: &str) -> String {
        let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
        if self == Self::Terminal {
            return line;
        }
        let mut escaped = String::new();
        for c in line.chars() {
            escaped.extend("\\`*_[]<>&|~$#".contains(c).then_some('\\').into_iter().chain([c]));
        }
        escaped
    }

    pub(crate) fn heading(self, level: usize, title: &str) -> String {
        match (self, level) {
            (Self::Markdown, _) => format!("\n{} {title}\n\n", "#".repeat(level)),
            (_, 3) => format!("\n{title}\n"),
            _ => format!("\n{title}\n{}\n", "-".repeat(title.chars().count())),
        }
    }

    pub(crate) fn item(self, label: &str, text: &str) -> String {
        let bullet = if self == Self::Markdown { "- " } else { "    " };
        format!("{bullet}{}: {}\n", self.text(label), self.text(text))
    }

    pub(crate) fn section(self, title: &str, items: impl Iterator<Item = String>) -> String {
        let items: String = items.collect();
        if items.is_empty() { items } else { self.heading(2, title) + &items }
    }
}
