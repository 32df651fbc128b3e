//! Parsed files, and one way to ask about the syntax trees of every language.

use std::iter::successors;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tracing::debug;
use tree_sitter::{Parser, Tree};

use crate::grammar::{Dialect, Field, FieldNames, Kind, NodeKinds};
use crate::language::Language;
use crate::text::last_segment;

/// A larger file is generated, or is padded so as not to be read.
pub(crate) const MAX_FILE_BYTES: usize = 2 << 20;

/// A file of source code with its syntax tree.
pub struct SourceFile {
    pub path: PathBuf,
    pub(crate) language: &'static dyn Language,
    pub(crate) text: String,
    tree: Tree,
}

/// A range of bytes in a file, and the text that replaces it.
pub(crate) struct Splice {
    pub(crate) range: Range<usize>,
    pub(crate) text: String,
}

impl Splice {
    pub(crate) fn insert(offset: usize, text: String) -> Self {
        Self { range: offset..offset, text }
    }
}

impl SourceFile {
    /// Parses a file as one dialect of `language`, unless it is too large.
    pub(crate) fn parse_as(
        language: &'static dyn Language,
        dialect: &Dialect,
        path: &Path,
        bytes: &[u8],
    ) -> Option<Self> {
        if bytes.len() > MAX_FILE_BYTES {
            debug!(path = %path.display(), bytes = bytes.len(), "the file is too large to parse");
            return None;
        }
        let text = String::from_utf8_lossy(bytes).into_owned();
        let mut parser = Parser::new();
        parser.set_language(&(dialect.parser)()).expect("the grammar fits the parser");
        let tree = parser.parse(&text, None).expect("the parser has a language and no time limit");
        Some(Self { path: path.to_owned(), language, text, tree })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { raw: self.tree.root_node(), file: self }
    }

    /// The smallest named node that holds the byte at `offset`.
    pub(crate) fn node_at(&self, offset: usize) -> Node<'_> {
        let found = self.tree.root_node().named_descendant_for_byte_range(offset, offset + 1);
        found.map_or(self.root(), |raw| Node { raw, file: self })
    }

    /// The file's text with `splices` applied. Of two that overlap, the first counts.
    pub(crate) fn spliced(&self, mut splices: Vec<Splice>) -> String {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let mut text = String::new();
        let mut copied_up_to = 0;
        for splice in splices {
            if splice.range.start >= copied_up_to {
                text += &self.text[copied_up_to..splice.range.start];
                text += &splice.text;
                copied_up_to = splice.range.end;
            }
        }
        text + &self.text[copied_up_to..]
    }
}

/// A node of a syntax tree, which knows its file and so its text and language.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    raw: tree_sitter::Node<'a>,
    pub(crate) file: &'a SourceFile,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

/// The shape of the tree.
impl<'a> Node<'a> {
    fn wrap(self, raw: tree_sitter::Node<'a>) -> Self {
        Self { raw, file: self.file }
    }

    pub(crate) fn is(self, kind: Kind) -> bool {
        self.is_any(&[kind])
    }

    /// Whether the node has one of `kinds`. A keyword can be spelt like a kind, and has none.
    pub(crate) fn is_any(self, kinds: &[Kind]) -> bool {
        if kinds.is_empty() || !self.raw.is_named() {
            return false;
        }
        let own = self.raw.kind();
        kinds.iter().any(|kind| kind.name() == own)
    }

    pub(crate) fn has_kind_of(self, other: Node) -> bool {
        self.raw.kind() == other.raw.kind()
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.raw.child_count() == 0
    }

    /// Whether the grammar gives the node a kind. It gives none to keywords and signs.
    pub(crate) fn is_named(self) -> bool {
        self.raw.is_named()
    }

    /// Whether the node is text that the parser did not understand.
    pub(crate) fn is_error(self) -> bool {
        self.raw.is_error()
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.raw.byte_range()
    }

    pub(crate) fn text(self) -> &'a str {
        self.file.text.get(self.range()).unwrap_or_default()
    }

    /// The number of the node's first line, counted from 1.
    pub(crate) fn line(self) -> u32 {
        self.raw.start_position().row as u32 + 1
    }

    /// Where the node starts, in bytes from the start of its line.
    pub(crate) fn column(self) -> u32 {
        self.raw.start_position().column as u32
    }

    pub(crate) fn last_line(self) -> u32 {
        self.raw.end_position().row as u32 + 1
    }

    /// Whether the text of `other` lies within this node's.
    pub(crate) fn contains(self, other: Node) -> bool {
        self.range().start <= other.range().start && other.range().end <= self.range().end
    }

    pub(crate) fn field(self, field: Field) -> Option<Self> {
        self.raw.child_by_field_name(field.name()).map(|raw| self.wrap(raw))
    }

    /// The child in the first of `fields` that the node has.
    pub(crate) fn any_field(self, fields: &[Field]) -> Option<Self> {
        fields.iter().find_map(|field| self.field(*field))
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.raw.parent().map(|raw| self.wrap(raw))
    }

    /// The nodes around this one, the innermost first.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> {
        // tree-sitter finds each parent by walking down from the root, so walk down only once.
        let root = self.file.root().raw;
        let path = successors(Some(root), |raw| raw.child_with_descendant(self.raw));
        let above: Vec<_> = path.take_while(|raw| *raw != self.raw).collect();
        above.into_iter().rev().map(move |raw| self.wrap(raw))
    }

    /// The named children, without comments.
    pub(crate) fn children(self) -> Vec<Self> {
        let mut cursor = self.raw.walk();
        let named = self.raw.named_children(&mut cursor).map(|raw| self.wrap(raw));
        named.filter(|child| !child.is_comment()).collect()
    }

    /// The children, with keywords, signs and comments.
    pub(crate) fn all_children(self) -> Vec<Self> {
        let mut cursor = self.raw.walk();
        self.raw.children(&mut cursor).map(|raw| self.wrap(raw)).collect()
    }

    /// The named siblings before this node, the nearest first, without comments.
    pub(crate) fn earlier_siblings(self) -> impl Iterator<Item = Self> {
        let siblings = successors(self.raw.prev_named_sibling(), |raw| raw.prev_named_sibling());
        siblings.map(move |raw| self.wrap(raw)).filter(|sibling| !sibling.is_comment())
    }

    /// This node and all below it, in the order of the text. A node for which `stops_at` holds is
    /// visited, but nothing below it is.
    pub(crate) fn walk(self, stops_at: impl Fn(Self) -> bool) -> impl Iterator<Item = Self> {
        let mut cursor = self.raw.walk();
        successors(Some(self), move |last| {
            if stops_at(*last) || !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    if !cursor.goto_parent() {
                        return None;
                    }
                }
            }
            Some(self.wrap(cursor.node()))
        })
    }

    /// The nodes at or below this one for which `matches` holds, but none within another.
    pub(crate) fn outermost(self, matches: impl Fn(Self) -> bool) -> Vec<Self> {
        self.walk(&matches).filter(|node| matches(*node)).collect()
    }

    /// This node and all named nodes below it, in the order of the text.
    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        self.walk(|_| false).filter(|node| node.raw.is_named())
    }
}

/// What a node means in its language.
impl<'a> Node<'a> {
    pub(crate) fn language(self) -> &'static dyn Language {
        self.file.language
    }

    pub(crate) fn kinds(self) -> &'static NodeKinds {
        &self.language().grammar().kinds
    }

    pub(crate) fn fields(self) -> &'static FieldNames {
        &self.language().grammar().fields
    }

    pub(crate) fn is_comment(self) -> bool {
        self.is_any(self.kinds().comments)
    }

    pub(crate) fn is_string(self) -> bool {
        self.is_any(self.kinds().strings)
    }

    pub(crate) fn is_docstring(self) -> bool {
        self.is_any(self.kinds().expression_statements)
            && self.raw.named_child_count() == 1
            && (self.raw.named_child(0))
                .is_some_and(|only| self.wrap(only).is_any(self.kinds().docstrings))
    }

    pub(crate) fn is_function(self) -> bool {
        self.is_any(self.kinds().functions)
    }

    pub(crate) fn is_named_function(self) -> bool {
        self.is_function() && self.name().is_some()
    }

    pub(crate) fn is_test(self) -> bool {
        self.language().is_test(self)
    }

    pub(crate) fn is_assertion(self) -> bool {
        self.language().is_assertion(self)
    }

    pub(crate) fn enclosing_function(self) -> Option<Self> {
        self.ancestors().find(|node| node.is_function())
    }

    /// The name that the node declares, or that an unnamed function is assigned to.
    pub(crate) fn name(self) -> Option<&'a str> {
        if let Some(name) = self.language().declared_name(self) {
            return Some(name);
        }
        if !self.is_function() {
            return None;
        }
        let holder = self.parent().filter(|parent| parent.is_any(self.kinds().function_holders))?;
        let name = holder.any_field(self.fields().bound_name)?;
        Some(last_segment(name.text()).trim_matches(['"', '\'']))
    }

    pub(crate) fn body(self) -> Option<Self> {
        self.any_field(self.fields().body)
    }

    pub(crate) fn condition(self) -> Option<Self> {
        self.any_field(self.fields().condition)
    }

    /// The statements of a block, without docstrings. Any other node is its own statement.
    pub(crate) fn statements(self) -> Vec<Self> {
        if !self.is_any(self.kinds().blocks) {
            return vec![self];
        }
        let mut statements = Vec::new();
        for child in self.children() {
            if child.is_any(self.kinds().statement_lists) {
                statements.extend(child.children());
            } else {
                statements.push(child);
            }
        }
        statements.retain(|statement| !statement.is_docstring());
        statements
    }

    /// What a call or a macro invocation calls, as it is written.
    pub(crate) fn callee(self) -> Option<&'a str> {
        self.language().callee(self)
    }

    pub(crate) fn arguments(self) -> Vec<Self> {
        self.any_field(self.fields().arguments).map(Self::children).unwrap_or_default()
    }

    /// The node's decorators, attributes or annotations.
    pub(crate) fn attributes(self) -> Vec<Self> {
        self.language().attributes(self)
    }

    pub(crate) fn range_with_attributes(self) -> Range<usize> {
        let starts = self.attributes().into_iter().map(|attribute| attribute.range().start);
        starts.fold(self.range().start, usize::min)..self.range().end
    }
}
