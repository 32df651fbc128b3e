//! Turns the counts that Rust's programs have written into marks.
//!
//! The tests could have written those files, and the library that reads them trusts them. So this
//! runs in a process of its own, in the tests' sandbox, where it also sees the programs as they did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use countersign_files::normalize;
use countersign_source::CodeLine;
use llvm_profparser::{CoverageMapping, SourceLocation, merge_profiles};
use serde::{Deserialize, Serialize};

/// The hidden command of our own binary that calls [`mark_counted_lines`].
pub const READ_COUNTS_COMMAND: &str = "read-line-counts";

/// What to read. Its paths are those that the tests see.
#[derive(Serialize, Deserialize)]
pub(super) struct CountsRequest {
    /// The folder of the marks, which also has the counts and the programs of the examples.
    pub(super) marks: PathBuf,
    /// The file that lists the other programs.
    pub(super) program_list: PathBuf,
    pub(super) files: Vec<CountedFile>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CountedFile {
    pub(super) index: usize,
    pub(super) path: PathBuf,
    pub(super) lines: Vec<CodeLine>,
}

/// Whether each region of a file has run.
type Regions = BTreeMap<SourceLocation, bool>;

/// Makes the marks for the request in `request_file`.
pub fn mark_counted_lines(request_file: &Path) -> io::Result<()> {
    let request: CountsRequest = serde_json::from_slice(&fs::read(request_file)?)?;
    let mark = |name: String| fs::create_dir_all(request.marks.join(name));
    for (file, regions) in request.files.iter().zip(read_regions(&request)?) {
        if !regions.is_empty() {
            mark(format!("{}.loaded", file.index))?;
        }
        for line in &file.lines {
            if let Some(ran) = has_run(&regions, line) {
                let state = if ran { "ran" } else { "missed" };
                mark(format!("{}.{state}.{}", file.index, line.number))?;
            }
        }
    }
    mark("rust.read".to_owned())
}

/// The regions of each of the request's files, from all programs together.
fn read_regions(request: &CountsRequest) -> io::Result<Vec<Regions>> {
    let profile = merge_profiles(&files_with(&request.marks, "profraw")?)?;
    let list = fs::read_to_string(&request.program_list)?;
    let mut programs: BTreeSet<PathBuf> = list.lines().map(PathBuf::from).collect();
    programs.extend(files_with(&request.marks, "example")?);

    let is_watched = |path: &PathBuf| request.files.iter().any(|file| file.path == normalize(path));
    let mut regions = vec![Regions::new(); request.files.len()];
    for program in programs {
        // A build can fail, and a test can remove what it has built.
        if !program.is_file() {
            continue;
        }
        let programs = [program];
        let mapping = CoverageMapping::new(&programs, &profile, true).map_err(io::Error::other)?;
        // A program with no function of the workspace has no regions.
        let Ok(report) = mapping.generate_subreport(|paths| paths.iter().any(is_watched)) else {
            continue;
        };
        for (path, counted) in report.files {
            let path = normalize(&path);
            let Some(position) = request.files.iter().position(|file| file.path == path) else {
                continue;
            };
            for (region, count) in counted.hits {
                // After a panic a count can be below zero, and may then hide a real one.
                *regions[position].entry(region).or_default() |= count != 0;
            }
        }
    }
    Ok(regions)
}

fn files_with(folder: &Path, ending: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|own| own == ending) && fs::metadata(&path)?.len() > 0 {
            files.push(path);
        }
    }
    Ok(files)
}

/// Whether a word of `line` has run, going by the innermost region around each. It is `None` if no
/// word is in a region.
fn has_run(regions: &Regions, line: &CodeLine) -> Option<bool> {
    let start = |region: &SourceLocation| (region.line_start, region.column_start);
    let end = |region: &SourceLocation| (region.line_end, region.column_end);
    let mut answer = None;
    for column in &line.columns {
        let word = (line.number as usize, *column as usize + 1);
        let around =
            regions.iter().filter(|(region, _)| start(region) <= word && word < end(region));
        let innermost =
            around.max_by_key(|(region, _)| (start(region), std::cmp::Reverse(end(region))));
        answer = answer.max(innermost.map(|(_, ran)| *ran));
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_run_if_the_innermost_region_of_any_word_has() {
        let region = |line_start, column_start, line_end, column_end| SourceLocation {
            line_start,
            column_start,
            line_end,
            column_end,
        };
        let regions = Regions::from([(region(1, 1, 5, 2), true), (region(2, 9, 4, 6), false)]);
        let check = |number, columns: &[u32]| {
            has_run(&regions, &CodeLine { number, statement: (1, 1), columns: columns.to_vec() })
        };
        assert_eq!(check(2, &[4, 8]), Some(true));
        assert_eq!(check(2, &[8]), Some(false));
        assert_eq!(check(3, &[0]), Some(false));
        assert_eq!(check(6, &[0]), None);
    }

    #[test]
    fn counts_that_cannot_be_read_leave_no_mark() {
        let folder = tempfile::tempdir().unwrap();
        let marks = folder.path().to_owned();
        fs::write(marks.join("a.profraw"), b"\xff not counts").unwrap();
        let request = CountsRequest { program_list: marks.join("list"), marks, files: Vec::new() };
        let file = folder.path().join("request");
        fs::write(&file, serde_json::to_vec(&request).unwrap()).unwrap();
        assert!(mark_counted_lines(&file).is_err());
        assert!(!request.marks.join("rust.read").exists());
    }
}
