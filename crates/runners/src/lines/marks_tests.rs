use countersign_source::{CodeLine, language_family};

use super::*;
use crate::runner::Runner;

/// What `marks` say about a file whose changed lines are 1 and 2 of one statement, and 3.
fn check(path: &str, runners: &[&str], marks: &str) -> String {
    let line = |number, statement| CodeLine { number, statement, columns: vec![0] };
    let file = WatchedFile {
        path: path.into(),
        family: language_family(path.as_ref()).unwrap(),
        text: String::new(),
        lines: vec![line(1, (1, 2)), line(2, (1, 2)), line(3, (3, 3))],
    };
    let request = LinesRequest { files: vec![file], is_own_run: false };
    let runners = runners.iter().map(|id| Runner::find(id).unwrap()).collect();
    let marks = Marks { names: marks.split_whitespace().map(str::to_owned).collect() };
    let measured = marks.measured(&request, &TestResults { runners, ..TestResults::default() });
    let FileLines { reach, ran, not_seen } = &measured.files[Path::new(path)];
    format!("{reach:?} {ran:?} {not_seen:?}")
}

#[test]
fn a_statement_that_ran_has_run_with_all_its_lines() {
    assert_eq!(check("a.py", &[], "python.started 0.loaded 0.ran.1"), "Whole {1, 2} {3}");
}

#[test]
fn a_line_for_which_the_compiler_made_no_code_is_left_out() {
    let marks = "0.loaded 0.ran.1 0.missed.1 0.missed.3";
    assert_eq!(check("a.ts", &["jest"], &format!("javascript.started {marks}")), "Whole {1} {3}");
    assert_eq!(check("a.rs", &["cargo"], &format!("rust.read {marks}")), "Whole {1} {3}");
}

#[test]
fn a_file_that_was_not_loaded_did_not_run_only_if_nothing_could_have_hidden_it() {
    for (path, runners, marks, expected) in [
        ("a.py", &["pytest"][..], "python.started", "NotLoaded"),
        ("a.py", &["jest"], "python.started", "Outside"),
        ("a.py", &["pytest"], "", "Partial"),
        ("a.py", &["pytest"], "python.started python.hidden", "MaybeLoaded"),
        ("a.py", &["pytest"], "python.started 0.unseen", "Partial"),
        ("a.js", &["jest", "bun"], "javascript.started", "Partial"),
        ("a.go", &["go"], "go.started", "NotLoaded"),
        ("a_windows.go", &["go"], "go.started", "Outside"),
        ("a.go", &["go"], "go.started go.postponed", "Postponed"),
        ("a.rs", &["cargo"], "rust.started rust.read", "Outside"),
        ("a.rs", &["cargo"], "rust.started 0.loaded", "Partial"),
        ("A.java", &["maven"], "", "Postponed"),
        ("A.java", &["pytest"], "", "Outside"),
    ] {
        let expected = format!("{expected} {{}} {{1, 2, 3}}");
        assert_eq!(check(path, runners, marks), expected, "{path} {marks}");
    }
}
