//! Tests of which renames are followed, and of the originals that come of them.

use crate::change::SourceChange;

/// The old version of the last of `files`, with the change's renames applied.
fn original(files: &[(&str, &str, &str)]) -> Option<String> {
    let change = SourceChange::of_texts(files);
    change.renamed_original(change.edits.last().unwrap(), &change.renames())
}

#[test]
fn a_renamed_declaration_is_followed_in_every_language() {
    let python_test = "from a import Old\ndef test_a():\n    assert Old(1) == 2\n";
    let go_test = "package a\nfunc TestA(t *testing.T) { if f(Old) != 2 { t.Fail() } }";
    for (path, product, test_path, test) in [
        ("a.py", "def Old(n):\n    return n + 1\n", "test_a.py", python_test),
        ("a.py", "class Old(Base):\n    rate = 5\n", "test_a.py", python_test),
        ("a.py", "Old = make(5)\n", "test_a.py", python_test),
        (
            "a.py",
            "class A:\n    def Old(self):\n        return 2\n",
            "test_a.py",
            "@patch('a.A.Old')\ndef test_a(_):\n    assert f'{A().Old()}' == '2'\n",
        ),
        (
            "a.js",
            "exports.Old = function (n) { return n + 1 }",
            "a.test.js",
            "const { Old } = require('./a'); it('a', () => expect(Old(1)).toBe(2))",
        ),
        ("a.go", "package a\nconst Old = 5", "a_test.go", go_test),
        ("a.go", "package a\ntype Old struct { n int }", "a_test.go", go_test),
        (
            "src/a.rs",
            "pub struct Old(u8);",
            "tests/a.rs",
            "#[test] fn a() { assert!(Old(1).ok()); }",
        ),
        (
            "a.py",
            "class A:\n    @property\n    def Old(self):\n        return 2\n",
            "test_a.py",
            "def test_a():\n    assert A().Old == 2\n",
        ),
        ("a.py", "Old = 5\n", "test_a.py", "import a\ndef test_a():\n    assert a.Old > 2\n"),
        (
            "lib/a.rb",
            "class A\n  def Old\n    2\n  end\nend\n",
            "test/a_test.rb",
            "class T < Minitest::Test\n  def test_a\n    assert_equal 2, A.new.Old\n  end\nend\n",
        ),
        (
            "a.c",
            "int Old(int n) { return n + 1; }",
            "tests/a.c",
            "int main() { assert(Old(1) == 2); }",
        ),
        (
            "src/A.php",
            "<?php class A { function Old() { return 2; } }",
            "tests/ATest.php",
            "<?php class ATest extends TestCase { function testA() { $this->assertSame(2, $a->Old()); } }",
        ),
        (
            "A.java",
            "class A { int Old() { return 2; } }",
            "ATest.java",
            "class ATest { @Test void a() { assertEquals(2, new A().Old()); } }",
        ),
    ] {
        let renamed = test.replace("Old", "New");
        let edited = renamed.replace('2', "3");
        let files =
            [(path, product, &*product.replace("Old", "New")), (test_path, test, edited.as_str())];
        assert_eq!(original(&files), Some(renamed), "{product}");
    }
}

#[test]
fn a_renamed_or_moved_file_is_followed() {
    let python = "def total(items):\n    return sum(items)\n";
    let script = "export function total(items) { return items.length }";
    for (old_path, new_path, product, test_path, test, renamed) in [
        (
            "shop/money.py",
            "shop/cash.py",
            python,
            "test_a.py",
            "from shop import money\nx = money.total([])",
            "from shop import cash\nx = cash.total([])",
        ),
        (
            "shop/money.py",
            "shop/util/money.py",
            python,
            "test_a.py",
            "from shop.money import total",
            "from shop.util.money import total",
        ),
        (
            "lib/money.js",
            "src/cash/index.js",
            script,
            "a.test.js",
            "import { total } from './lib/money'",
            "import { total } from './src/cash'",
        ),
    ] {
        let files = [(old_path, product, ""), (new_path, "", product), (test_path, test, renamed)];
        assert_eq!(original(&files).as_deref(), Some(renamed));
        let copied = [(old_path, product, "x = 1"), files[1], files[2]];
        assert_eq!(original(&copied), None);
    }
}

#[test]
fn expected_strings_and_other_things_of_that_name_are_left_alone() {
    let product = "class Cart:\n    def add(self, n):\n        return n + 1\n";
    let test = "def test_a():\n    seen.add(1)\n    assert Cart().add(1).name == 'add'\n";
    let new_test = test.replace(").add", ").put").replace("'add'", "'put'");
    let files =
        [("a.py", product, &*product.replace("add", "put")), ("test_a.py", test, &new_test)];
    assert_eq!(original(&files), Some(test.replace(").add", ").put")));
}

#[test]
fn a_rename_changes_no_key_of_the_expected_data_and_no_assertion() {
    let script = "class Cart { Old() { return 5 } toJSON() { return { Old: this.Old() } } }";
    let python = "def Old(items):\n    return sum(items)\n";
    let ruby = "class Cart\n  def Old\n    5\n  end\nend\n";
    // `Kept` stands for the places at which the original must keep the old name.
    for (path, product, test_path, test) in [
        (
            "a.js",
            script,
            "a.test.js",
            "it('a', () => expect(c.toJSON()).toEqual({ Kept: c.Old() }))",
        ),
        ("a.js", script, "a.test.js", "it('a', () => expect(c.toJSON().Kept).toBe(c.Old()))"),
        ("a.js", script, "a.test.js", "it('a', () => { const Kept = c.Old(); check({ Kept }) })"),
        ("a.js", script, "a.test.js", "it('a', () => { assert.Kept(c.Old(), 5) })"),
        ("a.py", python, "test_a.py", "def test_a():\n    assert f() == dict(Kept=Old([]))\n"),
        (
            "lib/a.rb",
            ruby,
            "spec/a_spec.rb",
            "it 'a' do\n  expect(c.to_h[:Kept]).to eq c.Old\nend\n",
        ),
    ] {
        let old_test = test.replace("Kept", "Old");
        let files = [
            (path, product, &*product.replace("Old", "New")),
            (test_path, &old_test, &old_test.replace("Old", "New")),
        ];
        assert_eq!(original(&files), Some(test.replace("Old", "New").replace("Kept", "Old")));
    }
}

#[test]
fn a_rename_is_not_followed_if_the_tests_could_then_say_something_else() {
    let old = "def total(items):\n    return sum(items) + 1\n";
    let renamed = old.replace("total", "price");
    let test = "from a import total\ndef test_a():\n    assert total([1]) == 2\n";
    let is_followed = |old: &str, new: &str, test: &str| {
        original(&[("a.py", old, new), ("test_a.py", test, &test.replace("total", "price"))])
            .is_some()
    };
    assert!(is_followed(old, &renamed, test));
    assert!(is_followed(old, &format!("{renamed}def f():\n    total = 1\n    return total"), test));
    for rest in [
        "def total(items):\n    return 0\n",
        "total = len\n",
        "from b import total\n",
        "globals()['total'] = len\n",
        "def f():\n    return total([])\n",
    ] {
        assert!(!is_followed(old, &format!("{renamed}{rest}"), test), "{rest}");
    }
    assert!(!is_followed(&format!("{old}{renamed}"), &renamed, test), "it was there before");
    assert!(!is_followed(old, "def price(*_):\n    yield from other.thing\n", test));
    assert!(!is_followed("total = 200\n", "price = 404\n", test));
    assert!(!is_followed("def f():\n    raise total\n", "def f():\n    raise price\n", test));
    let captured = "def test_a():\n    price = 5\n    assert total == price\n";
    assert!(!is_followed("total = 5\n", "price = 5\n", captured));
}
