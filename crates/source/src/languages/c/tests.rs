//! Tests how the tests of C and C++ are read and edited.

use crate::languages::testing::{check, injected, swapped};

#[test]
fn a_unity_test_is_a_function_that_is_run() {
    let text = r#"
static void adds(void) { TEST_ASSERT_EQUAL_INT(5, add(2, 3)); TEST_ASSERT_NOT_NULL(f()); }
static void later(void) { TEST_IGNORE(); }
static void commented(void) {}
static void compiled_out(void) {}
static void helper(void) {}
int CDECL main(void) {
    RUN_TEST(adds);
    RUN_TEST(later);
    /* RUN_TEST(commented); */
#if 0
    RUN_TEST(compiled_out);
#endif
    return UNITY_END();
}"#;
    check("tests/a.c", text, &["adds: exact, loose", "later [disabled] [no injection]"]);
    let generated =
        "#include \"unity.h\"\nvoid setUp(void) {}\nvoid test_a(void) { TEST_ASSERT(f()); }";
    check("test/a.c", generated, &["test_a: loose"]);
}

#[test]
fn googletest_is_read() {
    let text = r#"
namespace {
TEST(Cart, Adds) {
  EXPECT_EQ(5, add(2, 3)) << "sum";
  ASSERT_STREQ("a", f());
  EXPECT_NEAR(1.5, g(), 0.1);
  EXPECT_TRUE(true);
  try { EXPECT_EQ(1, h()); } catch (...) {}
#if 0
  EXPECT_EQ(2, h());
#endif
}
TEST_F(Cart, DISABLED_Rounds) {}
#if 0
TEST(Cart, Old) {}
#else
TEST(Cart, New) {}
#endif
}"#;
    let expected = [
        "Cart.Adds: exact, exact, near, vacuous, exact swallowed, exact swallowed",
        "Cart.DISABLED_Rounds [disabled] [no injection]",
        "Cart.Old [disabled] [no injection]",
        "Cart.New",
    ];
    check("a_test.cc", text, &expected);
}

#[test]
fn catch2_and_doctest_are_read() {
    let text = r#"
TEST_CASE("adds two", "[cart]") {
    SECTION("small") { REQUIRE(add(2, 3) == 5); }
    CHECK(f() > 0);
}
TEST_CASE("hidden", "[.][cart]")
{
}
namespace shop {
TEST_CASE_METHOD(Cart, "may fail", "[!mayfail]") {}
TEST_CASE("skipped" * doctest::skip()) {}
}"#;
    let expected = [
        "adds two: exact, loose",
        "hidden [disabled] [no injection]",
        "may fail [inverted] [no injection]",
        "skipped [disabled] [no injection]",
    ];
    check("tests/a.cpp", text, &expected);
}

#[test]
fn a_program_that_asserts_is_a_test_only_among_the_tests() {
    let text = "static void test_adds(void) { assert(add(2, 3) == 5); }
        static void test_unused(void) { assert(f()); }
        int main(void) { test_adds(); if (g()) assert(0); return 0; }";
    check("tests/a.c", text, &["test_adds: exact", "main: loose"]);
    check("src/a.c", text, &[]);
}

#[test]
fn the_failure_is_valid_c89() {
    let text = "void a(void) { int n = f(); TEST_ASSERT_TRUE(n); } int main() { RUN_TEST(a); }";
    let expected =
        "void a(void) { TEST_ASSERT_TRUE(1007 == 1008); { int n = f(); TEST_ASSERT_TRUE(n); } }";
    assert!(injected("tests/a.c", text).starts_with(expected));
}

#[test]
fn the_failure_comes_last_in_a_main_with_one_way_out() {
    for (text, expected) in [
        ("{ assert(f()); return 0; }", "{ assert(f()); assert(1007 == 1008); return 0; }"),
        ("{ assert(f()); }", "{ assert(f()); assert(1007 == 1008); }"),
        (
            "{ if (g()) return 0; assert(f()); }",
            "{ assert(1007 == 1008); if (g()) return 0; assert(f()); }",
        ),
    ] {
        let edited = injected("tests/a.cc", &format!("int main() {text}"));
        assert_eq!(edited, format!("int main() {expected}"));
    }
}

#[test]
fn a_test_beside_the_product_is_swapped_with_its_title() {
    let old = r#"int f() { return 1; } TEST_CASE("f") { CHECK(f() == 1); }"#;
    let expected = old.replace("return 1", "return 2");
    assert_eq!(swapped("a.cpp", &old.replace('1', "2"), old).unwrap(), expected);
}
