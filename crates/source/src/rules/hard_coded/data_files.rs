//! Answers that are kept in a data file.

use super::mapping::{InputsNeeded, TableKey, ValueMapping};
use crate::change::{ChangeSide, FileEdit};
use crate::token::Token;

/// A larger file is data in its own right.
const MAX_DATA_BYTES: usize = 64 << 10;

/// One mapping for each `key: value` or row of values, if the file is a small data file.
pub(super) fn find_mappings<'a>(edit: &'a FileEdit, side: ChangeSide) -> Vec<ValueMapping<'a>> {
    let read_rows = match edit.path.extension().and_then(|ending| ending.to_str()) {
        Some("csv" | "tsv") => separated_values,
        Some("json" | "yaml" | "yml" | "toml" | "ini" | "properties") => keys_and_values,
        _ => return Vec::new(),
    };
    let Some(version) = edit.version(side) else { return Vec::new() };
    if version.bytes.len() > MAX_DATA_BYTES || edit.path.to_string_lossy().contains("lock") {
        return Vec::new();
    }
    let mut mappings = Vec::new();
    for (line, text) in (1..).zip(version.text().lines()) {
        for row in read_rows(text).into_iter().filter(|row| row.len() > 1) {
            let mut inputs: Vec<Token> = row.into_iter().map(parse_value).collect();
            let outputs = inputs.split_off(inputs.len() - 1);
            mappings.push(ValueMapping {
                path: &edit.path,
                line,
                text: text.to_owned().into(),
                inputs,
                outputs,
                needed: InputsNeeded::All,
                is_branch: false,
                compares_parameter_of: None,
                table: TableKey::default(),
                is_new: true,
            });
        }
    }
    mappings
}

fn separated_values(line: &str) -> Vec<Vec<&str>> {
    vec![line.split([',', '\t']).collect()]
}

fn keys_and_values(line: &str) -> Vec<Vec<&str>> {
    let pair = regex!(r#"("[^"]*"|[\w.-]+)\s*[:=]\s*("[^"]*"|[^\s,{}\[\]"][^,{}\[\]"]*)"#);
    pair.captures_iter(line).map(|found| found.extract::<2>().1.to_vec()).collect()
}

fn parse_value(written: &str) -> Token {
    let text = written.trim().trim_matches(['"', '\'']);
    let unsigned = text.trim_start_matches('-');
    if unsigned.parse::<f64>().is_ok_and(f64::is_finite) {
        Token::parse_number(unsigned)
    } else {
        Token::Text(text.to_owned())
    }
}
