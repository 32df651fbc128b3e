//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "ctest/sample.txt",
        command: "cmake -S . -B build && ctest --test-dir build --output-junit ../report.xml",
        files: &[(
            "CMakeLists.txt",
            r#"
cmake_minimum_required(VERSION 3.20)
project(shop NONE)
enable_testing()
add_test(NAME passes COMMAND printf "no end of line")
add_test(NAME "fails twice" COMMAND sh -c "echo no
exit 1")
add_test(NAME skips COMMAND sh -c "exit 77")
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME disabled COMMAND true)
set_tests_properties(disabled PROPERTIES DISABLED ON)
add_test(NAME missing COMMAND ./nothing)
add_test(NAME must_fail COMMAND false)
set_tests_properties(must_fail PROPERTIES WILL_FAIL ON)
add_test(NAME prints_other COMMAND echo no)
set_tests_properties(prints_other PROPERTIES PASS_REGULAR_EXPRESSION yes)
"#,
        )],
    };
    let expected = [
        "disabled=Skipped",
        "fails twice=Failed",
        "missing=Failed",
        "must_fail=Passed",
        "passes=Passed",
        "prints_other=Failed",
        "skips=Skipped",
    ];
    check(&sample, "ctest", &expected);
}
