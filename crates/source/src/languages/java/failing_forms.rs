//! Rewrites the assertions of JUnit, TestNG and AssertJ so that they cannot hold.

use super::grammar::{field, kind};
use crate::inject::UnequalNumbers;
use crate::languages::common::injection::{FailingForms, failing_form, rewrite_assertions};
use crate::source_test::SourceTest;
use crate::syntax::Node;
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
    rewrite_assertions(test, &fallback, |assertion| {
        let callee = assertion.callee()?;
        if callee.starts_with("assertThat(") && last_segment(callee) == "isEqualTo" {
            let is_assertj =
                regex!(r"import static org\.assertj\.core\.api\.Assertions\.(\*|assertThat;)");
            let UnequalNumbers { smaller, larger } = numbers;
            let failing = format!("assertThat({smaller}).isEqualTo({larger})");
            return is_assertj.is_match(&assertion.file.text).then_some(failing);
        }
        failing_form(FAILING_FORMS, callee, numbers).filter(|_| is_from_library(assertion, callee))
    })
}

/// Whether `callee` is a test library's. A project's own method of that name may take other types,
/// and the edited file would then not compile.
fn is_from_library(assertion: Node, callee: &str) -> bool {
    let mut origins = Vec::new();
    for node in assertion.file.root().descendants() {
        if node.is(kind::method_declaration) && node.name() == Some(callee) {
            return false;
        }
        if node.is(kind::import_declaration) {
            origins.push(node.text());
        }
    }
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
