//! Placeholders in a job's command. A value becomes part of one argument, and is never read as
//! shell text: in a shell's script, the placeholder turns into a reference to a variable.

use countersign_core::{Error, Result};
use countersign_shell::{
    Dialect, Purpose, TextPart, placeholder, scripts_in, split_at_placeholders, strict_words,
};
use serde::{Deserialize, Serialize};

/// The placeholders that every job has.
pub(crate) const BUILT_IN: [&str; 8] =
    ["shard", "attempt", "slot", "job", "line", "variant", "out", "metrics"];
/// These are whole numbers of our own, which mean nothing more to a shell.
const NUMBERS: [&str; 3] = ["shard", "attempt", "slot"];

/// A part of an argument: literal text, or the name of a placeholder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    Text(String),
    Value(String),
}

/// One argument of a command, with its placeholders.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

/// The placeholders of a job with these parameters.
pub(crate) fn placeholder_names(parameters: &[(String, Vec<String>)]) -> Vec<&str> {
    BUILT_IN.into_iter().chain(parameters.iter().map(|(name, _)| name.as_str())).collect()
}

/// The environment variable that carries a placeholder's value.
pub(crate) fn variable(name: &str) -> String {
    if BUILT_IN.contains(&name) {
        format!("COUNTERSIGN_{}", name.to_uppercase())
    } else {
        format!("COUNTERSIGN_VAR_{name}")
    }
}

/// A place in a shell's script, as far as quoting goes.
#[derive(Default)]
struct QuotingState {
    quote: Option<char>,
    /// The quotes around each parenthesis that is open.
    outer: Vec<Option<char>>,
    last: Option<char>,
    is_escaped: bool,
    is_comment: bool,
    /// A backtick or a here-document has come before, so the quoting is not known.
    is_unclear: bool,
}

impl QuotingState {
    /// Moves past the character `c`.
    fn advance(&mut self, c: char) {
        let last = self.last.replace(c);
        if self.is_comment {
            self.is_comment = c != '\n';
            return;
        }
        if self.is_escaped {
            self.is_escaped = false;
            // An escaped `$`, `<` or space must not give the next character a meaning.
            self.last = Some('\\');
            return;
        }
        match (self.quote, c) {
            (Some(open), _) if open == c => self.quote = None,
            (Some('\''), _) => {}
            (_, '\\') => self.is_escaped = true,
            (_, '`') => self.is_unclear = true,
            (quote, '(') if quote.is_none() || last == Some('$') => {
                self.outer.push(self.quote.take())
            }
            (None, ')') => self.quote = self.outer.pop().flatten(),
            (None, '\'' | '"') => self.quote = Some(c),
            (None, '#') => {
                self.is_comment = last.is_none_or(|last| last.is_whitespace() || last == ';')
            }
            (None, '<') => self.is_unclear |= last == Some('<'),
            _ => {}
        }
    }
}

impl Template {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    /// Finds the placeholders in `text`. Only `{name}` for one of `names` is one. `{{name}}` stands
    /// for the text `{name}`, and `${name}` is left to the shell.
    pub(crate) fn parse(text: &str, names: &[&str]) -> Self {
        let mut pieces = Vec::new();
        let mut plain = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once('{') {
            plain += before;
            let known = |text: &str, end: &str| {
                names.iter().find(|name| {
                    text.strip_prefix(**name).is_some_and(|tail| tail.starts_with(end))
                })
            };
            if let Some(name) = after.strip_prefix('{').and_then(|inner| known(inner, "}}")) {
                plain += &format!("{{{name}}}");
                rest = &after[name.len() + 3..];
            } else if let Some(name) = known(after, "}")
                && !plain.ends_with('$')
            {
                pieces.extend([
                    Piece::Text(std::mem::take(&mut plain)),
                    Piece::Value((*name).into()),
                ]);
                rest = &after[name.len() + 1..];
            } else {
                plain.push('{');
                rest = after;
            }
        }
        pieces.push(Piece::Text(plain + rest));
        pieces.retain(|piece| *piece != Piece::Text(String::new()));
        Self(pieces)
    }

    /// Parses the arguments of a command, and makes the placeholders in any shell's script safe.
    pub(crate) fn command(argv: &[String], names: &[&str]) -> Result<Vec<Self>> {
        let mut words: Vec<Self> = argv.iter().map(|word| Self::parse(word, names)).collect();
        for (index, dialect) in scripts_in(argv) {
            words[index] = words[index].clone().for_shell(dialect)?;
        }
        Ok(words)
    }

    /// Rewrites a command so that a failure in any part of a shell's script counts.
    pub(crate) fn strict(words: &[Self]) -> Result<Vec<Self>> {
        const KIND: &str = "shard";
        let names: Vec<&str> = words.iter().flat_map(Self::names).collect();
        let stand_ins: Vec<String> =
            (0..names.len()).map(|number| placeholder(KIND, number)).collect();
        let values: Vec<(&str, &str)> =
            names.iter().copied().zip(stand_ins.iter().map(String::as_str)).collect();
        let texts: Vec<String> = words.iter().map(|word| word.fill(&values)).collect();

        let mut strict = words.to_vec();
        for (index, text) in strict_words(&texts, Purpose::Work)?.iter().enumerate() {
            if *text != texts[index] {
                let pieces = split_at_placeholders(text, KIND).into_iter().map(|part| match part {
                    TextPart::Text(text) => Piece::Text(text.to_owned()),
                    TextPart::Placeholder(number) => {
                        Piece::Value(names.get(number).copied().unwrap_or_default().to_owned())
                    }
                });
                strict[index] = Self(pieces.collect());
            }
        }
        Ok(strict)
    }

    /// Replaces each placeholder of a script with a reference to its variable, quoted for its
    /// place.
    fn for_shell(self, dialect: Dialect) -> Result<Self> {
        let mut quoting =
            QuotingState { is_unclear: dialect == Dialect::Other, ..QuotingState::default() };
        let mut pieces = Vec::new();
        for piece in self.0 {
            match piece {
                Piece::Text(text) => {
                    for c in text.chars() {
                        quoting.advance(c);
                    }
                    pieces.push(Piece::Text(text));
                }
                Piece::Value(name) if NUMBERS.contains(&name.as_str()) => {
                    quoting.advance('0');
                    pieces.push(Piece::Value(name));
                }
                Piece::Value(name) if quoting.is_unclear || quoting.is_escaped => {
                    return Err(Error::invalid(
                        format!(
                            "it is not clear how the shell would quote `{{{name}}}` where it stands"
                        ),
                        format!("Write ${} there.", variable(&name)),
                    ));
                }
                Piece::Value(name) => {
                    quoting.advance('0');
                    let reference = format!("${{{}}}", variable(&name));
                    pieces.push(Piece::Text(match quoting.quote {
                        None => format!("\"{reference}\""),
                        Some('"') => reference,
                        Some(_) => format!("'\"{reference}\"'"),
                    }));
                }
            }
        }
        Ok(Self(pieces))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Value(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// The argument with each placeholder replaced by its value, or by nothing if it has none.
    pub(crate) fn fill(&self, values: &[(&str, &str)]) -> String {
        let value = |name: &str| {
            values.iter().find(|(key, _)| *key == name).map_or("", |(_, value)| *value)
        };
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Value(name) => value(name),
        });
        texts.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(argv: &[&str], expected: &[&str]) {
        let argv: Vec<String> = argv.iter().map(ToString::to_string).collect();
        let words = Template::command(&argv, &["shard", "line"]).unwrap();
        let values = [("shard", "7"), ("line", "a; {shard} $(b)")];
        assert_eq!(words.iter().map(|word| word.fill(&values)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_value_stays_in_its_argument_and_is_not_read_again() {
        check(&["p", "--x={line}", "{shard}{shard}"], &["p", "--x=a; {shard} $(b)", "77"]);
    }

    #[test]
    fn other_braces_are_text() {
        check(&["awk", "{print} {{shard}} ${shard} {"], &["awk", "{print} {shard} ${shard} {"]);
    }

    #[test]
    fn a_script_gets_references_to_variables() {
        let script = "p {shard} {line} \"x{line}\" 'y{line}'";
        let safe =
            "p 7 \"${COUNTERSIGN_LINE}\" \"x${COUNTERSIGN_LINE}\" 'y'\"${COUNTERSIGN_LINE}\"''";
        check(&["sh", "-c", script, "{line}"], &["sh", "-c", safe, "a; {shard} $(b)"]);
        check(&["env", "/bin/bash", "-ec", "-x", script], &["env", "/bin/bash", "-ec", "-x", safe]);
        check(&["bash", "-O", "extglob", "-c", script], &["bash", "-O", "extglob", "-c", safe]);
        let nested = ["{line}", "\"${COUNTERSIGN_LINE}\""]
            .map(|word| format!("# don't\necho \"$(p {word})\""));
        check(&["sh", "-c", &nested[0]], &["sh", "-c", &nested[1]]);
        let unclear = ["sh", "-c", "cat << END\n{line}\nEND"].map(String::from);
        assert!(Template::command(&unclear, &["line"]).is_err());
        check(&["sh", "go.sh", "-c", "{line}"], &["sh", "go.sh", "-c", "a; {shard} $(b)"]);
        check(&["bash", "-co", "pipefail", script], &["bash", "-co", "pipefail", safe]);
    }
}
