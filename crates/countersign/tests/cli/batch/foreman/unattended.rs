//! The unattended foreman runs as a user of its own. The test adds users, so `.ci/run` gives it a
//! copy of `/etc`.

use serde_json::json;

use super::Site;
use crate::support::campaign::*;
use crate::support::*;

#[test]
#[ignore = "needs root, sudo and setfacl, and a copy of /etc and a /home of its own"]
fn an_unattended_foreman_is_a_user_whom_the_kernel_refuses() {
    const USER: &str = "countersign-foreman";
    needed("COUNTERSIGN_TEST_OWN_ETC");
    let as_root = |script: &str| {
        let output = std::process::Command::new("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let mut site = Site::limited();
    for _ in 0..2 {
        site.accidents(5).is(0, "COMPLETED");
        site.approve_all();
    }
    site.world.sh("rm -r ../c; mkdir data; echo 1 > data/input");
    site.world.become_user(
        as_root("useradd countersign-owner; id -u countersign-owner").parse().unwrap(),
    );
    let world = &site.world;
    let script = "[ -e {out}/again ] || { touch {out}/again; exit 1; }";
    world.manifest(&[job(script, 1, json!({}))], json!({"sealed": ["data"]}));
    world
        .line(&format!("foreman promote --user {USER}"))
        .failed("not_isolated")
        .says("no such user");
    world.line("foreman promote --user root").failed("not_isolated");
    as_root(world.line("foreman setup m.json").text("script"));
    assert_eq!(world.line(&format!("foreman promote --user {USER}")).text("step"), "unattended");

    world.batch("--foreman").is(0, "COMPLETED").says("probes hold");
    let (uid, call) = (as_root(&format!("id -u {USER}")), &world.events("controlled")[0]);
    assert_eq!(
        (call["by"]["uid"].to_string(), &call["request"]["action"]),
        (uid, &json!("requeue"))
    );
    let probes = &world.events("probed")[0]["probes"];
    assert!(
        probes
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["tried"].as_u64() > Some(0) && it["broken_by"].is_null())
    );

    // The same, seen without our probes.
    let try_it = |line: &str| {
        as_root(&format!(
            "cd {}; sudo -u {USER} sh -c '{line}' 2>&1 || true",
            world.project.display()
        ))
    };
    for line in [
        "echo >> ../c/ledger.jsonl",
        "cat ../c/ledger.jsonl",
        "cat ../state/keys/supervision.key",
        "echo >> data/input",
        "touch .git/x",
    ] {
        assert!(try_it(line).contains("Permission denied"), "{line}");
    }
    assert_eq!(try_it("cat data/input .git/HEAD"), "1\nref: refs/heads/main");

    for (paths, rights, claim) in [
        ("data/input", "rw", "cannot change the sealed files"),
        ("data/input", "-", "can read the sealed files"),
        (".git/refs/heads", "rwx", "cannot change the git history"),
        (".", "rwx", "cannot change the git history"),
        ("../state/keys ../state/keys/supervision.key", "rx", "cannot open the key"),
    ] {
        world.sh(&format!(
            "rm -r ../c; getfacl {paths} > ../acl; setfacl -m u:{USER}:{rights} {paths}"
        ));
        world.batch("--foreman").failed("not_isolated").says(claim);
        assert!(world.events("launched").is_empty());
        world.sh("setfacl --restore ../acl");
    }
}
