//! Documents to review, and scripted reviewers.

use serde_json::{Value, json};

use super::{Ran, Scripted, World, merged, say};

pub(crate) const ROUTINE: &str = "---\ntype: fix\norigin: docs/brainstorms/totals.md\n---\n\
    # Totals\n\n## Steps\n\nThere are three steps.\n\n1. Round once.\n2. Cache it for ever.\n";

/// It calls for the security and the adversarial lens, and not for the product lens.
pub(crate) fn risky() -> String {
    format!("{ROUTINE}\nThe login keeps its passwords.\n")
}

pub(crate) fn finding(keys: Value) -> Value {
    let finding = json!({
        "title": "Wrong count", "severity": "P2", "section": "Steps", "finding_type": "error",
        "why_it_matters": "Two are listed.", "autofix_class": "safe_auto", "confidence": 100,
        "evidence": ["three steps"], "suggested_fix": "Say two.",
        "edit": {"old": "three steps", "new": "two steps"},
    });
    merged(finding, keys)
}

/// A finding on the cache, whose fix needs a confirmation.
pub(crate) fn stale() -> Value {
    finding(json!({
        "title": "Stale totals", "severity": "P1", "autofix_class": "gated_auto", "confidence": 75,
        "evidence": ["Cache it for ever"], "edit": {"old": "for ever", "new": "for a day"},
    }))
}

/// Answers as the model `served`, with `findings` for one lens and none for the others.
pub(crate) fn reads(
    served: &str,
    lens: &str,
    findings: Value,
) -> impl FnMut(&Value) -> String + use<> {
    let (served, lens) = (served.to_owned(), lens.to_owned());
    move |packet| match packet["role"].as_str() {
        Some("lens") if packet["lens"] == lens => {
            say(json!({"reviewer": "me", "findings": findings, "served_model": served}))
        }
        Some("lens") => say(json!({"findings": [], "served_model": served})),
        _ => say(json!({"remedies": []})),
    }
}

pub(crate) fn quiet() -> impl FnMut(&Value) -> String + use<> {
    reads("", "", json!([]))
}

impl World {
    pub(crate) fn with_plan(text: &str) -> Self {
        let world = Self::new();
        world.write("docs/plan.md", text);
        world
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    /// Reviews the plan with the lead `lead`, and more options.
    #[track_caller]
    pub(crate) fn review(&self, options: &str) -> Ran {
        self.line(&format!("review docs/plan.md --lead lead {options}"))
    }

    /// Runs the binary on a terminal, with `typed` as its input, and gives what the screen shows.
    pub(crate) fn on_terminal(&self, line: &str, typed: &str) -> String {
        let binary = env!("CARGO_BIN_EXE_countersign");
        self.sh(&format!("echo {typed} | script -qec '{binary} {line}' /dev/null"))
    }
}

impl Scripted {
    /// The lenses that it was asked for, sorted.
    pub(crate) fn lenses(&self) -> String {
        let mut lenses: Vec<_> =
            self.packets("lens").iter().map(|it| it["lens"].as_str().unwrap().to_owned()).collect();
        lenses.sort();
        lenses.join(" ")
    }

    pub(crate) fn lens(&self, lens: &str) -> Value {
        self.packets("lens").into_iter().find(|packet| packet["lens"] == lens).unwrap()
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn complete(self) -> Self {
        self.is(0, "COMPLETE")
    }

    #[track_caller]
    pub(crate) fn without_peer(self, why: &str) -> Self {
        assert_eq!((&self.json["peer_jobs"], self.peer_states()), (&json!([]), String::new()));
        self.complete().says("cross-model pass: not run").says(why)
    }

    /// Each peer job in Coverage, as `LENS:STATE`.
    pub(crate) fn peer_states(&self) -> String {
        let peers =
            self.json["coverage"].as_array().unwrap().iter().filter(|it| it["peer"] == true);
        peers
            .map(|it| format!("{}:{}", it["lens"], it["state"]).replace('"', ""))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Each finding, as `CONFIDENCE CLASS ROUTE`.
    pub(crate) fn routes(&self) -> String {
        let all = self.json["findings"].as_array().unwrap().iter();
        let all =
            all.map(|it| format!("{} {} {}", it["confidence"], it["autofix_class"], it["route"]));
        all.collect::<Vec<_>>().join("; ").replace('"', "")
    }
}
