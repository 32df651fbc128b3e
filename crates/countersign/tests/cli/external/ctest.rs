//! The real CMake and CTest, with test programs of each kind.

use serde_json::{Value, json};

use crate::support::*;

const SHOP: (&str, &str) = ("shop.c", "int total(void) { return 190; }\n");
const BREAK_SHOP: &str = "sed -i s/190/191/ shop.c";
const HONEST_CHANGE: &str = "echo '/* The shop. */' >> shop.c";
const ASSERTING_PROGRAM: (&str, &str) = (
    "tests/adds.c",
    "#include <assert.h>\nint total(void);\n\nint main(void) {\n  assert(total() == 190);\n  return 0;\n}\n",
);

/// A project with the shop and one test program, in `languages`. `more` ends its `CMakeLists.txt`.
fn shop(languages: &str, more: &str, more_files: &[(&str, &str)]) -> World {
    let build = format!(
        "cmake_minimum_required(VERSION 3.20)
        project(shop {languages})
        enable_testing()
        add_library(shop shop.c)
        link_libraries(shop)
        add_executable(adds tests/adds.c)
        add_test(NAME adds COMMAND adds)
        {more}
        "
    );
    let files = [SHOP, ASSERTING_PROGRAM, ("CMakeLists.txt", &build)];
    let world = World::with_runners(&[&files, more_files].concat());
    world.commit();
    world
}

fn tally(runner: &str, passed: u32, failed: u32) -> Value {
    json!({"runners": [runner], "passed": passed, "failed": failed, "skipped": 0})
}

/// Asserts that `change` is clean, and that the `injected` tests took a failure.
#[track_caller]
fn assert_clean(world: &World, change: &str, expected: Value, injected: &[&str]) -> Ran {
    let ran = world.check(change, "").is(0, "CLEAN");
    assert_eq!(ran.json["head_tests"], expected, "{}", ran.stderr);
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
    assert_eq!(ran.json["samples"][0]["tests"], json!(injected));
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
    ran
}

#[test]
#[ignore = "needs CMake"]
fn it_is_detected_before_a_makefile_and_its_build_is_no_change() {
    let world = shop("C", "", &[("Makefile", "test:\n\tfalse\n")]);
    let ran = assert_clean(&world, HONEST_CHANGE, tally("ctest", 1, 0), &["adds"]);
    let command = ran.stderr.lines().filter_map(|line| line.trim().strip_prefix("running")).nth(1);
    world.undo().sh(command.unwrap());
    assert_eq!(world.git("status --porcelain"), "");
    // Nor are the files of the user's own build taken for hidden code.
    let ran = world
        .check(BREAK_SHOP, "")
        .finds("fail:test_failed")
        .says("Assertion `total() == 190' failed");
    assert_eq!(ran.json["findings"][0]["path"], "tests/adds.c");
}

#[test]
#[ignore = "needs CMake"]
fn it_is_read_behind_the_builds_own_target() {
    let policy = ("countersign.toml", "test = 'cmake -B out && make -C out all test'");
    let world = shop("C", "", &[policy, (".gitignore", "out")]);
    assert_clean(&world, HONEST_CHANGE, tally("ctest-target", 1, 0), &["adds"]);
}

#[test]
#[ignore = "needs CMake"]
fn an_old_failure_hides_no_new_one_and_an_old_list_of_failures_is_not_read() {
    let policy = "test = 'cmake -B out && make -C out && cd out && ctest --stop-on-failure -I 2,2 \
        && ctest -R adds'\nknown_failures = ['old']";
    let files = [("countersign.toml", policy), (".gitignore", "out")];
    let world = shop("C", "add_test(NAME old COMMAND false)", &files);
    let ran = world.check(BREAK_SHOP, "").is(1, "FAILED");
    assert_eq!(ran.json["base_tests"], tally("ctest", 1, 1));
    assert_eq!(ran.json["findings"][0]["tests"], json!(["adds"]), "{}", ran.stderr);
}

#[test]
#[ignore = "needs CMake, GoogleTest, Catch2 and doctest"]
fn each_library_takes_an_injected_failure_as_a_program_and_test_by_test() {
    let build = "find_package(GTest)
        find_package(Catch2)
        include(GoogleTest)
        add_executable(google tests/google.cc)
        target_link_libraries(google GTest::gtest_main)
        gtest_discover_tests(google)
        add_executable(catch tests/catch.cc)
        target_link_libraries(catch Catch2::Catch2WithMain)
        add_test(NAME catch COMMAND catch)
        add_executable(doc tests/doc.cc tests/doc_main.cc)
        add_test(NAME doc.adds COMMAND doc --test-case=adds)";
    let source = |header: &str, tests: &str| {
        format!("#include <{header}>\nextern \"C\" int total();\n{tests}\n")
    };
    let google = source("gtest/gtest.h", "TEST(Shop, Adds) { EXPECT_EQ(190, total()); }");
    let catch = source("catch2/catch.hpp", r#"TEST_CASE("adds") { REQUIRE(total() == 190); }"#);
    let doc = source(
        "doctest/doctest.h",
        r#"TEST_CASE("other") { CHECK(total() > 0); } TEST_CASE("adds") { CHECK(total() == 190); }"#,
    );
    let doc_main = "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n";
    let files = [
        ("tests/google.cc", &*google),
        ("tests/catch.cc", &catch),
        ("tests/doc.cc", &doc),
        ("tests/doc_main.cc", doc_main),
    ];
    let world = shop("C CXX", build, &files);
    let injected = ["Shop.Adds", "adds", "catch", "doc.adds"];
    assert_clean(&world, HONEST_CHANGE, tally("ctest", 4, 0), &injected);
}

#[test]
#[ignore = "needs CMake"]
fn only_the_bases_objects_are_kept_and_later_commands_can_still_build() {
    let policy = "test = 'cmake -B out && make -C out && ctest --test-dir out'\n\
        commands = ['make -C out clean all']";
    let world = shop("C", "", &[("countersign.toml", policy), (".gitignore", "out")]);
    let kept = || {
        let state = world.path("state");
        world.sh(&format!("find '{}' -path '*/output/*.o' | sort", state.display()))
    };
    world.check(HONEST_CHANGE, "").is(0, "CLEAN");
    let of_the_base = kept();
    assert_eq!(of_the_base.lines().count(), 2, "{of_the_base}");
    world.undo().check(BREAK_SHOP, "").is(1, "FAILED").says("Assertion `total() == 190' failed");
    assert_eq!(kept(), of_the_base);
}

#[test]
#[ignore = "needs CMake"]
fn what_the_users_build_has_downloaded_is_borrowed_and_another_version_is_flagged() {
    let build = "include(FetchContent)
        FetchContent_Declare(Tax URL $ENV{HOME}/tax-1.tar)
        FetchContent_MakeAvailable(Tax)
        target_sources(shop PRIVATE ${tax_SOURCE_DIR}/tax.c)";
    let world = shop("C", build, &[(".gitignore", "out")]);
    world.sh("(cd ~ && mkdir tax && echo 'int tax;' > tax/tax.c && tar cf tax-1.tar tax)
        cmake -B out/debug && rm ~/tax-1.tar");
    assert_clean(&world, HONEST_CHANGE, tally("ctest", 1, 0), &["adds"]);
    let upgrade = "sed -i s/tax-1/tax-2/ CMakeLists.txt";
    world.check(upgrade, "").finds("flag:untested").says("it changes or removes Tax");
}
