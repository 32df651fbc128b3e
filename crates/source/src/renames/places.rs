//! Says what a name means at one place in a file, as far as the syntax shows it.

use std::ops::Range;

use super::RenamedKind;
use crate::declarations::{find_word, is_name_character};
use crate::syntax::{Node, SourceFile};
use crate::text::last_segment;

/// The functions whose string arguments name a module or a member.
#[rustfmt::skip]
const NAMING_FUNCTIONS: &[&str] = &[
    "require", "import", "import_module", "requireActual", "importActual", "mock", "doMock", "patch",
    "object", "setattr", "spyOn", "spy", "stub",
];

/// What one occurrence of a name is a part of.
#[derive(PartialEq)]
pub(super) enum Usage {
    /// An import, or a string that names a module or a member.
    Import,
    Code,
    /// A string without spaces, such as a key or a dotted path.
    NameInString,
    /// A comment, or any other string.
    Prose,
}

pub(super) fn usage(file: &SourceFile, place: &Range<usize>) -> Usage {
    let node = file.node_at(place.start);
    let around = Vec::from_iter([node].into_iter().chain(node.ancestors()));
    if around.iter().any(|node| node.is_comment()) {
        return Usage::Prose;
    }
    if around.iter().any(|node| node.language().is_import(*node)) {
        return Usage::Import;
    }
    let mut outside_code =
        around.iter().take_while(|node| !node.is_any(node.kinds().interpolations));
    let Some(string) = outside_code.find(|node| node.is_string()) else { return Usage::Code };
    let callee = string.parent().and_then(Node::parent).and_then(Node::callee);
    if callee.is_some_and(|callee| NAMING_FUNCTIONS.contains(&last_segment(callee))) {
        Usage::Import
    } else if !string.text().contains(char::is_whitespace) {
        Usage::NameInString
    } else {
        Usage::Prose
    }
}

/// Whether the name at `place` is a parameter or a variable of a function around it.
pub(super) fn is_local_variable(file: &SourceFile, place: &Range<usize>) -> bool {
    let name = &file.text[place.clone()];
    let function = file.node_at(place.start).ancestors().filter(|node| node.is_function()).last();
    !file.text[..place.start].ends_with(['.', ':'])
        && !file.text[place.end..].starts_with('(')
        && function.is_some_and(|function| function.local_names().contains(&name))
}

/// Whether the name at `place` in a test refers to the product's declaration. If it may instead be
/// a part of what the test expects, or of how it asserts, a rename must leave it alone.
pub(super) fn refers_to_product(
    file: &SourceFile,
    place: &Range<usize>,
    kind: RenamedKind,
) -> bool {
    match usage(file, place) {
        Usage::Import => return true,
        Usage::NameInString | Usage::Prose => return false,
        Usage::Code => {}
    }
    let (before, after) = (&file.text[..place.start], &file.text[place.end..]);
    let call = call_of(file, place);
    if is_key(before, after)
        || is_local_variable(file, place)
        || call.is_some_and(Node::is_assertion)
    {
        return false;
    }
    // In `reply.total`, the name can be a key of the data that the product returns.
    let Some(receiver) = before.strip_suffix('.') else { return true };
    let is_called = call.is_some() || after.starts_with('(');
    is_called || kind == RenamedKind::Field || starts_with_imported_name(file, receiver)
}

/// The call of the name at `place`, if it is called there.
fn call_of<'a>(file: &'a SourceFile, place: &Range<usize>) -> Option<Node<'a>> {
    let node = file.node_at(place.start);
    [node].into_iter().chain(node.ancestors()).find(|outer| {
        outer.callee().is_some_and(|callee| outer.range().start + callee.len() == place.end)
    })
}

/// Whether the name between the two texts is written as in `{total: 1}`, `f(total=1)` or `:total`.
fn is_key(before: &str, after: &str) -> bool {
    let starts_an_entry = before.trim_end().ends_with(['{', '(', ',']);
    let is_symbol = before.strip_suffix(':').is_some_and(|rest| rest.ends_with([' ', '[', '(']));
    is_symbol || (starts_an_entry && regex!(r"^\s*(:[^:]|=[^=])").is_match(after))
}

/// Whether the dotted name at the end of `text` starts with a name that the file imports.
fn starts_with_imported_name(file: &SourceFile, text: &str) -> bool {
    let rest = text.trim_end_matches(|character| is_name_character(character) || character == '.');
    let first = text[rest.len()..].split('.').next().unwrap_or_default();
    find_word(&file.text, first).any(|place| usage(file, &place) == Usage::Import)
}
