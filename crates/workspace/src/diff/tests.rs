//! Tests of the parser of git's diff text.

use super::*;

fn paths(header: &str) -> [String; 2] {
    let paths = Diff::parse(header).files[0].paths().unwrap();
    <[_; 2]>::from(paths).map(|path| path.map_or("-".into(), |path| path.display().to_string()))
}

#[test]
fn paths_are_read_from_every_kind_of_header() {
    for (header, expected) in [
        ("diff --git a/a b b/a b\nindex 1..2 100644\n--- a/a b\t\n+++ b/a b\t\n", ["a b", "a b"]),
        (
            "diff --git a/é b/é\nnew file mode 100644\nindex 0..2\n--- /dev/null\n+++ b/é\n",
            ["-", "é"],
        ),
        ("diff --git a/x b/x\ndeleted file mode 100644\nindex 1..0\n", ["x", "-"]),
        ("diff --git a/x b/y b/x b/y\nold mode 100644\nnew mode 100755\n", ["x b/y", "x b/y"]),
        (
            "diff --git a/d/x b/d/y\nsimilarity index 100%\nrename from d/x\nrename to d/y\n",
            ["d/x", "d/y"],
        ),
        ("diff --git a/p b/p\nindex 1..2 100644\nBinary files a/p and b/p differ\n", ["p", "p"]),
        (
            "diff --git \"a/\\303\\251\\\"\" \"b/\\303\\251\\\"\"\nold mode 100644\nnew mode 100755\n",
            ["é\"", "é\""],
        ),
    ] {
        assert_eq!(paths(header), expected, "{header}");
    }
}

#[test]
fn lines_are_numbered_on_each_side_even_if_they_look_like_headers() {
    let diff = Diff::parse(
        "diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n\
         @@ -7,3 +7,3 @@ f(-1)\n same\n--- gone\n-old\n+++ new\n+diff --git a/b b/b\n\
         @@ -20 +20 @@\n-x\n\\ No newline at end of file\n+@@ y\n",
    );
    assert_eq!(diff.files.len(), 1);
    assert_eq!(diff.files[0].removed_line_numbers(), [8, 9, 20]);
    assert_eq!(diff.files[0].added_line_numbers(), [8, 9, 20]);
    assert_eq!(diff.changed_line_count(), 6);
    assert_eq!(diff.lines().filter(|line| line.kind == LineKind::Note).count(), 1);
}

#[test]
fn a_hunk_that_redaction_has_shortened_hides_no_later_file() {
    let diff = Diff::parse(
        "diff --git a/a b/a\n@@ -0,0 +1,9 @@\n+[redacted]\ndiff --git a/b b/b\n@@ -0,0 +1 @@\n+b\n",
    );
    let added: Vec<_> = diff.files.iter().map(FileDiff::added_line_numbers).collect();
    assert_eq!(added, [[1], [1]]);
}

#[test]
fn parts_are_bounded_and_lose_nothing() {
    let file = |name| {
        format!("diff --git a/{name} b/{name}\n@@ -1 +1 @@\n-旧的一行\n+{}\n", "新".repeat(30))
    };
    let text = file("a") + &file("b");
    let diff = Diff::parse(&text);
    for limit in 1..text.len() + 2 {
        let parts = diff.split(limit);
        assert_eq!(parts.iter().map(|part| part.text).collect::<String>(), text);
        assert!(parts.iter().all(|part| part.text.len() <= limit.max(3)));
    }
    assert_eq!(diff.split(text.len() - 1)[1].text, file("b"));
    assert_eq!(diff.split(text.len() - 1)[1].heading, "");
    assert_eq!(diff.split(60)[1].heading, "diff --git a/a b/a\n");
}
