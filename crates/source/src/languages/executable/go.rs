//! The statements of Go, and their probes.

use self::kind::*;
use super::{ProbeTarget, Probes, Role, Rules, quoted};
use crate::grammar::declare_names;
use crate::syntax::{Node, SourceFile, Splice};

declare_names! {
    kinds:
        block, communication_case, const_declaration, default_case, empty_statement,
        expression_case, expression_switch_statement, for_statement, func_literal, function_declaration, if_statement,
        label_name, labeled_statement, method_declaration, package_clause, select_statement, statement_list, type_case,
        type_declaration, type_switch_statement;
    fields: body;
}

pub(super) static RULES: Rules =
    Rules { role, probes: Some(Probes { report, define }), declared: DECLARED };

fn role(node: Node, parent: Node) -> Role {
    if node.is_any(&[type_declaration, const_declaration, empty_statement])
        || (node.is(label_name) && parent.is(labeled_statement))
    {
        return Role::Ignored;
    }
    if node.is(func_literal) || node.is(block) || node.is(labeled_statement) {
        return Role::Declaration;
    }
    let is_else_if = node.is(if_statement) && parent.is(if_statement);
    if is_else_if
        || is_case(node)
        || function_body(node).is_some()
        || parent.is_any(&[statement_list, labeled_statement])
    {
        return Role::Statement;
    }
    Role::Part
}

fn is_case(node: Node) -> bool {
    node.is_any(&[expression_case, type_case, communication_case, default_case])
}

/// The head of a function runs when the function is called.
fn function_body(node: Node) -> Option<Node> {
    node.field(field::body).filter(|_| node.is_any(&[function_declaration, method_declaration]))
}

fn report(node: Node, parent: Node, target: &ProbeTarget) -> Vec<Splice> {
    let line = node.line();
    let call = format!("{}({line}, \"{line}\");", target.name);
    let range = node.range();
    if let Some(body) = function_body(node) {
        return vec![Splice::insert(body.range().start + 1, call)];
    }
    if is_case(node) {
        let colon = node.all_children().into_iter().find(|child| child.text() == ":");
        return Vec::from_iter(colon.map(|colon| Splice::insert(colon.range().end, call)));
    }
    if parent.is(if_statement) {
        let start = Splice::insert(range.start, format!("{{{call}"));
        return vec![start, Splice::insert(range.end, "}".to_owned())];
    }
    let takes_break =
        [for_statement, select_statement, expression_switch_statement, type_switch_statement];
    if parent.is(labeled_statement) && node.is_any(&takes_break) {
        // The label must stay on its statement. A `goto` skips what is before it, and enters a loop.
        let mut splices = vec![Splice::insert(parent.range().start, call.clone())];
        splices.extend(
            node.field(field::body).map(|body| Splice::insert(body.range().start + 1, call)),
        );
        return splices;
    }
    vec![Splice::insert(range.start, call)]
}

/// The race detector is kept out of the probes, so that they neither cause nor hide a report.
fn define(file: &SourceFile, target: &ProbeTarget) -> Vec<Splice> {
    let children = file.root().children();
    let Some(package) = children.iter().find(|node| node.is(package_clause)) else {
        return Vec::new();
    };
    let name = &target.name;
    let size = file.root().last_line() + 1;
    let prefix = quoted(&target.prefix);
    let loaded = quoted(&target.loaded);
    let definitions = format!(
        "
var {name}Seen [{size}]uint8

func init() {{ {name}System.Mkdir({loaded}, 0755) }}

//go:norace
func {name}(line int, text string) {{
	if {name}Seen[line] == 0 {{
		{name}System.Mkdir({prefix}+text, 0755)
		{name}Seen[line] = 1
	}}
}}
"
    );
    vec![
        Splice::insert(package.range().end, format!("; import {name}System \"syscall\"")),
        Splice::insert(file.text.len(), definitions),
    ]
}
