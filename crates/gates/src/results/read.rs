//! Gathers the reports that one run of a command has left.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Outcome, Results, Runner, events, gotest, junit, libtest, tap};

/// A report that is longer counts as unfinished.
const MAX_REPORT_BYTES: u64 = 256 << 20;

pub(crate) struct Reader<'a> {
    /// The copy of the artifact root.
    pub(crate) root: &'a Path,
    /// The folder that the probes write to.
    pub(crate) out: &'a Path,
}

impl Reader<'_> {
    /// The tests could have put a link or a pipe in a report's place.
    pub(super) fn text(&self, path: &Path) -> Option<String> {
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        let scratch = self.out.ancestors().nth(2)?.canonicalize().ok()?;
        let mut bytes = Vec::new();
        let file = File::open(&real).ok().filter(|_| real.starts_with(scratch))?;
        file.take(MAX_REPORT_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A path from the artifact root.
    pub(super) fn relative(&self, path: &str) -> String {
        let path = Path::new(path);
        path.strip_prefix(self.root).unwrap_or(path).display().to_string()
    }

    /// `log` is the command's output, and `written` are the reports that it wrote by itself.
    pub(crate) fn read(&self, log: &str, written: &[PathBuf], passed: bool) -> Results {
        let mut results = Results::default();
        let mut files: Vec<PathBuf> = fs::read_dir(self.out)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        files.sort();
        for file in &files {
            let ending = file.extension().unwrap_or_default().to_string_lossy();
            match serde_json::from_value(ending.as_ref().into()) {
                Ok(runner) => self.binary(runner, file, &mut results),
                _ if ending == "events" => {
                    results.merge(events::read(self, &self.text(file).unwrap_or_default()))
                }
                _ => {}
            }
        }
        let has = |results: &Results, runner| results.runners.contains(&runner);
        let is_probed = has(&results, Runner::Cargo) || has(&results, Runner::Nextest);
        results.merge(libtest::in_cargo_log(log, is_probed));

        // The same tests can be in a probe's report and in the runner's own.
        let texts = files.iter().filter(|file| file.ends_with("pytest.xml")).chain(written);
        let mut others = Results::default();
        for text in texts.filter_map(|file| self.text(file)) {
            others.merge(junit::read(&text).or_else(|| tap::read(&text)).unwrap_or_default());
        }
        if others.tests.is_empty() && !has(&results, Runner::Node) {
            others = junit::read(log).or_else(|| tap::read(log)).unwrap_or_default();
        }
        let repeats = |name: &str| {
            results
                .tests
                .keys()
                .any(|id| !results.leaf(id).is_empty() && name.contains(results.leaf(id)))
        };
        // A test can also print or write a sample of a report.
        let is_sample = passed && (others.has_failures() || !others.unfinished.is_empty());
        if !results.is_readable()
            || (!is_sample && !others.tests.keys().take(20).all(|id| repeats(&id.name)))
        {
            results.merge(others);
        }
        results
    }

    /// `file` has the test binary's scope, its arguments and its exit code, a line each.
    fn binary(&self, runner: Runner, file: &Path, results: &mut Results) {
        let header = self.text(file).unwrap_or_default();
        let output = self.text(&file.with_extension("output")).unwrap_or_default();
        let mut lines = header.lines();
        let scope = self.relative(lines.next().unwrap_or_default());
        let (arguments, code) = (lines.next().unwrap_or_default(), lines.last());
        let mut read = match runner {
            Runner::Go => gotest::read(&scope, &output),
            _ if arguments.starts_with("--list") => libtest::listed(&scope, &output, arguments),
            _ => libtest::read(&scope, &output),
        };
        if code.is_some_and(|code| code != "0") && !read.has_failures() {
            // It crashed, in the test that was running if that is known.
            let running = read.with(Outcome::NotRun).last().cloned();
            let message = countersign_core::text::excerpt(&output, 600);
            let failure = super::TestResult { message, ..Outcome::Failed.into() };
            read.add(running.unwrap_or_else(|| super::TestId::new(&scope, "")), failure);
        }
        if runner == Runner::Nextest {
            // It retries a test until it passes.
            for id in read.with(Outcome::Passed) {
                results.tests.remove(id);
            }
            read.tests.retain(|id, _| results.outcome(id) != Outcome::Passed);
        }
        results.runners.insert(runner);
        results.merge(read);
    }
}
