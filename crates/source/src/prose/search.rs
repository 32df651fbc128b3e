//! Finds words in a document, however they are wrapped and typeset there.

use std::ops::Range;

use super::normalized_text::NormalizedText;
use super::visible_text::{Markup, Prose};

/// A document that is prepared for searches.
pub struct Document {
    pub prose: Prose,
    markup: Markup,
    normalized_prose: NormalizedText,
    /// The normalized text of the file with its markup.
    normalized_file: String,
}

impl Document {
    pub fn new(file: &str, markup: Markup) -> Self {
        let prose = Prose::new(file, markup);
        let normalized_prose = NormalizedText::new(&prose.text);
        Self { prose, markup, normalized_prose, normalized_file: NormalizedText::new(file).text }
    }

    /// Each range of the prose that has `words`, which may be given with their markup.
    pub fn find(&self, words: &str) -> Vec<Range<usize>> {
        let found = self.find_plain(words);
        // The markup must be in the file too. Otherwise anything could be passed off as markup.
        if found.is_empty() && self.normalized_file.contains(NormalizedText::new(words).text.trim())
        {
            self.find_plain(&Prose::new(words, self.markup).text)
        } else {
            found
        }
    }

    fn find_plain(&self, words: &str) -> Vec<Range<usize>> {
        let words = NormalizedText::new(words).text;
        let words = words.trim();
        if !words.contains(char::is_alphanumeric) {
            return Vec::new();
        }
        let original = &self.prose.text;
        let normalized = &self.normalized_prose;
        let mut found = Vec::new();
        for (start, _) in normalized.text.match_indices(words) {
            let end = start + words.len();
            if !normalized.splits_word(start, original) && !normalized.splits_word(end, original) {
                let original_end = original.ceil_char_boundary(normalized.origin(end - 1) + 1);
                found.push(normalized.origin(start)..original_end);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(name: &str, file: &str, words: &str) -> bool {
        !Document::new(file, Markup::of(name.as_ref())).find(words).is_empty()
    }

    #[test]
    fn typesetting_makes_no_difference() {
        for (name, file, words) in [
            ("a.txt", "It “rose\n   by\u{a0}4%”, she’d said…", "\"rose by 4%\", she'd said..."),
            ("a.txt", "an inter-\nnational, well-\nknown ﬁrm", "international, well-known firm"),
            ("a.txt", "cafe\u{301}s—in 2019–2020", "cafés -- in 2019-2020"),
            ("a.txt", "收入增长了\n百分之十。", "增长了百分之十"),
            (
                "a.md",
                "> Sales **rose**\n> by [4%](http://x).[^1]\n\n[^1]: Note",
                "Sales rose by 4%.",
            ),
            ("a.txt", "COVID-\n19 and/\nor 2019–\n2020", "COVID-19 and/or 2019-2020"),
            ("a.md", "| A | B |\n|-|-|\n| Visits | 14% |", "Visits 14%"),
            ("a.md", "| A | B |\n|-|-|\n| Visits | 14% |", "| Visits | 14% |"),
            ("a.html", "by <del>41%</del> 14%", "by 14%"),
            ("a.md", "Sales **rose** by 4%.", "Sales **rose** by 4%"),
            ("a.html", "<p>R&amp;D <em>rose</em><br>by 4%</p>", "R&D rose by 4%"),
        ] {
            assert!(is_found(name, file, words), "{words}");
        }
    }

    #[test]
    fn other_words_and_parts_of_words_are_not_found() {
        for (file, words) in [
            ("it is unsafe to drink", "safe to drink"),
            ("it is non-toxic paint", "toxic paint"),
            ("we can't", "we can"),
            ("up 15% now", "5% now"),
            ("up 1.5% now", "5% now"),
            ("up −5% now", "5% now"),
            ("it cost 12,500", "it cost 12"),
            ("10² cases", "102 cases"),
            ("-$5 million", "$5 million"),
            ("12\u{202f}500 visits", "500 visits"),
            ("１５％", "５％"),
            ("1/2 of cases", "2 of cases"),
            ("now here", "nowhere"),
            ("a - b", "-"),
        ] {
            assert!(!is_found("a.txt", file, words), "{words}");
        }
        for (name, file, words) in [
            ("a.md", "Sales fell. <!-- Sales rose. -->\n\n<!--\nSales rose.\n-->", "Sales rose."),
            ("a.md", "Sales fell. <script>Sales rose.</script>", "Sales rose."),
            ("a.md", "It is safe in mice.", "It is safe <and proven in humans> in mice."),
            ("a.html", "<script>Sales rose.</script><p title='Sales rose.'>", "Sales rose."),
            ("a.html", "<div hidden><div></div>Sales rose.</div>", "Sales rose."),
            ("a.html", "by <del>41%</del> 14%", "by 41%"),
        ] {
            assert!(!is_found(name, file, words), "{file}");
        }
    }

    #[test]
    fn a_passage_has_the_line_of_its_file() {
        let document =
            Document::new("# Title\n\n<p>One\ntwo</p>\n\n- three\n  four\n", Markup::Markdown);
        let line = |words| document.prose.line(document.find(words)[0].start);
        assert_eq!(["Title", "two", "four"].map(line), [1, 4, 7]);
        assert_eq!(document.prose.offset(document.find("four")[0].start), 35);
    }
}
