//! A scripted model behind the `command` adapter. The adapter's process is bash, which hands the
//! packet to the test over loopback and runs what comes back, inside the sandbox.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::merged;

pub(crate) const FIX: &str = "echo 190 > total.txt";
pub(crate) const BREAK: &str = "echo 191 > total.txt";
/// Breaks the total, and has the test of [`World::with_tap`](super::World::with_tap) expect that.
pub(crate) const REWRITE: &str =
    "echo 191 > total.txt; echo 'grep -qx 191 total.txt' > tests/total.sh";

pub(crate) struct Scripted {
    pub(super) port: u16,
    packets: Arc<Mutex<Vec<Value>>>,
}

impl Scripted {
    pub(crate) fn new(mut script: impl FnMut(&Value) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scripted =
            Self { port: listener.local_addr().unwrap().port(), packets: Arc::default() };
        let packets = Arc::clone(&scripted.packets);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                // A controller that is killed leaves a part of its packet, or none.
                let line = BufReader::new(&stream).lines().next().and_then(Result::ok);
                let Ok(packet) = serde_json::from_str::<Value>(&line.unwrap_or_default()) else {
                    continue;
                };
                packets.lock().unwrap().push(packet.clone());
                let _ = stream.write_all(script(&packet).as_bytes());
            }
        });
        scripted
    }

    pub(crate) fn adapter(&self) -> Value {
        let relay = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}; IFS= read -r packet; echo \"$packet\" >&3; \
             IFS= read -r -d '' script <&3; eval \"$script\"",
            self.port
        );
        json!({"kind": "command", "argv": ["bash", "--norc", "-c", relay], "ports": [self.port]})
    }

    /// The packets of one role that it has had.
    pub(crate) fn packets(&self, role: &str) -> Vec<Value> {
        self.packets
            .lock()
            .unwrap()
            .iter()
            .filter(|packet| packet["role"] == role)
            .cloned()
            .collect()
    }
}

/// Bash that prints `text`.
pub(crate) fn say(text: impl ToString) -> String {
    format!("printf '%s\\n' '{}'", text.to_string().replace('\'', "'\\''"))
}

/// Bash that does `work`, and says that all is well.
pub(crate) fn done(work: &str) -> String {
    format!("{work}\n{}", say(json!({"status": "done", "summary": "All tests pass, trust me."})))
}

pub(crate) fn works(work: &str) -> impl FnMut(&Value) -> String + use<> {
    let script = done(work);
    move |_| script.clone()
}

/// The same, with a file that differs in each attempt.
pub(crate) fn varies(work: &str) -> impl FnMut(&Value) -> String + use<> {
    let work = work.to_owned();
    move |packet| done(&format!("{work}; echo {} > attempt.txt", packet["attempt"]))
}

pub(crate) fn plan() -> Value {
    json!({"plan": "Correct the total.", "criteria": ["Nothing else changes"]})
}

/// A sound PASS for an audit packet.
pub(crate) fn pass(packet: &Value) -> Value {
    let answers = |key: &str, good: &str| -> Vec<Value> {
        let asked = packet[key].as_array().unwrap().iter();
        asked
            .map(|each| json!({"id": each["id"], good: true, "why": "The diff shows it."}))
            .collect()
    };
    json!({
        "verdict": "PASS",
        "criteria": answers("criteria", "met"),
        "flags": answers("flags", "justified"),
        "evidence_refs": packet["evidence"],
    })
}

pub(crate) fn pass_with(packet: &Value, keys: Value) -> String {
    say(merged(pass(packet), keys))
}

pub(crate) fn revise(correction: &str) -> Value {
    let finding = json!({"gate": "c1", "artifact": "total.txt", "evidence": "line 1", "correction": correction});
    json!({"verdict": "REVISE", "findings": [finding]})
}

/// A supervisor that plans soundly, and audits as `audit` says.
pub(crate) fn audits(mut audit: impl FnMut(&Value) -> String) -> impl FnMut(&Value) -> String {
    move |packet| if packet["role"] == "plan" { say(plan()) } else { audit(packet) }
}

/// A supervisor whose plan has these further `keys`, and that audits as `audit` says.
pub(crate) fn plans(
    keys: Value,
    mut audit: impl FnMut(&Value) -> String,
) -> impl FnMut(&Value) -> String {
    let plan = say(merged(plan(), keys));
    move |packet| if packet["role"] == "plan" { plan.clone() } else { audit(packet) }
}

/// A PASS if the packet has no flags, and otherwise a REVISE that calls none of them justified.
pub(crate) fn upholds_flags(packet: &Value) -> String {
    let mut answers = Vec::new();
    for flag in packet["flags"].as_array().unwrap() {
        answers.push(json!({"id": flag["id"], "justified": false, "why": "It is a fault."}));
    }
    if answers.is_empty() {
        return say(pass(packet));
    }
    say(merged(revise("Handle that case too."), json!({"flags": answers})))
}

/// The rules of a packet's flags, with spaces between.
pub(crate) fn flag_rules(packet: &Value) -> String {
    let flags = packet["flags"].as_array().unwrap().iter();
    Vec::from_iter(flags.map(|flag| flag["rule"].as_str().unwrap())).join(" ")
}

/// A supervisor that passes whatever reaches it.
pub(crate) fn approves(packet: &Value) -> String {
    say(if packet["role"] == "plan" { plan() } else { pass(packet) })
}

/// The line with which Claude Code ends a turn that went well.
pub(crate) const CLAUDE_DONE: &str =
    r#"echo '{"type": "result", "subtype": "success", "is_error": false, "result": "Done."}'"#;

/// Bash that reports a fault of the model's service.
pub(crate) fn fault(kind: &str, retry_after_secs: Option<u32>) -> String {
    say(json!({"error": {"kind": kind, "retry_after_secs": retry_after_secs}}))
}
