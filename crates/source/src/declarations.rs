//! The names that a piece of code declares, and the places at which a name is written.

use std::ops::Range;

use crate::syntax::Node;
use crate::text::last_segment;

/// The keywords before the name of a type or a module.
const TYPE_KEYWORDS: &[&str] =
    &["class", "enum", "interface", "mod", "module", "record", "struct", "trait", "type", "union"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DeclarationKind {
    Function,
    /// A type, or a module within a file.
    Type,
    /// A constant or a variable.
    Value,
}

/// A name that is declared outside any function.
pub(crate) struct Declaration<'a> {
    pub(crate) name: &'a str,
    pub(crate) kind: DeclarationKind,
    pub(crate) node: Node<'a>,
}

/// What `scope` declares, without the names that it imports and those within its functions.
pub(crate) fn declarations(scope: Node) -> Vec<Declaration> {
    let is_import = |node: Node| node.language().is_import(node);
    let nodes = scope.walk(|node| node.is_function() || is_import(node));
    nodes.filter(|node| !node.is_leaf() && !is_import(*node)).filter_map(declaration).collect()
}

fn declaration(node: Node) -> Option<Declaration> {
    if node.is_function() {
        return Some(Declaration { name: node.name()?, kind: DeclarationKind::Function, node });
    }
    if let Some(target) = node.bound_name() {
        return Some(Declaration {
            name: last_segment(target),
            kind: DeclarationKind::Value,
            node,
        });
    }
    let name = node.name()?;
    let name_start = node.range().start + find_word(node.text(), name).next()?.start;
    let keyword = node.file.text[..name_start].split_whitespace().next_back()?;
    if TYPE_KEYWORDS.contains(&keyword) {
        Some(Declaration { name, kind: DeclarationKind::Type, node })
    } else {
        None
    }
}

impl<'a> Node<'a> {
    /// What the node gives a value to, as it is written, if it is a declaration or an assignment.
    pub(crate) fn bound_name(self) -> Option<&'a str> {
        if !self.is_any(self.kinds().bindings) {
            return None;
        }
        self.any_field(self.fields().bound_name).map(Node::text)
    }

    /// The parameters of the functions at or below this node, and the variables that are set there.
    pub(crate) fn local_names(self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for node in self.descendants() {
            if let Some(target) = node.bound_name().filter(|target| !is_member(target)) {
                names.extend(words(target));
            }
            if node.is_function()
                && let Some(parameters) = node.any_field(node.fields().parameters)
            {
                let is_name = |part: &Node| part.is_any(part.kinds().parameter_names);
                names.extend(parameters.descendants().filter(is_name).map(Node::text));
            }
        }
        names
    }
}

/// Whether the target of an assignment is a part of something else, as `a.b` and `a[0]` are.
pub(crate) fn is_member(target: &str) -> bool {
    regex!(r"[\w)\]]\s*(\.|\[|->|::)|^\*").is_match(target)
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// The names and numbers in `text`.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_name_character(character)).filter(|word| !word.is_empty())
}

/// The places at which `text` has `word`, other than as a part of a longer name.
pub(crate) fn find_word(text: &str, word: &str) -> impl Iterator<Item = Range<usize>> {
    let places = text.match_indices(word).map(move |(start, _)| start..start + word.len());
    places.filter(|place| {
        !place.is_empty()
            && !text[..place.start].ends_with(is_name_character)
            && !text[place.end..].starts_with(is_name_character)
    })
}

/// Whether `text` has `word`, other than as a part of a longer name.
pub fn has_word(text: &str, word: &str) -> bool {
    find_word(text, word).next().is_some()
}
