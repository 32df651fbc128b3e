//! Finds and swaps the items of a Rust file that exist only for tests.

use super::grammar::kind;
use crate::grammar::Kind;
use crate::languages::common::find_attribute;
use crate::syntax::{Node, SourceFile, Splice};
use crate::token::{Token, normalized};

/// What can stand in a module, and so be compiled for tests alone.
const ITEMS: &[Kind] = &[
    kind::const_item,
    kind::enum_item,
    kind::foreign_mod_item,
    kind::function_item,
    kind::function_signature_item,
    kind::impl_item,
    kind::inner_attribute_item,
    kind::macro_definition,
    kind::macro_invocation,
    kind::mod_item,
    kind::static_item,
    kind::struct_item,
    kind::trait_item,
    kind::type_item,
    kind::union_item,
    kind::use_declaration,
];

/// The outermost items of `file` that exist only for tests.
pub(super) fn find(file: &SourceFile) -> Vec<Node<'_>> {
    if !file.text.contains("test") {
        return Vec::new();
    }
    let nodes = file.root().walk(|node| node.is_function() || is_test_item(node));
    nodes.filter(|node| is_test_item(*node)).collect()
}

fn is_test_item(node: Node) -> bool {
    if !node.is_any(ITEMS) {
        return false;
    }
    let cfg_test = regex!(r"^#\[\s*cfg\(\s*(all\(([^()]|\([^()]*\))*?)?\btest\b");
    node.is_test()
        || find_attribute(node, cfg_test).is_some()
        || (node.is(kind::mod_item) && node.name() == Some("tests"))
}

/// Removes all test items of `product`, and adds each of the donor's to the block that it was in.
pub(super) fn swap(product: &SourceFile, donor: &SourceFile) -> Option<String> {
    let own_items = find(product);
    let donor_items = find(donor);
    if normalized_items(&own_items) == normalized_items(&donor_items) {
        return None;
    }
    let mut removed = own_items;
    // A test that has lost its attribute would clash with the one that comes back.
    for node in product.root().walk(Node::is_function) {
        if node.is_any(&[kind::function_item, kind::mod_item])
            && donor_items.iter().any(|item| is_same_item(*item, node))
        {
            removed.push(node);
        }
    }
    let mut splices = Vec::new();
    for item in removed {
        splices.push(Splice { range: item.range_with_attributes(), text: String::new() });
    }

    let blocks: Vec<Node> =
        product.root().descendants().filter(|node| node.is(kind::declaration_list)).collect();
    for item in donor_items {
        let headings = enclosing_headings(item);
        let block = blocks.iter().find(|block| enclosing_headings(**block) == headings);
        let offset = block.map_or(product.text.len(), |block| block.range().end - 1);
        let lacks_semicolon = item.is(kind::macro_invocation) && item.text().ends_with(')');
        let end = if lacks_semicolon { ";" } else { "" };
        let text = &donor.text[item.range_with_attributes()];
        splices.push(Splice::insert(offset, format!("\n{text}{end}\n")));
    }
    Some(product.spliced(splices))
}

/// The normalized tokens of each item and of each of its attributes.
fn normalized_items(items: &[Node]) -> Vec<Vec<Token>> {
    let parts = items.iter().flat_map(|item| item.attributes().into_iter().chain([*item]));
    parts.map(|part| normalized(&part.tokens())).collect()
}

fn is_same_item(one: Node, other: Node) -> bool {
    one.has_kind_of(other)
        && one.name() == other.name()
        && enclosing_headings(one) == enclosing_headings(other)
}

/// The headings of the modules, traits and `impl` blocks around `node`, which say where it is.
fn enclosing_headings(node: Node) -> Vec<Vec<Token>> {
    let mut headings = Vec::new();
    for ancestor in node.ancestors() {
        if ancestor.is_any(&[kind::mod_item, kind::impl_item, kind::trait_item]) {
            headings
                .push(ancestor.tokens().into_iter().take_while(|token| !token.is("{")).collect());
        }
    }
    headings
}
