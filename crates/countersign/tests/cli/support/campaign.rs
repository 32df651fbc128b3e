//! Campaigns in a world. Each has the manifest `m.json` and the folder `../c`.

use std::fs::{self, File};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Ran, World, eventually, merged};

/// A shard's script: it notes that it has begun, and waits for the file `go` or `go-SHARD`.
pub(crate) const GATED: &str =
    "echo {shard} >> ran; until [ -e go ] || [ -e go-{shard} ]; do sleep 0.05; done";

/// The job `j`, whose shards each run `script` in a shell.
pub(crate) fn job(script: &str, shards: u64, keys: Value) -> Value {
    merged(json!({"name": "j", "command": ["sh", "-c", script], "shards": shards}), keys)
}

/// A runner in the background. It is killed if a test ends before it does.
pub(crate) struct Runner<'a>(&'a World, Child);

impl Runner<'_> {
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.1), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Ran {
        let child = std::cell::RefCell::new(&mut self.1);
        eventually(|| child.borrow_mut().try_wait().unwrap().is_some());
        let (code, stderr) = (self.1.wait().unwrap().code().unwrap(), self.0.read("../stderr"));
        let json = serde_json::from_str(&self.0.read("../stdout"));
        Ran { code, json: json.unwrap_or_else(|_| panic!("{stderr}")), stderr }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let _ = self.1.kill().and_then(|()| self.1.wait());
    }
}

impl World {
    pub(crate) fn manifest(&self, jobs: &[Value], keys: Value) -> &Self {
        self.write("m.json", merged(json!({"jobs": jobs}), keys).to_string());
        self
    }

    #[track_caller]
    pub(crate) fn batch(&self, options: &str) -> Ran {
        self.line(&format!("batch run m.json --dir ../c {options}"))
    }

    /// It stays through a pause.
    pub(crate) fn runner(&self, options: &str) -> Runner<'_> {
        let line = format!("batch run m.json --dir ../c --max-wait 10m {options}");
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| Stdio::from(File::create(self.path(name)).unwrap()));
        let mut command = self.start(&line.split_whitespace().collect::<Vec<_>>());
        Runner(self, command.stdout(stdout).stderr(stderr).spawn().unwrap())
    }

    #[track_caller]
    pub(crate) fn supervise(&self, words: &str) -> Ran {
        self.line(&format!("supervise {words} --campaign ../c --reason because"))
    }

    #[track_caller]
    pub(crate) fn control(&self, words: &str) {
        let ran = self.supervise(words);
        assert_eq!((ran.code, &ran.json["accepted"]), (0, &json!(true)), "{}", ran.stderr);
    }

    /// The whole lines of a file that may not be there yet.
    pub(crate) fn lines(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.project.join(name)).unwrap_or_default();
        text.split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
            .map(String::from)
            .collect()
    }

    /// The campaign's events of one type.
    pub(crate) fn events(&self, kind: &str) -> Vec<Value> {
        let start = format!("\"event\":{{\"type\":\"{kind}\"");
        let lines =
            self.lines("../c/ledger.jsonl").into_iter().filter(|line| line.contains(&start));
        lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()["event"].take()).collect()
    }

    #[track_caller]
    pub(crate) fn await_events(&self, kind: &str, count: usize) {
        eventually(|| self.events(kind).len() >= count);
    }
}

impl Ran {
    /// Asserts the shards that succeeded, failed and were skipped.
    #[track_caller]
    pub(crate) fn counts(self, expected: [u64; 3]) -> Self {
        let found = ["succeeded", "failed", "skipped"].map(|key| self.json["shards"][key].as_u64());
        assert_eq!(found, expected.map(Some), "{}", self.stderr);
        self
    }
}
