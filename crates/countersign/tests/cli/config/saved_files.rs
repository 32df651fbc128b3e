//! Each kind of input file, as editors and people really save it, in a folder with an odd name.

use serde_json::{Value, json};

use crate::support::review::{ROUTINE, reads, stale};
use crate::support::*;

fn spellings(text: &str) -> [(&'static str, Vec<u8>); 5] {
    let windows = format!("\u{feff}{text}").replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    [
        ("clean", text.into()),
        ("BOM and CRLF", windows.clone().into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("trailing blanks", format!("{}\n\n", text.replace('\n', " \n")).into()),
    ]
}

fn world() -> World {
    let mut world = World::new();
    world.sh("mv $PWD '../my café (2)'");
    world.project = world.path("my café (2)");
    world
}

/// `read` gives what the binary has made of the file, which must be `expected` in each spelling.
#[track_caller]
fn check(world: &World, (file, text): (&str, &str), read: impl Fn() -> Value, expected: Value) {
    for (spelling, bytes) in spellings(text) {
        world.write(file, bytes);
        assert_eq!(read(), expected, "{file}, {spelling}");
    }
}

fn first_event(ran: &Ran) -> Value {
    let ledger = std::fs::read_to_string(ran.dir().join("ledger.jsonl")).unwrap();
    serde_json::from_str::<Value>(ledger.lines().next().unwrap()).unwrap()["event"].take()
}

#[test]
fn a_task_a_policy_and_a_registry() {
    let world = world();
    let init = |option: &str, file: &str| {
        first_event(&world.cs(&["init", "Fix", "--supervisor", "manual", option, file]))
    };
    let text = "criteria = [\"Café\"]\ntest = \"sh check.sh\"\n";
    let criteria = |option, file| move || init(option, file)["task"]["criteria"].take();
    check(&world, ("my task.toml", text), criteria("--task", "my task.toml"), json!(["Café"]));
    check(&world, ("countersign.toml", text), criteria("--test", "true"), json!(["Café"]));
    let registry = "{\"models\": [\n{\"id\": \"Zoë\", \"adapter\": {\"kind\": \"manual\"}}\n]}\n";
    let id = || init("--registry", "a b.json")["registry"]["models"][0]["id"].take();
    check(&world, ("a b.json", registry), id, json!("Zoë"));

    for (text, cause) in [
        ("objective =\u{a0}\"Fix\"", "no-break space"),
        ("objective = “Fix”", "curly quotation marks"),
        ("```json\n{}\n```", "code fence"),
        ("{\n// Mine\n}", "no comments"),
    ] {
        world.write("task", text);
        world.line("init --task task").failed("invalid_input").says(cause);
    }
}

#[test]
fn a_manifest_with_any_spelling_of_a_time() {
    let world = world();
    let manifest =
        |time| format!("[[jobs]]\nname = \"j\"\ncommand = \"echo é\"\ntimeout = {time}\n");
    let timeout = || first_event(&world.line("batch run m.toml"))["jobs"][0]["timeout_secs"].take();
    check(&world, ("m.toml", &manifest("5400")), timeout, json!(5400));
    for time in ["'90m'", "' 1h 30m '", "'1.5h'", "'90 minutes'", "'PT1H30M'", "'01:30:00'"] {
        world.write("m.toml", manifest(time));
        assert_eq!(timeout(), 5400, "{time}");
    }
    for time in ["'1:30'", "'1 month'", "-1"] {
        world.write("m.toml", manifest(time));
        world.line("batch run m.toml").failed("invalid_input").matches_snapshot();
    }
}

#[test]
fn a_backlog() {
    let world = world();
    world.write("countersign.toml", "[loop]\noracle = 'true'\nallow_edit = ['a']");
    let text =
        "- [ ] B1 Café. ~1,200 lines.\n- [ ] B2 After B1. ~1 line\n- [ ] B3 Tidy. ~9 lines\n";
    let pasted = ("pasted", text.replace("] B1", "]\u{a0}B1").into());
    for (spelling, bytes) in spellings(text).into_iter().chain([pasted]) {
        world.write("BACKLOG.md", bytes);
        world.commit();
        world.line("loop oversee");
        let ran = world.line("loop preflight");
        match spelling {
            "UTF-16LE" | "UTF-16BE" => drop(ran.matches_snapshot()),
            "pasted" => drop(ran.matches_snapshot()),
            _ => assert_eq!(ran.json["slice_id"], "B3", "{spelling}"),
        }
    }
}

#[test]
fn a_document_and_a_claims_file() {
    let world = world();
    world.model("lead", reads("", "coherence", json!([stale()])));
    let reviewed = || {
        let ran = world.cs(&["review", "my plan.md", "--lead", "lead"]).complete();
        json!([ran.json["document_type"], ran.routes(), ran.json["findings"][0]["line"]])
    };
    check(&world, ("my plan.md", ROUTINE), reviewed, json!(["plan", "75 gated_auto confirm", 12]));

    world.write("my source.txt", "Café visits rose by 14%.");
    let task = world.task(json!({"profile": "research", "sources": ["*.txt"], "test": "true"}));
    world.line(&format!("run --task {task} --worker manual:a --supervisor manual:b"));
    world.write("brief.md", "Café visits rose by 14%.");
    let claim = json!({"claim": "Café visits rose", "source": "my source.txt", "quotation": "Café visits rose"});
    let claims = format!("{:#}\n", json!({"claims": [claim]}));
    let verified = || world.line("verify").json["status"].take();
    check(&world, ("claims.json", &claims), verified, json!("PENDING_SUPERVISOR"));
}
