use crate::languages::testing::{check, injected};

fn class(methods: &str) -> String {
    format!("<?php class T {{ {methods} }}")
}

#[test]
fn tests_are_found_by_name_attribute_and_annotation() {
    let methods = r"
    public function testSum() {}
    /** @testdox Helps */
    public function helper() {}
    /** @test */
    public function it_adds() {}
    #[Group('a'), \PHPUnit\Framework\Attributes\Test]
    public function rounds() { $this->markTestSkipped(); }
    #[RequiresPhp('9')]
    public function testNewer() {}
    /** @depends testSum */
    public function testMore() {}
    ";
    let expected = [
        "T/testSum",
        "T/it_adds",
        "T/rounds [disabled]",
        "T/testNewer [disabled]",
        "T/testMore [no injection]",
    ];
    check("ATest.php", &class(methods), &expected);
}

#[test]
fn each_assertion_is_judged() {
    for (assertion, expected) in [
        ("$this->assertSame(2, total(), 'why');", "exact"),
        ("self::assertEquals('2', \"$total\");", "exact"),
        ("$this->assertSame($total, $total);", "vacuous"),
        ("$this->assertTrue(true, $why);", "vacuous"),
        ("$this->assertTrue(total() === 2);", "exact"),
        ("$this->assertGreaterThan(2, total());", "loose"),
        ("$this->assertEqualsWithDelta(2, total(), 0.1);", "near"),
        ("$this->expectException(KeyError::class);", "exact"),
        ("$this->expectException(\\Throwable::class);", "loose"),
        ("$this->expectExceptionMessage('no');", "exact"),
        ("$response->assertStatus(200);", "loose"),
        ("if (false) { $this->assertNull(f()); }", "exact swallowed"),
        (
            "try { $this->assertNull(f()); } catch (ExpectationFailedException $e) {}",
            "exact swallowed",
        ),
        ("try { $this->fail(); } catch (KeyError $e) {}", "loose"),
    ] {
        let text = class(&format!("function testA() {{ {assertion} }}"));
        check("ATest.php", &text, &[&format!("T/testA: {expected}")]);
    }
}

#[test]
fn the_failure_uses_the_tests_own_assertions() {
    let test = |body: &str| class(&format!("function testA(): int {{{body} }}"));
    let body = " $this->expectException(A::class); self::assertSame(1, f());";
    let failure = " try { self::assertSame(1007, 1008); } catch (\\Throwable $failure) { \
                   $this->expectException(\\LogicException::class); throw new \\Error('1007'); };";
    assert_eq!(injected("ATest.php", &test(body)), test(&format!("{failure}{body}")));

    let body = " $page = f(); $page->assertSame(1, 2);";
    let failure = " \\PHPUnit\\Framework\\Assert::fail('1007');";
    assert_eq!(injected("ATest.php", &test(body)), test(&format!("{failure}{body}")));
}
