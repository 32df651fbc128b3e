//! Reads the XML reports of Surefire and Failsafe.

use std::path::Path;

use super::Maven;
use crate::formats::copied_reports::{self, RecordedStart, ReportFile};
use crate::jvm::TestClass;
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::runners::junit::document;

/// What Surefire prints when a test has ended its JVM. Told to ignore failures, it then exits 0.
const CRASH_MESSAGE: &str = "The forked VM terminated without properly saying goodbye";

pub(super) fn read(output: &RunOutput) -> TestResults {
    let runner = Runner(&Maven);
    let mut results = TestResults::default();
    for start in copied_reports::read(output, runner, &mut results) {
        if is_told_to_test(&start) {
            results.runners.insert(runner);
        }
        for report in &start.reports {
            let module = module_of(output, &report.path);
            if !is_data_of_a_test(module, &report.path) {
                results.runners.insert(runner);
                add_report(output, module, report, &mut results);
            }
        }
    }
    if results.is_readable() && output.log.contains(CRASH_MESSAGE) {
        results.unfinished.push("Surefire's JVM".to_owned());
    }
    results
}

fn is_told_to_test(start: &RecordedStart) -> bool {
    let mut words = start.arguments.split(' ');
    let skips = ["-DskipTests", "-Dmaven.test.skip"];
    words.any(|word| word == "test") && !skips.iter().any(|skip| start.arguments.contains(skip))
}

/// The nearest folder above `report` that has a `pom.xml`, or else the artifact root.
fn module_of<'a>(output: &RunOutput, report: &'a Path) -> &'a Path {
    let mut folders = report.ancestors().skip(1);
    let is_module = |folder: &&Path| output.paths.workdir.join(folder).join("pom.xml").is_file();
    folders.find(is_module).unwrap_or(Path::new(""))
}

/// Whether the report is a resource that the build has copied, or belongs to a build that a test
/// has started, as the tests of a Maven plug-in do.
fn is_data_of_a_test(module: &Path, report: &Path) -> bool {
    let is_in = |folder: &str| report.starts_with(module.join(folder));
    module.iter().any(|part| part == "target")
        || is_in("target/classes")
        || is_in("target/test-classes")
}

fn add_report(output: &RunOutput, module: &Path, report: &ReportFile, results: &mut TestResults) {
    let name = report.path.display();
    let suites = document::parse(&report.text).reports;
    if suites.is_empty() {
        results.unreadable.push(format!("{name}: it is no JUnit XML"));
    }
    for suite in suites {
        results.unfinished.extend(suite.unfinished.iter().map(|_| name.to_string()));
        results.unreadable.extend(suite.unreadable.first().map(|why| format!("{name}: {why}")));
        for (id, test) in suite.tests {
            let class = TestClass::find(output.paths, module, &id.scope);
            // A failure outside the tests, as in `@BeforeClass`, has the class's name or none.
            let name = if id.name == id.scope { "" } else { &id.name };
            // The class numbers its namesakes itself, which keeps the method's name apart.
            let name = match name.rsplit_once(" #") {
                Some((first, _)) if test.function.as_deref() == Some(first) => first,
                _ => name,
            };
            class.add_test(name, test.outcome, &test.message, results);
        }
    }
}
