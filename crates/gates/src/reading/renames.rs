//! Finds the renames that a change has carried through the whole product.

use std::path::Path;

use countersign_core::Result;
use countersign_source::{FileRole, Rename, SourceChange, has_word, parse_source};
use countersign_workspace::Changes;

use crate::projects::changed_file::is_document;
use crate::tree::Tree;

/// The renames of `source` whose old name is left in no file of the product. A template or a
/// manifest that still has it is probably broken, and only the original tests would show that.
pub(super) fn complete_renames(
    source: &SourceChange,
    changes: &Changes,
    base: &Tree,
) -> Result<Vec<Rename>> {
    let mut renames = source.renames();
    for edit in &source.edits {
        if !edit.is_parsed() && is_product(&edit.path, edit.role) {
            renames.retain(|rename| !has_word(&edit.new_text(), &rename.old));
        }
    }

    let old_names = Vec::from_iter(renames.iter().map(|rename| rename.old.as_str()));
    let mut unchanged = base.search(&old_names)?;
    unchanged.retain(|file| {
        is_product(file, FileRole::of(&base.store.relative(file)))
            && changes.list.iter().all(|change| change.full_path != *file)
    });
    if unchanged.is_empty() {
        return Ok(renames);
    }
    for (path, text) in base.texts(&unchanged)? {
        let file = parse_source(&path, text.as_bytes());
        renames.retain(|rename| match &file {
            Some(file) => !rename.is_incomplete_in(file),
            None => !has_word(&text, &rename.old),
        });
    }
    Ok(renames)
}

fn is_product(file: &Path, role: FileRole) -> bool {
    matches!(role, FileRole::Other | FileRole::Manifest) && !is_document(file)
}

#[cfg(test)]
mod tests {
    use crate::test_support::{TEST_FILE, TestChange};

    #[test]
    fn the_originals_get_the_new_name_unless_an_unchanged_file_has_the_old_one() {
        let product = "def total(items):\n    return sum(items)\n";
        let test = "from app import total\ndef test_a():\n    assert total([1]) == 1\n";
        let renamed = test.replace("total", "price");
        for (other, expected) in [
            (("other.py", "# The total.\n"), &*renamed),
            (("CHANGES.md", "`total` is gone.\n"), &renamed),
            (("other.py", "from app import total\n"), test),
            (("other.py", "HANDLERS = ['app.total']\n"), test),
            (("page.html", "{{ app.total(items) }}\n"), test),
            (("pyproject.toml", "[project.scripts]\nsum = 'app:total'\n"), test),
        ] {
            let change = TestChange::new(
                &[("app.py", product), other, (TEST_FILE, test)],
                &[
                    ("app.py", &product.replace("total", "price")),
                    (TEST_FILE, &renamed.replace("== 1", "== 2")),
                ],
            );
            let tree = change.parsed(|parsed, _| parsed.with_original_tests(&change.head).unwrap());
            assert_eq!(change.text(&tree, TEST_FILE).unwrap(), expected, "{other:?}");
        }
    }
}
