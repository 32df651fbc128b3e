//! The calls that tests make to watched functions, and the results of replaying other calls.
//!
//! The gates edit a product's files so that they hand their functions to our Python or Node loader.
//! The loader reads its request from the file `calls`, and writes one JSON event on each line of
//! `out/PID.calls`.

mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use self::value::Value;
use crate::paths::CopyPaths;

/// The code under test writes the events, so no more than this is read of them.
const MAX_BYTES: u64 = 64 << 20;
const MAX_CALLS_OF_A_FUNCTION: usize = 200;

/// The arguments of one call. Each has its position or its keyword, or is called `this`.
pub type Arguments = Vec<(String, Value)>;

/// The calls to replay, by the id of their function, which is `PATH::NAME`. A method's name is
/// `CLASS.NAME`. With no calls, the loaders only record.
pub type CallsToReplay = BTreeMap<String, Vec<Arguments>>;

/// What the loaders have reported in one run of the test command.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CallLog {
    /// The distinct calls that the tests led to, by the id of their function.
    pub calls: BTreeMap<String, Vec<RecordedCall>>,
    /// The results of replayed calls, by function and by the call's position in the request. A call
    /// has none if it did not end, or did not give the same result twice.
    pub results: BTreeMap<(String, usize), CallResult>,
    /// The first result of each call that gave another when it was repeated.
    pub unsteady: BTreeMap<(String, usize), CallResult>,
    pub opened_files: BTreeSet<OpenedFile>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct RecordedCall {
    pub arguments: Arguments,
    /// The call came from outside the watched functions.
    #[serde(rename = "direct")]
    pub is_direct: bool,
}

/// How a replayed call ended.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct CallResult {
    /// The call, as it would be written in its language.
    pub call: String,
    /// What it returned. For a function that returns nothing, it is what became of the arguments.
    pub value: Option<Value>,
    /// The class of the exception that it ended with.
    pub raised: Option<String>,
    /// The ending in words, such as `returns 3`.
    pub text: String,
    /// The call has another result without the test runner's variables, and this one again with them.
    #[serde(default)]
    pub depends_on_runner: bool,
}

/// A file of the project that the project's own code has opened. Both are from the artifact root.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct OpenedFile {
    pub path: PathBuf,
    pub by: PathBuf,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Call {
        function: String,
        #[serde(flatten)]
        call: RecordedCall,
    },
    Result(Replayed),
    Unsteady(Replayed),
    Open(OpenedFile),
}

#[derive(Deserialize)]
struct Replayed {
    function: String,
    index: usize,
    #[serde(flatten)]
    result: CallResult,
}

impl CallResult {
    /// Whether both calls raise the same class of exception, or both return the same.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let own_value = self.value.as_ref().unwrap_or(&Value::Null);
        self.raised == other.raised
            && own_value.is_same_result(other.value.as_ref().unwrap_or(&Value::Null))
    }
}

/// The text of the file from which the loaders read what is asked of them.
pub(crate) fn request_text(paths: &CopyPaths, replay: &CallsToReplay) -> String {
    serde_json::json!({"root": paths.seen_workdir.to_string_lossy(), "replay": replay}).to_string()
}

impl CallLog {
    /// Reads the events of all processes. A line that is cut short, as by a kill, is passed over.
    pub(crate) fn read(paths: &CopyPaths) -> Self {
        let entries = std::fs::read_dir(paths.plugin_output()).into_iter().flatten().flatten();
        let mut files = Vec::new();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())) {
            if entry.path().extension().is_some_and(|ending| ending == "calls") {
                files.push(entry.path());
            }
        }
        files.sort();

        let mut log = Self::default();
        let mut bytes_left = MAX_BYTES;
        for file in files.iter().flat_map(File::open) {
            for line in BufReader::new(file.take(bytes_left)).split(b'\n').map_while(Result::ok) {
                bytes_left = bytes_left.saturating_sub(line.len() as u64);
                if let Ok(event) = serde_json::from_slice(&line) {
                    log.add(event, paths);
                }
            }
        }
        log.results.retain(|key, _| !log.unsteady.contains_key(key));
        log
    }

    fn add(&mut self, event: Event, paths: &CopyPaths) {
        match event {
            Event::Call { function, call } => {
                let calls = self.calls.entry(function).or_default();
                if calls.len() < MAX_CALLS_OF_A_FUNCTION && !calls.contains(&call) {
                    calls.push(call);
                }
            }
            Event::Unsteady(Replayed { function, index, result }) => {
                self.unsteady.insert((function, index), result);
            }
            Event::Result(Replayed { function, index, result }) => {
                let key = (function, index);
                if self.results.get(&key).is_some_and(|earlier| !earlier.is_same_as(&result)) {
                    self.unsteady.insert(key.clone(), result.clone());
                }
                self.results.insert(key, result);
            }
            Event::Open(OpenedFile { path, by }) => {
                let relative = |path: &Path| PathBuf::from(paths.relative(&path.to_string_lossy()));
                self.opened_files.insert(OpenedFile { path: relative(&path), by: relative(&by) });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_on_which_two_processes_disagree_and_a_cut_line_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let paths = CopyPaths::in_folder(folder.path());
        std::fs::create_dir_all(paths.plugin_output()).unwrap();
        let result = |index: usize, value: u32| json!({"event": "result", "function": "a.py::f", "index": index, "call": "f()", "value": value, "text": ""});
        let call = json!({"event": "call", "function": "a.py::f", "arguments": [["0", 1]], "direct": true});
        let open =
            json!({"event": "open", "path": paths.absolute("t/x"), "by": paths.absolute("a.py")});
        for (name, text) in [
            ("1.calls", format!("{call}\n{}\n{}\n{open}\n", result(0, 1), result(1, 1))),
            ("2.calls", format!("{call}\n{}\n{}\n{{\"event\": \"res", result(0, 1), result(1, 2))),
        ] {
            std::fs::write(paths.plugin_output().join(name), text).unwrap();
        }
        let log = CallLog::read(&paths);
        assert_eq!(log.calls["a.py::f"].len(), 1);
        assert_eq!(Vec::from_iter(log.results.keys()), [&("a.py::f".to_owned(), 0)]);
        assert_eq!(log.opened_files, [OpenedFile { path: "t/x".into(), by: "a.py".into() }].into());
    }
}
