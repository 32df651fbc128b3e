//! Works out a model's family from its receipts and its route, and not from the registry's word.

use std::collections::BTreeSet;

use countersign_core::identity::plain_name;
use countersign_core::registry::Model;

use crate::caller::Caller;
use crate::vendors::Vendors;

/// Whether two calls are attested to be of two families. Each is given as its model and the names
/// in its receipt.
pub fn are_independent(caller: &Caller, a: (&Model, &[String]), b: (&Model, &[String])) -> bool {
    let Some(family_a) = attested_family(caller, a.0, a.1) else { return false };
    let Some(family_b) = attested_family(caller, b.0, b.1) else { return false };
    // Two entries can declare one line of models under two labels.
    let families_by_name = |(model, served): (&Model, &[String])| -> BTreeSet<String> {
        if model.adapter.is_model_file() {
            return BTreeSet::new();
        }
        served.iter().filter_map(|name| caller.vendors.family_from_name(name)).collect()
    };
    family_a != family_b && families_by_name(a).is_disjoint(&families_by_name(b))
}

/// The one family that all the names in a call's receipt, `served`, bear out. A file's digest shows
/// no family.
pub fn attested_family(caller: &Caller, model: &Model, served: &[String]) -> Option<String> {
    if served.is_empty() || model.adapter.is_model_file() {
        return caller.sole_vendor(model);
    }
    let mut families = BTreeSet::new();
    for name in served {
        let family = known_family(caller.vendors, name)
            .or_else(|| declared_family(caller.vendors, model, name))
            .or_else(|| caller.sole_vendor(model));
        families.insert(family?);
    }
    if families.len() == 1 { families.pop_first() } else { None }
}

/// The family that any word of `name` stands for, since a cloud puts its own words before the
/// model's name.
fn known_family(vendors: &Vendors, name: &str) -> Option<String> {
    let is_family = |word: &str| vendors.families.values().any(|family| family == word);
    let plain = plain_name(name);
    for word in plain.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 1) {
        if let Some(family) = vendors.families.get(word) {
            return Some(family.clone());
        }
        if is_family(word) {
            return Some(word.to_owned());
        }
    }
    vendors.family_from_name(name).filter(|family| is_family(family))
}

/// The family in the model's entry, if the unknown `name` bears it out: the name starts with that
/// family, or is the model that was asked for.
fn declared_family(vendors: &Vendors, model: &Model, name: &str) -> Option<String> {
    let declared = model.family.as_ref()?.trim().to_lowercase();
    let first_word = vendors.family_from_name(name)?;
    let requested = model.adapter.model.as_deref().map(plain_name);
    let was_requested = requested.is_some_and(|requested| plain_name(name).starts_with(&requested));
    if first_word == declared || was_requested { Some(declared) } else { None }
}
