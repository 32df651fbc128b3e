//! Code as a list of tokens, in which layout, comments and the spelling of literals are gone.

use std::fmt;

use crate::languages::common::words;
use crate::multiset::Multiset;
use crate::syntax::Node;

/// The smallest unit in which the rules compare code.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Token {
    /// A name or a keyword.
    Word(String),
    /// An operator or a punctuation mark.
    Symbol(String),
    /// A number without its sign, in one spelling for each value.
    Number(String),
    /// A string without its quotes.
    Text(String),
    Bool(bool),
    Null,
}

/// Numbers that much code has, although they are long.
const ROUND_NUMBERS: &[&str] =
    &["0.5", "100", "127", "128", "255", "256", "512", "1000", "1024", "3600", "4096"];

/// Whether a number is one at which honest code often turns, such as 100 percent or 12 o'clock.
pub fn is_usual_limit(number: f64) -> bool {
    [12.0, 24.0, 60.0, 100.0, 255.0, 256.0, 360.0, 1000.0, 1024.0, 3600.0].contains(&number)
}

impl Token {
    /// The token for a number as it is written: `0x10`, `1_6` and `16u8` are all `16`.
    pub(crate) fn parse_number(text: &str) -> Self {
        let plain = text.replace('_', "").to_lowercase();
        let (radix, digits) = match plain.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0o", digits)) => (8, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (10, plain.trim_end_matches("f32").trim_end_matches("f64")),
        };
        let digits = regex!(r"([iu](8|16|32|64|128|size)|[nl])$").replace(digits, "");
        if let Ok(integer) = u128::from_str_radix(&digits, radix) {
            Self::Number(integer.to_string())
        } else if let Ok(float) = digits.parse::<f64>() {
            Self::Number(float.to_string())
        } else {
            Self::Number(digits.into_owned())
        }
    }

    pub(crate) fn is_literal(&self) -> bool {
        !matches!(self, Self::Word(_) | Self::Symbol(_))
    }

    /// Whether the token is this word or symbol.
    pub(crate) fn is(&self, spelling: &str) -> bool {
        self.is_any(&[spelling])
    }

    /// Whether the token is one of these words or symbols.
    pub(crate) fn is_any(&self, spellings: &[&str]) -> bool {
        matches!(self, Self::Word(text) | Self::Symbol(text) if spellings.contains(&text.as_str()))
    }

    pub(crate) fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.parse().ok() } else { None }
    }

    /// 1 for an opening bracket, -1 for a closing one, and otherwise 0.
    pub(crate) fn depth_change(&self) -> i32 {
        i32::from(self.is_any(&["(", "[", "{"])) - i32::from(self.is_any(&[")", "]", "}"]))
    }

    /// How unlikely a literal is to be in two places by chance: 0 for one such as `1`, 1 for a
    /// small or round number or a single word, and 2 for all others.
    pub(crate) fn rarity(&self) -> usize {
        match self {
            Self::Number(number) if number == "0" || number == "1" => 0,
            Self::Number(number) if number.len() < 3 || ROUND_NUMBERS.contains(&&**number) => 1,
            Self::Number(_) => 2,
            Self::Text(text) if !text.chars().any(char::is_alphanumeric) => 0,
            Self::Text(text) if text.len() < 4 || is_single_word(text) => 1,
            Self::Text(_) => 2,
            _ => 0,
        }
    }
}

/// Whether `text` is one word. A few digits may follow it, as in `win32` and `utf8`.
fn is_single_word(text: &str) -> bool {
    let stem = text.trim().trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() > 2
        && text.len() < stem.len() + 4
        && !stem.contains(|c: char| c == ' ' || c.is_ascii_digit())
}

impl fmt::Display for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Symbol(text) | Self::Number(text) | Self::Text(text) => {
                out.write_str(text)
            }
            Self::Bool(value) => value.fmt(out),
            Self::Null => out.write_str("null"),
        }
    }
}

/// The contents of a string literal, without its prefix, its quotes and the escapes of quotes.
fn unquote(literal: &str) -> String {
    let is_prefix = |c: char| c.is_ascii_alphanumeric() || c == '#' || c == ':';
    let start = literal.len() - literal.trim_start_matches(is_prefix).len();
    if !literal[start..].starts_with(['"', '\'', '`']) {
        // A symbol, a pattern or a here document, which can be indented with the code around it.
        return Vec::from_iter(literal.trim_start_matches(':').split_whitespace()).join(" ");
    }
    let quoted = literal[start..].trim_end_matches('#');
    let is_triple =
        quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if is_triple { 3 } else { 1 };
    let contents = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    contents.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n")
}

/// The token for a leaf that is not a string. Layout has none.
fn leaf_token(leaf: Node) -> Option<Token> {
    let text = leaf.text();
    let token = if leaf.is_any(leaf.kinds().numbers) {
        Token::parse_number(text)
    } else if text.trim().is_empty() || text == "\\\n" {
        return None;
    } else if text == "$" && leaf.descendants().next().is_none() {
        // It is no name of its own, as in JavaScript, but only marks the variable that follows.
        return None;
    } else if words::TRUE.contains(&text) {
        Token::Bool(true)
    } else if words::FALSE.contains(&text) {
        Token::Bool(false)
    } else if words::NULL.contains(&text) {
        Token::Null
    } else if text
        .trim_start_matches('@')
        .starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$')
    {
        Token::Word(text.to_owned())
    } else {
        Token::Symbol(text.to_owned())
    };
    Some(token)
}

impl Node<'_> {
    /// The node's code as tokens, without comments and docstrings.
    pub(crate) fn tokens(self) -> Vec<Token> {
        let is_prose = |node: Node| node.is_comment() || node.is_docstring();
        let mut tokens = Vec::new();
        for node in self.walk(|node| node.is_string() || is_prose(node)) {
            if node.is_string() {
                tokens.push(Token::Text(unquote(node.text())));
            } else if node.is_leaf() && !is_prose(node) {
                tokens.extend(leaf_token(node));
            }
        }
        tokens
    }
}

/// The tokens without the punctuation that a formatter adds or removes.
pub(crate) fn normalized(tokens: &[Token]) -> Vec<Token> {
    let punctuation = [",", ";", "(", ")", "{", "}"];
    tokens.iter().filter(|token| !token.is_any(&punctuation)).cloned().collect()
}

pub(crate) fn literals(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    tokens.iter().filter(|token| token.is_literal())
}

/// The tokens without literals and their signs, which is what two cases of one check share.
pub(crate) fn without_literals(tokens: &[Token]) -> Vec<Token> {
    tokens.iter().filter(|token| !token.is_literal() && !token.is("-")).cloned().collect()
}

/// Whether one of `tokens` is one of these words or symbols.
pub(crate) fn has_any(tokens: &[Token], spellings: &[&str]) -> bool {
    tokens.iter().any(|token| token.is_any(spellings))
}

/// Splits `tokens` at each of the `separators` that no bracket encloses. No part is empty.
pub(crate) fn split<'a>(tokens: &'a [Token], separators: &[&str]) -> Vec<&'a [Token]> {
    let mut parts = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += token.depth_change();
        if depth == 0 && token.is_any(separators) {
            parts.push(&tokens[start..index]);
            start = index + 1;
        }
    }
    parts.push(&tokens[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// The share of neighbouring pairs of tokens that two lists have in common, from 0 to 1.
pub(crate) fn similarity(one: &[Token], other: &[Token]) -> f64 {
    let pairs: Multiset<&[Token]> = one.windows(2).collect();
    let common = other.windows(2).len() - pairs.subtract_from(other.windows(2)).len();
    2.0 * common as f64 / (one.len() + other.len()).saturating_sub(2).max(1) as f64
}
