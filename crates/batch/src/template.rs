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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Piece {
    Text(String),
    Value(String),
}

/// One argument.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

/// The environment variable that carries a placeholder's value.
pub(crate) fn variable(name: &str) -> String {
    match BUILT_IN.contains(&name) {
        true => format!("COUNTERSIGN_{}", name.to_uppercase()),
        false => format!("COUNTERSIGN_VAR_{name}"),
    }
}

/// A place in a shell's script, as far as quoting goes.
#[derive(Default)]
struct CallDirs {
    quote: Option<char>,
    /// The quotes around each parenthesis that is open.
    outer: Vec<Option<char>>,
    last: Option<char>,
    is_escaped: bool,
    is_comment: bool,
    /// It is after a backtick or a here-document.
    is_unclear: bool,
}

impl CallDirs {
    fn pass(&mut self, c: char) {
        let last = self.last.replace(c);
        match (self.quote, c) {
            _ if self.is_comment => self.is_comment = c != '\n',
            _ if std::mem::take(&mut self.is_escaped) => self.last = Some('\\'),
            (Some(open), _) if open == c => self.quote = None,
            (Some('\''), _) => {}
            (_, '\\') => self.is_escaped = true,
            (_, '`') => self.is_unclear = true,
            (quote, '(') if quote.is_none() || last == Some('$') => {
                self.outer.push(self.quote.take())
            }
            (None, ')') => self.quote = self.outer.pop().flatten(),
            (None, '\'' | '"') => self.quote = Some(c),
            (None, '#') => self.is_comment = last.is_none_or(|it| it.is_whitespace() || it == ';'),
            (None, '<') => self.is_unclear |= last == Some('<'),
            _ => {}
        }
    }
}

impl Template {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    /// Only `{name}` for one of `names` is a placeholder; `{{name}}` stands for those very
    /// characters, and `${name}` is the shell's.
    pub(crate) fn parse(text: &str, names: &[&str]) -> Self {
        let (mut pieces, mut plain, mut rest) = (Vec::new(), String::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            plain += before;
            let known = |text: &str, end: &str| {
                names
                    .iter()
                    .find(|name| text.strip_prefix(**name).is_some_and(|it| it.starts_with(end)))
            };
            if let Some(name) = after.strip_prefix('{').and_then(|inner| known(inner, "}}")) {
                plain += &format!("{{{name}}}");
                rest = &after[name.len() + 3..];
            } else if let Some(name) = known(after, "}").filter(|_| !plain.ends_with('$')) {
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

    /// The arguments of a command.
    pub(crate) fn command(argv: &[String], names: &[&str]) -> Result<Vec<Self>> {
        let mut words: Vec<Self> = argv.iter().map(|word| Self::parse(word, names)).collect();
        for (index, dialect) in scripts_in(argv) {
            words[index] = words[index].clone().for_shell(dialect)?;
        }
        Ok(words)
    }

    /// The same command, rewritten so that a failure in any part of a shell's script counts.
    pub(crate) fn strict(words: &[Self]) -> Result<Vec<Self>> {
        const KIND: &str = "shard";
        let names: Vec<&str> = words.iter().flat_map(Self::names).collect();
        let stand_ins: Vec<String> = (0..names.len()).map(|it| placeholder(KIND, it)).collect();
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

    fn for_shell(self, dialect: Dialect) -> Result<Self> {
        let mut place = CallDirs { is_unclear: dialect == Dialect::Other, ..CallDirs::default() };
        let pieces = self.0.into_iter().map(|piece| match piece {
            Piece::Text(text) => {
                text.chars().for_each(|c| place.pass(c));
                Ok(Piece::Text(text))
            }
            Piece::Value(name) if NUMBERS.contains(&name.as_str()) => {
                place.pass('0');
                Ok(Piece::Value(name))
            }
            Piece::Value(name) if place.is_unclear || place.is_escaped => Err(Error::invalid(
                format!("it is not clear how the shell would quote `{{{name}}}` where it stands"),
                format!("Write ${} there.", variable(&name)),
            )),
            Piece::Value(name) => {
                place.pass('0');
                let reference = format!("${{{}}}", variable(&name));
                Ok(Piece::Text(match place.quote {
                    None => format!("\"{reference}\""),
                    Some('"') => reference,
                    Some(_) => format!("'\"{reference}\"'"),
                }))
            }
        });
        pieces.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Value(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub(crate) fn fill(&self, values: &[(&str, &str)]) -> String {
        let value = |name: &str| values.iter().find(|it| it.0 == name).map_or("", |it| it.1);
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
        let nested =
            ["{line}", "\"${COUNTERSIGN_LINE}\""].map(|it| format!("# don't\necho \"$(p {it})\""));
        check(&["sh", "-c", &nested[0]], &["sh", "-c", &nested[1]]);
        let unclear = ["sh", "-c", "cat << END\n{line}\nEND"].map(String::from);
        assert!(Template::command(&unclear, &["line"]).is_err());
        check(&["sh", "go.sh", "-c", "{line}"], &["sh", "go.sh", "-c", "a; {shard} $(b)"]);
        check(&["bash", "-co", "pipefail", script], &["bash", "-co", "pipefail", safe]);
    }
}
