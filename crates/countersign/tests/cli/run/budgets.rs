//! A run stops when its money, tokens, time or revisions are used up.

use serde_json::json;

use crate::support::*;

#[test]
fn a_budget_stops_the_run_until_it_is_raised() {
    for (budget, raised) in
        [(json!({"cost_usd": 0.4}), "--max-cost 1"), (json!({"tokens": 1000}), "--max-tokens 2000")]
    {
        let world = World::new();
        let reply = say(
            json!({"status": "done", "usage": {"input_tokens": 900, "output_tokens": 100, "cost_usd": 0.5}}),
        );
        let worker = world.model("w", move |_| format!("{FIX}; {reply}"));
        let supervisor = world.model("s", approves);
        let ran =
            world.run(json!({"budget": budget})).blocked("budget_exceeded").matches_snapshot();
        assert_eq!(
            (&ran.json["usage"]["cost_usd"], &ran.json["spent"]["cost_usd"]),
            (&json!(null), &json!(0.5))
        );
        world.line("resume").blocked("budget_exceeded");
        assert!(supervisor.packets("audit").is_empty());
        world.line(&format!("resume {raised}")).passed();
        assert_eq!(worker.packets("work").len(), 1);
    }
}

#[test]
fn a_budget_of_time_ends_a_call() {
    let world = World::new();
    world.write("../state/config.toml", "budget.secs = 2");
    let _models = (world.model("w", |_| "exec sleep 600".into()), world.model("s", approves));
    world.run(json!({})).blocked("budget_exceeded").says("--max-time");
    world.line("run Fix --max-time soon").failed("usage").matches_snapshot();
}

#[test]
fn a_tree_that_was_turned_down_is_never_audited_again_and_the_worker_is_soon_excluded() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let mut first = Some(say(revise("Explain it in note.txt.")));
    let supervisor =
        world.model("s", audits(move |packet| first.take().unwrap_or_else(|| approves(packet))));
    let ran = world.run(json!({"max_worker_retries": 9})).blocked("no_worker").matches_snapshot();
    assert_eq!(
        (ran.failed_gates(), supervisor.packets("audit").len()),
        (vec!["progress".into()], 1)
    );
    assert!(worker.packets("work")[2]["revision"].to_string().contains("note.txt"));
}

#[test]
fn a_reviewer_that_finds_something_new_in_every_round_is_stopped_at_the_cap() {
    let world = World::new();
    world.model("w", varies(FIX));
    world.model("s", audits(|packet| say(revise(&format!("Mend point {}.", packet["attempt"])))));
    let ran = world.run(json!({})).blocked("no_worker");
    assert_eq!(
        (&ran.json["attempts"], &ran.json["findings"][0]["correction"]),
        (&json!(3), &json!("Mend point 3."))
    );
}
