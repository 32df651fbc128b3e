//! The steps that a bare model can take while it works, and the schema that offers them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::reply_schema::{Dialect, object, one_of};

/// One step of a bare model's work.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum WorkAction {
    Read { path: String, line: Option<usize> },
    Write { path: String, content: Option<String> },
    Replace { path: String, old: String, new: String },
    Delete { path: String },
    Test,
    Done { summary: Option<String> },
    Blocked { summary: Option<String> },
}

/// The optional actions that are worth offering. A small model that is offered more gets lost.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Offer {
    /// Some files were not shown.
    pub(super) read: bool,
    /// The model has seen a file that is too long to write again whole.
    pub(super) replace: bool,
    /// There are tests, and they do not run by themselves after each edit.
    pub(super) test: bool,
}

/// The schema of one [`WorkAction`]. Only a grammar can leave out what is not on `offer`.
pub(super) fn action_schema(dialect: Dialect, offer: Offer) -> Value {
    let type_of = |key: &str| if key == "line" { "integer" } else { "string" };
    if dialect == Dialect::Strict {
        let names = ["write", "replace", "read", "delete", "test", "done", "blocked"];
        let mut properties = vec![("action", one_of(names))];
        for key in ["why", "path", "line", "old", "new", "summary"] {
            properties.push((key, json!({"type": [type_of(key), "null"]})));
        }
        return object(properties);
    }
    let actions: &[(bool, &str, &[&str])] = &[
        (true, "write", &["why", "path"]),
        (offer.replace, "replace", &["why", "path", "old", "new"]),
        (offer.read, "read", &["path"]),
        (offer.replace, "read", &["path", "line"]),
        (true, "delete", &["why", "path"]),
        (offer.test, "test", &[]),
        (true, "done", &["summary"]),
        (true, "blocked", &["summary"]),
    ];
    let mut choices = Vec::new();
    for (_, name, keys) in actions.iter().filter(|(is_offered, ..)| *is_offered) {
        let mut properties = vec![("action", one_of([name]))];
        for &key in *keys {
            let is_prose = matches!(key, "why" | "summary");
            properties.push((
                key,
                if is_prose { dialect.text(240) } else { json!({"type": type_of(key)}) },
            ));
        }
        choices.push(object(properties));
    }
    json!({"anyOf": choices})
}
