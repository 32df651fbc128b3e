//! The names of a grammar's node kinds and fields, and the tables that say what they mean.
//!
//! A misspelt or renamed kind matches nothing, and the rule that asks for it goes silent. So a
//! node never shows its kind as a string. It only answers questions about a [`Kind`] or a
//! [`Field`], these come from [`declare_names!`], and one test checks every declared name against
//! the language's grammars.

/// The name of a kind of node, such as `function_definition`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind(&'static str);

/// The name under which a node holds a child, such as `body`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field(&'static str);

impl Kind {
    /// Only for [`declare_names!`]. A test refuses any other use.
    pub(crate) const fn declared(identifier: &'static str) -> Self {
        Self(without_raw_prefix(identifier))
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }
}

impl Field {
    /// Only for [`declare_names!`]. A test refuses any other use.
    pub(crate) const fn declared(identifier: &'static str) -> Self {
        Self(without_raw_prefix(identifier))
    }

    pub(crate) fn name(self) -> &'static str {
        self.0
    }
}

/// A name that is a keyword in Rust is declared as a raw identifier, such as `r#type`.
const fn without_raw_prefix(identifier: &str) -> &str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}

/// Declares the names that a language uses, spelt as in its grammar. It defines the modules `kind`
/// and `field` with one constant for each name, and `DECLARED`, which lists them for the test.
macro_rules! declare_names {
    (kinds: $($kind:ident),+; fields: $($field:ident),+;) => {
        #[allow(non_upper_case_globals)]
        pub(super) mod kind {
            use $crate::grammar::Kind;
            $(pub(crate) const $kind: Kind = Kind::declared(stringify!($kind));)+
        }

        #[allow(non_upper_case_globals)]
        pub(super) mod field {
            use $crate::grammar::Field;
            $(pub(crate) const $field: Field = Field::declared(stringify!($field));)+
        }

        const DECLARED: $crate::grammar::DeclaredNames = $crate::grammar::DeclaredNames {
            kinds: &[$(kind::$kind),+],
            fields: &[$(field::$field),+],
        };
    };
}
pub(crate) use declare_names;

/// Every name that one language has declared.
#[cfg_attr(not(test), expect(dead_code, reason = "only the test of the names reads these"))]
pub(crate) struct DeclaredNames {
    pub(crate) kinds: &'static [Kind],
    pub(crate) fields: &'static [Field],
}

/// How a language is parsed, and what the nodes of its trees mean.
pub(crate) struct Grammar {
    pub(crate) dialects: &'static [Dialect],
    #[cfg_attr(not(test), expect(dead_code, reason = "only the test of the names reads it"))]
    pub(crate) declared: DeclaredNames,
    pub(crate) kinds: NodeKinds,
    pub(crate) fields: FieldNames,
}

/// One tree-sitter parser, and the file endings that it reads.
pub(crate) struct Dialect {
    pub(crate) endings: &'static [&'static str],
    pub(crate) parser: fn() -> tree_sitter::Language,
}

/// The kinds of node that the rules ask about. A list is empty if the language has no such thing.
pub(crate) struct NodeKinds {
    pub(crate) comments: &'static [Kind],
    /// String and character literals.
    pub(crate) strings: &'static [Kind],
    /// Strings that only document, when they are a statement of their own.
    pub(crate) docstrings: &'static [Kind],
    /// Code inside a string.
    pub(crate) interpolations: &'static [Kind],
    pub(crate) numbers: &'static [Kind],

    /// Functions of every form: named or not, methods and closures.
    pub(crate) functions: &'static [Kind],
    /// Functions whose kind shows that they are methods.
    pub(crate) methods: &'static [Kind],
    /// Types whose functions can be overridden, where `methods` does not show it.
    pub(crate) method_owners: &'static [Kind],
    /// Nodes that give a name to the unnamed function in them.
    pub(crate) function_holders: &'static [Kind],
    /// The names in a list of parameters.
    pub(crate) parameter_names: &'static [Kind],
    pub(crate) classes: &'static [Kind],
    /// Blocks that add functions to the type in their `type_name` field.
    pub(crate) implementations: &'static [Kind],
    /// Declarations of one variable, which have its name.
    pub(crate) variables: &'static [Kind],
    /// Plain assignments.
    pub(crate) assignments: &'static [Kind],
    /// Everything that gives a name a value: declarations, and assignments of every form.
    pub(crate) bindings: &'static [Kind],

    /// Sequences of statements.
    pub(crate) blocks: &'static [Kind],
    /// Nodes that the grammar puts between a block and its statements.
    pub(crate) statement_lists: &'static [Kind],
    pub(crate) expression_statements: &'static [Kind],
    pub(crate) returns: &'static [Kind],
    pub(crate) throws: &'static [Kind],
    pub(crate) parentheses: &'static [Kind],
    /// Expressions that can compare two values.
    pub(crate) comparisons: &'static [Kind],
    /// Expressions that can join strings.
    pub(crate) concatenations: &'static [Kind],

    /// Literal lists of values.
    pub(crate) lists: &'static [Kind],
    /// Those of `lists` that are values although they are in round brackets.
    pub(crate) tuples: &'static [Kind],
    /// A key with its value.
    pub(crate) pairs: &'static [Kind],
    /// Literals that are a table's row when they are directly in one of `row_holders`.
    pub(crate) rows: &'static [Kind],
    pub(crate) row_holders: &'static [Kind],

    /// Nodes that can hold a table of cases beside the tests.
    pub(crate) case_tables: &'static [Kind],
    /// Modules within a file, and their bodies.
    pub(crate) modules: &'static [Kind],
    /// The children of a group of tests that only name or mark the group.
    pub(crate) group_labels: &'static [Kind],
}

/// The fields that the rules ask for. Of several, the first that a node has counts.
pub(crate) struct FieldNames {
    /// The body of a function or of a `try`.
    pub(crate) body: &'static [Field],
    pub(crate) parameters: &'static [Field],
    /// The value that a method is declared on, where that is written outside its parameters.
    pub(crate) receiver: &'static [Field],
    pub(crate) type_name: &'static [Field],
    /// The expression that a call calls.
    pub(crate) called: &'static [Field],
    pub(crate) arguments: &'static [Field],
    pub(crate) condition: &'static [Field],
    /// What runs when a condition holds.
    pub(crate) consequence: &'static [Field],
    /// The name in one of `bindings` or `function_holders`.
    pub(crate) bound_name: &'static [Field],
    /// The value in one of `bindings`.
    pub(crate) bound_value: &'static [Field],
}
