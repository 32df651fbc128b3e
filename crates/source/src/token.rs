//! Code as a list of tokens, in which layout, comments and the spelling of literals are gone.

use std::collections::BTreeMap;

use crate::syntax::{Node, among};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Token {
    Word(String),
    Sign(String),
    /// Without its sign, and in one spelling.
    Number(String),
    /// Without its quotes.
    Text(String),
    Truth(bool),
    Nothing,
}

const STRINGS: &str = "string template_string string_literal raw_string_literal char_literal \
    interpreted_string_literal rune_literal character_literal";
const NUMBERS: &str = "integer float number integer_literal float_literal int_literal \
    decimal_integer_literal hex_integer_literal decimal_floating_point_literal";

impl Token {
    pub(crate) fn is_literal(&self) -> bool {
        !matches!(self, Self::Word(_) | Self::Sign(_))
    }

    /// Whether it is one of these words or signs.
    pub(crate) fn is(&self, any: &str) -> bool {
        matches!(self, Self::Word(text) | Self::Sign(text) if among(text, any))
    }

    pub(crate) fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.parse().ok() } else { None }
    }

    /// How unlikely a literal is to be in two places by chance: 0, 1 or 2.
    pub(crate) fn rarity(&self) -> usize {
        match self {
            Self::Number(number) if among(number, "0 1") => 0,
            Self::Number(number) => {
                let is_round = among(number, "0.5 100 127 128 255 256 512 1000 1024 3600 4096");
                if number.len() < 3 || is_round { 1 } else { 2 }
            }
            Self::Text(text) if !text.chars().any(char::is_alphanumeric) => 0,
            Self::Text(text) => {
                // `win32` and `utf8` are words.
                let stem = text.trim().trim_end_matches(|c: char| c.is_ascii_digit());
                let is_word = stem.len() > 2
                    && text.len() < stem.len() + 4
                    && !stem.contains(|c: char| c == ' ' || c.is_ascii_digit());
                if !is_word && text.len() >= 4 { 2 } else { 1 }
            }
            _ => 0,
        }
    }
}

pub(crate) fn number(text: &str) -> Token {
    let plain = text.replace('_', "").to_lowercase();
    let radix =
        [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(mark, _)| plain.starts_with(mark));
    let suffix = pattern!(r"([iu](8|16|32|64|128|size)|[nl])$");
    let plain = suffix.replace(
        if radix.is_some() {
            &plain[2..]
        } else {
            plain.trim_end_matches("f32").trim_end_matches("f64")
        },
        "",
    );
    let whole = u128::from_str_radix(&plain, radix.map_or(10, |(_, radix)| radix))
        .map(|value| value.to_string());
    Token::Number(
        whole.or(plain.parse::<f64>().map(|value| value.to_string())).unwrap_or(plain.into()),
    )
}

fn unquoted(text: &str) -> String {
    let quotes = ['"', '\'', '`'];
    let inner = text.find(quotes).map_or(text, |at| &text[at..]).trim_end_matches('#');
    let width = if inner.len() >= 6 && ["\"\"\"", "'''"].contains(&inner.get(..3).unwrap_or("")) {
        3
    } else {
        1
    };
    let inner = inner.get(width..inner.len().saturating_sub(width)).unwrap_or_default();
    inner.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n")
}

impl Node<'_> {
    pub(crate) fn is_string(self) -> bool {
        self.is(STRINGS)
    }

    pub(crate) fn tokens(self) -> Vec<Token> {
        let is_silent = |node: Node| node.is_comment() || node.is_docstring();
        let nodes = self.walk(|node| node.is_string() || is_silent(node));
        let nodes = nodes.filter(|node| !is_silent(*node) && (node.is_leaf() || node.is_string()));
        let tokens = nodes.filter_map(|node| {
            Some(match node.text() {
                text if node.is_string() => Token::Text(unquoted(text)),
                text if node.is(NUMBERS) => number(text),
                text if text.trim().is_empty() || text == "\\\n" => return None,
                "true" | "True" => Token::Truth(true),
                "false" | "False" => Token::Truth(false),
                "None" | "null" | "nil" | "undefined" => Token::Nothing,
                text if text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$') => {
                    Token::Word(text.to_owned())
                }
                text => Token::Sign(text.to_owned()),
            })
        });
        tokens.collect()
    }
}

/// The tokens without the punctuation that a formatter adds or removes.
pub(crate) fn essence(tokens: &[Token]) -> Vec<Token> {
    tokens.iter().filter(|token| !token.is(", ; ( ) { }")).cloned().collect()
}

pub(crate) fn literals(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    tokens.iter().filter(|token| token.is_literal())
}

/// Splits at each of the `separators` that no bracket encloses.
pub(crate) fn split<'a>(tokens: &'a [Token], separators: &str) -> Vec<&'a [Token]> {
    let mut depth = 0;
    let parts = tokens.split(|token| {
        depth += i32::from(token.is("( [ {")) - i32::from(token.is(") ] }"));
        depth == 0 && token.is(separators)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// Things with their counts.
pub(crate) struct Bag<T>(BTreeMap<T, usize>);

impl<T: Ord> FromIterator<T> for Bag<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut counts = BTreeMap::new();
        items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Self(counts)
    }
}

impl<T: Ord> Bag<T> {
    /// Takes one out, if there is one.
    pub(crate) fn take(&mut self, item: &T) -> bool {
        self.0.get_mut(item).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

/// From 0 to 1: the share of neighbouring pairs of tokens that the two have in common.
pub(crate) fn likeness(one: &[Token], other: &[Token]) -> f64 {
    let mut pairs: Bag<&[Token]> = one.windows(2).collect();
    let common = other.windows(2).filter(|pair| pairs.take(pair)).count();
    2.0 * common as f64 / (one.len() + other.len()).saturating_sub(2).max(1) as f64
}

impl std::fmt::Display for Token {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Word(text) | Self::Sign(text) | Self::Number(text) | Self::Text(text) => {
                out.write_str(text)
            }
            Self::Truth(truth) => truth.fmt(out),
            Self::Nothing => out.write_str("null"),
        }
    }
}
