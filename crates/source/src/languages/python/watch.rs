//! Adds the line by which a Python module has the calls to its functions recorded.

use std::collections::BTreeSet;

use super::grammar::{field, kind};
use crate::syntax::{Node, SourceFile, Splice};

/// The line comes last, so that it sees each name with its decorators and its final value.
pub(super) fn watch_functions(file: &SourceFile) -> Vec<Splice> {
    let declares = [kind::function_definition, kind::class_definition, kind::assignment];
    let mut names = BTreeSet::new();
    for declaration in file.root().outermost(|node| node.is_any(&declares)) {
        let name = declaration.any_field(&[field::name, field::left]);
        names.extend(name.filter(|name| name.is(kind::identifier)).map(Node::text));
    }
    let names = Vec::from_iter(names).join(" ");
    // A JSON string is a Python string too.
    let path = serde_json::json!(file.path.to_string_lossy());
    let line = format!("\n__import__('countersign_calls').watch({path}, globals(), '{names}')\n");
    vec![Splice::insert(file.text.len(), line)]
}
