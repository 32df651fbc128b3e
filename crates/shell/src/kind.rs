//! The kinds of node of the bash grammar that this crate asks about. A misspelt or renamed kind
//! would match nothing, so a test checks each against the grammar.

macro_rules! declare_kinds {
    ($($constant:ident = $name:literal,)+) => {
        $(pub(crate) const $constant: &str = $name;)+

        #[cfg(test)]
        const ALL: &[&str] = &[$($name),+];
    };
}

declare_kinds! {
    ANSI_C_STRING = "ansi_c_string",
    ARITHMETIC_EXPANSION = "arithmetic_expansion",
    C_STYLE_FOR_STATEMENT = "c_style_for_statement",
    CASE_ITEM = "case_item",
    CASE_STATEMENT = "case_statement",
    COMMAND = "command",
    COMMAND_NAME = "command_name",
    COMMAND_SUBSTITUTION = "command_substitution",
    COMMENT = "comment",
    COMPOUND_STATEMENT = "compound_statement",
    CONCATENATION = "concatenation",
    DECLARATION_COMMAND = "declaration_command",
    ELIF_CLAUSE = "elif_clause",
    ELSE_CLAUSE = "else_clause",
    EXPANSION = "expansion",
    FILE_DESCRIPTOR = "file_descriptor",
    FILE_REDIRECT = "file_redirect",
    FOR_STATEMENT = "for_statement",
    FUNCTION_DEFINITION = "function_definition",
    HEREDOC_BODY = "heredoc_body",
    HEREDOC_END = "heredoc_end",
    HEREDOC_REDIRECT = "heredoc_redirect",
    HERESTRING_REDIRECT = "herestring_redirect",
    IF_STATEMENT = "if_statement",
    LIST = "list",
    NEGATED_COMMAND = "negated_command",
    NUMBER = "number",
    PIPELINE = "pipeline",
    PROCESS_SUBSTITUTION = "process_substitution",
    RAW_STRING = "raw_string",
    REDIRECTED_STATEMENT = "redirected_statement",
    SIMPLE_EXPANSION = "simple_expansion",
    SPECIAL_VARIABLE_NAME = "special_variable_name",
    STRING = "string",
    STRING_CONTENT = "string_content",
    SUBSHELL = "subshell",
    TEST_COMMAND = "test_command",
    VARIABLE_ASSIGNMENT = "variable_assignment",
    VARIABLE_ASSIGNMENTS = "variable_assignments",
    VARIABLE_NAME = "variable_name",
    WHILE_STATEMENT = "while_statement",
    WORD = "word",
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_kind_is_in_the_grammar() {
        let grammar = tree_sitter::Language::from(tree_sitter_bash::LANGUAGE);
        for kind in super::ALL {
            assert_ne!(grammar.id_for_node_kind(kind, true), 0, "{kind}");
        }
    }
}
