//! The calls that declare tests and groups, such as `it "adds" do` and `RSpec.describe Cart do`.

use super::grammar::{field, kind};
use crate::syntax::Node;
use crate::token::Token;

/// RSpec also has most of these with an `x` before them, which skips, or an `f`, which focuses.
const TEST_METHODS: &[&str] = &["it", "its", "specify", "example", "scenario", "test", "should"];
#[rustfmt::skip]
const GROUP_METHODS: &[&str] = &[
    "describe", "context", "feature", "sub_test_case", "shared_examples", "shared_examples_for",
];
/// What the runners' plug-ins call a test that has no title.
const UNTITLED: &str = "example";

/// The name of the method that `call` calls, without its receiver.
pub(super) fn method_name(call: Node<'_>) -> Option<&str> {
    if call.is(kind::call) { call.field(field::method).map(Node::text) } else { None }
}

/// The statements of the block that `call` is given.
pub(super) fn block_body(call: Node) -> Option<Node> {
    call.field(field::block)?.body()
}

fn calls_one_of(call: Node, methods: &[&str]) -> bool {
    method_name(call).is_some_and(|name| {
        let plain = name.strip_prefix(['x', 'f']).unwrap_or(name);
        (methods.contains(&name) || methods.contains(&plain))
            && call.field(field::receiver).is_none_or(|receiver| receiver.text().ends_with("RSpec"))
    })
}

pub(super) fn is_test(call: Node) -> bool {
    if !calls_one_of(call, TEST_METHODS) {
        return false;
    }
    // An `it` without a block is a test that is still to be written.
    let has_title = call.arguments().first().is_some_and(|first| first.is(kind::string));
    call.field(field::block).is_some() || (method_name(call) == Some("it") && has_title)
}

pub(super) fn is_group(call: Node) -> bool {
    calls_one_of(call, GROUP_METHODS) && call.field(field::block).is_some()
}

/// The title of a test or group. One that is computed is a single placeholder, which fits any name.
pub(super) fn title(call: Node) -> String {
    let Some(first) = call.arguments().into_iter().find(|first| !first.is(kind::pair)) else {
        return UNTITLED.to_owned();
    };
    if first.is_any(&[kind::constant, kind::scope_resolution]) {
        return first.text().to_owned();
    }
    match &first.tokens()[..] {
        [Token::Text(text)] => text.trim().to_owned(),
        _ => "#{}".to_owned(),
    }
}

/// The call itself if its name or its lack of a block disables it, or else the metadata that does.
pub(super) fn disabling_mark(call: Node) -> Option<Node> {
    if !is_test(call) && !is_group(call) {
        return None;
    }
    if method_name(call)?.starts_with('x') || call.field(field::block).is_none() {
        return Some(call);
    }
    let disabling = regex!(r"^:(skip|pending)\b|^(skip|pending):|^if: false|^unless: true");
    let mut arguments = call.arguments().into_iter().enumerate();
    // A symbol in the first place is a title.
    let found = arguments.find(|(index, argument)| {
        (*index > 0 || argument.is(kind::pair)) && disabling.is_match(argument.text())
    });
    found.map(|(_, argument)| argument)
}

/// The tables over which loops run that declare `test` once for each row.
pub(super) fn enclosing_tables(test: Node) -> Vec<Node> {
    let is_loop = |call: &Node| method_name(*call).is_some_and(|name| name.starts_with("each"));
    test.ancestors().filter(is_loop).filter_map(|call| call.field(field::receiver)).collect()
}
