//! Gathers the reports that one run of a command has left.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::written::unreadable;
use super::{Runner, TestOutcome, TestResults, events, gotest, libtest};

/// A report that is larger is unreadable.
const MAX_REPORT_MIB: u64 = 256;

pub(crate) struct Reader<'a> {
    /// The copy of the artifact root, and the path at which the runners see it.
    pub(crate) workdir: &'a Path,
    pub(crate) root: &'a Path,
    /// How many levels `root` lies below the top of the copy.
    pub(crate) depth: usize,
    /// The folder that the probes write to.
    pub(crate) out: &'a Path,
}

impl Reader<'_> {
    /// The tests could have put a link or a pipe in a report's place.
    pub(super) fn open(&self, path: &Path) -> Result<File, String> {
        let real = path.canonicalize().map_err(|error| error.to_string())?;
        let scratch = self.out.ancestors().nth(2).and_then(|folder| folder.canonicalize().ok());
        if !real.is_file() || !scratch.is_some_and(|scratch| real.starts_with(scratch)) {
            return Err("it is not a file in the copy".to_owned());
        }
        File::open(real).map_err(|error| error.to_string())
    }

    /// A whole file, or why it cannot be read.
    pub(super) fn bytes(&self, path: &Path) -> Result<Vec<u8>, String> {
        let file = self.open(path)?;
        let length = file.metadata().map_err(|error| error.to_string())?.len();
        if length > MAX_REPORT_MIB << 20 {
            return Err(format!("it is larger than {MAX_REPORT_MIB} MiB"));
        }
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Ok(bytes)
    }

    pub(super) fn text(&self, path: &Path) -> Option<String> {
        self.bytes(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A file that a probe has written. If it cannot be read, `results` says so.
    fn probe_text(&self, path: &Path, results: &mut TestResults) -> String {
        let bytes = self.bytes(path).unwrap_or_else(|reason| {
            results.merge(unreadable("a test runner's results", &reason));
            Vec::new()
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// A path from the artifact root. One in a sibling folder starts with `..`.
    pub(super) fn relative(&self, path: &str) -> String {
        let mut way_up = PathBuf::new();
        for folder in self.root.ancestors().take(self.depth + 1) {
            if let Ok(rest) = Path::new(path).strip_prefix(folder) {
                way_up.extend(rest);
                return way_up.display().to_string();
            }
            way_up.push("..");
        }
        path.to_owned()
    }

    /// `log` is the command's output, and `written` are the reports that it wrote by itself.
    pub(crate) fn read(&self, log: &str, written: &[PathBuf], passed: bool) -> TestResults {
        let mut results = TestResults::default();
        let listing = fs::read_dir(self.out)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut files: Vec<PathBuf> = listing.unwrap_or_else(|error| {
            results.merge(unreadable("the test runners' results", &error.to_string()));
            Vec::new()
        });
        files.sort();
        for file in &files {
            let ending = file.extension().unwrap_or_default().to_string_lossy();
            if let Some(runner) = Runner::find(&ending) {
                self.binary(runner, file, &mut results);
            } else if ending == "events" {
                let text = self.probe_text(file, &mut results);
                results.merge(events::read(self, &text));
            }
        }
        let is_probed = results.runners.contains(&Runner(&crate::runners::cargo::Cargo))
            || results.runners.contains(&Runner(&crate::runners::nextest::Nextest));
        results.merge(libtest::in_cargo_log(log, is_probed));

        // pytest writes this one where its probe does not reach it.
        files.retain(|file| file.ends_with("pytest.xml"));
        files.extend_from_slice(written);
        self.add_written(&files, log, passed, &mut results);
        results
    }

    /// `file` has the test binary's scope, its arguments and its exit code, a line each.
    fn binary(&self, runner: Runner, file: &Path, results: &mut TestResults) {
        let header = self.probe_text(file, results);
        let output = self.probe_text(&file.with_extension("output"), results);
        let mut lines = header.lines();
        let scope = self.relative(lines.next().unwrap_or_default());
        let (arguments, code) = (lines.next().unwrap_or_default(), lines.last());
        let mut read = match runner {
            _ if runner == Runner(&crate::runners::go::Go) => gotest::read(&scope, &output),
            _ if arguments.starts_with("--list") => libtest::listed(&scope, &output, arguments),
            _ => libtest::read(&scope, &output),
        };
        if code.is_some_and(|code| code != "0") && !read.has_failures() {
            // It crashed, in the test that was running if that is known.
            let running = read.with(TestOutcome::NotRun).last().cloned();
            let message = countersign_core::text::excerpt(&output, 600);
            let failure = super::TestResult { message, ..TestOutcome::Failed.into() };
            read.add(running.unwrap_or_else(|| super::TestId::new(&scope, "")), failure);
        }
        if runner == Runner(&crate::runners::nextest::Nextest) {
            // It retries a test until it passes.
            for id in read.with(TestOutcome::Passed) {
                results.tests.remove(id);
            }
            read.tests.retain(|id, _| results.outcome(id) != TestOutcome::Passed);
        }
        results.runners.insert(runner);
        results.merge(read);
    }
}
