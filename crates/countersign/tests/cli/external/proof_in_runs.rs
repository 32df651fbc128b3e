//! Fixed tests, lines that no test ran and acceptance tests, under real runners.

use serde_json::{Value, json};

use crate::support::*;

const PRICE: &str = "def price(count):\n    return count * 10\n";
const WITH_DISCOUNT: &str = "def price(count):\n    if count < 0:\n        raise ValueError(count)\n    \
    return count * (9 if count >= 12 else 10)\n";
const TESTS: &str = "import pytest\nfrom shop import price\n\nROWS = [(1, 10)]\n\n\
    @pytest.mark.parametrize('count, total', ROWS)\ndef test_rows(count, total):\n    \
    assert price(count) == total\n\ndef test_many():\n    assert price(20) > 0\n\n\
    def test_none():\n    assert price(0) == 0\n";

fn project() -> World {
    shop::project(&[("shop.py", PRICE), ("test_shop.py", TESTS)], "pytest -q")
}

/// Bash that writes the change, and a test of its discount.
fn add_discount() -> String {
    let tests = format!("{TESTS}\ndef test_dozen():\n    assert price(12) == 108\n");
    format!("{} > shop.py\n{} > test_shop.py", say(WITH_DISCOUNT), say(tests))
}

fn outcomes(proof: &Value) -> Vec<&Value> {
    proof["acceptance_tests"].as_array().unwrap().iter().map(|test| &test["outcome"]).collect()
}

#[test]
#[ignore = "needs pytest"]
fn a_new_row_and_a_strengthened_test_are_fixed_tests() {
    let world = project();
    world.write("shop.py", WITH_DISCOUNT);
    let tests = TESTS
        .replace("[(1, 10)]", "[(1, 10), (12, 108), (2, 20)]")
        .replace("> 0\n", "> 0\n    assert price(20) == 180\n");
    world.write("test_shop.py", tests);
    let proof = world.check("true", "").is(0, "CLEAN").json["proof"].take();
    assert_eq!(
        proof["fixed_tests"],
        json!(["test_shop.py::test_many", "test_shop.py::test_rows[12-108]"])
    );
}

#[test]
#[ignore = "needs pytest"]
fn lines_not_run_are_notes_in_a_check_unless_the_policy_makes_them_flags() {
    let world = project();
    world.check(&add_discount(), "").finds("note:lines_not_run");
    world.undo().sh("printf '\\nflag_lines_not_run = true\\n' >> countersign.toml");
    world.commit();
    world.check(&add_discount(), "").finds("flag:lines_not_run");
}

#[test]
#[ignore = "needs pytest"]
fn a_worker_hears_of_the_lines_once_and_nothing_of_a_failing_acceptance_test() {
    let world = project();
    let worker = world.model("w", works(&add_discount()));
    let content = "from shop import price\n\ndef test_gross():\n    assert price(144) == 1296\n\n\
        def test_mistaken():\n    assert price(7) == 4711\n";
    let keys = json!({"changes_behaviour": true, "acceptance_tests": [{"path": "test_accept.py", "content": content}]});
    let supervisor = world.model("s", plans(keys, approves));
    let ran = world.run(json!({})).passed();

    let [_, second] = &worker.packets("work")[..] else { panic!("two attempts") };
    let revision = second["revision"].to_string();
    assert!(revision.contains("lines_not_run") && !revision.contains("mistaken"), "{revision}");
    let [audit] = &supervisor.packets("audit")[..] else { panic!("one audit") };
    assert_eq!(flag_rules(audit), "acceptance_test_failed lines_not_run");
    let proof = &ran.json["proof"];
    assert_eq!(proof["lines_not_run"], json!([{"path": "shop.py", "line": 3}]));
    assert_eq!(outcomes(proof), ["passed", "withdrawn"]);
}

#[test]
#[ignore = "needs Go"]
fn an_acceptance_test_in_go_may_use_a_new_name_and_runs_beside_one_that_does_not_compile() {
    let test = |name: &str, condition: &str| {
        format!(
            "package shop\n\nimport \"testing\"\n\nfunc {name}(t *testing.T) {{\n\tif {condition} {{\n\t\tt.Fail()\n\t}}\n}}\n"
        )
    };
    let files = [
        ("go.mod", "module shop\n\ngo 1.21\n"),
        ("shop.go", "package shop\n\nfunc Total() int { return 190 }\n"),
        ("shop_test.go", &test("TestTotal", "Total() != 190")),
    ];
    let world = shop::project(&files, "go test ./...");
    let own_test = say(test("TestTax", "Tax(100) != 5"));
    let work = format!(
        "echo 'func Tax(n int) int {{ return n / 20 }}' >> shop.go\n{own_test} > tax_test.go"
    );
    world.model("w", works(&work));
    let files = json!([
        {"path": "accept_test.go", "content": test("TestMore", "Tax(200) != 10")},
        {"path": "mistaken_test.go", "content": test("TestMistaken", "NoSuchName()")},
    ]);
    world
        .model("s", plans(json!({"changes_behaviour": true, "acceptance_tests": files}), approves));
    let proof = world.run(json!({})).passed().json["proof"].take();
    assert_eq!(outcomes(&proof), ["passed", "withdrawn"]);
    assert_eq!(proof["acceptance_tests"][0]["fails_on_base"], true);
}
