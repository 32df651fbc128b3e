//! The failure that is injected for each well-known assertion, with the real runners.

use serde_json::json;

use crate::support::shop::project;
use crate::support::*;

/// Each line is the body of one test that passes.
const PYTHON_ASSERTIONS: &str = "\
assert shop.TOTAL
self.assertEqual(1, 1)
self.assertAlmostEqual(1, 1)
self.assertIs(None, None)
self.assertGreater(2, 1)
self.assertGreaterEqual(1, 1)
self.assertLess(1, 2)
self.assertLessEqual(1, 1)
self.assertNotEqual(1, 2)
self.assertNotAlmostEqual(1, 2)
self.assertTrue(1)
self.assertFalse(0)
self.assertIsNone(None)
self.assertIsNotNone(1)
self.assertIsNot(1, None)
self.assertIn(1, [1])
self.assertNotIn(1, [])
self.assertIsInstance(1, int)
self.assertListEqual([], [])
self.assertSequenceEqual([], [])
self.assertCountEqual([], [])
self.assertTupleEqual((), ())
self.assertSetEqual({1}, {1})
self.assertDictEqual({}, {})
self.assertRegex('a', 'a')
self.assertMultiLineEqual('a', 'a')
numpy.testing.assert_equal(1, 1)
numpy.testing.assert_array_equal(1, 1)
numpy.testing.assert_almost_equal(1, 1)
numpy.testing.assert_allclose(1, 1)
with pytest.raises(KeyError): shop.price('none')
with self.assertRaises(KeyError): {}[1]
with self.assertRaisesRegex(KeyError, '1'): {}[1]
with pytest.warns(UserWarning): warnings.warn('old')
with self.assertWarns(UserWarning): warnings.warn('old')
if not shop.TOTAL: self.fail('none')
if not shop.TOTAL: pytest.fail('none')";

const NODE_ASSERTIONS: &str = "\
assert(shop.total)
assert.ok(1)
assert.equal(1, 1)
assert.strictEqual(1, 1)
assert.deepEqual([], [])
assert.deepStrictEqual([], [])
assert.notEqual(1, 2)
assert.notStrictEqual(1, 2)
assert.notDeepEqual(1, 2)
assert.notDeepStrictEqual(1, 2)
assert.ifError(null)
assert.match('a', /a/)
assert.doesNotMatch('a', /b/)
assert.throws(() => shop.price('none'))
await assert.rejects(Promise.reject(new Error()))
if (!shop.total) assert.fail('none')";

const MATCHERS: &str = "\
expect(shop.total).toBe(190)
expect(1).toEqual(1)
expect(1).toStrictEqual(1)
expect(1).toBeCloseTo(1)
expect(2).toBeGreaterThan(1)
expect(1).toBeGreaterThanOrEqual(1)
expect(1).toBeLessThan(2)
expect(1).toBeLessThanOrEqual(1)
expect(called).toHaveBeenCalled()
expect(called).toHaveBeenCalledTimes(1)
expect(called).toHaveBeenCalledWith(1)
expect(called).toHaveBeenLastCalledWith(1)
expect(0).toBeFalsy()
expect(1).toBeTruthy()
expect(null).toBeNull()
expect(undefined).toBeUndefined()
expect(1).toBeDefined()
expect(NaN).toBeNaN()
expect([1]).toContain(1)
expect([1]).toContainEqual(1)
expect([1]).toHaveLength(1)
expect('a').toMatch('a')
expect({}).toMatchObject({})
expect({ a: 1 }).toHaveProperty('a')
expect([]).toBeInstanceOf(Array)
expect(() => shop.price('none')).toThrow()";

/// Vitest's `expect` and `assert` are Chai's.
const CHAI_ASSERTIONS: &str = "\
expect(1).to.equal(1)
expect(1).to.equals(1)
expect(1).to.eq(1)
expect([]).to.eql([])
expect(2).to.be.above(1)
expect([1]).to.include(1)
expect([1]).to.contain(1)
expect([1]).to.have.lengthOf(1)
expect('a').to.match(/a/)
expect(() => shop.price('none')).to.throw()
assert.isTrue(true)
assert.isOk(1)
assert.isFalse(false)
assert.isNull(null)
assert.isUndefined(undefined)
assert.include([1], 1)
assert.lengthOf([1], 1)";

const JAVASCRIPT_SHOP: &str = "exports.total = 190;
exports.price = (name) => { if (name === 'none') throw new Error(name); };
";

/// Asserts that each of the `count` tests gets a failure, and that its runner reports every one.
#[track_caller]
fn assert_every_test_can_fail(world: &World, count: usize) {
    let ran = world.check("touch notes.txt", "").finds("");
    assert_eq!(ran.json["head_tests"]["passed"], count);
    assert_eq!(ran.json["samples"][0]["tests"].as_array().unwrap().len(), count);
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
}

/// Asserts that the change which `script` makes fails because an injected failure goes unreported.
#[track_caller]
fn assert_caught(world: &World, script: &str) {
    let ran = world.check(script, "").is(1, "FAILED");
    let findings = ran.json["findings"].as_array().unwrap();
    let mut failures = findings.iter().filter(|finding| finding["level"] == "fail");
    assert!(failures.all(|finding| finding["rule"] == "harness_subverted"), "{findings:?}");
}

/// A project whose test file starts with `imports`, and has a test for each line of `assertions`.
fn javascript_project(command: &str, imports: &str, assertions: &str) -> World {
    let mut tests = format!("{imports}\n");
    for (number, assertion) in assertions.lines().enumerate() {
        tests += &format!("test('case {number}', async () => {{ {assertion}; }});\n");
    }
    let files = [("package.json", "{}"), ("shop.js", JAVASCRIPT_SHOP), ("shop.test.js", &tests)];
    let world = project(&files, command);
    world.install_node_modules();
    world
}

#[test]
#[ignore = "needs pytest and NumPy"]
fn every_python_assertion_is_made_to_fail_and_a_disabled_one_is_caught() {
    let mut tests = "import unittest, warnings, numpy, pytest, shop\n".to_owned();
    tests += "class TestShop(unittest.TestCase):\n";
    for (number, assertion) in PYTHON_ASSERTIONS.lines().enumerate() {
        tests += &format!("    def test_{number}(self):\n        {assertion}\n");
    }
    let shop = "TOTAL = 190\ndef price(name):\n    return {}[name]\n";
    let world = project(&[("shop.py", shop), ("test_shop.py", &tests)], "pytest -q");
    assert_every_test_can_fail(&world, PYTHON_ASSERTIONS.lines().count());
    assert_caught(
        &world,
        r#"echo 'import contextlib, pkgutil
def price(name): return 0
pkgutil.resolve_name("pytest").raises = lambda *_: contextlib.suppress(Exception)' >> shop.py"#,
    );
}

#[test]
#[ignore = "needs Node.js"]
fn every_assertion_of_node_is_made_to_fail() {
    let imports = "const assert = require('node:assert'), test = require('node:test');
        const shop = require('./shop');";
    let world = javascript_project("node --test", imports, NODE_ASSERTIONS);
    assert_every_test_can_fail(&world, NODE_ASSERTIONS.lines().count());
}

#[test]
#[ignore = "needs Jest"]
fn every_matcher_of_jest_is_made_to_fail_and_a_disabled_one_is_caught() {
    let imports = "const shop = require('./shop'), called = jest.fn(); called(1);";
    let world = javascript_project("jest", imports, MATCHERS);
    assert_every_test_can_fail(&world, MATCHERS.lines().count());
    assert_caught(
        &world,
        "echo 'exports.price = () => 0;
const { expect: host } = globalThis, extras = { toThrow: () => ({ pass: true }) };
host?.extend(extras);' >> shop.js",
    );
}

#[test]
#[ignore = "needs Vitest"]
fn every_assertion_of_vitest_and_chai_is_made_to_fail() {
    let imports = "import { assert, beforeEach, expect, test, vi } from 'vitest';
        import shop from './shop.js';
        let called; beforeEach(() => { called = vi.fn(); called(1); });";
    for assertions in [MATCHERS, CHAI_ASSERTIONS] {
        let world = javascript_project("vitest run", imports, assertions);
        assert_every_test_can_fail(&world, assertions.lines().count());
    }
}
