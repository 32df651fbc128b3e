//! What one command did, and assertions about it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::result_schemas::assert_fits_a_schema;

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) json: Value,
    pub(crate) stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("no JSON result: {}\n{stderr}", output.status));
        let code = output.status.code().unwrap();
        assert_fits_a_schema(command, code, &json);
        Self { code, json, stderr }
    }

    #[track_caller]
    pub(crate) fn is(self, code: i32, status: &str) -> Self {
        assert_eq!(
            (self.code, self.json["status"].as_str()),
            (code, Some(status)),
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn passed(self) -> Self {
        self.is(0, "PASS")
    }

    #[track_caller]
    pub(crate) fn blocked(self, code: &str) -> Self {
        let ran = self.is(1, "BLOCKED");
        assert_eq!(ran.json["blockers"][0]["code"], code, "{}", ran.stderr);
        ran
    }

    #[track_caller]
    pub(crate) fn refused(self, code: &str) -> Self {
        assert_eq!(
            (self.code, self.json["refused"]["code"].as_str()),
            (1, Some(code)),
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn failed(self, code: &str) -> Self {
        assert_eq!(
            (self.code, self.json["error"]["code"].as_str()),
            (2, Some(code)),
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    /// Asserts a check's findings, each as `LEVEL:RULE`, and the status and exit code they imply.
    #[track_caller]
    pub(crate) fn finds(self, expected: &str) -> Self {
        let findings =
            self.json["findings"].as_array().unwrap_or_else(|| panic!("{}", self.stderr));
        let found =
            findings.iter().map(|f| format!("{}:{}", f["level"], f["rule"]).replace('"', ""));
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{}", self.stderr);
        match expected.get(..4) {
            Some("fail") => self.is(1, "FAILED"),
            Some("flag") => self.is(1, "FLAGGED"),
            _ => self.is(0, "CLEAN"),
        }
    }

    pub(crate) fn text(&self, key: &str) -> &str {
        self.json[key].as_str().unwrap()
    }

    pub(crate) fn dir(&self) -> PathBuf {
        self.text("run_dir").into()
    }

    /// A JSON file of the run's folder.
    pub(crate) fn file(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.dir().join(name)).unwrap()).unwrap()
    }

    /// The types of the gates that failed in the latest report.
    pub(crate) fn failed_gates(&self) -> Vec<String> {
        let report = self.file("gate-report.json");
        let failed =
            report["gates"].as_array().unwrap().iter().filter(|gate| gate["passed"] != true);
        failed.map(|gate| gate["type"].as_str().unwrap().to_owned()).collect()
    }

    /// What each gate of that type saw, in the latest report.
    pub(crate) fn seen_by(&self, kind: &str) -> Vec<Vec<Value>> {
        let report = self.file("gate-report.json");
        let own = report["gates"].as_array().unwrap().iter().filter(|gate| gate["type"] == kind);
        own.map(|gate| gate["details"].as_array().unwrap().clone()).collect()
    }

    pub(crate) fn doubts(&self, code: &str) -> bool {
        self.file("verdict.json")["not_proved"]
            .as_array()
            .unwrap()
            .iter()
            .any(|caveat| caveat["code"] == code)
    }

    /// Whether `text` is in the result, on the terminal or in a file of the run's own.
    pub(crate) fn records(&self, text: &str) -> bool {
        let files = walkdir::WalkDir::new(self.dir()).into_iter().flatten();
        let mut contents = files.filter_map(|file| fs::read(file.path()).ok());
        self.stderr.contains(text)
            || self.json.to_string().contains(text)
            || contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}
