//! Attestations, as we and as strangers check them.

use serde_json::{Value, json};

use crate::support::*;

/// A passed run, its public key in `../key.pem`, and its attestation in `../attestation.json`.
fn attested() -> (World, Ran) {
    let world = World::new();
    let _models =
        (world.model("w", works(&format!("{FIX}; echo n > note.txt"))), world.model("s", approves));
    let ran = world.run(json!({})).passed();
    world.line("key public --out ../key.pem");
    world.sh(&format!("cp {} ..", ran.text("attestation")));
    (world, ran)
}

fn check(world: &World, options: &str) -> Ran {
    world.line(&format!("validate --public-key ../key.pem {options}"))
}

/// Writes `../changed.json`: the attestation with one byte of `field` changed.
fn change_one_byte(world: &World, field: &str) {
    let mut envelope: Value = serde_json::from_str(&world.read("../attestation.json")).unwrap();
    let field = envelope.pointer_mut(field).unwrap();
    let mut bytes = decoded(field.as_str().unwrap());
    // In the payload it is the attempt's number, which leaves the statement well-formed.
    let attempt = bytes.windows(12).position(|part| part == b"\"attempt\": 1");
    bytes[attempt.map_or(0, |at| at + 11)] ^= 2;
    *field = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes).into();
    world.write("../changed.json", envelope.to_string());
}

#[test]
fn the_statement_binds_the_tree_the_files_and_the_records() {
    let (world, ran) = attested();
    let statement: Value =
        serde_json::from_slice(&decoded(ran.file("attestation.json")["payload"].as_str().unwrap()))
            .unwrap();
    let sha256 = |bytes: &str| {
        json!(world.sh(&format!("cd {}; {bytes} | sha256sum", ran.dir().display()))[..64])
    };
    let tree = world.git(&format!("rev-parse {}^{{tree}}", ran.text("branch")));
    assert_eq!(
        statement["subject"],
        json!([
            {"name": "note.txt", "digest": {"sha256": sha256("echo n")}},
            {"name": "total.txt", "digest": {"sha256": sha256("echo 190")}},
            {"name": ".", "digest": {"gitTree": tree}},
        ])
    );
    let said = &statement["predicate"];
    assert_eq!(said["base"]["commit"], world.git("rev-parse HEAD"));
    assert_eq!(said["contract_sha256"], sha256("cat contract.json"));
    assert_eq!(said["gate_report_sha256"], sha256("cat gate-report.json"));
    assert_eq!(
        said["ledger_head_sha256"],
        sha256("tail -n 2 ledger.jsonl | head -n 1 | tr -d '\\n'")
    );
    assert_eq!(
        [&said["worker"]["id"], &said["supervisor"]["identity"], &said["containment"]["backend"]],
        ["w", "unverified", world.backend().as_str()]
    );

    world.sh(&format!("echo >> {}", ran.text("attestation")));
    world.line("validate").failed("tampered").says("attestation.json");
}

#[test]
fn a_stranger_with_a_clone_and_the_public_key_accepts_that_tree_and_no_other() {
    let (mut world, ran) = attested();
    world.line("apply").passed();
    world.commit();
    world.line("note");
    world.line("note --commit HEAD~").failed("not_attested");
    world.sh("git clone -q . ../clone; rm -r ../state");
    world.project = world.path("clone");
    check(&world, "").failed("not_attested").matches_snapshot();
    world.git("fetch -q origin refs/notes/countersign:refs/notes/countersign");
    assert_eq!(
        world.git(&format!("notes --ref countersign show {}", ran.text("commit"))),
        world.read("../attestation.json").trim()
    );
    // The user's own commit has no note, but its tree has.
    check(&world, "--base HEAD~").passed();

    world.write("extra.txt", "unaudited");
    world.commit();
    check(&world, "").failed("not_attested");
    world.git("notes --ref countersign add -F ../attestation.json");
    check(&world, "").failed("not_attested").matches_snapshot();
    check(&world, "--attestation ../attestation.json").failed("not_attested");
    check(&world, "--attestation ../attestation.json --commit HEAD~").passed();
    assert!(!world.path("state").exists());
}

#[test]
fn work_that_was_in_the_base_of_the_run_does_not_ride_along_into_a_merge() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.write("unaudited.txt", "It was here before the run.");
    let ran = world.run(json!({})).passed();
    world.line("key public --out ../key.pem");
    check(&world, ran.text("run")).failed("not_attested");
    check(&world, &format!("{} --base main", ran.text("run"))).failed("not_attested");
}

#[test]
fn a_changed_attestation_and_a_wrong_key_are_refused() {
    let (world, ran) = attested();
    for field in ["/payload", "/signatures/0/sig"] {
        change_one_byte(&world, field);
        check(&world, &format!("--attestation ../changed.json --commit {}", ran.text("branch")))
            .failed("tampered");
    }
    world.line("validate --public-key check.sh").failed("invalid_key");
}

#[test]
fn after_a_rotation_older_runs_still_validate() {
    let (world, old) = attested();
    let retired = world.line("key rotate");
    let new = world.run(json!({})).passed();
    world.write("../new.json", world.line("key public").json.to_string());
    let again = world.line(&format!("key public --id {}", retired.text("retired")));
    assert_eq!(again.text("pem"), world.read("../key.pem"));
    world.line("key public --out ../key.pem").failed("io");

    world.line(&format!("validate {}", old.text("run"))).passed();
    check(&world, new.text("run_dir")).failed("invalid_key");
    for run in [&old, &new] {
        check(&world, &format!("{} --public-key ../new.json", run.text("run_dir"))).passed();
    }
}

const PYTHON: &str = r#"
import json, sys
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

document = json.load(open(sys.argv[1]))
keyid = document["signatures"][0]["keyid"]
key = SSlibKey.from_crypto(load_pem_public_key(open("../key.pem", "rb").read()), keyid=keyid)
Envelope.from_dict(document).verify([key], 1)
"#;

#[test]
#[ignore = "needs cosign and securesystemslib"]
fn cosign_and_securesystemslib_accept_it_until_one_byte_is_changed() {
    let (mut world, _) = attested();
    world.line("apply").passed();
    world
        .env
        .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    world.write("../verify.py", PYTHON);
    let said =
        |command: String| world.sh(&format!("{command} 2>&1 && echo ACCEPTED || echo REJECTED"));
    let cosign = |file: &str, artifact: &str| {
        said(format!(
            "cosign verify-blob-attestation --key ../key.pem --signature ../{file} --type urn:countersign:verdict:v1 --insecure-ignore-tlog {artifact}"
        ))
    };
    let python = |file: &str| said(format!("python ../verify.py ../{file}"));
    let expect = |said: String, words: [&str; 2]| {
        assert!(words.iter().all(|word| said.contains(word)), "{said}")
    };

    for artifact in ["total.txt", "note.txt"] {
        expect(cosign("attestation.json", artifact), ["Verified OK", "ACCEPTED"]);
    }
    assert_eq!(python("attestation.json"), "ACCEPTED");
    for field in ["/payload", "/signatures/0/sig"] {
        change_one_byte(&world, field);
        expect(cosign("changed.json", "total.txt"), ["signatures do not match", "REJECTED"]);
        expect(python("changed.json"), ["VerificationError", "REJECTED"]);
    }
    world.sh(BREAK);
    expect(cosign("attestation.json", "total.txt"), ["subject", "REJECTED"]);
}

#[test]
fn a_merge_that_would_undo_other_work_is_refused() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.sh("git checkout -qb fix; echo fixed > hole.txt");
    world.commit();
    world.sh("git checkout -q main; touch later.txt");
    world.commit();
    let ran = world.run(json!({})).passed();
    world.line("key public --out ../key.pem");
    world.git("merge -q --no-edit fix");
    world.git(&format!("checkout -q {}", ran.text("branch")));
    let options = format!("{} --commit HEAD --base main", ran.text("run"));
    check(&world, &options).passed();
    world.git("merge -q --no-edit -s ours fix");
    check(&world, &options).failed("not_attested");
}
