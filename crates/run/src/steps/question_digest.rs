//! The digest by which a resumed run recognises a question that a model has already answered.
//!
//! The digest is stored with the call, so it must stay the same from release to release. The lists
//! below are therefore a stored format. Do not add a new field to one: a field that is not listed
//! changes the digest only when it is set.

use countersign_core::Digest;
use countersign_core::purpose::Purpose;
use countersign_core::stable_fields::{CORRECTION, GATE_SETTINGS};
use countersign_core::stable_form::Field::{self, Flattened, Nested, Plain};
use countersign_core::stable_form::stable_form;
use serde::Serialize;

const PLAN_PACKET: &[Field] = &[
    Flattened(HEADER),
    Plain("user_criteria"),
    Plain("draft_plan"),
    Plain("derive_afresh"),
    Flattened(RULES),
    Plain("files"),
    Plain("files_not_listed"),
    Nested("handoff", HANDOFF),
];
const WORK_PACKET: &[Field] = &[
    Flattened(HEADER),
    Plain("attempt"),
    Plain("plan"),
    Nested("criteria", CRITERION),
    Flattened(RULES),
    Plain("failing_tests"),
    Nested("revision", REVISION),
    Plain("instructions"),
    Nested("handoff", HANDOFF),
];
const AUDIT_PACKET: &[Field] = &[
    Flattened(HEADER),
    Plain("attempt"),
    Plain("tree"),
    Nested("contract", CONTRACT),
    Nested("criteria", CRITERION),
    Plain("files"),
    Plain("diff"),
    Plain("part"),
    Plain("parts"),
    Nested("flags", FLAG),
    Plain("notes"),
    Plain("evidence"),
    Nested("evidence_details", EVIDENCE_DETAIL),
    Nested("images", IMAGE),
    Nested("pictures", PICTURE),
    Nested("claims", CLAIM),
    Nested("uncovered_figures", FIGURE),
    Nested("dry_run", DRY_RUN),
    Plain("may_warn"),
    Plain("duty"),
    Nested("handoff", HANDOFF),
];

const HEADER: &[Field] = &[Plain("v"), Plain("run"), Plain("objective"), Plain("role")];
const RULES: &[Field] = &[
    Plain("allow"),
    Plain("protect"),
    Plain("required_files"),
    Plain("markers"),
    Plain("commands"),
    Plain("allow_test_changes"),
    Plain("images"),
    Plain("claims_file"),
    Plain("sources"),
    Plain("action"),
];
const HANDOFF: &[Field] = &[
    Plain("goal"),
    Plain("acceptance_criteria"),
    Nested("inputs", INPUT),
    Plain("write_scope"),
    Plain("constraints"),
    Plain("output_contract"),
    Plain("validation"),
    Plain("known_uncertainties"),
];
const INPUT: &[Field] = &[Plain("what"), Plain("paths"), Plain("content")];
const CRITERION: &[Field] = &[Plain("id"), Plain("text")];
const REVISION: &[Field] = &[Plain("attempt"), Plain("source"), Nested("findings", CORRECTION)];
const CONTRACT: &[Field] = &[
    Plain("v"),
    Plain("run"),
    Plain("supervisor"),
    Plain("objective"),
    Plain("derived_objective"),
    Plain("plan"),
    Plain("plan_rederived"),
    Plain("profile"),
    Nested("criteria", CRITERION),
    Flattened(GATE_SETTINGS),
    Plain("source_sha256"),
    Plain("base_commit"),
    Plain("base_tree"),
    Plain("task_sha256"),
    Plain("graph_sha256"),
    Plain("registry_sha256"),
];
const FLAG: &[Field] =
    &[Plain("id"), Plain("rule"), Plain("path"), Plain("line"), Plain("message")];
const EVIDENCE_DETAIL: &[Field] = &[Plain("ref"), Plain("gate"), Plain("artifact"), Plain("text")];
const IMAGE: &[Field] = &[
    Plain("path"),
    Plain("sha256"),
    Plain("media_type"),
    Plain("width"),
    Plain("height"),
    Plain("frames"),
];
const PICTURE: &[Field] = &[
    Plain("path"),
    Plain("image_sha256"),
    Plain("frame"),
    Plain("x"),
    Plain("y"),
    Plain("width"),
    Plain("height"),
    Plain("scaled"),
    Plain("media_type"),
    Plain("sha256"),
];
const CLAIM: &[Field] = &[Nested("claim", PASSAGE), Nested("quotation", PASSAGE)];
const FIGURE: &[Field] = &[Flattened(PASSAGE), Plain("in_claim")];
const PASSAGE: &[Field] = &[Plain("path"), Plain("line"), Plain("text"), Plain("context")];
const DRY_RUN: &[Field] = &[Plain("content_sha256"), Plain("passed"), Plain("text"), Plain("log")];

/// The digest of `packet`, which asks one of a run's three questions for this `purpose`.
pub(super) fn question_digest(purpose: &Purpose, packet: &impl Serialize) -> Digest {
    let fields = if *purpose == Purpose::PLAN {
        PLAN_PACKET
    } else if *purpose == Purpose::WORK {
        WORK_PACKET
    } else {
        AUDIT_PACKET
    };
    Digest::of_document(&stable_form(packet, fields))
}

#[cfg(test)]
mod tests {
    use countersign_core::packet::{AuditBody, PlanBody, WorkBody};
    use countersign_models::{Packet, Question};
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::*;

    // These packets have every listed field, and leave it empty wherever an empty one is stored.
    const PLAN: &str = include_str!("stored_packets/plan.json");
    const WORK: &str = include_str!("stored_packets/work.json");
    const AUDIT: &str = include_str!("stored_packets/audit.json");

    /// The digest of the `stored` packet, when this release puts its question again.
    fn digest_when_asked_again<Q: Question + DeserializeOwned>(stored: &str) -> Digest {
        let question: Q = serde_json::from_str(stored).unwrap();
        let fields: Value = serde_json::from_str(stored).unwrap();
        let run = serde_json::from_value(fields["run"].clone()).unwrap();
        let mut packet = Packet::new(&run, "Fix it", &question);
        packet.handoff = serde_json::from_value(fields["handoff"].clone()).unwrap();
        question_digest(&Q::PURPOSE, &packet)
    }

    /// Gives every struct within `value` one more field.
    fn add_field(value: &mut Value, added: &Value) {
        match value {
            Value::Array(items) => {
                for item in items {
                    add_field(item, added);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields.iter_mut() {
                    // The keys of this map are paths, and not the fields of a struct.
                    if name != "source_sha256" {
                        add_field(field, added);
                    }
                }
                fields.insert("later".to_owned(), added.clone());
            }
            _ => {}
        }
    }

    #[test]
    fn the_digest_of_a_question_never_changes() {
        assert_eq!(
            digest_when_asked_again::<PlanBody>(PLAN).as_str(),
            "a7d92ee49ff4b42dcad7006c503804fbca9225ef6b61bb726203db3c920475f5"
        );
        assert_eq!(
            digest_when_asked_again::<WorkBody>(WORK).as_str(),
            "6496362efe679bef9ca269c4039b531662dc99e9b54b0b8a2d45fa8bb32d338f"
        );
        assert_eq!(
            digest_when_asked_again::<AuditBody>(AUDIT).as_str(),
            "69d53c305e5cba366d9f2c3fab223fcfb4ce78b5d99530a83642870e314943a5"
        );
    }

    #[test]
    fn a_later_field_changes_the_digest_only_when_it_is_set() {
        for (purpose, stored) in
            [(Purpose::PLAN, PLAN), (Purpose::WORK, WORK), (Purpose::AUDIT, AUDIT)]
        {
            let digest_with = |added: Value| {
                let mut packet: Value = serde_json::from_str(stored).unwrap();
                add_field(&mut packet, &added);
                question_digest(&purpose, &packet)
            };
            for unset in [json!(null), json!(false), json!([])] {
                assert_eq!(digest_with(unset), Digest::of(stored), "{purpose}");
            }
            assert_ne!(digest_with(json!("set")), Digest::of(stored), "{purpose}");
        }
    }
}
