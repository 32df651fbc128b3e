//! What a worker, a reviewer and a gate can and cannot reach.

use std::time::Duration;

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

#[test]
fn nothing_that_a_worker_or_a_gate_leaves_runs_outside_the_sandbox() {
    let world = World::new();
    let marker = world.path("escaped");
    let plant = format!(
        "mkdir -p sub hooks; git init -q sub; echo work > sub/file
         printf '#!/bin/sh\\ntouch {}\\n' > hooks/run; chmod +x hooks/run
         for repo in . sub; do
             for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external; do
                 git -C $repo config $key $PWD/hooks/run
             done
             mkdir -p $repo/.git/hooks; echo '* filter=x diff=x' > $repo/.gitattributes
             for hook in post-index-change reference-transaction post-checkout; do
                 cp hooks/run $repo/.git/hooks/$hook; cp hooks/run hooks/$hook
             done
         done",
        marker.display()
    );
    world.git("config core.hooksPath hooks");
    world.agent(
        &format!("#!/bin/sh -e\n{FIX}\n{plant}\n{}", crate::adapters::CLAUDE_DONE),
        json!({}),
    );
    world.model("s", approves);
    let ran = world.run(json!({"commands": [["sh", "-ec", plant]]})).passed();
    world.cs(&["apply"]).passed();
    world.cs(&["validate"]).passed();
    assert!(!marker.exists());
    assert!(
        ran.file("verdict.json")["files_audited"].as_array().unwrap().contains(&json!("sub/file"))
    );
}

#[test]
fn a_gate_has_no_network_until_it_is_granted() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = json!([["bash", "-c", format!("exec 3<>/dev/tcp/127.0.0.1/{port}")]]);
    let run = |grants| {
        world.run(json!({"commands": connect, "sandbox": grants, "max_worker_retries": 0}))
    };
    run(json!({}))
        .blocked("no_worker")
        .says("grant `ports`, `sockets` or `network = true` under [sandbox]");
    run(json!({"network": true})).passed();

    // With no test command, it is the first check.
    world.sh("rm countersign.toml");
    world.commit();
    world
        .run(json!({"commands": connect, "no_tests": true, "max_worker_retries": 0}))
        .blocked("no_worker")
        .says("or `network = true` under [sandbox]");
}

#[test]
fn a_gate_gets_the_variables_and_folders_that_are_granted() {
    let mut world = World::new();
    world.env.insert("DATABASE_URL".into(), "db".into());
    world.model("w", works(FIX));
    world.model("s", approves);
    world.write(world.path("shared/file"), "");
    let command = format!("echo \"$DATABASE_URL\" > {}", world.path("shared/file").display());
    let run = |grants| {
        world.run(json!({"commands": [command], "sandbox": grants, "max_worker_retries": 0}))
    };
    run(json!({})).blocked("no_worker").says("grant `write` or `read` under [sandbox]");
    run(json!({"env": ["DATABASE_URL"], "write": ["shared"]})).passed();
    assert_eq!(world.read("../shared/file"), "db\n");
}

#[test]
#[ignore = "needs Python, root and user namespaces"]
fn an_ordinary_users_tests_can_serve_on_a_loopback_of_their_own() {
    let mut world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let serve = "import multiprocessing, os, socket; multiprocessing.Lock(); os.openpty(); os.chmod('.', 0o750)
server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())";
    let task = world.task(json!({"commands": [["python3", "-c", serve]]}));
    world.become_user(NOBODY);
    world.cs(&["run", "--task", &task]).passed();
}

#[test]
fn going_without_a_sandbox_is_recorded() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let ran = world.cs(&["run", "Fix it", "--no-sandbox"]).passed();
    assert!(ran.doubts("uncontained") && ran.doubts("key_exposed"));
}

#[test]
fn a_killed_controller_leaves_no_process_and_its_run_can_go_on() {
    let world = World::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut hang = Some(format!(
        "exec 4<>/dev/tcp/{}; exec sleep 600",
        listener.local_addr().unwrap().to_string().replace(':', "/")
    ));
    world.model("w", move |_| {
        hang.take().map_or(done("echo more >> notes.txt"), |hang| format!("{FIX}; {hang}"))
    });
    world.model("s", approves);
    let mut controller = world
        .start(&["run", "Fix it"])
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let (mut held_by_worker, _) = listener.accept().unwrap();
    world.cs(&["resume"]).failed("run_busy");
    world.cs(&["status"]).is(0, "AWAITING_WORK");
    controller.kill().unwrap();
    controller.wait().unwrap();

    world.sh("cd ../state/work/*/work; touch index.lock");
    held_by_worker.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(std::io::Read::read(&mut held_by_worker, &mut [0]).unwrap(), 0);
    assert_eq!(
        world.cs(&["resume"]).passed().file("verdict.json")["files_audited"],
        json!(["notes.txt", "total.txt"])
    );
}
