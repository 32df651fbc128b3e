//! The statements of Java, and their probes.

use self::kind::*;
use super::{ProbeTarget, Probes, Role, Rules, quoted};
use crate::grammar::declare_names;
use crate::syntax::{Node, SourceFile, Splice};

declare_names! {
    kinds:
        block, catch_clause, class_body, class_declaration, constructor_body, do_statement,
        enhanced_for_statement, enum_declaration, explicit_constructor_invocation,
        expression_statement, for_statement, if_statement, interface_declaration, labeled_statement,
        record_declaration, switch_block_statement_group, switch_label, switch_rule,
        while_statement;
    fields: alternative, body, consequence;
}

pub(super) static RULES: Rules =
    Rules { role, probes: Some(Probes { report, define }), declared: DECLARED };

fn role(node: Node, parent: Node) -> Role {
    let types = [class_declaration, enum_declaration, interface_declaration, record_declaration];
    // Nothing may come before a constructor's `this(...)` or `super(...)`, so those have no probe.
    let has_no_probe = [explicit_constructor_invocation, switch_label, catch_clause];
    if node.is_any(&types) || node.is_any(&has_no_probe) || node.is_any(&[block, class_body]) {
        return Role::Declaration;
    }
    if is_statement_list(parent) || parent.is(switch_rule) || is_lone_body(node, parent) {
        return Role::Statement;
    }
    Role::Part
}

fn is_statement_list(node: Node) -> bool {
    node.is_any(&[block, constructor_body, switch_block_statement_group])
}

/// Whether `node` is the body of a loop, or a branch of an `if`.
fn is_lone_body(node: Node, parent: Node) -> bool {
    let holders =
        [if_statement, for_statement, enhanced_for_statement, while_statement, do_statement];
    let fields = [field::body, field::consequence, field::alternative];
    parent.is_any(&holders) && fields.iter().any(|field| parent.field(*field) == Some(node))
}

fn report(node: Node, parent: Node, target: &ProbeTarget) -> Vec<Splice> {
    let call = format!("{}.ran({});", target.name, node.line());
    let range = node.range();
    if is_statement_list(parent) {
        return vec![Splice::insert(range.start, call)];
    }
    let gives_value = parent.is(switch_rule) && node.is(expression_statement) && has_value(parent);
    let start = format!("{{{call}{}", if gives_value { "yield " } else { "" });
    vec![Splice::insert(range.start, start), Splice::insert(range.end, "}".to_owned())]
}

/// Whether the `switch` that has `rule` is an expression, and not a statement.
fn has_value(rule: Node) -> bool {
    let mut above = rule.ancestors().skip(1);
    let (Some(switch), Some(holder)) = (above.next(), above.next()) else { return false };
    if holder.is(expression_statement) {
        return holder.parent().is_some_and(|outer| outer.is(switch_rule) && has_value(outer));
    }
    !is_statement_list(holder) && !holder.is(labeled_statement) && !is_lone_body(switch, holder)
}

fn define(file: &SourceFile, target: &ProbeTarget) -> Vec<Splice> {
    let name = &target.name;
    let size = file.root().last_line() + 1;
    let prefix = quoted(&target.prefix);
    let definition = format!(
        "
final class {name} {{
  private static final boolean[] SEEN = new boolean[{size}];

  private {name}() {{}}

  static void ran(int line) {{
    if (!SEEN[line]) {{
      new java.io.File({prefix} + line).mkdir();
      SEEN[line] = true;
    }}
  }}
}}
"
    );
    vec![Splice::insert(file.text.len(), definition)]
}
