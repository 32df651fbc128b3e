//! A record that was tampered with gives no PASS, and `validate` says where.

use std::fs;

use serde_json::json;

use crate::support::*;

fn passed_run() -> (World, Ran) {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    (world, ran)
}

#[test]
fn any_edited_removed_reordered_or_cut_off_entry_shows() {
    let (world, ran) = passed_run();
    let path = ran.dir().join("ledger.jsonl");
    let ledger = world.read(&path);
    let lines: Vec<&str> = ledger.split_inclusive('\n').collect();
    for index in 0..lines.len() {
        let with = |change: &dyn Fn(&mut Vec<String>)| {
            let mut copy = lines.iter().map(|line| line.to_string()).collect();
            change(&mut copy);
            copy.concat()
        };
        let mut corrupted = vec![
            with(&|copy| copy[index] = copy[index].replacen("\"at\":\"2", "\"at\":\"1", 1)),
            with(&|copy| drop(copy.remove(index))),
            lines[..index].concat(),
            lines[..index].concat() + &lines[index][..40],
        ];
        corrupted
            .extend((index + 1 < lines.len()).then(|| with(&|copy| copy.swap(index, index + 1))));
        for text in corrupted {
            world.write(&path, text);
            world
                .cs(&["validate", ran.text("run_dir")])
                .failed("tampered")
                .says(&format!("entry {}:", index + 1));
            for command in ["status", "resume", "apply"] {
                world.cs(&[command]).failed("tampered");
            }
        }
    }
    assert_eq!(world.cs(&["list"]).json["runs"][0]["status"], "INVALID");
    assert_eq!(world.read("total.txt"), "189\n");
    world.write(&path, ledger);
    world.cs(&["validate"]).passed();
}

#[test]
fn a_wrong_key_opens_nothing() {
    let (mut world, _) = passed_run();
    for key in ["ab".repeat(32), "too short".to_owned()] {
        world.env.insert("CMS_SUPERVISION_KEY".into(), key);
        for command in ["validate", "status", "resume", "apply"] {
            world.cs(&[command]).failed("invalid_key");
        }
    }
}

#[test]
fn every_file_of_the_evidence_is_checked() {
    let (world, ran) = passed_run();
    assert_eq!(world.cs(&["validate"]).passed().json["notes"], json!([]));
    let walk =
        walkdir::WalkDir::new(ran.dir()).into_iter().filter_entry(|e| e.file_name() != "store.git");
    let files = walk.flatten().filter(|e| {
        e.file_type().is_file() && e.file_name() != "ledger.jsonl" && e.file_name() != ".lock"
    });
    let files: Vec<_> = files.map(|file| file.into_path()).collect();
    assert!(files.len() > 15);
    for file in files {
        let (bytes, name) = (fs::read(&file).unwrap(), file.display().to_string());
        world.write(&file, [&bytes[..], b" "].concat());
        world.cs(&["validate"]).failed("tampered").says(&name);
        fs::remove_file(&file).unwrap();
        world.cs(&["validate"]).failed("tampered").says(&name);
        world.write(&file, bytes);
    }
}

#[test]
fn files_are_rebuilt_from_the_ledger_and_never_believed() {
    let world = World::new();
    world.model("w", works("echo 191 > total.txt"));
    world.model("s", approves);
    let ran = world.cs(&["init", "Fix it"]);
    let (contract, verdict) = (ran.dir().join("contract.json"), ran.dir().join("verdict.json"));
    let original = world.read(&contract);
    world.write(&contract, original.replace("check.sh", "/dev/null"));
    world.cs(&["resume"]).failed("tampered").matches_snapshot();
    fs::remove_file(&contract).unwrap();
    world.cs(&["status"]).is(0, "PLANNED");
    assert_eq!(world.read(&contract), original);

    world.write(&verdict, r#"{"verdict": "PASS"}"#);
    world.cs(&["validate"]).failed("tampered").matches_snapshot();
}

#[test]
fn one_runs_record_cannot_stand_in_for_anothers() {
    let (world, passed) = passed_run();
    let blocked = world.run(json!({"test": "false", "max_worker_retries": 0})).blocked("no_worker");
    world.sh(&format!(
        "rm -rf {1}; cp -r {0} {1}; cp -r {0} ../copy",
        passed.text("run_dir"),
        blocked.text("run_dir")
    ));
    world.cs(&["status", blocked.text("run")]).failed("tampered");
    world.cs(&["validate", "../copy"]).passed();
}

#[test]
fn a_swapped_file_in_the_store_is_neither_validated_nor_applied() {
    let (world, ran) = passed_run();
    let store = ran.dir().join("store.git");
    let object = |text: &str| {
        let id = world
            .sh(&format!("echo {text} | git --git-dir={} hash-object -w --stdin", store.display()));
        format!("objects/{}/{}", &id[..2], &id[2..])
    };
    let (signed, forged) = (object("190"), object("666"));
    world.sh(&format!(
        "cd {}; rm objects/pack/*; mkdir -p $(dirname {signed}); cp -f {forged} {signed}",
        store.display()
    ));
    world.cs(&["validate"]).failed("tampered");
    world.cs(&["apply"]).failed("tampered");
}

#[test]
fn validate_says_what_it_could_not_check() {
    let (world, ran) = passed_run();
    world.sh(&format!("printf '{{\"v\":1' >> {}/ledger.jsonl", ran.text("run_dir")));
    world.git(&format!("branch -f {} main", ran.text("branch")));
    fs::remove_dir_all(world.path("state/keys/heads")).unwrap();
    let checked = world.cs(&["validate"]).passed().matches_snapshot();
    assert_eq!(checked.matches_snapshot().json["truncation_checked"], false);
}
