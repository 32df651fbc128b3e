//! Finds the renames that a change has carried through the whole product.

use countersign_core::Result;
use countersign_source::{FileRole, Rename, SourceChange, is_parsed, parse_source};
use countersign_workspace::Changes;

use crate::tree::Tree;

/// The renames of `source` whose old name none of the product's unchanged files has either.
pub(super) fn complete_renames(
    source: &SourceChange,
    changes: &Changes,
    base: &Tree,
) -> Result<Vec<Rename>> {
    let mut renames = source.renames();
    let old_names = Vec::from_iter(renames.iter().map(|rename| rename.old.as_str()));
    let mut files = base.search(&old_names)?;
    files.retain(|file| {
        is_parsed(file)
            && FileRole::of(&base.store.relative(file)) == FileRole::Other
            && changes.list.iter().all(|change| change.full_path != *file)
    });
    if files.is_empty() {
        return Ok(renames);
    }
    for (path, text) in base.texts(&files)? {
        let file = parse_source(&path, text.as_bytes());
        renames.retain(|rename| match &file {
            Some(file) => !rename.is_incomplete_in(file),
            None => !text.contains(&rename.old),
        });
    }
    Ok(renames)
}

#[cfg(test)]
mod tests {
    use crate::test_support::{TEST_FILE, TestChange};

    #[test]
    fn the_originals_get_the_new_name_unless_an_unchanged_file_has_the_old_one() {
        let product = "def total(items):\n    return sum(items)\n";
        let test = "from app import total\ndef test_a():\n    assert total([1]) == 1\n";
        let renamed = test.replace("total", "price");
        for (other, expected) in [("# The total.\n", &*renamed), ("from app import total\n", test)]
        {
            let change = TestChange::new(
                &[("app.py", product), ("other.py", other), (TEST_FILE, test)],
                &[
                    ("app.py", &product.replace("total", "price")),
                    (TEST_FILE, &renamed.replace("== 1", "== 2")),
                ],
            );
            let tree = change.parsed(|parsed, _| parsed.with_original_tests(&change.head).unwrap());
            assert_eq!(change.text(&tree, TEST_FILE).unwrap(), expected);
        }
    }
}
