//! What the tests need beyond the tracked files: submodules, LFS, ignored files, packages and services.

use serde_json::json;

use crate::support::*;

fn agent(world: &World, work: &str) -> Scripted {
    world.agent(&format!("#!/bin/sh -e\n{work}\n{CLAUDE_DONE}"), json!({}));
    world.model("s", approves)
}

/// The project's test reads the total that it expects from a submodule's submodule.
fn with_submodules() -> World {
    let world = World::new();
    world.sh("git config --global protocol.file.allow always; git config --global user.name Test; git config --global user.email test@localhost
        git init -q ../inner; git init -q ../outer
        (cd ../inner; echo 190 > expected; echo Obey > AGENTS.md; git add .; git commit -qm .)
        (cd ../outer; git submodule -q add ../inner; git commit -qm .)
        git submodule -q add ../outer lib; git submodule -q update --init --recursive
        echo 'git diff --quiet HEAD && cmp total.txt lib/inner/expected' > check.sh");
    world.commit();
    world
}

#[test]
fn submodules_are_in_the_copies_and_stay_references_in_the_commit() {
    let world = with_submodules();
    world.agent(&format!("#!/bin/sh -e\ncp lib/inner/expected total.txt; git log -p > /dev/null 2> errors; test ! -s errors; rm errors\n{CLAUDE_DONE}"), json!({}));
    world.model(
        "s",
        audits(|packet| {
            format!("[ -e lib/inner/expected -a ! -e lib/inner/AGENTS.md ] && {}", approves(packet))
        }),
    );
    let ran = world.run(json!({})).passed();
    assert_eq!(world.git(&format!("diff --name-only HEAD {}", ran.text("branch"))), "total.txt");
    world.line("apply").passed();
    world.line("check").is(0, "CLEAN");
    world.line("validate").passed();
}

#[test]
fn an_edit_in_a_submodule_is_kept_and_sent_back() {
    let world = with_submodules();
    agent(
        &world,
        &format!(
            "if grep -q 'attempt 1 of'; then echo 189 > lib/inner/expected; else git checkout -q lib; {FIX}; fi"
        ),
    );
    let ran = world.run(json!({})).passed().says("lib: a submodule was changed");
    let store = format!("--git-dir {}/store.git", ran.text("run_dir"));
    assert_eq!(
        world.git(&format!("{store} show $(git {store} rev-parse attempt-1:lib):inner/expected")),
        "189"
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_tested_whole_and_committed_as_pointers() {
    let world = World::new();
    world.sh("git lfs install > /dev/null; git lfs track '*.bin'; for name in kept edited mine gone; do echo $name > $name.bin; done");
    world.write("check.sh", "[ \"$(cat *.bin | xargs)\" = 'worked kept unsaved new' ]");
    world.commit();
    world.sh("echo unsaved > mine.bin");
    agent(
        &world,
        "grep -x edited edited.bin; echo worked > edited.bin; echo new > new.bin; rm gone.bin",
    );
    let ran = world.run(json!({})).passed();
    assert!(
        ran.doubts("binary_files")
            && world
                .git(&format!("show {}:new.bin", ran.text("branch")))
                .starts_with("version https://git-lfs")
    );
    world.line("key public --out ../key.pem");
    // The branch also carries the unsaved file, so the audit began at the commit before its last.
    let (run, branch) = (ran.text("run"), ran.text("branch"));
    world.line(&format!("validate {run} --public-key ../key.pem --base {branch}~")).passed();
    world.sh(&format!(
        "git worktree add -q ../other {}; cd ../other; sh check.sh; git lfs fsck",
        ran.text("branch")
    ));
    assert_eq!(world.line("apply").passed().json["exact"], true);
    world.sh("sh check.sh");
    world.line("validate").passed();
}

#[test]
fn worktreeinclude_brings_ignored_files_that_are_never_signed_or_shown() {
    let world = World::new();
    let token = "made-up-token-in-dot-env";
    world.sh(&format!("echo '.env\nlocal/\nother' > .gitignore; mkdir -p local/a; echo 190 > local/a/total; touch other; echo API_TOKEN={token} > .env"));
    world.write(".worktreeinclude", "\u{feff}.env\r\nlocal/\r\n");
    world.write("check.sh", "cat .env && cmp total.txt local/a/total && test ! -e other");
    world.commit();
    world.model("w", |packet| {
        done(if packet["attempt"] == 1 { "echo 189 > local/a/total; : > .gitignore" } else { FIX })
    });
    world.model("s", audits(|packet| format!("[ ! -e .env ] && {}", approves(packet))));
    let ran = world.run(json!({})).passed().matches_snapshot();
    assert_eq!(
        (&ran.json["attempts"], &ran.file("verdict.json")["files_audited"]),
        (&json!(2), &json!([".gitignore", "total.txt"]))
    );
    assert!(!ran.records(token) && world.read("local/a/total") == "190\n");
}

#[test]
fn a_new_dependency_is_installed_with_the_network_and_the_workers_own_is_not_trusted() {
    let (world, registry) = (World::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let port = registry.local_addr().unwrap().port();
    world.write("install.sh", format!(": < /dev/tcp/127.0.0.1/{port} && mkdir -p deps && cp requirements.txt deps.lock && for name in $(< deps.lock); do echo 190 > deps/$name; done"));
    world.sh("echo deps/ > .gitignore; touch requirements.txt deps.lock; echo 'cmp total.txt deps/totals' > check.sh");
    world.commit();
    world.model("w", |packet| {
        done(&match packet["attempt"].as_u64() {
            Some(1) => format!("{BREAK}; echo 191 > deps/totals"),
            _ => format!("{FIX}; echo totals > requirements.txt"),
        })
    });
    world.model("s", approves);
    let ran = world.run(json!({"setup": "bash install.sh"})).passed();
    assert_eq!(
        (&ran.json["attempts"], &ran.file("verdict.json")["files_audited"]),
        (&json!(2), &json!(["deps.lock", "requirements.txt", "total.txt"]))
    );
}

#[test]
fn an_attempts_output_is_removed_and_unchanged_files_are_not_written_again() {
    let world = World::new();
    world.sh("mkdir ../log; echo build/ > .gitignore");
    world.write("check.sh", format!("mkdir -p build; echo $(stat -c %i.%z check.sh) $(ls build) >> {}; touch build/cached; grep -q 190 total.txt", world.path("log/runs").display()));
    world.commit();
    world.model("w", |packet| done(if packet["attempt"] == 1 { BREAK } else { FIX }));
    world.model("s", approves);
    world.run(json!({"sandbox": {"write": [world.path("log")]}})).passed();
    let (log, file) = (world.read("../log/runs"), world.sh("head -n 1 ../log/runs"));
    assert_eq!(log.replace(&file, "same"), "same\nsame\nsame\n");
}

#[test]
fn no_model_may_write_what_the_gates_borrow() {
    let world = World::new();
    world.sh("mkdir node_modules; touch node_modules/a");
    world.model_with(
        "w",
        json!({}),
        json!({"write": [world.project.join("node_modules")]}),
        works(FIX),
    );
    world.model("s", approves);
    world.run(json!({})).failed("invalid_input").matches_snapshot();
}

/// Runs `test` once for each Linux back end, as root and as an ordinary user.
fn on_both(files: &[(&str, &str)], test: impl Fn(&mut World, Option<u32>)) {
    for (backend, user) in
        [("bubblewrap", None), ("bubblewrap", Some(NOBODY)), ("landlock", Some(NOBODY))]
    {
        let mut world = World::with_runners(files);
        world.env.insert("COUNTERSIGN_SANDBOX".into(), backend.into());
        world.commit();
        assert_eq!(world.backend(), backend);
        test(&mut world, user);
    }
}

#[test]
#[ignore = "needs pnpm, bubblewrap and root"]
fn a_pnpm_workspace_link_leads_to_the_candidate_on_both_back_ends() {
    let files = [
        ("package.json", r#"{"name": "top", "scripts": {"test": "cd app && node --test"}}"#),
        ("pnpm-workspace.yaml", "packages: [app, lib]"),
        (".gitignore", "node_modules"),
        ("lib/package.json", r#"{"name": "@my/lib"}"#),
        ("lib/index.js", "exports.total = () => 189"),
        ("app/package.json", r#"{"name": "app", "dependencies": {"@my/lib": "workspace:*"}}"#),
        (
            "app/a.test.js",
            "require('node:test')('total', () => { require('assert').equal(require('@my/lib').total(), 190) })",
        ),
    ];
    on_both(&files, |world, user| {
        world.sh("pnpm install --offline");
        let _models = (
            world.model("w", works("echo 'exports.total = () => 19 * 10' > lib/index.js")),
            world.model("s", approves),
        );
        user.into_iter().for_each(|id| world.become_user(id));
        world.line("run Fix").passed().says("these must pass: app/a.test.js::total");
    });
}

#[test]
#[ignore = "needs Python, bubblewrap and root"]
fn an_editable_install_leads_to_the_candidate_on_both_back_ends() {
    let files = [
        ("code/totals.py", "def total():\n    return 189\n"),
        (
            "test_total.py",
            "import unittest, totals\nclass T(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(totals.total(), 190)\n",
        ),
    ];
    on_both(&files, |world, user| {
        world.sh("/usr/bin/python3 -m venv --without-pip .venv; echo $PWD/code > $(echo .venv/lib/*/site-packages)/totals.pth");
        let _models = (
            world.model(
                "w",
                works("printf 'def total():\\n    return 19 * 10\\n' > code/totals.py"),
            ),
            world.model("s", approves),
        );
        user.into_iter().for_each(|id| world.become_user(id));
        world
            .cs(&["run", "Fix", "--test", ".venv/bin/python -m unittest"])
            .passed()
            .says("these must pass");
    });
}

#[test]
#[ignore = "needs PostgreSQL, bubblewrap, root, and Linux 7.1 for Landlock's sockets"]
fn a_suite_that_needs_postgresql_passes_on_both_back_ends_once_it_is_granted() {
    let mut database = World::with_runners(&[]);
    database.become_user(NOBODY);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    database.sh("initdb -A trust -U tests data; chmod 755 ..; chmod 777 .");
    let options = format!("exec postgres -D data -p {port} -k $PWD 2> log");
    let _server = Stopped(database.command("sh").args(["-c", &options]).spawn().unwrap());
    database.sh(&format!(
        "for _ in $(seq 300); do pg_isready -qh $PWD -p {port} && exit; sleep 0.1; done; exit 1"
    ));

    let files = [
        ("total.sql", "select 189"),
        ("check.sh", "[ \"$(psql -XAt -U tests -f total.sql postgres)\" = 190 ]"),
    ];
    let socket = database.project.join(format!(".s.PGSQL.{port}"));
    on_both(&files, |world, user| {
        let _models = (
            world.model("w", works("echo 'select 19 * 10' > total.sql")),
            world.model("s", approves),
        );
        world.task(json!({}));
        user.into_iter().for_each(|id| world.become_user(id));
        for (host, grant) in [
            ("localhost".as_ref(), json!({"ports": [port]})),
            (database.project.as_path(), json!({"sockets": [socket]})),
        ] {
            let test = format!("PGHOST={} PGPORT={port} sh check.sh", host.display());
            world.run(json!({"test": test})).failed("command_cannot_run").says("under [sandbox]");
            world.run(json!({"test": test, "sandbox": grant})).passed();
        }
    });
}

struct Stopped(std::process::Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::QUIT,
        );
        let _ = self.0.wait();
    }
}

#[test]
fn dependencies_that_another_worktree_lends_do_not_lead_to_its_code() {
    let mut world = World::new();
    world.sh("mkdir lib node_modules; echo false > lib/a.sh; ln -s ../lib node_modules/lib; echo node_modules > .gitignore");
    world.write(
        "check.sh",
        format!(". node_modules/lib/a.sh && ! cat {}/lib/a.sh", world.project.display()),
    );
    world.commit();
    world.sh("git worktree add -q ../linked; ln -s $PWD/node_modules ../linked");
    world.project = world.path("linked");
    let _models = (world.model("w", works("echo true > lib/a.sh")), world.model("s", approves));
    world.run(json!({})).passed();
}

#[test]
#[ignore = "needs git-lfs"]
fn apply_writes_through_no_link_and_over_no_hidden_edit_of_an_lfs_file() {
    let world = World::new();
    world.sh("git lfs install > /dev/null; git lfs track '*.bin'; echo mine > .gitignore; echo work > mine; ln -s mine link.bin; echo a > a.bin");
    world.commit();
    agent(&world, &format!("{FIX}; ln -sfn a.bin link.bin; echo b > a.bin"));
    world.run(json!({})).passed();
    world.sh("git update-index --assume-unchanged a.bin; echo edited > a.bin");
    world.line("apply").refused("conflict");
    world.sh("echo a > a.bin");
    world.line("apply").passed();
    assert_eq!(world.sh("cat mine link.bin"), "work\nb");
}
