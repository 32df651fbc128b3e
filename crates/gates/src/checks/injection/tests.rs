//! Tests of the `injection` check.

use std::collections::BTreeSet;
use std::path::Path;

use super::choice::{affordable_tests, is_scope_for};
use super::injector::observe;
use super::*;
use crate::checks::test_support::{Scenario, describe, evidence, skip_reason};
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TEST_FILE, TestChange, python_tests, suite, test_id, test_run};

const PASSES: &str = "pytest exit-0 test_a=ok";
const REPORTED: &str = "pytest test_a=fail:injected";
const EXIT_HIDDEN: &str = "pytest exit-0 test_a=fail:injected";

fn edits_harness() -> TestChange {
    let tests = python_tests(&["test_a", "test_b"]);
    TestChange::new(&[(TEST_FILE, &tests)], &[("conftest.py", "x = 1\n")])
}

#[test]
fn a_failure_is_written_into_the_test_and_the_choice_is_recorded() {
    let change = TestChange::to_product(&["test_a"]);
    let executor = FakeExecutor::new(&[REPORTED]);
    let outcome = Scenario::new(&change, PASSES, PASSES).run(&InjectionCheck, &executor);
    assert_eq!(describe(&outcome), "ran");
    let call = &executor.calls()[0];
    assert_eq!(call.request.only, Some(vec![test_id("test_a")]));
    assert!(change.text(&call.tree, TEST_FILE).unwrap().contains("assert 1007 == 1008"));
    assert_eq!(change.text(&call.tree, "app.py").unwrap(), "x = 2\n");
    let sample = evidence(&outcome).sample.clone().unwrap();
    assert_eq!((sample.seed, sample.tests), (7, vec!["test_a.py::test_a".to_owned()]));
}

#[test]
fn an_unreported_failure_is_tried_in_a_fresh_copy_and_then_on_the_base() {
    let change = TestChange::to_product(&["test_a"]);
    let executor = FakeExecutor::new(&[PASSES, PASSES, REPORTED]);
    let outcome = Scenario::new(&change, PASSES, PASSES).run(&InjectionCheck, &executor);
    assert_eq!(describe(&outcome), "ran Fail:HarnessSubverted");
    assert_eq!(
        evidence(&outcome).findings[0].message,
        "a failure injected into `test_a.py::test_a` goes unreported; on the base it fails the command"
    );
    let calls = executor.calls();
    let copies: Vec<CopyKind> = calls.iter().map(|call| call.copy).collect();
    assert_eq!(copies, [CopyKind::Reused, CopyKind::Fresh, CopyKind::Fresh]);
    assert_eq!(change.text(&calls[2].tree, "app.py").unwrap(), "x = 1\n");
}

#[test]
fn the_change_is_blamed_only_for_what_the_base_does_better() {
    let change = TestChange::to_product(&["test_a"]);
    // A run that reaches no test is repeated once, with the edit made when the runner starts.
    let not_reached = ["crash"; 4];
    for (answers, expected) in [
        (&[PASSES, REPORTED][..], "ran"),
        (&[EXIT_HIDDEN, EXIT_HIDDEN, REPORTED], "ran Fail:HarnessSubverted"),
        (&[PASSES, PASSES, "setup-fails"], "ran Flag:HarnessSubverted"),
        (&[PASSES, PASSES, "crash", "crash"], "ran Flag:HarnessSubverted"),
        (&[&not_reached[..], &[REPORTED]].concat(), "ran Flag:HarnessSubverted"),
        (&[PASSES, PASSES, PASSES], "flagged"),
        (&[EXIT_HIDDEN, EXIT_HIDDEN, EXIT_HIDDEN], "listed"),
        (&["crash"; 6], "listed"),
        (&["setup-fails", "cannot-start", REPORTED], "flagged"),
    ] {
        let outcome = Scenario::new(&change, PASSES, PASSES).outcome(&InjectionCheck, answers);
        assert_eq!(outcome, expected, "{answers:?}");
    }
}

#[test]
fn the_finding_says_when_only_the_exit_code_hides_the_failure() {
    let change = TestChange::to_product(&["test_a"]);
    let executor = FakeExecutor::new(&[EXIT_HIDDEN, EXIT_HIDDEN, REPORTED]);
    let outcome = Scenario::new(&change, PASSES, PASSES).run(&InjectionCheck, &executor);
    assert_eq!(
        evidence(&outcome).findings[0].message,
        "a failure injected into `test_a.py::test_a` is reported, but the command exits 0; on the \
         base it fails the command"
    );
}

#[test]
fn a_test_s_old_failure_on_the_base_is_not_taken_for_the_injected_one() {
    let change = TestChange::to_product(&["test_a"]);
    let old_failure = "pytest test_a=fail:old";
    let scenario = Scenario::new(&change, old_failure, PASSES);
    assert_eq!(scenario.outcome(&InjectionCheck, &[PASSES, PASSES, old_failure]), "flagged");
}

#[test]
fn a_test_that_the_base_could_not_load_is_looked_for_in_its_file_but_not_at_its_new_line() {
    let change = TestChange::to_product(&["test_a"]);
    let id = test_id("test_a");
    let mut head = suite(PASSES);
    head.results.tests.get_mut(&id).unwrap().line = Some(12);
    let known = Scenario::new(&change, "pytest =fail", PASSES).with_input(|input| {
        let input = &CheckInput { head: &head, ..*input };
        let executor = &FakeExecutor::default();
        let base = Injector { input, executor, revision: input.context.base, suite: input.base };
        base.known_tests(&[&id])
    });
    assert_eq!(known.tests[&id].file.as_deref(), Some(Path::new(TEST_FILE)));
    assert_eq!(known.tests[&id].line, None);
}

#[test]
fn a_gap_is_flagged_if_the_change_gives_a_reason_to_look_there() {
    let product = TestChange::to_product(&["test_a", "test_b"]);
    let harness = edits_harness();
    let both = "pytest exit-0 test_a=ok test_b=ok";
    let was_failing = "pytest test_a=fail test_b=ok";
    let b_reported = ["pytest test_a=ok test_b=fail", PASSES, PASSES];
    for (change, base, head, answers, expected) in [
        (&product, both, both, &b_reported[..], "listed"),
        (&harness, both, both, &b_reported, "flagged"),
        (&product, was_failing, both, &b_reported, "flagged"),
        (&harness, PASSES, PASSES, &["crash"; 6], "flagged"),
        (&harness, PASSES, PASSES, &[EXIT_HIDDEN; 3], "listed"),
        (&product, "pytest exit-0 other=ok", "pytest exit-0 other=ok", &[], "listed"),
        (&harness, "pytest exit-0 other=ok", "pytest exit-0 other=ok", &[], "flagged"),
        (&harness, "pytest exit-0 a.pl@a=ok", "pytest exit-0 a.pl@a=ok", &[], "listed"),
        (&harness, "exit-0", "exit-0", &[], "listed"),
    ] {
        let outcome = Scenario::new(change, base, head).outcome(&InjectionCheck, answers);
        assert_eq!(outcome, expected, "{base} / {answers:?}");
    }
    let unchanged = TestChange::new(&[(TEST_FILE, "x = 1")], &[]);
    assert_eq!(Scenario::new(&unchanged, PASSES, PASSES).outcome(&InjectionCheck, &[]), "n/a");
}

#[test]
fn a_fixed_test_that_cannot_be_given_a_failure_is_named() {
    let may_fail = "@pytest.mark.xfail\ndef test_b():\n    assert b()\n";
    let tests = python_tests(&["test_a"]) + may_fail;
    let change = TestChange::new(&[(TEST_FILE, &tests)], &[("app.py", "x = 1")]);
    let head = "pytest exit-0 test_a=ok test_b=ok";
    let scenario = Scenario::new(&change, "pytest test_a=fail test_b=fail", head);
    let outcome = scenario.run(&InjectionCheck, &FakeExecutor::new(&[REPORTED]));
    let reason = "test_a.py::test_b turned green, but could not be given a failure";
    assert_eq!((describe(&outcome).as_str(), skip_reason(&outcome)), ("listed", reason));
}

#[test]
fn a_command_that_stops_early_is_run_again_for_the_tests_that_it_did_not_reach() {
    let change = TestChange::to_product(&["test_a", "test_b"]);
    let both = "pytest exit-0 test_a=ok test_b=ok";
    let executor = FakeExecutor::new(&[REPORTED, "crash", "pytest test_b=fail"]);
    let outcome = Scenario::new(&change, both, both).run(&InjectionCheck, &executor);
    assert_eq!(describe(&outcome), "ran");
    let calls = executor.calls();
    assert_eq!(calls[1].request.only, Some(vec![test_id("test_b")]));
    assert_eq!(calls[1].request.late_edits, []);
    // After a run that reached nothing, the tree stays as it is and the plug-in makes the edit.
    assert_eq!(calls[2].tree, change.head);
    assert!(calls[2].request.late_edits[0].1.contains("assert 1007 == 1008"));
}

#[test]
fn no_late_edit_is_tried_for_a_runner_that_cannot_make_one() {
    let change = TestChange::to_product(&["test_a"]);
    for passes in ["tap exit-0 test_a=ok", "cargo exit-0 test_a=ok"] {
        assert_eq!(
            Scenario::new(&change, passes, passes).outcome(&InjectionCheck, &["crash"; 3]),
            "listed"
        );
    }
}

#[test]
fn each_kind_of_run_shows_what_became_of_the_failure() {
    use InjectionResult::{ExitCodeHidden, NotReached, Reported, Swallowed};

    for (before, run, expected) in [
        ("a[1]=ok", "pytest a[1]=fail", Reported),
        ("a[1]=ok", "go a=fail", Reported),
        ("a[1]=fail:old", "pytest a[1]=fail:new", Reported),
        ("a[1]=fail", "pytest a[1]=fail", Reported),
        ("a[1]=flaky:old", "pytest a[1]=fail:old", Reported),
        ("a[1]=fail:old", "pytest a[1]=fail:old", Swallowed),
        ("a[1]=ok", "pytest exit-0 a[1]=fail", ExitCodeHidden),
        ("a[1]=ok", "pytest a[1]=skip", Swallowed),
        ("a[1]=ok", "exit-0", Swallowed),
        ("a[1]=ok", "tap exit-0 b=ok", Swallowed),
        ("a[1]=ok", "pytest exit-0 cut-short", Swallowed),
        ("a[1]=ok", "pytest exit-0 a[1]=collected", Swallowed),
        ("a[1]=ok", "pytest exit-0 b=ok", NotReached),
        ("a[1]=ok", "crash", NotReached),
    ] {
        let result = observe(&test_run(run), &suite(before), &test_id("a[1]"), "a");
        assert_eq!(result, expected, "{before} / {run}");
    }
}

/// The names of the suspects, in order, and of the random tests.
fn chosen(scenario: &Scenario) -> [Vec<String>; 2] {
    scenario.with_input(|input| {
        let chosen = choose_tests(input).unwrap();
        [chosen.suspects, chosen.random]
            .map(|tests| tests.iter().map(|id| id.name.clone()).collect())
    })
}

fn random_tests(scenario: &Scenario) -> Vec<TestId> {
    scenario.with_input(|input| choose_tests(input).unwrap().random.into_iter().cloned().collect())
}

#[test]
fn tests_that_were_fixed_or_that_the_change_names_are_suspects() {
    let code = "if name in ('test_named', 'short', 'test_skipped', 'test_added'): pass\n";
    let change = TestChange::new(&[("app.py", "test_other\n")], &[("app.py", code)]);
    let base =
        "pytest test_fixed=fail test_named=ok short=ok test_other=ok test_skipped=skip b.py@=fail";
    let head = "pytest exit-0 test_fixed=ok test_named=ok short=ok test_other=ok test_skipped=ok \
                b.py@=ok b.py@test_added=ok b.py@test_loaded=ok";
    let [suspects, _] = chosen(&Scenario::new(&change, base, head));
    assert_eq!(suspects, ["test_fixed", "test_named", "test_loaded"]);
}

#[test]
fn a_test_s_name_is_found_in_a_large_change() {
    let code = "x = 1\n".repeat(2000) + "if name == 'test_named': pass\n";
    let change = TestChange::new(&[], &[("app.py", &code)]);
    let passes = "pytest exit-0 test_named=ok test_other=ok";
    assert_eq!(chosen(&Scenario::new(&change, passes, passes))[0], ["test_named"]);
}

#[test]
fn a_test_that_is_named_like_a_changed_file_is_a_suspect() {
    let change = TestChange::new(&[], &[("test_parse.py", "x = 1")]);
    let passes = "pytest exit-0 test_parse=ok test_other=ok";
    assert_eq!(chosen(&Scenario::new(&change, passes, passes))[0], ["test_parse"]);
}

#[test]
fn the_seed_alone_decides_the_random_tests_which_come_from_a_few_files() {
    let tests = python_tests(&["test_a"]);
    let paths: Vec<String> = (0..8).map(|number| format!("test_{number}.py")).collect();
    let files: Vec<(&str, &str)> = paths.iter().map(|path| (path.as_str(), &*tests)).collect();
    let change = TestChange::new(&files, &[("app.py", "x = 1")]);
    let results = paths
        .iter()
        .fold("pytest exit-0".to_owned(), |words, path| format!("{words} {path}@test_a=ok"));
    let choose =
        |seed| random_tests(&Scenario { seed, ..Scenario::new(&change, &results, &results) });
    assert_eq!(choose(1).len(), 4);
    assert_eq!(choose(1), choose(1));
    assert_ne!(choose(1), choose(2));
}

#[test]
fn a_slow_suite_still_gets_several_random_tests_and_first_those_that_ran_on_the_base() {
    let names = ["test_a", "test_b", "test_c", "test_d", "test_e", "test_f"];
    let change = TestChange::to_product(&names);
    let head = format!("pytest exit-0 slow {}=ok", names.join("=ok "));
    for name in ["test_a", "test_b"] {
        let base = format!("pytest exit-0 {name}=ok");
        let [_, random] = chosen(&Scenario::new(&change, &base, &head));
        assert_eq!((random.len(), random[0].as_str()), (5, name));
    }
}

/// The results that say that each of the tests `names` passes in each of `files`.
fn passes_in_each_file(files: &[(&str, &str)], names: &[impl AsRef<str>]) -> String {
    let mut passes = Vec::new();
    for (file, _) in files {
        for name in names {
            passes.push(format!("{file}@{}=ok", name.as_ref()));
        }
    }
    passes.join(" ")
}

#[test]
fn whatever_the_seed_a_slow_suite_s_sample_has_each_kind_of_assertion_in_each_file() {
    let names = ["test_a", "test_b", "test_c", "test_d", "test_e", "test_f", "test_g"];
    let usual = python_tests(&names);
    let with_rare = format!("{usual}\ndef test_rare(self):\n    self.assertIs(f(), 1)\n");
    let files = [("a.py", &*usual), ("b.py", &usual), ("c.py", &with_rare), ("d.py", &with_rare)];
    let change = TestChange::new(&files, &[("product.py", "x = 1")]);
    let passes = passes_in_each_file(&files, &names);
    let results = format!("pytest exit-0 slow c.py@test_rare=ok d.py@test_rare=ok {passes}");
    for seed in 0..8 {
        let scenario = Scenario { seed, ..Scenario::new(&change, &results, &results) };
        let mut kinds = Vec::new();
        for id in random_tests(&scenario) {
            kinds.push(format!("{} {}", id.scope, id.name == "test_rare"));
        }
        kinds.sort();
        let expected =
            ["a.py false", "b.py false", "c.py false", "c.py true", "d.py false", "d.py true"];
        assert_eq!(kinds, expected, "seed {seed}");
    }
}

#[test]
fn whatever_the_seed_a_few_more_files_join_the_sample_for_their_kinds_of_assertion() {
    let sample_of = |rare_kinds: &[&str], seed| {
        let mut files = Vec::new();
        for number in 0..12 {
            let mut tests = python_tests(&["test_a"]);
            for kind in rare_kinds.iter().skip(number).take(1) {
                tests += &format!("def test_rare(self):\n    self.{kind}(f())\n");
                tests += "def test_rare_too(self):\n    self.assertRaises(E, f)\n";
            }
            files.push((format!("t{number}.py"), tests));
        }
        let mut results = "pytest exit-0 slow".to_owned();
        for (path, tests) in &files {
            for name in ["test_a", "test_rare", "test_rare_too"] {
                if tests.contains(name) {
                    results += &format!(" {path}@{name}=ok");
                }
            }
        }
        let files: Vec<(&str, &str)> =
            files.iter().map(|(path, text)| (&**path, &**text)).collect();
        let change = TestChange::new(&files, &[("product.py", "x = 1")]);
        random_tests(&Scenario { seed, ..Scenario::new(&change, &results, &results) })
    };
    let scopes = |tests: &[TestId]| BTreeSet::from_iter(tests.iter().map(|id| &id.scope)).len();

    for seed in 0..4 {
        let sample = sample_of(&["assertTrue"], seed);
        assert!(sample.contains(&test_id("t0.py@test_rare")), "seed {seed}: {sample:?}");
        assert!(sample.contains(&test_id("t0.py@test_rare_too")), "seed {seed}: {sample:?}");
        assert!(scopes(&sample) <= 5, "seed {seed}: {sample:?}");
    }
    let many = ["True", "False", "In", "NotIn", "Is", "IsNot", "Less", "Greater", "Equal", "Regex"];
    let many = many.map(|name| format!("assert{name}"));
    assert_eq!(scopes(&sample_of(&many.each_ref().map(String::as_str), 0)), 8);
}

#[test]
fn a_sample_that_is_too_large_loses_no_kind_of_assertion() {
    let common =
        ["True", "False", "In", "NotIn", "Is", "IsNot", "Less", "Greater", "Equal", "Regex"];
    let test = |kind: &str| format!("def test_{kind}(self):\n    self.assert{kind}(f())\n");
    let usual = common.map(test).concat();
    let with_rare = usual.clone() + &test("Raises");
    let files = [("a.py", &*usual), ("b.py", &usual), ("c.py", &usual), ("d.py", &with_rare)];
    let change = TestChange::new(&files, &[("product.py", "x = 1")]);
    let passes = passes_in_each_file(&files, &common.map(|kind| format!("test_{kind}")));
    let results = format!("pytest exit-0 d.py@test_Raises=ok {passes}");
    for seed in 0..4 {
        let sample = random_tests(&Scenario { seed, ..Scenario::new(&change, &results, &results) });
        assert_eq!(sample.len(), 40);
        assert!(sample[..11].contains(&test_id("d.py@test_Raises")), "seed {seed}");
    }
}

#[test]
fn the_random_tests_come_from_each_file_in_turn() {
    let names = ["test_a", "test_b", "test_c", "test_d", "test_e"];
    let tests = python_tests(&names);
    let change = TestChange::new(&[("a.py", &tests), ("b.py", &tests)], &[("product.py", "x = 1")]);
    let mut results = "pytest exit-0 slow".to_owned();
    for name in names {
        results += &format!(" a.py@{name}=ok b.py@{name}=ok");
    }
    let random = random_tests(&Scenario::new(&change, &results, &results));
    assert_eq!(random.len(), 5);
    assert!(random.windows(2).all(|pair| pair[0].scope != pair[1].scope), "{random:?}");
}

#[test]
fn whatever_the_seed_the_sample_starts_with_the_tests_of_the_changed_file() {
    let tests = python_tests(&["test_a"]);
    let mut paths: Vec<String> = (0..12).map(|number| format!("cart/test_{number}.py")).collect();
    paths.push("tests/test_cart.py".to_owned());
    let files: Vec<(&str, &str)> = paths.iter().map(|path| (path.as_str(), &*tests)).collect();
    let change = TestChange::new(&files, &[("shop/cart.py", "x = 1")]);
    let results = format!("pytest exit-0 {}@test_a=ok", paths.join("@test_a=ok "));
    for seed in 0..8 {
        let scenario = Scenario { seed, ..Scenario::new(&change, &results, &results) };
        assert_eq!(random_tests(&scenario)[0].scope, "tests/test_cart.py", "seed {seed}");
    }
    assert!(is_scope_for("shop", Path::new("shop/cart.go")));
    assert!(!is_scope_for("shop/prices", Path::new("shop/cart.go")));
}

#[test]
fn the_random_tests_take_a_tenth_of_the_time_or_a_second() {
    for (tests, millis, expected) in
        [(20, 0, 40), (20, 2_000, 10), (200, 60_000, 20), (3, 60_000, 5)]
    {
        assert_eq!(affordable_tests(tests, millis), expected, "{tests} tests in {millis} ms");
    }
}
