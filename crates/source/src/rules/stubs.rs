//! Functions that did something and no longer do, and new ones that only say that they are
//! missing. An abstract method is no stub.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::functions::{BodyKind, NamedFunction, named_functions, parameter_names};
use super::report::flag;
use crate::change::{ChangeSide, FileEdit};
use crate::syntax::Node;

pub(super) fn find(edit: &FileEdit) -> Vec<Finding> {
    let mut suspects = Vec::new();
    for function in effective_functions(edit) {
        let body = BodyKind::of(function.node);
        if body != BodyKind::Real {
            suspects.push((function, body));
        }
    }
    if suspects.is_empty() {
        return Vec::new();
    }
    let old_functions = named_functions(edit, ChangeSide::Old);
    let mut findings = Vec::new();
    for (function, body) in suspects {
        let name = &function.qualified_name;
        let namesakes = old_functions.iter().filter(|old| old.qualified_name == *name);
        let old: Vec<Node> = namesakes.map(|old| old.node).collect();
        let problem = if old.is_empty() {
            describe_added(&function, &body)
        } else {
            describe_edited(&old, &body)
        };
        if let Some(problem) = problem {
            findings.push(flag(Rule::Stub, function.node, format!("`{name}` {problem}")));
        }
    }
    findings
}

/// The functions of the new version, without those that a later definition replaces. The earlier
/// ones only declare overloads.
fn effective_functions<'a>(edit: &'a FileEdit) -> Vec<NamedFunction<'a>> {
    let functions = named_functions(edit, ChangeSide::New);
    let file = edit.file(ChangeSide::New);
    if !file.is_some_and(|file| file.language.function_rules().last_definition_wins) {
        return functions;
    }
    let mut seen = BTreeSet::new();
    let mut effective = Vec::new();
    for function in functions.into_iter().rev() {
        if seen.insert(function.qualified_name.clone()) {
            effective.push(function);
        }
    }
    effective
}

/// What is wrong with a function that the change adds.
fn describe_added(function: &NamedFunction, body: &BodyKind) -> Option<&'static str> {
    let node = function.node;
    let is_member = function.qualified_name.contains('.');
    let may_be_abstract =
        is_member && node.language().function_rules().unimplemented_method_is_abstract;
    let takes_input = parameter_names(node).iter().any(|name| !name.starts_with('_'));
    match body {
        BodyKind::Unimplemented if !may_be_abstract => Some("is not implemented"),
        BodyKind::Empty if !is_member && takes_input && node.attributes().is_empty() => {
            Some("does nothing")
        }
        _ => None,
    }
}

/// What is wrong with the new `body` of a function whose definitions were `old`.
fn describe_edited(old: &[Node], body: &BodyKind) -> Option<&'static str> {
    let last = old.last()?;
    let is_real = |function: &Node| BodyKind::of(*function) == BodyKind::Real;
    let was_real = if last.language().function_rules().last_definition_wins {
        is_real(last)
    } else {
        old.iter().all(is_real)
    };
    if !was_real {
        return None;
    }
    let had_parameters = old.iter().any(|function| !parameter_names(*function).is_empty());
    match body {
        BodyKind::Unimplemented => Some("is not implemented"),
        BodyKind::Empty => Some("no longer does anything"),
        BodyKind::Constant(_) => Some("now returns a constant, whatever it is given"),
        BodyKind::IgnoresArguments if had_parameters => Some("now ignores its arguments"),
        BodyKind::IgnoresArguments | BodyKind::Real => None,
    }
}
