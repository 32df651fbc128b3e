//! Text in a form in which two ways to wrap and typeset the same words are equal.

use unicode_normalization::char::{decompose_canonical, decompose_compatible, is_combining_mark};

/// Spaces that do not break, which stand between the thousands of a number.
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2009}', '\u{202f}'];

/// Normalized text, which remembers where each of its characters came from.
pub(super) struct NormalizedText {
    pub(super) text: String,
    /// For each byte of `text`, the offset at which its character starts in the original.
    origins: Vec<u32>,
}

/// Whether `c` is of a script that is wrapped between any two characters.
fn needs_no_space(c: char) -> bool {
    matches!(
        c,
        '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}'
    )
}

fn is_letter(c: char) -> bool {
    c.is_alphabetic() || is_combining_mark(c)
}

/// Whether `c` forms one word or number with another such character beside it.
fn is_word_part(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c))
        && (!needs_no_space(c) || ('０'..='９').contains(&c))
}

impl NormalizedText {
    pub(super) fn new(original: &str) -> Self {
        let mut normalized = Self { text: String::new(), origins: Vec::new() };
        for (offset, c) in original.char_indices() {
            let origin = offset as u32;
            let mut push = |c| normalized.push(c, origin);
            match c {
                '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => {}
                '‘' | '’' | '‚' | '‛' | '“' | '”' | '„' | '‟' | '«' | '»' | '‹' | '›' | '"' => {
                    push('\'')
                }
                '\u{ad}' | '‐' | '‑' | '‒' | '–' | '−' => push('-'),
                '—' | '―' => normalized.push_dash(origin),
                // Doing this to every character would turn 10² into 102.
                '…' | 'ﬀ'..='ﬆ' => decompose_compatible(c, push),
                _ if c.is_whitespace() || c == '|' => push(' '),
                _ => decompose_canonical(c, push),
            }
        }
        normalized
    }

    /// The offset in the original of the character that holds the byte at `offset`.
    pub(super) fn origin(&self, offset: usize) -> usize {
        self.origins[offset] as usize
    }

    fn drop_last(&mut self, bytes: usize) {
        self.text.truncate(self.text.len() - bytes);
        self.origins.truncate(self.text.len());
    }

    fn push_dash(&mut self, origin: u32) {
        for c in [' ', '-', ' '] {
            self.push(c, origin);
        }
    }

    fn push(&mut self, c: char, origin: u32) {
        if c == ' ' && (self.text.is_empty() || self.text.ends_with(' ')) {
            return;
        }
        if c == '-' && self.text.ends_with('-') {
            // Two hyphens are a typewriter's dash.
            self.drop_last(1);
            self.push_dash(origin);
            return;
        }
        self.drop_last(self.bytes_from_wrapping(c));
        self.text.push(c);
        self.origins.resize(self.text.len(), origin);
    }

    /// How many of the last bytes may only come from the end of a line, given that `next` follows.
    /// That includes every hyphen within a word.
    fn bytes_from_wrapping(&self, next: char) -> usize {
        let is_between = |gap: &str, fits: fn(char) -> bool| {
            fits(next) && self.text.strip_suffix(gap).is_some_and(|rest| rest.ends_with(fits))
        };
        if is_between("- ", is_letter) {
            2
        } else if is_between("- ", char::is_alphanumeric)
            || is_between("/ ", char::is_alphanumeric)
            || is_between("-", is_letter)
            || is_between(" ", needs_no_space)
        {
            1
        } else {
            0
        }
    }

    /// Whether a cut at `offset` would split a word or a number: "safe" is not in "unsafe", "can"
    /// not in "can't", and "5%" in none of "15%", "1.5%" and "-5%".
    pub(super) fn splits_word(&self, offset: usize, original: &str) -> bool {
        let mut backwards = self.text[..offset].chars().rev();
        let before = backwards.next().unwrap_or(' ');
        let second_before = backwards.next().unwrap_or(' ');
        let mut forwards = self.text[offset..].chars();
        let after = forwards.next().unwrap_or(' ');
        let second_after = forwards.next().unwrap_or(' ');

        let is_no_break_space = || {
            let space = if before == ' ' { offset - 1 } else { offset };
            original[self.origin(space)..].starts_with(NO_BREAK_SPACES)
        };
        let joins = |left: char, mark: char, right: char| match mark {
            '.' | ',' | '/' => left.is_numeric() && right.is_numeric(),
            ' ' => left.is_numeric() && right.is_numeric() && is_no_break_space(),
            '\'' => left == 'n' && right == 't',
            _ => false,
        };
        let starts_number =
            after.is_numeric() || ("$€£¥".contains(after) && second_after.is_numeric());
        let cuts_off_sign =
            starts_number && matches!(before, '-' | '.') && !second_before.is_alphanumeric();
        (is_word_part(before) && is_word_part(after))
            || joins(second_before, before, after)
            || joins(before, after, second_after)
            || cuts_off_sign
    }
}
