//! The real PHPUnit and Composer.

use serde_json::{Value, json};

use crate::support::*;

const SHOP: (&str, &str) = (
    "src/Shop.php",
    "<?php\nclass Shop { static function total() { return Tax\\Rate::add(190); } }\n",
);
const TAX: (&str, &str) = (
    "packages/tax/Rate.php",
    "<?php\nnamespace Tax;\nclass Rate { static function add($net) { return $net + 0; } }\n",
);
const TESTS: (&str, &str) = (
    "tests/ShopTest.php",
    r"<?php
class ShopTest extends PHPUnit\Framework\TestCase {
    function testAdds(): int { $this->assertSame(190, Shop::total()); return 1; }
    /** @depends testAdds */
    function testFollows($count) { $this->assertSame(1, $count); }
    /** @runInSeparateProcess */
    function testThrows() { $this->expectException(TypeError::class); Tax\Rate::add([]); }
    function testStartsAnother() {
        exec('phpunit --no-configuration inner', $output, $status);
        $this->assertSame(1, $status);
        $this->assertNotContains('--log-teamcity', $_SERVER['argv']);
    }
}
",
);
const FAILING: &str = r"<?php class AnOldTest extends PHPUnit\Framework\TestCase { function testA() { $this->fail(); } }";
const SETTINGS: &str = r#"<phpunit bootstrap="vendor/autoload.php" colors="true" stopOnFailure="true"
    cacheResult="false" failOnRisky="true"><testsuites><testsuite name="all">
    <directory>tests</directory></testsuite></testsuites></phpunit>"#;
const ADDS: &str = "tests/ShopTest.php::ShopTest::testAdds";

/// A project whose `composer test` is `script`, and for which Composer has installed a package that
/// is a part of the project.
fn shop(script: &str, more_files: &[(&str, &str)]) -> World {
    let manifest = json!({
        "repositories": [{"type": "path", "url": "packages/tax"}, {"packagist.org": false}],
        "require": {"shop/tax": "1.0"},
        "autoload": {"psr-4": {"": "src"}},
        "scripts": {"test": script},
    });
    let package =
        json!({"name": "shop/tax", "version": "1.0", "autoload": {"psr-4": {"Tax\\": ""}}});
    let mut world = World::with_runners(&[&[SHOP, TAX, TESTS], more_files].concat());
    world.env.insert("COMPOSER_ALLOW_SUPERUSER".into(), "1".into());
    world.write("composer.json", manifest.to_string());
    world.write("packages/tax/composer.json", package.to_string());
    world.write("phpunit.xml.dist", SETTINGS);
    world.write("inner/AnOldTest.php", FAILING);
    world.write(".gitignore", "/vendor/\n/auth.json\n.phpunit.result.cache\n");
    world.sh("composer install --quiet --no-interaction");
    world.commit();
    world
}

fn tally(passed: u32, failed: u32, skipped: u32) -> Value {
    json!({"runners": ["phpunit"], "passed": passed, "failed": failed, "skipped": skipped})
}

#[test]
#[ignore = "needs PHPUnit and Composer"]
fn it_is_detected_and_composers_autoloader_loads_the_copys_code() {
    // The first part stands for a linter, which any injected failure would offend.
    let world = shop("git diff --quiet HEAD -- tests && test ! -e auth.json && phpunit", &[]);
    world.write("auth.json", r#"{"bearer": {"shop.test": "s3cret"}}"#);
    let ran = world.check("echo '// A note.' >> src/Shop.php", "").finds("").says("composer test");
    assert_eq!(ran.json["head_tests"], tally(4, 0, 0), "{}", ran.stderr);
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);

    // The checkout has the right code, and only the commit that is checked has the wrong one.
    for edit in ["sed -i s/190/191/ src/Shop.php", "sed -i 's/+ 0/+ 1/' packages/tax/Rate.php"] {
        world.undo().sh(&format!("git checkout -qB wrong; {edit}"));
        world.commit();
        let ran = world.check("git checkout -q main", "--base main --head wrong");
        let ran = ran.is(1, "FAILED").says("191 is identical to 190");
        assert_eq!(ran.json["findings"][0]["tests"], json!([ADDS]));
        assert_eq!(ran.json["findings"][0]["line"], 3);
    }
}

#[test]
#[ignore = "needs PHPUnit and Composer"]
fn an_old_failure_hides_no_new_one_and_no_other_reason_to_fail() {
    let world = shop("phpunit", &[("tests/AnOldTest.php", FAILING)]);
    let ran = world.check("sed -i s/190/191/ src/Shop.php", "").is(1, "FAILED");
    assert_eq!(ran.json["findings"][0]["tests"], json!([ADDS]), "{}", ran.stderr);
    assert_eq!(ran.json["head_tests"], tally(2, 2, 1));

    let risky = "sed -i 's/^}/function testNothing() {} }/' tests/ShopTest.php";
    let ran = world.undo().check(risky, "--allow-known-failures").is(1, "FAILED");
    assert_eq!(ran.json["findings"][0]["rule"], "command_failed", "{}", ran.stderr);
}
