//! What `.ci/installs` has built, used as a user would: with no source to be seen, and no Rust.

use crate::support::*;

/// The folder that `.ci/installs` has filled.
fn installed() -> String {
    needed("COUNTERSIGN_TEST_INSTALLED")
}

/// Runs `install`, and then a supervised task with the command `countersign`.
#[track_caller]
fn check(install: &str, countersign: &str) {
    let mut world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    world.sh(&format!(
        "PATH={}:$PATH; mkdir ../bin
        for each in uv uvx node npm npx; do ln -s $(command -v $each) ../bin; done",
        needed("COUNTERSIGN_TEST_RUNNERS")
    ));
    let (tools, home) = (world.path("bin"), world.path("home"));
    world.set("PATH", &format!("{}/.local/bin:{}:/usr/bin:/bin", home.display(), tools.display()));
    assert_eq!(world.sh("command -v cargo || command -v rustc || true"), "");

    let steps =
        ["run Fix", "validate", "report", "apply"].map(|step| format!("{countersign} {step}"));
    let hide_checkout = format!("mount -t tmpfs empty {}", needed("COUNTERSIGN_TEST_CHECKOUT"));
    world.sh(&format!("unshare --mount sh -ec '{hide_checkout}\n{install}\n{}'", steps.join("\n")));
    assert_eq!(world.read("total.txt"), "190\n");
}

#[test]
#[ignore = "needs root, and what .ci/installs makes"]
fn the_binary_from_git_runs_a_supervised_task() {
    check("", &format!("{}/from-git/bin/countersign", installed()));
}

#[test]
#[ignore = "needs root, and what .ci/installs makes"]
fn the_binary_from_the_crates_runs_a_supervised_task() {
    check("", &format!("{}/from-crates/bin/countersign", installed()));
}

#[test]
#[ignore = "needs root, uv, and what .ci/installs makes"]
fn the_wheel_runs_a_supervised_task() {
    let package = format!("--no-index --find-links {}/release countersign-bin", installed());
    check(&format!("uv tool install {package}"), "countersign");
    check("", &format!("uvx {package}"));
}

#[test]
#[ignore = "needs root, npm, and what .ci/installs makes"]
fn the_npm_package_runs_a_supervised_task() {
    let packages = format!("{}/release/*.tgz", installed());
    check(&format!("npm install --offline --global --prefix ~/.local {packages}"), "countersign");
    check("", &format!("npx --offline --yes $(printf \" --package=%s\" {packages}) countersign"));
}
