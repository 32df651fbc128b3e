//! No run repeats another's outside action unless a person knows of it.

use serde_json::json;

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.sh("mkdir ../sent");
    world.model("w", works(FIX));
    world.model("s", approves);
    world
}

/// A run that lacks only its authority. Its action appends to `../sent/log`, and then runs `more`.
fn prepare(world: &World, account: &str, more: &str) -> Ran {
    let command = format!("cat total.txt >> {} && {more}", world.path("sent/log").display());
    let action = json!({"name": "send", "account": account, "write": [world.path("sent")], "dry_run": "true", "command": command});
    world.run(json!({"profile": "external-action", "action": action}));
    world.line("hold resolve 1").blocked("no_authority")
}

fn authorize(world: &World, run: &Ran, options: &str) -> Ran {
    let [account, content] =
        ["account", "content_sha256"].map(|key| run.json["action"][key].as_str().unwrap());
    let run = run.text("run");
    world.line(&format!(
        "action authorize {run} --action send --account {account} --content {content} {options}"
    ))
}

fn perform(world: &World, run: &Ran) -> Ran {
    world.line(&format!("action perform {}", run.text("run")))
}

#[test]
fn authorising_it_again_names_the_earlier_run_and_takes_an_option() {
    let world = world();
    let first = prepare(&world, "list", "true");
    authorize(&world, &first, "").passed();
    perform(&world, &first).passed();
    assert_eq!(prepare(&world, "other-list", "true").json["action"]["performed_before"], json!([]));

    world.write("unrelated.txt", "It changes the content's hash, and not what is sent.");
    world.commit();
    let second = prepare(&world, "list", "true").matches_snapshot();
    let earlier = &second.json["action"]["performed_before"][0];
    assert_eq!([&earlier["run"], &earlier["outcome"]], [first.text("run"), "succeeded"]);
    authorize(&world, &second, "").refused("authority_refused").says(first.text("run"));
    authorize(&world, &second, "--again").passed();
    perform(&world, &second).passed();
    assert_eq!(world.read("../sent/log"), "190\n190\n");
}

#[test]
fn of_two_runs_that_were_authorised_beforehand_only_one_performs() {
    let world = world();
    let runs = [prepare(&world, "list", "true"), prepare(&world, "list", "true")];
    for run in &runs {
        authorize(&world, run, "--again").passed();
    }
    perform(&world, &runs[0]).passed();
    let refused = perform(&world, &runs[1]).refused("action_started").says(runs[0].text("run"));
    assert_eq!(
        [&refused.json["next"][0], &refused.json["action"]["outcome"]],
        ["action authorize", "not_started"]
    );
    assert_eq!(world.read("../sent/log"), "190\n");
    authorize(&world, &runs[1], "--again").passed();
    perform(&world, &runs[1]).passed();
}

#[test]
fn a_failed_start_counts_and_so_does_one_with_only_a_ledger_or_only_a_mark() {
    let world = world();
    let first = prepare(&world, "list", "false");
    authorize(&world, &first, "").passed();
    perform(&world, &first);
    let second = prepare(&world, "list", "true");
    let mark = format!("../state/keys/actions/{}/description.json", first.text("run"));
    world.sh(&format!("mv {mark} .."));
    authorize(&world, &second, "").refused("authority_refused").matches_snapshot();
    world.sh(&format!("mv ../description.json {mark}; rm -rf {}", first.text("run_dir")));
    authorize(&world, &second, "").refused("authority_refused").matches_snapshot();
}
