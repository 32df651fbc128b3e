//! `check --accept` and `--accept-from`, which lift one finding by its id.

use crate::support::*;

fn first_id(ran: &Ran) -> &str {
    ran.json["findings"][0]["id"].as_str().unwrap()
}

#[test]
fn an_acceptance_survives_later_pushes_until_its_finding_changes() {
    let world = World::with_tap(190);
    world.git("checkout -qb topic");
    let push = |work: &str, options: &str| {
        world.sh(work);
        world.commit();
        world.check("", options)
    };
    let found = push(REWRITE, "").finds("flag:expectation_changed").matches_snapshot();
    let accept = format!("--accept {}=agreed", first_id(&found));

    let ran = push("echo more > notes.txt; echo true > tests/new.sh", &accept);
    assert_eq!(ran.finds("note:expectation_changed").json["findings"][0]["accepted"], "agreed");
    world.sh("git checkout -q main; echo 'test -s total.txt' > tests/exists.sh");
    world.commit();
    world.git("rebase -q main topic");
    world.check("", &accept).finds("note:expectation_changed");
    push("echo x > CLAUDE.md", &accept)
        .finds("flag:agent_instructions_changed note:expectation_changed");

    push("rm CLAUDE.md; echo true > tests/total.sh", &accept)
        .finds("flag:expectation_changed note:acceptance_unused");
}

#[test]
fn the_change_cannot_supply_an_acceptance() {
    let world = World::with_tap(190);
    let found = world.check(REWRITE, "").finds("flag:expectation_changed");
    let line = format!("{}=agreed", first_id(&found));
    world.write("../accepted", format!("# From the review.\n\n{line}\n"));
    world.check("", "--accept-from ../accepted").finds("note:expectation_changed");

    world.sh("cp ../accepted own; ln -s ../accepted link; ln -s .. up; ln -s project/own ../back");
    for file in ["own", "link", "up/accepted", "../back", "../project/own"] {
        let ran = world.check("", &format!("--accept-from {file}"));
        ran.failed("invalid_input").says("where a change could edit it");
    }
    let work = format!("rm link up; echo \"accept = ['{line}']\" >> countersign.toml");
    world.check(&work, "").finds("flag:expectation_changed flag:policy_changed");
}

#[test]
fn a_failing_test_cannot_be_accepted_and_bad_input_is_named() {
    let world = World::with_tap(190);
    let found = world.check(BREAK, "").finds("fail:test_failed");
    let id = first_id(&found);
    let ran = world.check("", &format!("--accept {id}=agreed"));
    ran.finds("fail:test_failed note:acceptance_unused").says("can never be accepted");

    for text in [id.to_owned(), format!("{id}="), format!("{id}=WHY")] {
        world.check("", &format!("--accept {text}")).failed("invalid_input").says("no reason");
    }
    world.write("../accepted", format!("\n{}=agreed\n", &id[..12]));
    world.check("", "--accept-from ../accepted").failed("invalid_input").matches_snapshot();
    world.check("", "--accept-from ../missing").failed("io");
}

#[test]
fn an_audited_check_records_who_accepted_what() {
    let world = World::with_tap(190);
    let supervisor = world.model("s", approves);
    let found = world.check(REWRITE, "");
    let ran = world.check("", &format!("--supervisor s --accept {}=agreed", first_id(&found)));
    let ran = ran.finds("note:expectation_changed").matches_snapshot();
    let accepted = &ran.json["accepted_flags"][0];
    assert_eq!([&accepted["by"], &accepted["why"]], ["person", "agreed"]);
    assert!(supervisor.packets("audit")[0].to_string().contains("accepted (agreed)"));
    assert_eq!(world.cs(&["validate"]).code, 0);
}
