//! Finds the declarations that a change keeps under another name.

use std::collections::BTreeSet;

use super::{MIN_SIMILARITY, Rename, RenamedKind};
use crate::change::{ChangeSide, SourceChange};
use crate::declarations::{Declaration, DeclarationKind, declarations, words};
use crate::syntax::Node;
use crate::token::{Token, normalized, similarity};

/// A declaration whose name only one side of the change has. All such names are blanked in it.
struct Candidate<'a> {
    declaration: &'a Declaration<'a>,
    tokens: Vec<Token>,
    /// The types and modules that it is declared in.
    owners: Vec<&'a str>,
}

/// Pairs each name that the product and the tests have lost with the most similar new one.
pub(super) fn find(change: &SourceChange) -> Vec<Rename> {
    let old = product_declarations(change, ChangeSide::Old);
    let new = product_declarations(change, ChangeSide::New);
    let old_names = BTreeSet::from_iter(old.iter().map(|declaration| declaration.name));
    let new_names = BTreeSet::from_iter(new.iter().map(|declaration| declaration.name));
    let changed = BTreeSet::from_iter(old_names.symmetric_difference(&new_names).copied());
    let mut added = candidates(&new, &changed, change, ChangeSide::New);

    let mut renames = Vec::new();
    for removed in candidates(&old, &changed, change, ChangeSide::Old) {
        // Of equally similar declarations, the first is taken.
        let scores = added.iter().map(|added| likeness(&removed, added)).enumerate().rev();
        let best = scores.max_by(|(_, one), (_, other)| one.total_cmp(other));
        if let Some((position, score)) = best
            && score >= MIN_SIMILARITY
        {
            let Declaration { name, node, .. } = added.remove(position).declaration;
            renames.push(Rename {
                old: removed.declaration.name.to_owned(),
                new: (*name).to_owned(),
                path: node.file.path.clone(),
                line: node.line(),
                kind: if is_field(&removed) { RenamedKind::Field } else { RenamedKind::Other },
            });
        }
    }
    renames
}

/// Whether the declaration is a type's constant, or a method that a decorator can make a property.
fn is_field(candidate: &Candidate) -> bool {
    let Declaration { kind, node, .. } = candidate.declaration;
    node.ancestors().any(|outer| owner_name(outer).is_some())
        && (*kind != DeclarationKind::Function || !node.attributes().is_empty())
}

fn product_declarations<'a>(change: &'a SourceChange, side: ChangeSide) -> Vec<Declaration<'a>> {
    let mut found = Vec::new();
    for file in change.product_edits().filter_map(|edit| edit.file(side)) {
        let tests = file.inline_tests();
        let mut own = declarations(file.root());
        own.retain(|declaration| !tests.iter().any(|test| test.contains(declaration.node)));
        found.extend(own);
    }
    found
}

/// Those of `declarations` whose name is among the `changed` ones, and is in the side's tests.
fn candidates<'a>(
    declarations: &'a [Declaration<'a>],
    changed: &BTreeSet<&str>,
    change: &SourceChange,
    side: ChangeSide,
) -> Vec<Candidate<'a>> {
    let in_tests = BTreeSet::from_iter(change.test_code(side).flat_map(|code| words(code.text())));
    let mut candidates = Vec::new();
    for declaration in declarations {
        if !changed.contains(declaration.name) || !in_tests.contains(declaration.name) {
            continue;
        }
        let mut tokens = normalized(&declaration.node.tokens());
        for token in &mut tokens {
            if token.word().is_some_and(|word| changed.contains(word)) {
                *token = Token::Word(String::new());
            }
        }
        let mut owners = Vec::from_iter(declaration.node.ancestors().filter_map(owner_name));
        owners.retain(|owner| !changed.contains(owner));
        candidates.push(Candidate { declaration, tokens, owners });
    }
    candidates
}

fn owner_name(node: Node<'_>) -> Option<&str> {
    if node.is_any(node.kinds().implementations) {
        return words(node.any_field(node.fields().type_name)?.text()).next();
    }
    node.name()
}

/// How alike two declarations are, from 0 to 1.
fn likeness(old: &Candidate, new: &Candidate) -> f64 {
    let kind = old.declaration.kind;
    if kind != new.declaration.kind || old.owners != new.owners {
        return 0.0;
    }
    // A test may expect a constant, so one with another value is another expectation.
    if kind == DeclarationKind::Value {
        return if old.tokens == new.tokens { 1.0 } else { 0.0 };
    }
    similarity(&old.tokens, &new.tokens)
}
