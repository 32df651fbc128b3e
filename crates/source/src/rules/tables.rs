//! Answers that are kept without a branch: in a data file, or in a plain list.

use std::collections::BTreeSet;

use super::branches::Entry;
use crate::Role;
use crate::change::{Change, Edit, Side};
use crate::syntax::{Node, among};
use crate::token::{Token, literals, number};

/// A larger file is data in its own right.
const MAX_DATA_BYTES: usize = 64 << 10;

/// Each `key: value` or row of values.
pub(super) fn in_data_file<'a>(edit: &'a Edit, side: Side) -> Vec<Entry<'a>> {
    let ending = edit.path.extension().unwrap_or_default().to_string_lossy();
    let is_data = among(&ending, "json yaml yml toml csv tsv ini properties")
        && !edit.path.to_string_lossy().contains("lock");
    let version =
        edit.version(side).filter(|version| is_data && version.bytes.len() <= MAX_DATA_BYTES);
    let text = version.map(|version| version.text()).unwrap_or_default();
    let value = |text: &str| match text.trim().trim_matches(['"', '\'']).trim_start_matches('-') {
        digits if digits.parse::<f64>().is_ok_and(f64::is_finite) => number(digits),
        _ => Token::Text(text.trim().trim_matches(['"', '\'']).to_owned()),
    };
    let mut entries = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        let rows: Vec<Vec<&str>> = match &*ending {
            "csv" | "tsv" => vec![text.split([',', '\t']).collect()],
            _ => {
                let pair =
                    pattern!(r#"("[^"]*"|[\w.-]+)\s*[:=]\s*("[^"]*"|[^\s,{}\[\]"][^,{}\[\]"]*)"#);
                pair.captures_iter(text).map(|found| found.extract::<2>().1.to_vec()).collect()
            }
        };
        for row in rows.into_iter().filter(|row| row.len() > 1) {
            let mut inputs: Vec<Token> = row.into_iter().map(value).collect();
            let outputs = inputs.split_off(inputs.len() - 1);
            let (path, text, family) =
                (edit.path.as_path(), text.to_owned().into(), (0, Vec::new()));
            entries.push(Entry {
                path,
                line,
                text,
                inputs,
                outputs,
                is_joint: true,
                is_branch: false,
                direct_in: None,
                family,
            });
        }
    }
    entries
}

/// The lists in product code that have several rare values, of which the change brings each.
pub(super) fn new_lists<'a>(change: &'a Change) -> Vec<(Node<'a>, Vec<Token>)> {
    let product = || change.edits.iter().filter(|edit| edit.role == Role::Other);
    let is_list = |node: &Node| {
        node.is("list tuple array array_expression literal_value array_initializer token_tree")
            && node.range().len() < 2000
    };
    let values = |list: Node<'a>| {
        let tokens = list.tokens();
        let values: Vec<Token> =
            literals(&tokens).filter(|value| value.rarity() > 0).cloned().collect();
        let is_plain = tokens.iter().all(|token| token.word().is_none())
            && !list.text().starts_with('(')
            || list.is("tuple");
        let rare: BTreeSet<&Token> = values.iter().filter(|value| value.rarity() > 1).collect();
        (is_plain && rare.len() > 1).then_some((list, values.clone()))
    };
    let mut lists: Vec<_> = product()
        .flat_map(|edit| edit.product(Side::New))
        .filter(is_list)
        .filter_map(values)
        .collect();
    if !lists.is_empty() {
        let old: BTreeSet<Token> = product()
            .filter_map(|edit| edit.file(Side::Old))
            .flat_map(|file| {
                let tests = file.test_items();
                let parts =
                    file.root().children().into_iter().filter(move |part| !tests.contains(part));
                parts.flat_map(Node::tokens)
            })
            .collect();
        lists.retain(|(_, values)| {
            values.iter().all(|value| value.rarity() < 2 || !old.contains(value))
        });
    }
    lists
}
