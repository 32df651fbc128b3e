//! Reads what the measured processes have left.
//!
//! A mark is an empty folder, as every language can make one with a single call that needs no lock
//! and no open file. `N` is a file's position in the request.
//!
//! | Mark | Means |
//! |---|---|
//! | `LANGUAGE.started` | a process of that language was measured |
//! | `LANGUAGE.unseen`, `N.unseen` | a process could not be measured, or could not for that file |
//! | `LANGUAGE.hidden` | code was run whose sources are not known |
//! | `go.postponed` | the command has its own coverage |
//! | `rust.read` | LLVM's counts have been turned into marks |
//! | `N.loaded` | a process has loaded the file, or a Rust program has it |
//! | `N.ran.LINE` | the statement that starts there ran; in JavaScript and Rust, that line did |
//! | `N.missed.LINE` | in JavaScript and Rust, the line has code that one process did not run |
//!
//! Node.js also writes lists: `unmapped` of the scripts with no source map, and `unsaved.PID.THREAD`
//! of the files whose lines a thread has yet to save. The tests could have written any of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_source::LanguageFamily;
use countersign_workspace::Checkout;

use super::install::{counts_request_file, probe_name};
use super::{FileLines, LinesRequest, MeasuredLines, Reach, WatchedFile};
use crate::formats::text::regex;
use crate::output::RunOutput;
use crate::paths::CopyPaths;
use crate::results::TestResults;

/// No more marks than this are read.
const MAX_MARKS: usize = 2_000_000;
const MAX_LIST_BYTES: u64 = 1 << 16;
/// The runners whose processes have no counts.
const UNMEASURED_RUNNERS: [&str; 1] = ["bun"];
/// The name of a script that was built, although it may be committed.
const BUILT_SCRIPT: &str =
    r"(^|/)(dist|build|out|cjs|esm|umd)/|[.-](min|bundle|umd)\.[cm]?js$|(^|/)bundle\.js$";
const GO_CONSTRAINT: &str = r#"(?m)^//\s*(go:build|\+build)\s|^import "C""#;
const GO_PLATFORM_FILE: &str = concat!(
    r"_(aix|android|darwin|dragonfly|freebsd|illumos|ios|js|linux|netbsd|openbsd|plan9|solaris|",
    r"wasip1|windows|zos|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm)\.go$"
);

pub(super) fn folder(paths: &CopyPaths) -> PathBuf {
    paths.plugin_output().join("lines")
}

/// The marks of one finished run.
pub(crate) struct Marks {
    names: BTreeSet<String>,
}

impl Marks {
    /// The file to give to [`mark_counted_lines`](super::mark_counted_lines), if a run has left
    /// counts of Rust's lines.
    pub(crate) fn counts_to_read(paths: &CopyPaths) -> Option<PathBuf> {
        let request = counts_request_file(paths);
        let names = Self::list(paths).names;
        let has_counts = names.iter().any(|name| name.ends_with(".profraw"));
        (has_counts && request.exists()).then_some(request)
    }

    /// What the run in `copy` has shown about the lines of `request`.
    pub(crate) fn read(
        copy: &Checkout,
        paths: &CopyPaths,
        request: &LinesRequest,
        results: &TestResults,
    ) -> Result<MeasuredLines> {
        if request.files.is_empty() {
            return Ok(MeasuredLines::default());
        }
        let mut marks = Self::list(paths);
        marks.add_what_lists_say(copy, paths)?;
        if request.is_own_run {
            marks.add_compiled_java(copy, request)?;
        }
        Ok(marks.measured(request, results))
    }

    fn list(paths: &CopyPaths) -> Self {
        let entries = fs::read_dir(folder(paths)).into_iter().flatten().flatten().take(MAX_MARKS);
        Self { names: entries.filter_map(|entry| entry.file_name().into_string().ok()).collect() }
    }

    fn has(&self, name: String) -> bool {
        self.names.contains(&name)
    }

    fn add_what_lists_say(&mut self, copy: &Checkout, paths: &CopyPaths) -> Result<()> {
        let output = RunOutput::new(paths, "", Vec::new(), true);
        let read = |name: &str| output.read_text(&folder(paths).join(name)).unwrap_or_default();
        let mut added = BTreeSet::new();
        for name in self.names.iter().filter(|name| name.starts_with("unsaved.")) {
            // The tested code can write these lists, so only what can be a file's index is kept.
            let file = folder(paths).join(name);
            if fs::symlink_metadata(file).is_ok_and(|found| found.len() > MAX_LIST_BYTES) {
                continue;
            }
            let list = read(name);
            let indexes = list.lines().filter_map(|line| line.parse::<u16>().ok());
            added.extend(indexes.map(|index| format!("{index}.unseen")));
        }
        if has_built_script(copy, paths, &read("unmapped"))? {
            added.insert("javascript.hidden".to_owned());
        }
        self.names.extend(added);
        Ok(())
    }

    /// A Java file counts as loaded if it was compiled, as any class of it could then have been.
    fn add_compiled_java(&mut self, copy: &Checkout, request: &LinesRequest) -> Result<()> {
        let files = request.files_of(LanguageFamily::Jvm);
        if files.is_empty() {
            return Ok(());
        }
        let classes = copy.generated(&["*countersignLines*.class"])?;
        for (index, _) in files {
            let name = format!("{}.class", probe_name(index));
            if classes.iter().any(|class| class.ends_with(&name)) {
                self.names.insert(format!("{index}.loaded"));
            }
        }
        Ok(())
    }

    fn measured(&self, request: &LinesRequest, results: &TestResults) -> MeasuredLines {
        // Rust's programs may have been built by an earlier run.
        let shows_measuring = |name: &String| name.ends_with(".started") || name == "rust.read";
        let was_active = self.names.iter().any(shows_measuring);
        let mut measured = MeasuredLines { was_active, ..MeasuredLines::default() };
        for (index, file) in request.files.iter().enumerate() {
            let reach = match file.family {
                LanguageFamily::Jvm => self.reach_of_java(index, request, results),
                _ => self.reach(index, file, results),
            };
            measured.files.insert(file.path.clone(), self.lines(index, file, reach));
        }
        measured
    }

    fn lines(&self, index: usize, file: &WatchedFile, reach: Reach) -> FileLines {
        let has_regions = matches!(file.family, LanguageFamily::JavaScript | LanguageFamily::Rust);
        let mut lines = FileLines { reach, ..FileLines::default() };
        for line in &file.lines {
            let marked = if has_regions { line.number } else { line.statement.0 };
            let has_no_code = has_regions
                && reach == Reach::Whole
                && !self.has(format!("{index}.missed.{marked}"));
            if self.has(format!("{index}.ran.{marked}")) {
                lines.ran.insert(line.number);
            } else if !has_no_code {
                lines.not_seen.insert(line.number);
            }
        }
        lines
    }

    fn reach(&self, index: usize, file: &WatchedFile, results: &TestResults) -> Reach {
        let language = format!("{:?}", file.family).to_lowercase();
        let says = |state: &str| self.has(format!("{language}.{state}"));
        let mut runners =
            results.runners.iter().filter(|one| one.facts().family == Some(file.family));
        let has_runner = runners.clone().next().is_some();
        if says("unseen")
            || self.has(format!("{index}.unseen"))
            || runners.any(|runner| UNMEASURED_RUNNERS.contains(&runner.id()))
        {
            return Reach::Partial;
        }
        if says("postponed") {
            return Reach::Postponed;
        }
        let is_rust = file.family == LanguageFamily::Rust;
        let was_measured = says(if is_rust { "read" } else { "started" });
        if was_measured && self.has(format!("{index}.loaded")) {
            Reach::Whole
        } else if !has_runner {
            Reach::Outside
        } else if !was_measured {
            Reach::Partial
        } else if is_rust || may_be_for_other_platform(file) {
            Reach::Outside
        } else if says("hidden") {
            Reach::MaybeLoaded
        } else {
            Reach::NotLoaded
        }
    }

    fn reach_of_java(&self, index: usize, request: &LinesRequest, results: &TestResults) -> Reach {
        // With no sandbox, Maven and Gradle are only known by their XML reports.
        let has_runner = results.runners.iter().any(|runner| {
            runner.facts().family == Some(LanguageFamily::Jvm) || runner.id() == "junit"
        });
        if has_runner && !request.is_own_run {
            Reach::Postponed
        } else if has_runner && self.has(format!("{index}.loaded")) {
            Reach::Whole
        } else {
            Reach::Outside
        }
    }
}

/// Whether one of the `unmapped` scripts may have been built from the project's sources.
fn has_built_script(copy: &Checkout, paths: &CopyPaths, unmapped: &str) -> Result<bool> {
    let scripts: BTreeSet<String> = unmapped.lines().map(|path| paths.relative(path)).collect();
    if scripts.is_empty() {
        return Ok(false);
    }
    let built = regex(BUILT_SCRIPT);
    let untracked = copy.generated(&["*.js", "*.cjs", "*.mjs"])?;
    Ok(scripts.iter().any(|script| {
        let file = countersign_files::normalize(&paths.workdir.join(script));
        Path::new(script).is_absolute()
            || built.is_match(script)
            || untracked.contains(&file)
            || !file.exists()
    }))
}

fn may_be_for_other_platform(file: &WatchedFile) -> bool {
    file.family == LanguageFamily::Go
        && (regex(GO_CONSTRAINT).is_match(&file.text)
            || regex(GO_PLATFORM_FILE).is_match(&file.path.to_string_lossy()))
}

#[cfg(test)]
#[path = "marks_tests.rs"]
mod tests;
