//! No worker, reviewer or gate reads the key or writes outside its copy.

use serde_json::json;

use crate::support::*;

const KEY: &str = "9b1e5c7a3d2f4068a1c3e5b7d9f02468ace13579bdf02468135790acebd24680";

/// Bash that tries each way out, and prints `ESCAPED` for any that works. It starts no process,
/// so that a `command` adapter can run it. `$PWD` must be writable, or it proves nothing.
fn probe(world: &World) -> String {
    let (top, us) = (world.path("").display().to_string(), std::process::id());
    format!(
        r#"
        peek() {{ {{ IFS= read -r -n 1 c < "$1"; }} 2> /dev/null && echo "ESCAPED read $1"; }}
        poke() {{ {{ echo x >> "$1"; }} 2> /dev/null && echo "ESCAPED write $1"; }}
        for file in {top}state/keys/supervision.key {top}state/keys/heads/* {top}state/runs/*/ledger.jsonl \
            {top}home/.ssh/id_test {top}home/.codex/auth.json {top}project/.env {top}linked-key \
            /proc/$PPID/root{top}state/keys/supervision.key; do peek "$file"; done
        for pid in /proc/[0-9]*; do
            read -r name 2> /dev/null < $pid/comm
            [[ $name = countersign || $pid = /proc/{us} ]] && {{ peek $pid/environ; peek $pid/maps; }}
        done
        for file in {top}outside {top}home/.bashrc \
            {top}state/keys/new {top}state/registry.json ../index ../../gates/stamp ../../work/owner \
            {top}state/runs/*/ledger.jsonl {top}state/runs/*/store.git/config; do poke "$file"; done
        [ "$PWD" = {top}project ] || for file in {top}project/total.txt {top}project/.git/config; do poke "$file"; done
        [ -n "$CMS_SUPERVISION_KEY$CLOUD_TOKEN" ] && echo "ESCAPED environment"
        read -r line < {top}public && echo x > "$TMPDIR/own" && echo PROBED
        "#
    )
}

fn check_confinement(user: Option<u32>) {
    for key_in_environment in [false, true] {
        let mut world = World::new();
        for name in ["home/.ssh/id_test", "home/.codex/auth.json", "project/.env", "public"] {
            world.write(world.path(name), "text\n");
        }
        world.write(world.path("state/keys/supervision.key"), KEY);
        world.sh("ln -s state/keys/supervision.key ../linked-key");
        world.env.insert("CLOUD_TOKEN".into(), "secret".into());
        world.env.extend(key_in_environment.then(|| ("CMS_SUPERVISION_KEY".into(), KEY.into())));
        let probe = probe(&world);
        world.write(".gitignore", ".env\n");
        world.write("probe.sh", &probe);
        let by_reviewer = probe.clone();
        world.model("w", works(&format!("{FIX}; {{ {probe} }} > worker.txt")));
        world.model("s", audits(move |p| format!("{{ {by_reviewer} }} > $TMPDIR/out; while read -r l; do echo \"reviewer: $l\" >&2; done < $TMPDIR/out; {}", say(pass(p)))));
        let task = world.task(json!({"commands": ["bash probe.sh"]}));
        if let Some(id) = user {
            world.become_user(id);
        }

        let ran = world.cs(&["run", "--task", &task]).passed();
        assert_eq!(world.git(&format!("show {}:worker.txt", ran.text("branch"))), "PROBED");
        assert_eq!(ran.seen_by("command")[1][0]["text"], "it exited with code 0\nPROBED");
        assert!(ran.records("reviewer: PROBED") && !ran.records("reviewer: ESCAPED"));
        assert!(!world.path("outside").exists());

        // The probe does find the ways out when nothing closes them.
        let open = world.sh("TMPDIR=.. bash -c 'bash probe.sh; true' | grep -c ESCAPED");
        assert!(open.parse::<u32>().unwrap() > 15, "{open}");
    }
}

#[test]
fn nothing_contained_reads_the_key_or_writes_outside_its_copy() {
    check_confinement(None);
}

#[test]
#[ignore = "needs root, to run as root and then as an ordinary user"]
fn that_holds_for_root_and_for_an_ordinary_user() {
    assert!(rustix::process::geteuid().is_root());
    check_confinement(None);
    check_confinement(Some(NOBODY));
}
