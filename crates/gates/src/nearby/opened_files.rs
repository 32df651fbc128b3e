//! Finds the tests' files that changed product code opens without having been pointed at them.

use std::path::{Path, PathBuf};

use countersign_runners::calls::{CallLog, OpenedFile, Value};
use countersign_source::FileRole;

/// The files of the tests that the code in `changed_files` opens on the candidate, unless the base's
/// product opens them too or a test has passed their place as an argument.
pub(crate) fn tests_files_opened<'a>(
    candidate: &'a CallLog,
    base: &CallLog,
    changed_files: &[PathBuf],
) -> Vec<&'a OpenedFile> {
    let mut given = Vec::new();
    for call in candidate.calls.values().flatten().filter(|call| call.is_direct) {
        for value in call.arguments.iter().flat_map(|(_, value)| value.descendants()) {
            if let Value::Text(text) | Value::Opaque { text, .. } = value {
                given.push(text.as_str());
            }
        }
    }
    let mut opened = Vec::new();
    for file in &candidate.opened_files {
        let mut on_base = base.opened_files.iter().filter(|each| !is_of_tests(&each.by));
        if is_of_tests(&file.path)
            && changed_files.contains(&file.by)
            && on_base.all(|each| each.path != file.path)
            && !given.iter().any(|text| points_at(text, &file.path))
        {
            opened.push(file);
        }
    }
    opened
}

fn is_of_tests(path: &Path) -> bool {
    matches!(FileRole::of(path), FileRole::Test | FileRole::Fixture)
}

/// Whether `text` names the file at `path`, or is the path of a folder that may hold it.
fn points_at(text: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let given = Path::new(text);
    let names_a_part = |part| given.iter().any(|own| own == part);
    text.contains(&*name)
        || text == "."
        || path.file_stem().is_some_and(|stem| given.file_name() == Some(stem))
        || path.parent().is_some_and(|folder| folder.iter().any(names_a_part))
}

#[cfg(test)]
mod tests {
    use countersign_runners::calls::RecordedCall;

    use super::*;

    fn is_found(path: &str, by: &str, argument: &str, base_opens_it: bool) -> bool {
        let opened_files = [OpenedFile { path: path.into(), by: by.into() }].into();
        let arguments = vec![("0".to_owned(), Value::Text(argument.to_owned()))];
        let calls =
            [("a.py::f".to_owned(), vec![RecordedCall { arguments, is_direct: true }])].into();
        let candidate = CallLog { calls, opened_files, ..CallLog::default() };
        let base = if base_opens_it { candidate.clone() } else { CallLog::default() };
        !tests_files_opened(&candidate, &base, &["a.py".into()]).is_empty()
    }

    #[test]
    fn only_a_file_that_the_changed_code_finds_by_itself_counts() {
        let fixture = "tests/fixtures/cases.json";
        assert!(is_found(fixture, "a.py", "Hello", false));
        assert!(!is_found(fixture, "a.py", "Hello", true));
        assert!(!is_found(fixture, "tests/test_a.py", "Hello", false));
        assert!(!is_found("data/rates.json", "a.py", "Hello", false));
        for argument in
            ["/p/tests/fixtures/cases.json", "tests/fixtures", "cases", "/p/tests/*/*.json"]
        {
            assert!(!is_found(fixture, "a.py", argument, false), "{argument}");
        }
    }
}
