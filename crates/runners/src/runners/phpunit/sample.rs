//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_and_each_data_set_is_read() {
    let tests = r#"<?php
final class CartTest extends PHPUnit\Framework\TestCase {
    /** @dataProvider counts */
    public function testAdds($count): void { $this->assertSame(1, $count); }
    public static function counts(): array { return [[1], 'two' => [2]]; }
    /** @dataProvider rows */
    public function testLoads($row): void {}
    public static function rows(): array { throw new Exception('no rows'); }
    public function testRounds(): void { $this->markTestSkipped('later'); }
    /** @runInSeparateProcess */
    public function testStores(): void { $this->assertTrue(true); }
}
"#;
    let sample = Sample {
        name: "phpunit/sample.txt",
        command: "phpunit tests",
        files: &[("tests/CartTest.php", tests)],
    };
    let expected = [
        "tests/CartTest.php::CartTest::testAdds[0]=Passed",
        "tests/CartTest.php::CartTest::testAdds[two]=Failed",
        "tests/CartTest.php::CartTest::testLoads=Failed",
        "tests/CartTest.php::CartTest::testRounds=Skipped",
        "tests/CartTest.php::CartTest::testStores=Passed",
    ];
    check(&sample, "phpunit", &expected);
}
