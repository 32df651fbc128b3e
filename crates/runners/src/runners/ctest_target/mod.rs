//! CTest, where a target of the build starts it, as `make test` does. The target has CTest's full
//! path, so no script of ours can stand in for it. Its tests are read from the same logs, and have
//! the same names, but it cannot be told what to run.

use countersign_sandbox::Host;

use super::ctest::{self, logs};
use crate::facts::{Abilities, RunnerFacts};
use crate::formats::copied_reports::ReportFile;
use crate::formats::covered::other_new_files;
use crate::loaders::Script;
use crate::output::RunOutput;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct CtestTarget;

impl TestRunner for CtestTarget {
    fn id(&self) -> &'static str {
        "ctest-target"
    }

    fn abilities(&self) -> Abilities {
        Abilities { selects_tests: false, keeps_going: false, ..ctest::ABILITIES }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &ctest::FACTS
    }

    fn detect(&self, _: &Project, _: Placement, _: &Host) -> Option<String> {
        None
    }

    fn scripts(&self) -> &'static [Script] {
        &[]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(read)
    }
}

fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    let mut new_logs = Vec::new();
    for file in other_new_files(output) {
        if logs::build_folder(file).is_none() {
            continue;
        }
        let path = file.strip_prefix(&output.paths.workdir).unwrap_or(file).to_owned();
        match output.read_text(file) {
            Ok(text) => new_logs.push(ReportFile { path, text }),
            Err(reason) => results.unreadable.push(format!("{}: {reason}", path.display())),
        }
    }
    logs::add_tests(output, &new_logs, &mut results);
    if !results.tests.is_empty() {
        results.runners.insert(Runner(&CtestTarget));
    }
    results
}
