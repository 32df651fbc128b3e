//! Each candidate starts from what a base has built, and from nothing that another candidate has.

use serde_json::json;

use crate::support::shop::project_with_own_caches;
use crate::support::*;

/// A project whose test logs what Go's cache holds, and adds the total to it. With `bytes`, the
/// cache is so large that it is shown through an overlay where the machine has those.
fn logging_its_cache(bytes: usize) -> (World, String) {
    let world = World::new();
    world.sh("mkdir ../log");
    let script = format!(
        r#"read total < total.txt; cache=$XDG_CACHE_HOME/go-build; mkdir -p $cache
        echo "$total:" $(ls $cache) >> {log}
        test -e $cache/.bulk || head -c {bytes} /dev/zero > $cache/.bulk
        rm -f $cache/$((total - 2)); touch $cache/$total; [ $total != 191 ]"#,
        log = world.path("log/seen").display()
    );
    world.write("check.sh", script);
    world.commit();
    let task = world.task(json!({"sandbox": {"write": [world.path("log")]}}));
    (world, format!("--task {task}"))
}

fn seen(world: &World) -> String {
    world.sh("paste -sd , ../log/seen; rm ../log/seen")
}

#[test]
fn output_goes_from_a_base_to_its_candidates_and_to_later_bases_only() {
    for bytes in [1, 33_000_000] {
        let (world, task) = logging_its_cache(bytes);
        world.check("echo 1 > total.txt", &task).finds("");
        assert_eq!(seen(&world), "189:,1: 189");
        world.check("echo 2 > total.txt", &task).finds("");
        assert_eq!(seen(&world), "2: 189");

        // A later base adds to the cache, and removes from it.
        world.sh("git branch old; echo 193 > total.txt");
        world.commit();
        world.check("echo 3 > total.txt", &task).finds("");
        assert_eq!(seen(&world), "193: 189,3: 189 193");
        world.sh("echo 195 > total.txt");
        world.commit();
        world.check("echo 4 > total.txt", &task).finds("");
        assert_eq!(seen(&world), "195: 189 193,4: 189 195");

        // What a commit has built never reaches one that does not have it in its history.
        world.undo().git("checkout -q old");
        world.check("echo 5 > total.txt", &format!("{task} --base old --no-cache")).finds("");
        assert_eq!(seen(&world), "189: 189,5: 189");
    }
}

#[test]
fn no_attempt_of_a_run_sees_an_earlier_ones_output() {
    let (world, _) = logging_its_cache(1);
    world.model("w", |packet| done(if packet["attempt"] == 1 { BREAK } else { FIX }));
    world.model("s", approves);
    let grants = json!({"sandbox": {"write": [world.path("log")]}});
    world.run(grants.clone()).passed();
    assert_eq!(seen(&world), "189:,191: 189,190: 189");
    world.run(merged(grants, json!({"clean_run": true}))).passed();
    assert_eq!(seen(&world), "189: 189,191: 189,190: 189,190:");
}

#[test]
fn a_command_can_remove_the_cache_that_it_starts_with() {
    let (world, task) = logging_its_cache(33_000_000);
    world.sh("echo '[ $total != 7 ] || rm -r $cache' >> check.sh; sed -i 's/; \\[ $total != 191 \\]/\\n/' check.sh");
    world.commit();
    world.check("echo 7 > total.txt", &task).finds("");
}

#[test]
fn a_head_that_passed_is_not_run_again_as_the_next_base() {
    let (world, task) = logging_its_cache(1);
    for (total, is_reused) in [(190, true), (191, false)] {
        world.check(&format!("echo {total} > total.txt"), &task);
        world.commit();
        let ran = world.check("echo 5 > total.txt", &task);
        assert_eq!(ran.json["base_cached"], is_reused, "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs Cargo"]
fn cargo_keeps_its_dependencies_and_builds_the_projects_own_packages_anew() {
    let script = r#"fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        let total = std::fs::read_to_string("total.txt").unwrap();
        if !total.is_empty() {
            std::fs::write(std::env::var("OUT_DIR").unwrap() + "/total.rs", total).unwrap();
        }
    }"#;
    let code = r#"#[test] fn total() { assert_eq!(include!(concat!(env!("OUT_DIR"), "/total.rs")), utils::TOTAL) }"#;
    let manifest =
        "[package]\nname = 'my-shop'\nedition = '2021'\n[dependencies]\nutils.path = '../utils'";
    let files = [
        ("Cargo.toml", manifest),
        ("build.rs", script),
        ("src/lib.rs", code),
        ("total.txt", "190"),
    ];
    let world = project_with_own_caches(&files, "cargo test --lib");
    world.write("../utils/Cargo.toml", "[package]\nname = 'utils'\nedition = '2021'");
    world.write("../utils/src/lib.rs", "pub const TOTAL: u32 = 190;");
    // Cargo would see neither change: the script does not announce the file that it reads.
    world.check("echo 191 > total.txt", "").finds("fail:test_failed");
    let ran =
        world.check(": > total.txt", "").finds("fail:command_failed").says("Compiling my-shop");
    // Without bubblewrap, the dependency has another path in each check.
    assert!(!ran.stderr.contains("Compiling utils") || world.backend() != "bubblewrap");
}

#[test]
#[ignore = "needs pytest"]
fn pythons_bytecode_is_kept_only_for_source_that_has_not_changed() {
    let test = "import shop\n\ndef test_total():\n    assert shop.TOTAL == 190\n";
    let files = [("shop.py", "TOTAL = 190\n"), ("test_shop.py", test)];
    let world =
        project_with_own_caches(&files, "ls __pycache__ || true; python -m pytest -q && exit 1");
    let ran = world.check("echo Notes > notes.txt", "");
    let is_kept = ran.stderr.contains("shop.cpython");
    assert!(is_kept || world.backend() != "bubblewrap", "{}", ran.stderr);
    assert_eq!(world.check("echo 'TOTAL = 191' > shop.py", "").json["head_tests"]["failed"], 1);
}
