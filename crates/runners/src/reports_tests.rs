//! Tests of how reports in files and in the output are added to what the plug-ins have reported.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::paths::CopyPaths;

/// A copy in which a command has run.
struct Copy {
    scratch: TempDir,
    written: Vec<PathBuf>,
}

impl Copy {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        for folder in ["tree", "probe/out"] {
            fs::create_dir_all(scratch.path().join(folder)).unwrap();
        }
        Self { scratch, written: Vec::new() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn report(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.written.push(self.path("tree").join(name));
        fs::write(self.path("tree").join(name), contents).unwrap();
        self
    }

    /// A plug-in has seen the test `t.py::test_a`, whose file holds `source`.
    fn with_plugin_result(self, runner: &str, outcome: &str, source: &str) -> Self {
        let events = [
            serde_json::json!({"event": "start"}),
            serde_json::json!({"event": "test", "file": "t.py", "name": "test_a", "outcome": outcome}),
            serde_json::json!({"event": "end"}),
        ];
        let lines = events.map(|event| event.to_string()).join("\n");
        fs::write(self.path(&format!("probe/out/1.{runner}")), lines).unwrap();
        fs::write(self.path("tree/t.py"), source).unwrap();
        self
    }

    /// What is read after the command has printed `log` and exited 0.
    fn read(&self, log: &str) -> Vec<String> {
        let paths = CopyPaths {
            seen_workdir: "/staged".into(),
            ..CopyPaths::in_folder(self.scratch.path())
        };
        let results = read_all(&RunOutput::new(&paths, log, self.written.clone(), true));
        [results.listed(), results.unreadable].concat()
    }
}

fn junit(name: &str, children: &str) -> String {
    format!("<testsuite name='s'><testcase name='{name}'>{children}</testcase></testsuite>")
}

#[test]
fn every_file_and_the_log_are_read() {
    let copy = Copy::new().report("a.xml", junit("a", "")).report("b.tap", "1..1\nok 1 b");
    let log = format!("{}\n1..1\nnot ok 1 d\n", junit("c", "<error/>"));
    assert_eq!(copy.read(&log), ["b=Passed", "d=Failed", "s::a=Passed", "s::c=Failed"]);
}

#[test]
fn tests_of_one_name_in_two_reports_stay_apart() {
    let copy = Copy::new().report("a.tap", "1..1\nnot ok 1").report("b.tap", "1..1\nok 1");
    assert_eq!(copy.read(""), ["test 1=Failed", "test 1 #2=Passed"]);
}

#[test]
fn a_repeated_report_adds_only_its_new_failures() {
    let failing = junit("test_a", "<failure/>");
    let agreeing = Copy::new().with_plugin_result("pytest", "failed", "").report("a.xml", &failing);
    assert_eq!(agreeing.read(""), ["t.py::test_a=Failed"]);
    let differing =
        Copy::new().with_plugin_result("pytest", "passed", "").report("a.xml", &failing);
    assert_eq!(differing.read(""), ["s::test_a=Failed", "t.py::test_a=Passed"]);
    let printed_too = Copy::new().report("a.xml", &failing);
    assert_eq!(printed_too.read("1..1\nnot ok 1 test_a"), ["s::test_a=Failed"]);
    assert_eq!(printed_too.read("1..1\nok 1 test_ab"), ["test_ab=Passed", "s::test_a=Failed"]);
}

#[test]
fn a_second_suite_that_exits_0_is_no_sample() {
    let log = "1..1\nnot ok 1 - total\n";
    for runner in ["pytest", "node"] {
        let copy = Copy::new().with_plugin_result(runner, "passed", "def test_a(): assert total()");
        assert_eq!(copy.read(log), ["total=Failed", "t.py::test_a=Passed"]);
    }
    let printing = Copy::new().with_plugin_result("pytest", "passed", &format!("print({log:?})"));
    assert_eq!(printing.read(log), ["t.py::test_a=Passed"]);
}

#[test]
fn the_tap_of_a_node_runner_with_our_plugin_is_not_counted_again() {
    let log = "TAP version 13\nok 1 - t.py\n  ---\n  duration_ms: 1.5\n  ...\n1..1\n";
    assert_eq!(
        Copy::new().with_plugin_result("node", "passed", "").read(log),
        ["t.py::test_a=Passed"]
    );
}

#[test]
fn tap_inside_a_junit_report_is_only_its_output() {
    let log = junit("a", "<system-out>\n1..2\nok 1 - b\n</system-out>");
    assert_eq!(Copy::new().read(&log), ["s::a=Passed"]);
}

#[test]
fn a_report_that_cannot_be_read_is_named() {
    let copy = Copy::new()
        .with_plugin_result("pytest", "passed", "")
        .report("junit.xml", "")
        .report("a.tap", "Segmentation fault")
        .report("data.xml", "")
        .report("coverage-report.xml", "<coverage/>");
    let expected =
        ["t.py::test_a=Passed", "junit.xml: it is empty", "a.tap: it is neither JUnit XML nor TAP"];
    assert_eq!(copy.read(""), expected);
    let broken = Copy::new().report("a.xml", junit("a", "<b>")).read("");
    assert!(broken[0].starts_with("a.xml: its XML is broken"), "{broken:?}");
}

#[test]
fn a_report_in_utf16_without_a_mark_is_unreadable_whatever_its_name() {
    let xml = format!("<?xml version='1.0' encoding='UTF-16'?>{}", junit("b", "<failure/>"));
    let tap = "1..1\nnot ok 1 b\n";
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: &str| text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>();
        for (name, text) in [("junit.xml", &*xml), ("b.xml", &xml), ("b.tap", tap)] {
            let copy = Copy::new().report("a.tap", "1..1\nok 1 a").report(name, encode(text));
            let problem = format!("{name}: it has zero bytes; write it as UTF-8");
            assert_eq!(copy.read(""), ["a=Passed", &problem]);
        }
        assert!(Copy::new().report("data.xml", encode("<rows/>")).read("").is_empty());

        let large = Copy::new().report("b.xml", encode(&xml));
        fs::File::options().write(true).open(&large.written[0]).unwrap().set_len(1 << 30).unwrap();
        assert_eq!(large.read(""), ["b.xml: it is larger than 256 MiB"]);
    }
}

#[test]
fn a_report_that_is_too_large_or_a_link_out_of_the_copy_is_unreadable() {
    let mut copy = Copy::new().report("a.xml", junit("a", "")).report("data.xml", "<rows>");
    for file in &copy.written {
        fs::File::options().write(true).open(file).unwrap().set_len(1 << 30).unwrap();
    }
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::os::unix::fs::symlink(outside.path(), copy.path("tree/junit.xml")).unwrap();
    copy.written.push(copy.path("tree/junit.xml"));
    let expected = ["a.xml: it is larger than 256 MiB", "junit.xml: it is not a file in the copy"];
    assert_eq!(copy.read(""), expected);
}

#[test]
fn a_report_in_a_log_that_was_cut_is_unreadable() {
    let read = Copy::new().read("ok 1 a\n[900 bytes left out]\n");
    assert!(read[1].starts_with("the command's output: it is longer"), "{read:?}");
}
