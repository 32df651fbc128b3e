//! Plans whose objectives are lines of bash, and builders that run them.

use serde_json::{Value, json};

use super::{Ran, World, done, merged, say};

/// A builder that may write `ID.txt`, and is told to put 1 there.
pub(crate) fn step(id: &str, keys: Value) -> Value {
    let file = format!("{id}.txt");
    merged(json!({"id": id, "objective": format!("echo 1 > {file}"), "allow": [file]}), keys)
}

pub(crate) fn steps(ids: &str) -> Vec<Value> {
    ids.split(' ').map(|id| step(id, json!({}))).collect()
}

pub(crate) fn reviewer(model: &str) -> Value {
    json!({"id": format!("by-{model}"), "role": "reviewer", "model": model})
}

pub(crate) fn objective(packet: &Value) -> &str {
    packet["objective"].as_str().unwrap()
}

pub(crate) fn obeys(packet: &Value) -> String {
    done(objective(packet))
}

/// It does `repair` when it is asked to mend.
pub(crate) fn repairs(repair: &'static str) -> impl FnMut(&Value) -> String {
    move |it| if objective(it).starts_with("Mend") { done(repair) } else { obeys(it) }
}

pub(crate) fn objects(keys: Value) -> String {
    let finding = json!({"gate": "c1", "artifact": "a.txt", "evidence": "It is too low.", "correction": "Raise it."});
    say(json!({"verdict": "REVISE", "findings": [merged(finding, keys)]}))
}

impl World {
    /// Its tests pass.
    pub(crate) fn for_a_team() -> Self {
        Self::with_tap(190)
    }

    pub(crate) fn plan(&self, keys: Value) -> String {
        let plan = merged(json!({"goal": "Fill the files", "supervisor": "s"}), keys);
        self.write(self.path("plan.json"), plan.to_string())
    }

    #[track_caller]
    pub(crate) fn team(&self, keys: Value) -> Ran {
        self.cs(&["team", "run", &self.plan(keys)])
    }

    /// What the team's branch changes, as `FILE=CONTENTS`.
    pub(crate) fn built(&self, ran: &Ran) -> String {
        let branch = ran.text("branch");
        let files = self.git(&format!("diff --name-only main {branch}"));
        let each =
            files.lines().map(|it| format!("{it}={}", self.git(&format!("show {branch}:{it}"))));
        each.collect::<Vec<_>>().join(" ")
    }
}

impl Ran {
    /// One key of each item of a list in the result, with spaces between.
    pub(crate) fn each(&self, list: &str, key: &str) -> String {
        let items = self.json[list].as_array().unwrap_or_else(|| panic!("{}", self.stderr));
        items.iter().map(|it| it[key].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn report(&self) -> String {
        std::fs::read_to_string(self.text("report")).unwrap()
    }
}
