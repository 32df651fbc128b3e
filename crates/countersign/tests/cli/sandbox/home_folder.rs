//! The home folder is hidden, but for toolchains and what the user's own commands name.

use serde_json::{Value, json};

use crate::support::campaign::job;
use crate::support::*;

/// A project in a home folder, as most are, with our own folders there too.
fn in_home() -> World {
    let mut world = World::with_tap(190);
    world.sh("mkdir ../home/code; mv ../project ../home/code/project");
    world.project = world.path("home/code/project");
    let state = world.path("home/.local/state/countersign").display().to_string();
    world.env.insert("COUNTERSIGN_HOME".into(), state);
    for file in ["code/other/.env", ".my.cnf", "Documents/thesis.txt"] {
        write_in_home(&world, file, "made up\n");
    }
    world
}

fn write_in_home(world: &World, file: &str, text: &str) -> String {
    world.write(world.path("home").join(file), text)
}

/// Shell that fails if one of `files` in the real home folder can be read.
fn cannot_read(world: &World, files: &str) -> String {
    let home = world.path("home");
    let reads = format!("(read -r line < {}/$file) 2> /dev/null", home.display());
    format!("for file in {files}; do if {reads}; then echo READ $file; exit 1; fi; done")
}

/// Checks a change to a project whose committed test runs `script`. `keys` are the user's task.
#[track_caller]
fn check(world: &World, script: &str, keys: Value) -> Ran {
    world.write("tests/probe.sh", format!("set -e\n{script}\n"));
    world.commit();
    let task = world.task(keys);
    world.check("echo change >> README", &format!("--base HEAD --no-cache --task {task}"))
}

#[track_caller]
fn assert_passes(ran: Ran) {
    let ran = ran.is(0, "CLEAN");
    for side in ["base_tests", "head_tests"] {
        assert_eq!(ran.json[side]["failed"], 0, "{}", ran.stderr);
    }
}

#[test]
fn workers_reviewers_setups_and_tests_have_a_home_of_their_own() {
    let world = World::new();
    write_in_home(&world, "other/.env", "made up\n");
    let probe = format!(
        "{{ read -r line < {}/other/.env || read -r line < ~/other/.env; }} 2> /dev/null && exit 1
         echo mine > ~/own || exit 1",
        world.path("home").display()
    );
    world.write("probe.sh", &probe);
    world.commit();
    world.model("w", works(&format!("{probe}; {FIX}")));
    world.model("s", move |packet| format!("{probe}; {}", approves(packet)));
    world.run(json!({"setup": "sh probe.sh", "commands": ["sh probe.sh"]})).passed();
    assert!(!world.path("home/own").exists());
    assert_eq!(world.line("doctor").json["sandbox"]["enforced"]["reading_the_home_folder"], true);
}

#[test]
fn a_gates_home_lasts_from_setup_to_test_and_never_to_another_tree() {
    let world = in_home();
    let script = "test -e ~/installed; test ! -e ~/left; touch ~/left";
    for clean_run in [json!(null), json!(false)] {
        let keys = json!({"setup": "touch ~/installed", "clean_run": clean_run});
        world.write("home.sh", format!("set -e; {script}"));
        assert_passes(check(&world, "true", merged(keys, json!({"commands": ["sh home.sh"]}))));
    }
}

#[test]
fn grants_are_found_by_every_spelling_and_git_knows_the_user() {
    let world = in_home();
    let settings =
        "[user]\nname = Ada \\\"L\\\"\nemail = ada@localhost\n[http]\nextraHeader = made-up\n";
    write_in_home(&world, ".gitconfig", settings);
    write_in_home(&world, "out/log", "");
    let script = format!(
        "cat ~/Documents/thesis.txt $HOME/Documents/thesis.txt {}/Documents/thesis.txt
         echo ran >> ~/out/log
         test \"$(git config user.name)\" = 'Ada \"L\"'; test -z \"$(git config http.extraHeader)\"
         {}",
        world.path("home").display(),
        cannot_read(&world, ".my.cnf .gitconfig code/other/.env")
    );
    let grants = json!({"read": ["~/Documents"], "write": ["~/out"]});
    assert_passes(check(&world, &script, json!({"sandbox": grants})));
    assert!(world.read(world.path("home/out/log")).starts_with("ran\n"));
}

#[test]
fn a_command_opens_what_it_names_only_if_the_user_wrote_or_trusts_it() {
    let world = in_home();
    let command = "sh check.sh && cat ~/.my.cnf";
    assert_passes(check(&world, &cannot_read(&world, "code/other/.env"), json!({"test": command})));

    world.write("countersign.toml", "test = 'sh check.sh'\ncommands = ['cat ~/.my.cnf']");
    let refused = check(&world, "true", json!({})).says("under [sandbox]");
    assert!(refused.code != 0 && !refused.stderr.contains("made up"));
    world.line("trust").is(0, "TRUSTED").says(".my.cnf");
    assert_passes(check(&world, "true", json!({})));
}

#[test]
fn a_path_dependency_is_readable_if_it_is_a_package_that_the_base_names() {
    let world = in_home();
    for file in ["lib/package.json", "lib/index.js", "lib/.env", "lib/id_rsa", "late/package.json"]
    {
        write_in_home(&world, &format!("code/{file}"), "{}\n");
    }
    write_in_home(&world, "package.json", "{}\n");
    let mut needs = json!({"lib": "file:../lib", "a": "file:../..", "b": "file:../../Documents"});
    world.write("package.json", json!({"dependencies": needs}).to_string());
    let hidden =
        "code/lib/.env code/lib/id_rsa code/late/package.json Documents/thesis.txt .my.cnf";
    let library = world.path("home/code/lib/index.js");
    let script = format!("cat {}; {}", library.display(), cannot_read(&world, hidden));
    assert_passes(check(&world, &script, json!({})));

    needs["late"] = json!("file:../late");
    world.write("package.json", json!({"dependencies": needs}).to_string());
    assert_passes(world.line("check --base HEAD"));
}

#[test]
fn a_program_on_the_path_that_is_the_projects_own_opens_nothing() {
    let mut world = in_home();
    world.program("home/private/deploy", "#!/bin/sh\n# made up\n");
    world.sh("mkdir bin; ln -s ../../../private/deploy bin/tool");
    world.env.insert("PATH".into(), format!("{}/bin:/usr/bin:/bin", world.project.display()));
    assert_passes(check(&world, &cannot_read(&world, "private/deploy"), json!({})));
}

#[test]
fn a_program_on_the_path_has_its_library_and_not_the_secrets_beside_them() {
    let mut world = in_home();
    world.program("home/tool/bin/greet", "#!/bin/sh\ncat \"${0%/*}/../lib/greeting\"\n");
    let greeting = write_in_home(&world, "tool/lib/greeting", "hello\n");
    let secrets = "tool/bin/.env tool/lib/api/prod.env tool/lib/.netrc";
    for file in secrets.split(' ') {
        write_in_home(&world, file, "made up\n");
    }
    let bin = greeting.replace("lib/greeting", "bin");
    world.env.insert("PATH".into(), format!("{bin}:/usr/bin:/bin"));
    assert_passes(check(&world, &format!("{}; greet", cannot_read(&world, secrets)), json!({})));
}

#[test]
fn an_adapters_script_has_its_own_code_and_nothing_else_of_its_folder() {
    let world = World::new();
    write_in_home(&world, "agents/.env", "made up\n");
    write_in_home(&world, "agents/notes.txt", "made up\n");
    write_in_home(&world, "agents/fix.sh", FIX);
    let hidden = cannot_read(&world, "agents/.env agents/notes.txt");
    let script = format!("{hidden}; . \"${{0%/*}}/fix.sh\"; echo done");
    let script = write_in_home(&world, "agents/agent.sh", &script);
    let adapter = json!({"kind": "cli", "argv": ["sh", script]});
    world.register(json!({"id": "w", "family": "w", "roles": ["worker"], "adapter": adapter}));
    world.model("s", approves);
    world.run(json!({})).passed();
}

#[test]
fn a_shard_reads_its_project_and_what_its_manifest_names() {
    let world = in_home();
    write_in_home(&world, "data/0.csv", "1\n");
    world.write("inputs.txt", write_in_home(&world, "listed/a.csv", "1\n"));
    world.write("probe.sh", cannot_read(&world, ".my.cnf code/other/.env Documents/thesis.txt"));
    let script = "sh probe.sh && cat ~/data/{shard}.csv {line} && touch ~/own";
    world.manifest(&[job(script, 1, json!({"shards": "inputs.txt"}))], json!({}));
    let ran = world.batch("");
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert!(!world.path("home/own").exists());
}

#[test]
fn an_unusual_home_is_no_obstacle() {
    for home in ["/", "link", "project", "project/home", "missing"] {
        let mut world = World::with_tap(190);
        write_in_home(&world, ".my.cnf", "made up\n");
        world.sh("ln -s home ../link; mkdir home");
        world.env.insert("HOME".into(), world.path(home).display().to_string());
        let hidden = if home == "link" { cannot_read(&world, ".my.cnf") } else { String::new() };
        assert_passes(check(&world, &format!("touch ~/private-file; {hidden}"), json!({})));
        assert!(!world.path(home).join("private-file").exists(), "{home}");
    }
}
