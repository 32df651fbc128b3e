//! `apply` is all or nothing, whatever happens at any of its checkpoints.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::json;

use crate::support::*;

/// Edits, adds, removes and renames files, and swaps files, folders and links.
const WORK: &str = "sed -i 1s/top/TOP/ list.txt; rm gone/only.txt; mv private.txt moved.txt
    rm to_folder; mkdir -p to_folder/deep; echo inner > to_folder/deep/file
    rm -r to_file; echo flat > to_file; ln -sfn list.txt link";

/// A run that has passed, with an edit of the user's made since.
fn passed(world: &World) -> Ran {
    world.sh("printf 'top\\n1\\n2\\n3\\nend\\n' > list.txt; mkdir -p gone to_file/sub
        for file in gone/only.txt private.txt to_folder to_file/sub/file; do echo $file > $file; done
        chmod 600 private.txt; chmod 664 list.txt; chmod 750 to_file; ln -s total.txt link");
    let work = format!("{FIX}; {WORK}; echo Done");
    world.register(json!({"id": "w", "adapter": {"kind": "cli", "argv": ["sh", "-ec", work]}}));
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    world.sh("sed -i s/end/MINE/ list.txt; mkdir ../before; cp -a ./* ../before");
    ran
}

/// Every name in the project with its mode and contents, and anything of ours in the git directory.
fn state(world: &World) -> String {
    world
        .sh("find . -path ./.git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort
        find . -path './.git/*countersign-apply*'")
}

fn start_again(world: &World) {
    world.sh("rm -r ./*; cp -a ../before/* .");
}

/// The states before and after an `apply` that nothing disturbs.
fn both_states(world: &World) -> (String, String) {
    let before = state(world);
    world.line("apply").passed();
    let after = state(world);
    start_again(world);
    (before, after)
}

/// An `apply` that stands still at that checkpoint. `None` if it has fewer, and has ended.
fn stopped_at(world: &World, checkpoint: usize) -> Option<Child> {
    let mut command = world.start(&["apply"]);
    command.env("COUNTERSIGN_TEST_STOP_AT", checkpoint.to_string());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    if waitid(WaitId::Pid(Pid::from_child(&child)), options).unwrap().unwrap().stopped() {
        return Some(child);
    }
    assert!(child.wait().unwrap().success());
    assert!(checkpoint > 15, "there are only {checkpoint} checkpoints");
    None
}

/// Sends the signals, and gives whether the process then succeeded.
fn send(mut child: Child, signals: &[Signal]) -> bool {
    for signal in signals {
        kill_process(Pid::from_child(&child), *signal).unwrap();
    }
    child.wait().unwrap().success()
}

/// An `apply` that has written `list.txt`, and not yet `total.txt`.
fn half_way(world: &World) -> Child {
    for checkpoint in 10.. {
        let child = stopped_at(world, checkpoint).unwrap();
        if world.read("list.txt").contains("TOP") {
            assert_eq!(world.read("total.txt"), "189\n");
            return child;
        }
        send(child, &[Signal::TERM, Signal::CONT]);
    }
    unreachable!()
}

#[test]
fn a_signal_at_any_checkpoint_leaves_the_tree_as_it_was() {
    let world = World::new();
    passed(&world);
    let (before, after) = both_states(&world);
    let signals = [Signal::INT, Signal::TERM, Signal::HUP].into_iter().cycle();
    for (checkpoint, signal) in (1..).zip(signals) {
        let Some(child) = stopped_at(&world, checkpoint) else { break };
        assert!(world.read("list.txt").contains("MINE"));
        assert!(!send(child, &[signal, Signal::CONT]));
        assert_eq!(state(&world), before, "checkpoint {checkpoint}");
    }
    assert_eq!(state(&world), after);
    assert_eq!(world.sh("stat -c %a list.txt moved.txt; test ! -e gone"), "664\n600");
    assert_eq!(world.sh("cat link to_file to_folder/deep/file"), "TOP\n1\n2\n3\nMINE\nflat\ninner");
}

#[test]
fn after_a_kill_at_any_checkpoint_the_next_apply_ends_with_the_whole_change() {
    for world in [World::new(), World::without_git()] {
        passed(&world);
        let (_, after) = both_states(&world);
        for checkpoint in 1.. {
            let Some(child) = stopped_at(&world, checkpoint) else { break };
            send(child, &[Signal::KILL]);
            assert!(world.read("list.txt").contains("MINE"));
            world.line("apply").passed();
            assert_eq!(state(&world), after, "checkpoint {checkpoint}");
            start_again(&world);
        }
    }
}

#[test]
fn what_is_saved_after_a_kill_stays_and_no_run_starts_on_half_a_change() {
    let world = World::new();
    passed(&world);
    let (before, _) = both_states(&world);
    send(half_way(&world), &[Signal::KILL]);
    assert!(!world.git("status --porcelain --ignored").contains("countersign-apply"));
    world.run(json!({})).failed("invalid_input").matches_snapshot();
    world.write("total.txt", "200\n");
    world.line("apply").refused("conflict").matches_snapshot();
    world.write("total.txt", "189\n");
    assert_eq!(state(&world), before);

    send(half_way(&world), &[Signal::KILL]);
    world.sh("echo later >> list.txt");
    world.line("apply").passed().matches_snapshot();
    assert_eq!(world.sh("cat list.txt total.txt"), "TOP\n1\n2\n3\nMINE\nlater\n190");
}

#[test]
fn a_file_that_is_saved_meanwhile_stays_and_the_rest_is_taken_back() {
    let world = World::new();
    passed(&world);
    for save in [
        "echo 200 > total.txt",
        "chmod 600 total.txt",
        "echo more >> private.txt",
        "echo mine > to_file/sub/draft",
    ] {
        world.sh(save);
        let expected = state(&world);
        start_again(&world);
        let child = half_way(&world);
        world.sh(save);
        assert!(!send(child, &[Signal::CONT]), "{save}");
        assert_eq!(state(&world), expected, "{save}");
        start_again(&world);
    }
}

#[test]
fn a_second_apply_waits_its_turn_or_is_refused() {
    let world = World::new();
    world.model("w2", works(&format!("{FIX}; echo other > other.txt")));
    world.model("s2", approves);
    let other = world.line("run Fix --worker w2 --supervisor s2").passed();
    world.sh("printf 'top\\n' > list.txt");
    world.model(
        "w3",
        works(&format!(
            "{FIX}; echo TOP > list.txt; for n in 1 2 3 4 5 6 7 8; do echo > new$n; done"
        )),
    );
    world.line("run Fix --worker w3 --supervisor s2").passed();
    let first = half_way(&world);
    world.line("apply").failed("run_busy");
    let mut second = world.start(&["apply", other.text("run")]);
    // Its first checkpoint is in the wait for the lock.
    second.env("COUNTERSIGN_TEST_STOP_AT", "1").stdout(Stdio::null()).stderr(Stdio::null());
    let second = second.spawn().unwrap();
    waitid(WaitId::Pid(Pid::from_child(&second)), WaitIdOptions::STOPPED).unwrap();
    assert_eq!(world.read("list.txt"), "TOP\n");
    assert!(send(first, &[Signal::CONT]) && send(second, &[Signal::CONT]));
    assert_eq!(world.sh("cat list.txt other.txt total.txt"), "TOP\nother\n190");
}

#[test]
fn only_the_executable_bit_follows_the_change() {
    let world = World::new();
    world.sh("for file in on off mine locked; do echo old > $file; done; chmod 755 off");
    world.commit();
    let work = format!("{FIX}; chmod +x on; chmod -x off; echo new | tee mine locked");
    world.register(json!({"id": "w", "adapter": {"kind": "cli", "argv": ["sh", "-ec", work]}}));
    world.model("s", approves);
    world.run(json!({})).passed();
    world.sh("chmod 640 on; chmod 770 off; chmod 744 mine; chmod 444 locked");
    world.line("apply").passed();
    assert_eq!(world.sh("stat -c %a on off mine locked; cat mine"), "750\n660\n744\n444\nnew");
}

#[test]
fn a_journal_that_came_with_the_project_cannot_reach_outside_it() {
    let world = World::new();
    passed(&world);
    let slot = json!({"within": null, "number": 0});
    let action = json!({"remove": {"slot": slot, "old": "0".repeat(64)}});
    let steps = json!([{"path": std::ffi::OsString::from("../planted"), "action": action}]);
    world.write(".countersign-apply/open", steps.to_string());
    world.write(".countersign-apply/0", "planted");
    world.line("apply").failed("invalid_input").matches_snapshot();
    assert!(!world.path("planted").exists());
}

/// Unmounts its folder when it is dropped.
struct Mounted<'a>(&'a World, &'a str);

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        self.0.sh(&format!("umount -l {}", self.1));
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_changes_nothing_and_another_file_system_is_written_too() {
    let world = World::new();
    world.sh("mkdir small; mount -t tmpfs -o size=256k tmpfs small");
    let _mounted = Mounted(&world, "small");
    world.sh("echo old > small/a; echo old > small/z");
    world.model("w", works(&format!("{FIX}; echo new > small/a; printf '%099999d' 0 > small/z")));
    world.model("s", approves);
    world.run(json!({})).passed();
    world.sh("echo filler > .git/info/exclude; head -c 200000 /dev/zero > small/filler");
    let before = state(&world);
    world.line("apply").failed("io").says("Free some disk space");
    assert_eq!(state(&world), before);
    world.sh("rm small/filler");
    world.line("apply").passed();
    assert_eq!(world.sh("ls -A small; cat small/a total.txt"), "a\nz\nnew\n190");
}

#[test]
#[ignore = "needs root"]
fn a_folder_that_cannot_be_written_changes_nothing() {
    let mut world = World::new();
    passed(&world);
    world.become_user(NOBODY);
    world.sh("chmod 555 gone");
    let before = state(&world);
    world.line("apply").failed("io").says("gone");
    assert_eq!(state(&world), before);
}
