//! Puts the changes of several builders together in one tree.

use countersign_core::{Code, Error, Oid, Result};
use countersign_run::setup::TeamStores;

use super::step_result::StepResult;

/// Applies the changes of `outputs`, in order, to the team's base or to the user's finished change.
///
/// Files are replaced whole and never merged. Each file that a run has changed must still be as
/// that run found it, so that no other step's work is overwritten.
pub(super) fn combine(stores: &TeamStores, outputs: &[StepResult]) -> Result<Oid> {
    let store = stores.store();
    let mut tree = match &stores.shared.finished {
        Some(change) => change.tree.clone(),
        None => stores.shared.base.tree.clone(),
    };
    for output in outputs {
        let Some(built) = &output.tree else { continue };
        if output.base_tree == tree {
            tree = built.clone();
            continue;
        }
        let changes = store.changed(&output.base_tree, built)?;
        let edits = changes.iter().map(|change| (change.full_path.clone(), change.new.clone()));
        let next = store.edited(&tree, edits.collect())?;
        if store.changed(&tree, &next)? != changes {
            let message = format!("the step `{}` would overwrite the work of another", output.step);
            let hint = "Put the two in order with `after`. Both patches are kept.";
            return Err(Error::new(Code::Conflict, message, hint));
        }
        tree = next;
    }
    Ok(tree)
}
