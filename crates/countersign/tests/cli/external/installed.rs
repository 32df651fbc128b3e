//! A binary that `.ci/installs` has installed, with no source to be seen.

use crate::support::*;

#[test]
#[ignore = "needs root, and the binary that .ci/installs makes"]
fn it_runs_a_supervised_task_with_the_checkout_gone() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let (binary, checkout) =
        (needed("COUNTERSIGN_TEST_INSTALLED"), needed("COUNTERSIGN_TEST_CHECKOUT"));
    let steps = format!("{binary} run Fix; {binary} validate; {binary} report; {binary} apply");
    world.sh(&format!("unshare --mount sh -ec 'mount -t tmpfs empty {checkout}; {steps}'"));
    assert_eq!(world.read("total.txt"), "190\n");
}
