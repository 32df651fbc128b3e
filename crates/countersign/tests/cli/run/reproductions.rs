//! The commands with which a supervisor shows the faults of a REVISE.

use serde_json::{Value, json};

use crate::support::*;

const NEEDS_TAX: &str = "grep -x 5 tax.cfg";

fn revise_with(commands: &[&str]) -> String {
    let finding = &revise("Add the tax.")["findings"][0];
    let findings =
        commands.iter().map(|command| merged(finding.clone(), json!({"reproduction": command})));
    say(json!({"verdict": "REVISE", "findings": Vec::from_iter(findings)}))
}

/// A supervisor that sends the first attempt back with this reproduction, however often it is asked.
fn objects_to_the_first_attempt(command: &str) -> impl FnMut(&Value) -> String + use<> {
    let objection = revise_with(&[command]);
    audits(move |packet| if packet["attempt"] == 1 { objection.clone() } else { approves(packet) })
}

fn is_asked_again(packet: &Value) -> bool {
    packet["unconfirmed_reproductions"] != json!([])
}

fn adds_the_tax_on_attempt(attempt: u32) -> impl FnMut(&Value) -> String {
    move |packet| {
        let tax = if packet["attempt"] == attempt { 5 } else { 4 };
        done(&format!("{FIX}; echo {tax} > tax.cfg; echo {} > attempt.txt", packet["attempt"]))
    }
}

#[test]
fn one_that_fails_is_a_gate_from_then_on() {
    let world = World::with_tap(189);
    let worker = world.model("w", adds_the_tax_on_attempt(3));
    let supervisor = world.model("s", objects_to_the_first_attempt(NEEDS_TAX));
    let ran = world.run(json!({})).passed();
    assert_eq!(ran.json["proof"]["fixed_reproductions"], 1);
    let audited =
        Vec::from_iter(supervisor.packets("audit").iter().map(|it| it["attempt"].clone()));
    assert_eq!(audited, [1, 3]);
    let packets = worker.packets("work");
    assert_eq!(packets[1]["reproductions"], json!([NEEDS_TAX]));
    assert!(packets[2]["revision"].to_string().contains("must exit 0"));
    world.line("validate").passed();
}

#[test]
fn one_that_shows_no_fault_is_put_back_to_the_auditor() {
    for command in ["true", "no-such-program", "echo 'SyntaxError: bad'; exit 1"] {
        let world = World::with_tap(189);
        let worker = world.model("w", works(FIX));
        let supervisor = world.model(
            "s",
            audits(
                move |it| if is_asked_again(it) { approves(it) } else { revise_with(&[command]) },
            ),
        );
        world.run(json!({})).passed();
        assert_eq!((worker.packets("work").len(), supervisor.packets("audit").len()), (1, 2));
    }
}

#[test]
fn an_auditor_that_insists_is_asked_only_twice_and_gets_no_gate() {
    let world = World::with_tap(189);
    let worker = world.model("w", varies(FIX));
    let supervisor = world.model("s", objects_to_the_first_attempt("true"));
    world.run(json!({})).passed();
    assert_eq!(supervisor.packets("audit").len(), 3);
    assert_eq!(worker.packets("work")[1]["reproductions"], json!([]));
}

#[test]
fn a_fault_that_was_shown_cannot_be_taken_back() {
    let world = World::with_tap(189);
    world.model("w", adds_the_tax_on_attempt(2));
    let audit = |packet: &Value| {
        if packet["attempt"] == 1 && !is_asked_again(packet) {
            revise_with(&["true", NEEDS_TAX])
        } else {
            approves(packet)
        }
    };
    world.model("s", audits(audit));
    assert_eq!(world.run(json!({})).passed().json["attempts"], 2);
}

#[test]
fn a_finding_with_no_command_outlasts_the_question_about_another() {
    let world = World::with_tap(189);
    let worker = world.model("w", varies(FIX));
    let audit = |packet: &Value| {
        if packet["attempt"] != 1 || is_asked_again(packet) {
            return approves(packet);
        }
        let plain = &revise("Explain the total.")["findings"][0];
        let mistaken =
            merged(plain.clone(), json!({"correction": "Add the tax.", "reproduction": "true"}));
        say(json!({"verdict": "REVISE", "findings": [plain, mistaken]}))
    };
    world.model("s", audits(audit));
    world.run(json!({})).passed();
    let revision = worker.packets("work")[1]["revision"].to_string();
    assert!(revision.contains("Explain the total.") && !revision.contains("Add the tax."));
}

#[test]
fn a_syntax_error_that_the_projects_own_code_raises_is_a_fault() {
    let world = World::with_tap(189);
    world.model("w", adds_the_tax_on_attempt(2));
    let command = format!("{NEEDS_TAX} || {{ echo 'check.sh:3: SyntaxError'; exit 1; }}");
    world.model("s", objects_to_the_first_attempt(&command));
    assert_eq!(world.run(json!({})).passed().json["proof"]["fixed_reproductions"], 1);
}

#[test]
fn that_of_a_teams_verifier_becomes_a_gate_too() {
    let world = World::for_a_team();
    world.model("w", team::repairs("echo 2 > a.txt"));
    world.model("s", |packet| {
        let is_verifier = team::objective(packet).contains("Fill the files");
        if is_verifier && packet["diff"].as_str().unwrap().contains("\n+1") {
            team::objects(json!({"reproduction": "grep -qx 2 a.txt"}))
        } else {
            approves(packet)
        }
    });
    let ran = world.team(json!({"steps": team::steps("a")})).passed();
    assert_eq!(ran.each("disagreements", "decision"), "upheld");
}

#[test]
fn it_runs_in_the_sandbox_and_leaves_nothing_in_the_work() {
    let world = World::with_tap(189);
    world.model("w", adds_the_tax_on_attempt(2));
    let command = format!("touch left.txt {}/escaped.txt; {NEEDS_TAX}", world.project.display());
    world.model("s", objects_to_the_first_attempt(&command));
    let ran = world.run(json!({})).passed();
    assert_eq!(ran.json["proof"]["fixed_reproductions"], 1);
    assert!(!world.git(&format!("ls-tree {}", ran.text("tree"))).contains("left.txt"));
    assert_eq!(world.git("status --short"), "");
}
