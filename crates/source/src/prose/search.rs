//! Finds words in a document, however they are wrapped and typeset there.

use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, decompose_compatible, is_combining_mark};

use super::{Markup, Prose};

/// Text in the form in which two spellings of the same words are equal.
struct Folded {
    text: String,
    /// For each byte, where its character starts in the original.
    origins: Vec<u32>,
}

/// Whether `c` is of a script that is wrapped between any two characters.
fn needs_no_space(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}')
}

fn is_letter(c: char) -> bool {
    c.is_alphabetic() || is_combining_mark(c)
}

impl Folded {
    fn new(original: &str) -> Self {
        let mut folded = Self { text: String::new(), origins: Vec::new() };
        for (at, c) in original.char_indices() {
            let mut add = |c| folded.add(c, at as u32);
            match c {
                '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => {}
                '‘' | '’' | '‚' | '‛' | '“' | '”' | '„' | '‟' | '«' | '»' | '‹' | '›' | '"' => {
                    add('\'')
                }
                '\u{ad}' | '‐' | '‑' | '‒' | '–' | '−' => add('-'),
                '—' | '―' => " - ".chars().for_each(add),
                // Not every character: that would make 10² into 102.
                '…' | 'ﬀ'..='ﬆ' => decompose_compatible(c, add),
                _ if c.is_whitespace() || c == '|' => add(' '),
                _ => decompose_canonical(c, add),
            }
        }
        folded
    }

    fn drop_last(&mut self, count: usize) {
        self.text.truncate(self.text.len() - count);
        self.origins.truncate(self.text.len());
    }

    fn add(&mut self, c: char, origin: u32) {
        let follows = |end: &str, fits: fn(char) -> bool| {
            self.text.strip_suffix(end).is_some_and(|rest| rest.ends_with(fits))
        };
        if c == ' ' && (self.text.is_empty() || self.text.ends_with(' ')) {
            return;
        } else if c == '-' && self.text.ends_with('-') {
            // Two hyphens are a typewriter's dash.
            self.drop_last(1);
            return " - ".chars().for_each(|c| self.add(c, origin));
        } else if is_letter(c) && follows("- ", is_letter) {
            // A hyphen in a word may or may not come from the end of a line.
            self.drop_last(2);
        } else if (c.is_alphanumeric() && follows("- ", char::is_alphanumeric))
            || (c.is_alphanumeric() && follows("/ ", char::is_alphanumeric))
            || (is_letter(c) && follows("-", is_letter))
            || (needs_no_space(c) && follows(" ", needs_no_space))
        {
            self.drop_last(1);
        }
        self.text.push(c);
        self.origins.resize(self.text.len(), origin);
    }

    /// Whether a cut here would split a word or a number: "safe" is not in "unsafe", "can" not
    /// in "can't", and "5%" in none of "15%", "1.5%" and "-5%".
    fn splits_at(&self, at: usize, original: &str) -> bool {
        let (mut before, mut after) = (self.text[..at].chars().rev(), self.text[at..].chars());
        let [b, a, c, d] =
            [before.next(), before.next(), after.next(), after.next()].map(|c| c.unwrap_or(' '));
        let in_word = |c: char| {
            (c.is_alphanumeric() || is_combining_mark(c))
                && (!needs_no_space(c) || ('０'..='９').contains(&c))
        };
        // A space that does not break stands between thousands.
        let is_tight = |at: usize| {
            original[self.origins[at] as usize..].starts_with(['\u{a0}', '\u{2009}', '\u{202f}'])
        };
        let joins = |left: char, mark: char, right: char| match mark {
            '.' | ',' | '/' => left.is_numeric() && right.is_numeric(),
            ' ' => left.is_numeric() && right.is_numeric() && is_tight(at - usize::from(b == ' ')),
            '\'' => left == 'n' && right == 't',
            _ => false,
        };
        let is_number = c.is_numeric() || ("$€£¥".contains(c) && d.is_numeric());
        let is_sign = matches!(b, '-' | '.') && is_number && !a.is_alphanumeric();
        (in_word(b) && in_word(c)) || joins(a, b, c) || joins(b, c, d) || is_sign
    }
}

pub struct Document {
    pub prose: Prose,
    markup: Markup,
    folded: Folded,
    /// The file with its markup, folded.
    written: String,
}

impl Document {
    pub fn new(file: &str, markup: Markup) -> Self {
        let prose = Prose::new(file, markup);
        Self { folded: Folded::new(&prose.text), prose, markup, written: Folded::new(file).text }
    }

    /// Each place in the prose that has `words`, which may be given with their markup.
    pub fn find(&self, words: &str) -> Vec<Range<usize>> {
        let found = self.places(words);
        // Otherwise anything could be made up, and passed off as markup.
        if found.is_empty() && self.written.contains(Folded::new(words).text.trim()) {
            self.places(&Prose::new(words, self.markup).text)
        } else {
            found
        }
    }

    fn places(&self, words: &str) -> Vec<Range<usize>> {
        let (words, Folded { text, origins }) = (Folded::new(words).text, &self.folded);
        let words = words.trim();
        if !words.contains(char::is_alphanumeric) {
            return Vec::new();
        }
        let spans = text.match_indices(words).map(|(at, _)| at..at + words.len());
        let whole = spans.filter(|span| {
            ![span.start, span.end]
                .into_iter()
                .any(|at| self.folded.splits_at(at, &self.prose.text))
        });
        let end = |last: u32| self.prose.text.ceil_char_boundary(last as usize + 1);
        whole.map(|span| origins[span.start] as usize..end(origins[span.end - 1])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, file: &str, words: &str) -> bool {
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
            assert!(check(name, file, words), "{words}");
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
            assert!(!check("a.txt", file, words), "{words}");
        }
        for (name, file, words) in [
            ("a.md", "Sales fell. <!-- Sales rose. -->\n\n<!--\nSales rose.\n-->", "Sales rose."),
            ("a.md", "Sales fell. <script>Sales rose.</script>", "Sales rose."),
            ("a.md", "It is safe in mice.", "It is safe <and proven in humans> in mice."),
            ("a.html", "<script>Sales rose.</script><p title='Sales rose.'>", "Sales rose."),
            ("a.html", "<div hidden><div></div>Sales rose.</div>", "Sales rose."),
            ("a.html", "by <del>41%</del> 14%", "by 41%"),
        ] {
            assert!(!check(name, file, words), "{file}");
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
