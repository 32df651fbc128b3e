//! A command finds in a copy what it finds in the user's checkout, and no variable that we made up.

use serde_json::json;

use crate::support::*;

fn check_with_test(world: &World, script: &str) -> Ran {
    world.write("check.sh", format!("set -ex\n{script}\n"));
    world.commit();
    world.check(FIX, "")
}

#[test]
fn variables_that_change_results_are_as_the_user_has_them() {
    let mut world = World::new();
    check_with_test(&world, r#"[ -z "$NO_COLOR$CI$TERM$FORCE_COLOR" ]"#).finds("");
    for (name, value) in [("NO_COLOR", "1"), ("CI", "yes"), ("TERM", "xterm")] {
        world.env.insert(name.into(), value.into());
    }
    check_with_test(&world, r#"[ "$NO_COLOR $CI $TERM" = '1 yes xterm' ]"#).finds("");
}

#[test]
fn a_runner_that_would_wait_for_changes_is_told_that_this_is_ci() {
    let world = World::new();
    world.write("package.json", r#"{"scripts": {"unit": "react-scripts test"}}"#);
    check_with_test(&world, r#"[ "$CI" = true ]"#).finds("");
}

#[test]
fn a_search_path_leads_to_the_users_libraries_and_to_the_copys_own_code() {
    let mut world = World::new();
    world.write(world.path("home/libraries/a.pm"), "1;\n");
    world.write("lib/total", "189\n");
    let folders = format!(
        "{}:{}",
        world.path("home/libraries").display(),
        world.path("project/lib").display()
    );
    world.env.insert("PERL5LIB".into(), folders);
    world.write(
        "check.sh",
        r#"test -s "${PERL5LIB%%:*}/a.pm" && grep -qx 190 "${PERL5LIB##*:}/total""#,
    );
    world.commit();
    world.model("w", works("echo 190 > lib/total"));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).passed();
}

#[test]
fn the_temporary_folder_is_short_private_and_removed() {
    let mut world = World::new();
    world.env.insert("COUNTERSIGN_HOME".into(), world.path(&"x".repeat(90)).display().to_string());
    world.sh("mkdir ../log");
    let log = world.path("log/folders");
    world.write(
        "check.sh",
        format!(
            r#"cd "$TMPDIR" && touch own && pwd -P >> {} && [ "$(pwd -P | wc -c)" -lt 30 ]"#,
            log.display()
        ),
    );
    world.commit();
    let task = world.task(json!({"sandbox": {"write": [world.path("log")]}}));
    world.check(FIX, &format!("--task {task}")).finds("");
    world.sh("test -s ../log/folders; for folder in $(cat ../log/folders); do test ! -e $folder/own; done");
}

#[test]
fn a_relative_path_leads_to_a_package_beside_the_project_and_to_nothing_else() {
    let mut world = World::new();
    world.sh("mkdir -p ../apps ../libs/utils ../libs/other; mv ../project ../apps");
    world.project = world.path("apps/project");
    world.sh(
        "cd ../../libs; echo '{}' | tee other/package.json > utils/package.json; touch utils/.env",
    );
    world.write("package.json", r#"{"dependencies": {"utils": "file:../../libs/utils"}}"#);
    world.write(
        "check.sh",
        "grep -q . ../../libs/utils/package.json && ! cat ../../libs/utils/.env \
         && ! touch ../../libs/utils/new && grep -qx 190 total.txt",
    );
    world.commit();
    world.model("w", works(&format!("read line < ../../libs/utils/package.json && {FIX}")));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).passed();
    world.check(FIX, "").finds("");
    assert_eq!(world.sh("ls -A ../../libs/utils | xargs"), ".env package.json");
}

#[test]
fn version_managers_and_browser_tools_find_what_they_have_installed() {
    let mut world = World::new();
    world.sh(
        r#"cd; program() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
        program .nvm/versions/node/v22/bin/my-node 'echo 22'
        program .asdf/installs/ruby/3.4/bin/my-ruby 'echo 3.4'
        program .asdf/shims/my-ruby 'exec ~/.asdf/installs/ruby/$(cut -c6- ~/.tool-versions)/bin/my-ruby'
        echo 'ruby 3.4' > .tool-versions
        program .cache/ms-playwright/chromium-1/chrome 'echo playwright'
        program .cache/puppeteer/chrome/linux-1/chrome 'echo puppeteer'
        program .cache/Cypress/15/Cypress 'echo cypress'"#,
    );
    let path = world.sh("echo $HOME/.nvm/versions/node/v22/bin:$HOME/.asdf/shims:$PATH");
    world.env.insert("PATH".into(), path);
    let script = r#"[ "$(my-node) $(my-ruby)" = '22 3.4' ]
        "$XDG_CACHE_HOME/ms-playwright/chromium-1/chrome"
        ~/.cache/puppeteer/chrome/linux-1/chrome
        "$XDG_CACHE_HOME/Cypress/15/Cypress""#;
    check_with_test(&world, script).finds("");
}

#[test]
#[ignore = "needs mise"]
fn mise_gives_a_copy_the_tools_and_variables_of_a_project_that_the_user_trusts() {
    let mut world = World::new();
    world
        .env
        .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    world.write("mise.toml", "tools.node = '20.1.0'\nenv.SHOP = 'open'\n");
    world.sh(r#"bin=~/.local/share/mise/installs/node/20.1.0/bin; mkdir -p $bin
        printf '#!/bin/sh\necho $SHOP' > $bin/node; chmod +x $bin/node
        mise trust; mise reshim"#);
    let path = world.sh("echo ~/.local/share/mise/shims:$PATH");
    world.env.insert("PATH".into(), path);
    check_with_test(&world, r#"[ "$(node)" = open ]"#).finds("");
}

#[test]
fn a_package_that_writes_in_its_own_folder_gets_a_copy_of_node_modules() {
    let world = World::new();
    world.sh("echo node_modules > .gitignore; mkdir -p node_modules/.pnpm/tool
        touch node_modules/.pnpm/tool/index.js; ln -s .pnpm/tool node_modules/tool");
    let script = r#"test -e node_modules/tool/index.js; test ! -e node_modules/tool/state
        touch node_modules/tool/state || { echo "EROFS: open 'node_modules/tool/state'"; exit 1; }"#;
    check_with_test(&world, script).finds("");
    assert_eq!(world.sh("ls node_modules/tool/"), "index.js");
}

#[test]
fn poetrys_environment_is_found_and_imports_the_copy() {
    let world = World::new();
    let environment = world.path("home/.cache/pypoetry/virtualenvs/shop-abc-py3.11");
    world.write(environment.join("pyvenv.cfg"), "");
    let source = format!("{}\n", world.project.join("code").display());
    world.write(environment.join("lib/python3.11/site-packages/shop.pth"), source);
    world.write("pyproject.toml", "");
    world.write("code/shop.py", "");
    check_with_test(
        &world,
        r#"test -e "$XDG_CACHE_HOME"/pypoetry/virtualenvs/shop-*/pyvenv.cfg
        case "$PYTHONPATH" in *"$PWD/code"*) ;; *) exit 1 ;; esac"#,
    )
    .finds("");
}

#[test]
fn a_change_of_dependencies_says_that_the_base_had_the_same_installed_ones() {
    let world = World::with_tap(190);
    world.write("countersign.toml", "test = 'sh check.sh'\n");
    world.write("package.json", r#"{"dependencies": {"left": "1.0.0"}}"#);
    world.commit();
    let upgrade = "sed -i s/1.0.0/2.0.0/ package.json";
    world.check(upgrade, "").finds("flag:untested").says("the base could not be judged");
    let with_setup = world.task(json!({"setup": "true"}));
    world.check("", &format!("--task {with_setup}")).finds("");
}

/// A project with a test that needs what `test` does, beside the one that the worker is to fix.
fn needing(test: &str) -> (World, Scripted) {
    let world = World::with_tap(189);
    world.write("tests/needs.sh", test);
    world.write("countersign.toml", "test = 'sh check.sh'\n");
    world.write(".gitignore", ".env\n");
    world.commit();
    world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    (world, supervisor)
}

#[test]
fn a_run_stops_before_any_call_if_a_test_needs_a_secret() {
    let (mut world, supervisor) = needing("test -n \"$SHOP_TOKEN\"\n");
    world.env.insert("SHOP_TOKEN".into(), "made-up-token-for-the-shop".into());
    world.run(json!({})).failed("command_cannot_run").matches_snapshot();
    assert!(supervisor.packets("plan").is_empty());
    world.run(json!({"sandbox": {"env": ["SHOP_TOKEN"]}})).passed();
    world.run(json!({"known_failures": ["tests/needs.sh"]})).says("sending");
}

#[test]
fn a_run_stops_before_any_call_if_the_tests_need_a_service_or_a_hidden_file() {
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let (world, supervisor) = needing("");
    world.write(".env", "A=1\n");
    for (test, remedy) in [
        (format!("bash -c ': < /dev/tcp/127.0.0.1/{port}'"), format!("ports = [{port}]")),
        ("cat .env".to_owned(), "List `.env` in .worktreeinclude".to_owned()),
    ] {
        let ran = world.run(json!({"test": test, "max_worker_retries": 0}));
        ran.failed("command_cannot_run").says(&remedy);
        assert!(supervisor.packets("plan").is_empty());
    }
}
