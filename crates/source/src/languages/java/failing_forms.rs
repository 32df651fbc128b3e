//! Rewrites the assertions of JUnit, TestNG and AssertJ so that they cannot hold.

use std::collections::BTreeSet;

use super::grammar::{field, kind};
use crate::inject::UnequalNumbers;
use crate::languages::common::injection::{FailingForms, failing_form, rewrite_assertions};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile};
use crate::text::last_segment;

const FAILING_FORMS: FailingForms = &[
    (&["assertEquals"], "CALL(SMALLER, LARGER)"),
    (&["assertNotEquals"], "CALL(SMALLER, SMALLER)"),
    (&["assertArrayEquals"], "CALL(new int[] {SMALLER}, new int[] {LARGER})"),
    (&["assertTrue"], "CALL(SMALLER > LARGER)"),
    (&["assertFalse"], "CALL(SMALLER < LARGER)"),
    (&["assertNull"], "CALL(\"SMALLER\")"),
    (&["assertNotNull"], "CALL((Object) null)"),
    (&["assertSame"], "CALL(\"SMALLER\", \"LARGER\")"),
    (&["assertThrows"], "CALL(RuntimeException.class, () -> { })"),
];

/// One failing assertion for each kind that `test` uses.
pub(super) fn failing_assertions(test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
    // Without the `if`, the compiler would refuse the rest of the body as unreachable.
    let fallback = format!("if (true) throw new AssertionError({})", numbers.smaller);
    let returns_nothing = test.node.field(field::r#type).is_some_and(|own| own.text() == "void");
    if !returns_nothing {
        return vec![fallback];
    }
    let mut library_callees: BTreeSet<&str> =
        test.assertions.iter().filter_map(|assertion| assertion.node.callee()).collect();
    library_callees.retain(|callee| is_from_library(test.node.file, callee));
    rewrite_assertions(test, &fallback, |assertion| {
        let callee = assertion.callee()?;
        if callee.starts_with("assertThat(") && last_segment(callee) == "isEqualTo" {
            let is_assertj =
                regex!(r"import static org\.assertj\.core\.api\.Assertions\.(\*|assertThat;)");
            let UnequalNumbers { smaller, larger } = numbers;
            let failing = format!("assertThat({smaller}).isEqualTo({larger})");
            return is_assertj.is_match(&assertion.file.text).then_some(failing);
        }
        failing_form(FAILING_FORMS, callee, numbers).filter(|_| library_callees.contains(callee))
    })
}

/// Whether `callee` is a test library's. A project's own method of that name may take other types,
/// and the edited file would then not compile.
fn is_from_library(file: &SourceFile, callee: &str) -> bool {
    // This is asked for each test, so it must not walk the file's whole tree.
    if file.text.contains(&format!("void {callee}(")) {
        return false;
    }
    let imports =
        file.root().children().into_iter().filter(|node| node.is(kind::import_declaration));
    let origins: Vec<&str> = imports.map(Node::text).collect();
    let library = regex!(r"\b(org\.junit|junit\.framework|org\.testng)\.");
    let imported_name = callee.split('.').next().unwrap_or(callee);
    let by_name = origins.iter().find(|origin| origin.ends_with(&format!(".{imported_name};")));
    match by_name {
        Some(origin) => library.is_match(origin),
        None => {
            library.is_match(callee)
                || origins.iter().any(|origin| origin.ends_with("*;") && library.is_match(origin))
        }
    }
}
