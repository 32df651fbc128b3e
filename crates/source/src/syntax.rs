//! Parsed files, and one vocabulary for the syntax trees of six languages.

use std::iter::successors;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tree_sitter::{Parser, Tree};

/// A larger file is generated, or is padded so as not to be read.
pub(crate) const MAX_FILE_BYTES: usize = 2 << 20;

/// TypeScript counts as JavaScript: only its parser differs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Java,
}

fn grammar(path: &Path) -> Option<(Language, tree_sitter::Language)> {
    let (language, grammar) = match path.extension()?.to_str()? {
        "py" => (Language::Python, tree_sitter_python::LANGUAGE),
        "js" | "jsx" | "mjs" | "cjs" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
        "go" => (Language::Go, tree_sitter_go::LANGUAGE),
        "java" => (Language::Java, tree_sitter_java::LANGUAGE),
        _ => return None,
    };
    Some((language, grammar.into()))
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        grammar(path).map(|(language, _)| language)
    }
}

pub struct File {
    pub path: PathBuf,
    pub(crate) language: Language,
    pub(crate) text: String,
    tree: Tree,
}

impl File {
    /// `None` for another language, or a file that is too large.
    pub fn parse(path: &Path, bytes: &[u8]) -> Option<Self> {
        let (language, grammar) = grammar(path).filter(|_| bytes.len() <= MAX_FILE_BYTES)?;
        let text = String::from_utf8_lossy(bytes).into_owned();
        let mut parser = Parser::new();
        parser.set_language(&grammar).ok()?;
        let tree = parser.parse(&text, None)?;
        Some(Self { path: path.to_owned(), language, text, tree })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { raw: self.tree.root_node(), file: self }
    }

    /// The smallest named node that holds this byte.
    pub(crate) fn node_at(&self, byte: usize) -> Node<'_> {
        let found = self.tree.root_node().named_descendant_for_byte_range(byte, byte + 1);
        found.map_or(self.root(), |raw| Node { raw, file: self })
    }

    /// The text with each of these ranges replaced. Of two that overlap, the first counts.
    pub(crate) fn spliced(&self, mut edits: Vec<(Range<usize>, String)>) -> String {
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut done) = (String::new(), 0);
        for (range, replacement) in edits {
            if range.start >= done {
                text += &self.text[done..range.start];
                text += &replacement;
                done = range.end;
            }
        }
        text + &self.text[done..]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    raw: tree_sitter::Node<'a>,
    pub(crate) file: &'a File,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl<'a> Node<'a> {
    fn at(self, raw: tree_sitter::Node<'a>) -> Self {
        Self { raw, ..self }
    }

    pub(crate) fn kind(self) -> &'a str {
        self.raw.kind()
    }

    /// Whether its kind is one of these words. A keyword can be spelt like a kind, and is none.
    pub(crate) fn is(self, kinds: &str) -> bool {
        self.raw.is_named() && among(self.kind(), kinds)
    }

    pub(crate) fn is_leaf(self) -> bool {
        self.raw.child_count() == 0
    }

    pub(crate) fn language(self) -> Language {
        self.file.language
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.raw.byte_range()
    }

    pub(crate) fn text(self) -> &'a str {
        self.file.text.get(self.range()).unwrap_or_default()
    }

    pub(crate) fn line(self) -> u32 {
        self.raw.start_position().row as u32 + 1
    }

    pub(crate) fn last_line(self) -> u32 {
        self.raw.end_position().row as u32 + 1
    }

    pub(crate) fn holds(self, other: Self) -> bool {
        self.range().start <= other.range().start && other.range().end <= self.range().end
    }

    pub(crate) fn field(self, name: &str) -> Option<Self> {
        self.raw.child_by_field_name(name).map(|raw| self.at(raw))
    }

    pub(crate) fn parent(self) -> Option<Self> {
        self.raw.parent().map(|raw| self.at(raw))
    }

    /// The innermost first.
    pub(crate) fn ancestors(self) -> impl Iterator<Item = Self> {
        let down = successors(Some(self.file.root().raw), |at| at.child_with_descendant(self.raw));
        let path: Vec<Self> = down.take_while(|at| *at != self.raw).map(|at| self.at(at)).collect();
        path.into_iter().rev()
    }

    /// Its named children, without comments.
    pub(crate) fn children(self) -> Vec<Self> {
        let mut cursor = self.raw.walk();
        let named = self.raw.named_children(&mut cursor).map(|raw| self.at(raw));
        named.filter(|child| !child.is_comment()).collect()
    }

    /// Itself and all below it, in the order of the text, but nothing below a `closed` node.
    pub(crate) fn walk(self, closed: impl Fn(Self) -> bool) -> impl Iterator<Item = Self> {
        let mut cursor = self.raw.walk();
        successors(Some(self), move |last| {
            if closed(*last) || !cursor.goto_first_child() {
                while !cursor.goto_next_sibling() {
                    cursor.goto_parent().then_some(())?;
                }
            }
            Some(self.at(cursor.node()))
        })
    }

    pub(crate) fn descendants(self) -> impl Iterator<Item = Self> {
        self.walk(|_| false).filter(|node| node.raw.is_named())
    }

    pub(crate) fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    pub(crate) fn is_function(self) -> bool {
        self.is("function_definition lambda function_declaration function_expression \
            arrow_function method_definition generator_function_declaration function_item \
            closure_expression method_declaration func_literal lambda_expression")
    }

    pub(crate) fn function(self) -> Option<Self> {
        self.ancestors().find(|node| node.is_function())
    }

    /// The name that it declares, or that an unnamed function is given.
    pub(crate) fn name(self) -> Option<&'a str> {
        let given = || {
            let holder = self.parent().filter(|_| self.is_function())?;
            let name = ["name", "left", "key"].iter().find_map(|field| holder.field(field))?;
            let gives = holder.is("variable_declarator assignment assignment_expression pair");
            gives.then(|| last_segment(name.text()).trim_matches(['"', '\'']))
        };
        self.field("name").map(Self::text).or_else(given)
    }

    /// The statements of a block, without a docstring. Any other node is its own statement.
    pub(crate) fn statements(self) -> Vec<Self> {
        if !self.is("block statement_block statement_list") {
            return vec![self];
        }
        let all = self.children().into_iter().flat_map(|child| match child.kind() {
            "statement_list" => child.children(),
            _ => vec![child],
        });
        all.filter(|statement| !statement.is_docstring()).collect()
    }

    pub(crate) fn is_docstring(self) -> bool {
        self.is("expression_statement")
            && self.raw.named_child_count() == 1
            && self.raw.named_child(0).is_some_and(|only| only.kind() == "string")
    }

    /// What a call or a macro invocation calls, as it is written.
    pub(crate) fn callee(self) -> Option<&'a str> {
        match self.kind() {
            "call" | "call_expression" => self.field("function").map(Self::text),
            "macro_invocation" => self.field("macro").map(Self::text),
            "method_invocation" => {
                self.file.text.get(self.range().start..self.field("name")?.range().end)
            }
            _ => None,
        }
    }

    pub(crate) fn arguments(self) -> Vec<Self> {
        self.field("arguments").map(Self::children).unwrap_or_default()
    }

    /// Its decorators, attributes or annotations.
    pub(crate) fn attributes(self) -> Vec<Self> {
        if self.language() == Language::Java {
            let modifiers = self.children().into_iter().filter(|child| child.is("modifiers"));
            return modifiers.flat_map(Self::children).collect();
        }
        let before = successors(self.raw.prev_named_sibling(), |at| at.prev_named_sibling());
        let before = before.map(|raw| self.at(raw)).filter(|node| !node.is_comment());
        before.take_while(|node| node.is("attribute_item decorator")).collect()
    }

    /// Its range, with its attributes.
    pub(crate) fn full_range(self) -> Range<usize> {
        let starts = self.attributes().into_iter().map(|attribute| attribute.range().start);
        starts.fold(self.range().start, usize::min)..self.range().end
    }
}

/// Whether `word` is one of `words`, which spaces separate.
pub(crate) fn among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word) && !word.is_empty()
}

/// `c` of `a.b.c` or `a::b::c`.
pub(crate) fn last_segment(path: &str) -> &str {
    path.rsplit(['.', ':']).next().unwrap_or(path).trim()
}
