//! Tests of how the user's work becomes a tree of the store.

use std::path::{Path, PathBuf};

use countersign_core::left_out::{LeftOut, LeftOutReason};

use crate::testing::{Project, files_of};
use crate::{Audience, Checkout, Diff, Hiding, Range, snapshot_range, snapshot_working_tree};

#[test]
fn the_base_has_uncommitted_work_but_no_secret_and_no_hidden_edit() {
    let project = Project::with(&[(".gitignore", "out\n"), ("a", "old"), ("local", "stored")]);
    for (path, text) in
        [("a", "edited"), ("new", "new"), ("out", "built"), (".env", "A=1"), ("local", "mine")]
    {
        project.write(path, text);
    }
    project.git(&["update-index", "--assume-unchanged", "local"]);
    let status = project.git(&["status", "--porcelain"]);

    let (store, base) = project.store();
    assert_eq!(
        files_of(&store, &base.tree),
        [".gitignore=out\n", "a=edited", "local=stored", "new=new"]
    );
    assert_eq!(base.uncommitted, ["a", "new"]);
    let left_out = [(".env", LeftOutReason::SecretName), ("local", LeftOutReason::HiddenEdit)];
    assert_eq!(base.left_out, left_out.map(|(path, reason)| LeftOut::new(Path::new(path), reason)));
    assert_eq!(project.git(&["status", "--porcelain"]), status);
}

#[test]
fn work_that_would_be_left_out_is_refused() {
    let project = Project::with(&[("a", "old")]);
    project.git(&["update-index", "--assume-unchanged", "a"]);
    let (store, base) = project.store();
    assert_eq!(snapshot_working_tree(&store, &base).unwrap().tree, base.tree);
    project.write("a", "work");
    let error = snapshot_working_tree(&store, &base).err().unwrap();
    assert!(error.message.starts_with("a has changed since the run began"), "{error}");
}

#[test]
fn a_quick_and_a_full_reading_of_a_change_agree_and_find_what_git_hides() {
    for quick in [false, true] {
        let project = Project::with(&[(".gitignore", "old\n"), ("flagged", "1"), ("gone", "1")]);
        for path in ["flagged", "old", "new", "folder/file", "nested/file"] {
            project.write(path, "22");
        }
        project.write(".gitignore", "old\nnew\nfolder/\n");
        project.git(&["update-index", "--skip-worktree", "flagged"]);
        project.git(&["rm", "-q", "gone"]);
        project.git(&["init", "-q", "nested"]);

        let store = project.empty_store();
        let range = Range { base: None, head: None, exact: false, quick };
        let compared =
            snapshot_range(&store, &range, &[], Audience::ThisMachine, &|_| true).unwrap();
        assert_eq!(files_of(&store, &compared.tree)[1..], ["flagged=22", "nested/file=22"]);
        assert_eq!(compared.commit, None);
        let hidden: Vec<_> = compared
            .hidden
            .iter()
            .map(|file| (file.full_path.to_str().unwrap(), file.by))
            .collect();
        assert_eq!(
            hidden,
            [
                ("flagged", Hiding::IndexFlag),
                ("new", Hiding::NewRule),
                ("old", Hiding::OldRule),
                ("folder/file", Hiding::NewFolderRule)
            ]
        );
    }
}

#[test]
fn a_copy_gives_back_its_work_without_included_files_or_the_output_of_setup() {
    let project = Project::with(&[(".worktreeinclude", ".env"), ("a", "old")]);
    project.write(".env", "A=1");
    let (store, base) = project.store();
    let copy = Checkout::new(&store, project.beside("copy"));
    copy.reset(&base.tree).unwrap();
    copy.include(&base.included).unwrap();
    let write = |path: &str, text: &str| crate::files::write(&copy.tree().join(path), text);
    copy.run_setup(|| write("generated", "by setup")).unwrap();
    write("a", "work").unwrap();

    assert!(copy.tree().join(".env").exists());
    assert_eq!(files_of(&store, &copy.snapshot().unwrap()), [".worktreeinclude=.env", "a=work"]);
    assert_eq!(project.read("a"), "old");
}

#[test]
fn no_attribute_and_no_nul_keeps_a_line_out_of_the_diff() {
    let name = "é \"x\"\tb/y";
    let project = Project::with(&[(name, "1\n2\n3\n"), ("nul", "a\n")]);
    let (store, base) = project.store();
    let edits = [(".gitattributes", "* -diff\n"), (name, "1\n3\n4\n"), ("nul", "a\n# \0\n")];
    let tree = project.edit(&store, &base.tree, &edits);

    let changes = store.changes(&base.tree, &tree, usize::MAX).unwrap();
    let diff = Diff::parse(&changes.diff);
    let files: Vec<_> = diff
        .files
        .iter()
        .map(|file| (file.path().unwrap(), file.removed_line_numbers(), file.added_line_numbers()))
        .collect();
    let expected = [
        (".gitattributes", vec![], vec![1]),
        ("nul", vec![], vec![]),
        (name, vec![2], vec![3]),
        ("nul", vec![], vec![2]),
    ];
    assert_eq!(files, expected.map(|(path, old, new)| (PathBuf::from(path), old, new)));
}

#[test]
fn a_worktree_inside_the_project_is_no_part_of_its_change() {
    for quick in [false, true] {
        let project = Project::with(&[("a", "1")]);
        project.git(&["worktree", "add", "-q", "worktrees/side"]);
        project.write("worktrees/note", "2");
        let store = project.empty_store();
        let range = Range { base: None, head: None, exact: false, quick };
        let compared =
            snapshot_range(&store, &range, &[], Audience::ThisMachine, &|_| true).unwrap();
        assert_eq!(files_of(&store, &compared.tree), ["a=1", "worktrees/note=2"]);
    }
}
