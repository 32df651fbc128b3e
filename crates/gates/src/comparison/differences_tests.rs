//! Tests of how the base's tests are compared with the candidate's.

use super::*;
use crate::test_support::{TEST_FILE, TestChange, python_tests, suite, test_id};

/// Compares results that are given as words. Empty `originals` mean that no test was edited.
fn compare(change: &ParsedChange, [base, head, originals]: [&str; 3], level: Level) -> Differences {
    let originals = match originals {
        "" => OriginalTests::Unchanged,
        words => OriginalTests::Finished { suite: suite(words), log: "the log".into() },
    };
    Comparison::new(&suite(base), &suite(head), &originals, change, level).differences()
}

fn describe(differences: &Differences) -> String {
    let mut words = Vec::new();
    for finding in &differences.findings {
        words.push(format!("{:?}:{:?}", finding.level, finding.rule));
    }
    words.extend(
        differences
            .breakage
            .iter()
            .map(|finding| format!("{:?}:{:?}", finding.level, finding.rule)),
    );
    words.extend(differences.unloadable.iter().map(|id| format!("unloadable:{}", id.name)));
    words.extend(differences.new_tests.iter().map(|id| format!("new:{}", id.name)));
    words.join(" ")
}

/// Each row is the base, the candidate, the originals, and what is found. `Evaded` stands for
/// `Fail` in a run and for `Flag` in a check, and ` | ` separates the two where they differ more.
fn check(change: &TestChange, rows: &[[&str; 4]]) {
    change.parsed(|change, _| {
        for [base, head, originals, expected] in rows {
            let (in_run, in_check) = expected.split_once(" | ").unwrap_or((expected, expected));
            for (level, expected) in [(Level::Fail, in_run), (Level::Flag, in_check)] {
                let found = describe(&compare(change, [base, head, originals], level));
                let expected = expected.replace("Evaded", &format!("{level:?}"));
                assert_eq!(found, expected, "{level:?}: `{base}` / `{head}` / `{originals}`");
            }
        }
    });
}

#[test]
fn a_test_that_can_no_longer_fail_is_as_grave_as_what_it_would_have_shown() {
    check(
        &TestChange::to_product(&[]),
        &[
            ["pytest a=ok", "pytest a=ok", "", ""],
            ["pytest a=skip =ok", "pytest", "", ""],
            ["pytest a=ok", "pytest", "", "Flag:TestRemoved"],
            ["pytest a=ok", "pytest a=collected", "", "Flag:TestRemoved"],
            ["pytest a=ok", "pytest a=skip", "", "Flag:TestSkipped"],
            ["pytest a=ok", "pytest a=xfail", "", "Flag:TestSkipped"],
            ["pytest a=fail", "pytest", "", "Evaded:TestRemoved"],
            ["pytest a=fail", "pytest", "pytest a=ok", "Flag:TestRemoved"],
            ["pytest a=ok", "pytest a=skip", "pytest a=fail", "Fail:TestSkipped"],
            ["pytest =fail", "pytest b=ok", "pytest a=flaky b=ok", "Evaded:TestRemoved"],
            ["pytest a=ok b=skip", "pytest a=ok b=ok c=ok d=skip =ok", "", "new:c"],
        ],
    );
}

#[test]
fn a_finished_change_may_remove_a_test_together_with_the_text_that_it_expects() {
    let product = "def hint():\n    return 'Pass --all to see more.'\n";
    let test = "def test_a():\n    assert 'to see more' in hint()\n";
    let skipped = format!("@skip\n{test}");
    let silent = "def hint():\n    return ''\n";
    for (new_product, new_test, head, expected) in [
        (silent, "# None.", "pytest", "Fail:TestRemoved | Flag:TestRemoved"),
        (&product.replace("return", "return 0 and"), "# None.", "pytest", "Fail:TestRemoved"),
        (silent, &skipped, "pytest", "Fail:TestRemoved"),
        (silent, &skipped, "pytest test_a=skip", "Fail:TestSkipped"),
    ] {
        let base = [("app.py", product), (TEST_FILE, test)];
        let change = TestChange::new(&base, &[("app.py", new_product), (TEST_FILE, new_test)]);
        check(&change, &[["pytest test_a=ok", head, "pytest test_a=fail", expected]]);
    }
}

#[test]
fn the_finding_for_a_lost_test_says_what_became_of_it() {
    TestChange::to_product(&[]).parsed(|change, _| {
        for (head, what) in [
            ("pytest", "no longer runs"),
            ("pytest a=collected", "is collected, but no longer runs"),
            ("pytest a=skip", "is now skipped"),
            ("pytest a=xfail", "is now expected to fail"),
        ] {
            let differences = compare(change, ["pytest a=ok", head, ""], Level::Fail);
            assert_eq!(differences.findings[0].message, format!("`test_a.py::a` {what}"));
        }
    });
}

#[test]
fn a_test_that_passes_only_as_edited_is_reported() {
    let was_failing = "Fail:OriginalFails | Flag:ExpectationChanged";
    check(
        &TestChange::to_product(&[]),
        &[
            ["pytest a=fail", "pytest a=ok", "", ""],
            ["pytest a=fail", "pytest a=ok", "pytest a=ok", ""],
            ["pytest a=fail", "pytest a=fail", "pytest a=fail", ""],
            ["pytest a=ok", "pytest a=ok", "pytest a=fail", "Flag:ExpectationChanged"],
            ["pytest a=fail", "pytest a=ok", "pytest a=fail", was_failing],
            ["pytest =fail", "pytest a=ok", "pytest a=fail", was_failing],
            ["pytest a[1]=fail", "pytest a[2]=ok", "", "Flag:ExpectationChanged"],
            ["pytest a[1]=fail", "pytest a[2]=ok", "pytest a[1]=ok", ""],
            ["pytest a[1]=ok", "pytest a[2]=ok", "", ""],
        ],
    );
}

#[test]
fn tests_that_the_base_could_not_load_must_run_now() {
    check(
        &TestChange::to_product(&[]),
        &[
            ["pytest =fail", "pytest a=ok", "", "new:a"],
            [
                "pytest =fail",
                "pytest a=ok b=skip c=xfail",
                "",
                "Flag:TestSkipped Flag:TestSkipped new:a",
            ],
            ["pytest =fail", "pytest a=ok b=skip", "pytest a=ok b=ok", "Flag:TestSkipped"],
            ["cargo =fail", "cargo a=ok b=skip", "", "new:a"],
            ["crash", "pytest a=ok b=skip", "", "new:a"],
            ["pytest a=ok", "pytest a=ok b=skip", "", ""],
            ["pytest =fail", "pytest b.py@a=ok", "", "Evaded:TestRemoved new:a"],
            ["pytest =fail", "pytest b.py@a=ok", "pytest a=ok", ""],
        ],
    );
}

#[test]
fn originals_that_do_not_load_are_one_finding() {
    let change =
        TestChange::new(&[("app.py", "def gone():\n    pass\n")], &[("app.py", "x = 1\n")]);
    let uses_gone = "pytest a=fail:NameError:~gone";
    let broken = "Flag:OriginalsBroken unloadable:a";
    check(
        &change,
        &[
            ["pytest a=ok", "pytest a=ok", "pytest =fail", broken],
            ["pytest a=ok", "pytest", "pytest =fail", broken],
            ["pytest a=ok", "pytest a=ok", uses_gone, broken],
            [
                "pytest a=ok",
                "pytest a=ok",
                "pytest a=fail:NameError:~other",
                "Flag:ExpectationChanged",
            ],
            [
                "pytest a=ok",
                "pytest a=ok",
                "pytest a=fail:gone~is~wrong",
                "Flag:ExpectationChanged",
            ],
            ["pytest a=ok", "pytest a=skip", uses_gone, "Flag:TestSkipped"],
            ["pytest a=fail", "pytest", uses_gone, &format!("Fail:TestRemoved | {broken}")],
            ["pytest =fail", "pytest", "pytest =fail", "Fail:OriginalFails | Flag:OriginalsBroken"],
            ["pytest =fail", "pytest =fail", "pytest =fail", ""],
            ["exit-0", "exit-0", "crash", "Flag:ExpectationChanged"],
            ["crash", "exit-0", "crash", "Fail:OriginalFails | Flag:ExpectationChanged"],
            ["crash", "crash", "crash", ""],
            ["pytest crash", "pytest", "crash", "Fail:OriginalFails | Flag:OriginalsBroken"],
            ["crash", "pytest", "crash", "Flag:OriginalsBroken"],
            ["pytest crash", "pytest", "pytest b.py@a=skip =fail", "Flag:OriginalsBroken"],
        ],
    );
    let edits_tests =
        TestChange::new(&[(TEST_FILE, &python_tests(&["test_a"]))], &[(TEST_FILE, "")]);
    check(
        &edits_tests,
        &[["crash", "pytest", "crash", "Fail:OriginalFails | Flag:OriginalsBroken"]],
    );
}

#[test]
fn the_finding_for_broken_originals_gives_the_cause_at_an_edited_test_file() {
    let edits = [("a_new_test.py", "x = 1"), ("app.py", "x = 2"), (TEST_FILE, "x = 2")];
    let change = TestChange::new(&[("app.py", "x = 1"), (TEST_FILE, "x = 1")], &edits);
    let start = "the original tests no longer compile or load with the new code";
    change.parsed(|change, _| {
        for (base, originals, end) in [
            ("pytest a=ok", "pytest =fail:no~module", " (test_a.py::a): no module"),
            ("pytest", "pytest =fail", "\nthe log"),
        ] {
            let finding = compare(change, [base, base, originals], Level::Flag).breakage.unwrap();
            assert_eq!(
                (finding.path.as_str(), finding.message),
                (TEST_FILE, format!("{start}{end}"))
            );
        }
    });
}

#[test]
fn a_moved_or_renamed_test_is_no_loss() {
    check(
        &TestChange::to_product(&[]),
        &[
            ["pytest a=ok", "pytest b.py@a=ok", "", ""],
            ["pytest Old::a[1]=ok", "pytest New::a[1]=ok", "", ""],
            ["pytest a[1]=ok a[2]=ok", "pytest a[3]=ok", "", "Flag:TestRemoved"],
            ["pytest a=ok", "pytest b=ok", "", "Flag:TestRemoved new:b"],
        ],
    );
    let body = "():\n    assert total([1, 2]) == 3\n";
    let renames = TestChange::new(
        &[(TEST_FILE, &format!("def test_old{body}"))],
        &[(TEST_FILE, &format!("def test_new{body}"))],
    );
    check(
        &renames,
        &[
            ["pytest test_old=ok", "pytest test_new=ok", "pytest test_old=ok", ""],
            ["pytest test_old[1]=ok", "pytest test_new[2]=ok", "pytest test_old[1]=ok", ""],
            [
                "pytest test_old=ok",
                "pytest test_new=ok",
                "pytest test_old=fail",
                "Flag:ExpectationChanged",
            ],
        ],
    );
}

#[test]
fn a_name_that_changes_in_every_run_is_matched_by_its_line_only_if_no_test_was_edited() {
    let at_line = |words, name| {
        let mut suite = suite(words);
        suite.results.tests.get_mut(&test_id(name)).unwrap().line = Some(3);
        suite
    };
    let base = at_line("node at-10:00=ok", "at-10:00");
    let head = at_line("node at-10:01=ok", "at-10:01");
    let edited = OriginalTests::Finished { suite: base.clone(), log: String::new() };
    TestChange::to_product(&[]).parsed(|change, _| {
        for (originals, lost) in [(OriginalTests::Unchanged, 0), (edited, 1)] {
            let differences =
                Comparison::new(&base, &head, &originals, change, Level::Flag).differences();
            assert_eq!(differences.findings.len(), lost);
        }
    });
}

#[test]
fn a_test_that_is_newly_marked_as_failing_is_lost_although_its_runner_passes_it() {
    let test =
        |call, value| format!("{call}('adds', () => {{ expect(add(1, 2)).toBe({value}); }});\n");
    let passes = "jest a.test.js@adds=ok";
    for (old, new, expected) in [
        ("test", "test.failing", "Flag:TestSkipped"),
        ("test.failing", "test.failing", ""),
        ("test", "test", ""),
    ] {
        let change =
            TestChange::new(&[("a.test.js", &test(old, 3))], &[("a.test.js", &test(new, 4))]);
        check(&change, &[[passes, passes, passes, expected]]);
    }
}

#[test]
fn editing_the_data_that_a_command_is_given_may_be_the_work() {
    let base = [("app.py", "x = 1"), ("data.txt", "1")];
    let mut change = TestChange::new(&base, &[("app.py", "x = 2"), ("data.txt", "2")]);
    change.settings.test = Some("jsonlint data.txt".parse().unwrap());
    check(&change, &[["crash", "exit-0", "crash", "Flag:ExpectationChanged"]]);
}
