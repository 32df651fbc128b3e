//! What a worker, a reviewer and a gate can and cannot reach.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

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
    world.agent(&format!("#!/bin/sh -e\n{FIX}\n{plant}\n{}", CLAUDE_DONE), json!({}));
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
    let port = listener.local_addr().unwrap().port();
    let mut hang = Some(format!("exec 4<>/dev/tcp/127.0.0.1/{port}; exec sleep 600"));
    world.model_with("w", json!({}), json!({"ports": [port]}), move |_| {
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
