//! The digests by which a resumed team recognises the work, judgments and objections that it already
//! has. They are stored in its ledger, so they must stay the same from release to release.

use countersign_core::command::CommandLine;
use countersign_core::correction::Correction;
use countersign_core::stable_fields::{CORRECTION, GATE_SETTINGS};
use countersign_core::stable_form::Field::{self, Plain};
use countersign_core::stable_form::stable_form;
use countersign_core::task::GateSettings;
use countersign_core::{Digest, Oid, RunId};
use serde_json::Value;

use super::plan::Alternative;

// The fields that a digest of an alternative always covers. Any other field changes it only when
// it is set.
const ALTERNATIVE: &[Field] = &[Plain("model"), Plain("approach")];

/// All that makes one piece of work the same as another.
pub(super) struct WorkIdentity<'a> {
    pub(super) name: &'a str,
    pub(super) start: &'a Oid,
    pub(super) finished: Option<&'a Oid>,
    pub(super) objective: &'a str,
    pub(super) plan: Option<&'a str>,
    pub(super) criteria: &'a [String],
    pub(super) settings: &'a GateSettings,
    pub(super) must_pass: &'a [CommandLine],
    /// Who is to do it and how, if an amendment has changed that.
    pub(super) amended_assignment: Option<&'a Value>,
}

impl WorkIdentity<'_> {
    pub(super) fn digest(&self) -> Digest {
        let settings = stable_form(self.settings, GATE_SETTINGS);
        let asked = (self.objective, self.plan, self.criteria, settings, self.must_pass);
        let digest = Digest::of_document(&(self.name, self.start, self.finished, asked));
        match self.amended_assignment {
            Some(assignment) => Digest::of_document(&(digest, assignment)),
            None => digest,
        }
    }
}

/// The digest of a contest between `alternatives` for the work with the digest `work`.
pub(super) fn contest_digest(
    work: &Digest,
    alternatives: &[Alternative],
    rubric: &[String],
) -> Digest {
    Digest::of_document(&(work, stable_form(&alternatives, ALTERNATIVE), rubric))
}

/// The id by which the user names an objection that `run` has raised.
pub(super) fn dispute_id(run: &RunId, finding: &Correction) -> String {
    let digest = Digest::of_document(&(run, stable_form(finding, CORRECTION)));
    format!("d{}", &digest.as_str()[..6])
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn usual_settings() -> Value {
        json!({
            "allow": ["src/**"], "protect": [], "setup": null, "test": ["make", "test"],
            "commands": [], "clean_run": null, "command_timeout_secs": 600,
            "required_files": [], "markers": [], "known_failures": [], "allow_test_changes": [],
            "holds": [], "max_worker_retries": 2, "sandbox": {"env": ["A"], "read": [],
            "write": [], "network": false, "ports": [80], "sockets": []}
        })
    }

    fn work_digest(settings: Value, amended_assignment: Option<&Value>) -> String {
        let work = WorkIdentity {
            name: "build",
            start: &"a".repeat(40).parse().unwrap(),
            finished: None,
            objective: "Do it",
            plan: Some("Plan"),
            criteria: &["Works".into()],
            settings: &from_value(settings).unwrap(),
            must_pass: &[],
            amended_assignment,
        };
        work.digest().to_string()
    }

    #[test]
    fn the_digest_of_a_work_item_never_changes() {
        let usual = "084cafa627dcec707d46302f350de638171ff84d37f95cdf269bc8a8ee62d8d2";
        assert_eq!(work_digest(usual_settings(), None), usual);
        let amended = "056b2c405f817b7376388cac42b5ede3754951108b1caec432b6422c35f9a433";
        assert_eq!(work_digest(usual_settings(), Some(&json!(true))), amended);

        let mut settings = json!({
            "allow_untested": ["a"], "no_tests": true, "held_out": ["/h"],
            "images": [{"path": "a.png", "width": 1, "height": null, "min_width": null,
            "min_height": null, "max_width": null, "max_height": null, "aspect_ratio": null}],
            "sources": ["s"], "claims": "c.json", "action": {"name": "n", "account": "a",
            "dry_run": ["dry"], "command": ["wet"], "dry_run_valid_secs": 5, "env": [],
            "read": [], "write": [], "sockets": []}
        });
        settings.as_object_mut().unwrap().append(usual_settings().as_object_mut().unwrap());
        let with_every_setting = "0db476c82a6a130ade61953b1a9b502b2d9f3d71fb89abc9ccc03342dd78bcf7";
        assert_eq!(work_digest(settings, None), with_every_setting);
    }

    #[test]
    fn the_digests_of_a_contest_and_an_objection_never_change() {
        let alternatives = [Alternative { model: None, approach: Some("Fast".into()) }];
        let contest = contest_digest(&Digest::of(""), &alternatives, &["Short".into()]);
        assert_eq!(
            contest.as_str(),
            "947b46188e4d1033d127a043cd09ea5a5d5cac55bf46085e75a83d21feca2058"
        );
        let finding = Correction { evidence: "Wrong".into(), ..Correction::default() };
        let run: RunId = "20260102-030405-00000001".parse().unwrap();
        assert_eq!(dispute_id(&run, &finding), "dceb445");
    }

    #[test]
    fn a_new_setting_changes_the_digest_only_when_it_is_set() {
        let form = |settings: &Value| stable_form(settings, GATE_SETTINGS).to_string();
        let mut newer = usual_settings();
        newer["coverage"] = json!({"files": [], "minimum": null});
        newer["sandbox"]["gpu"] = json!(false);
        assert_eq!(form(&newer), form(&usual_settings()));
        newer["sandbox"]["gpu"] = json!(true);
        assert_ne!(form(&newer), form(&usual_settings()));
    }
}
