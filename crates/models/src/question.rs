//! The extension point for what a model can be asked, and the packet that carries a question.

use countersign_core::packet::Rules;
use countersign_core::purpose::Purpose;
use countersign_core::reply::extract;
use countersign_core::team::Handoff;
use countersign_core::visual::Picture;
use countersign_core::{FORMAT, Result, RunId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::reply_schema::Dialect;

/// Something to ask a model. The fields of the implementing struct become fields of the packet,
/// which a template knows as `p`.
pub trait Question: Serialize {
    /// The JSON object with which the model answers.
    type Reply: DeserializeOwned + PartialEq;

    /// The name of the question in packets and in records.
    const PURPOSE: Purpose;

    /// The key that tells the reply from other JSON in what the model writes.
    const REPLY_KEY: &'static str;

    /// The prompt, as a MiniJinja template.
    const PROMPT: &'static str;

    /// More templates that the prompt includes, each with its name.
    const PROMPT_PARTS: &'static [(&'static str, &'static str)] = &[];

    /// A JSON Schema that helps the model to answer in the shape of [`Self::Reply`].
    fn reply_schema(&self, dialect: Dialect) -> Value;

    /// What the model does with the project's files.
    fn access(&self) -> ProjectAccess {
        ProjectAccess::Read
    }

    /// The pictures that are attached to the question, in order.
    fn pictures(&self) -> &[Picture] {
        &[]
    }

    /// Finds the one reply in what a model wrote.
    fn parse_reply(text: &str) -> Result<Self::Reply> {
        extract(text, Self::REPLY_KEY)
    }
}

/// What a model does with the files in its copy.
#[derive(Debug, Clone)]
pub enum ProjectAccess {
    /// The model may read the files, if it has the tools to.
    Read,
    /// The model may read the files. One without tools is shown an overview.
    Overview(Rules),
    /// The model changes the files.
    Edit { rules: Rules, attempt: u32, is_revision: bool },
}

/// A question of any type, ready to be sent.
///
/// It serialises as the document that a `command` adapter reads and that a record stores. A run
/// hashes that document's fields to recognise a finished call, so they must keep their names.
#[derive(Debug, Clone, Serialize)]
pub struct Packet {
    v: u32,
    run: RunId,
    objective: String,
    #[serde(rename = "role")]
    purpose: Purpose,
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff: Option<Handoff>,
    /// Why the last reply was refused, when a model is asked once more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<String>,
    #[serde(skip)]
    presentation: Presentation,
}

/// What adapters need to know of a [`Question`] besides its fields.
#[derive(Debug, Clone)]
struct Presentation {
    reply_key: &'static str,
    prompt: &'static str,
    prompt_parts: &'static [(&'static str, &'static str)],
    strict_schema: Value,
    grammar_schema: Value,
    access: ProjectAccess,
    pictures: Vec<Picture>,
}

impl Packet {
    pub fn new<Q: Question>(run: &RunId, objective: impl Into<String>, question: &Q) -> Self {
        Self {
            v: FORMAT,
            run: run.clone(),
            objective: objective.into(),
            purpose: Q::PURPOSE,
            fields: json!(question),
            handoff: None,
            rejected: None,
            presentation: Presentation {
                reply_key: Q::REPLY_KEY,
                prompt: Q::PROMPT,
                prompt_parts: Q::PROMPT_PARTS,
                strict_schema: question.reply_schema(Dialect::Strict),
                grammar_schema: question.reply_schema(Dialect::Grammar),
                access: question.access(),
                pictures: question.pictures().to_vec(),
            },
        }
    }

    pub fn purpose(&self) -> Purpose {
        self.purpose.clone()
    }

    pub fn run(&self) -> &RunId {
        &self.run
    }

    pub(crate) fn objective(&self) -> &str {
        &self.objective
    }

    pub(crate) fn reply_key(&self) -> &'static str {
        self.presentation.reply_key
    }

    pub(crate) fn prompt_template(&self) -> &'static str {
        self.presentation.prompt
    }

    pub(crate) fn prompt_parts(&self) -> &'static [(&'static str, &'static str)] {
        self.presentation.prompt_parts
    }

    pub(crate) fn reply_schema(&self, dialect: Dialect) -> &Value {
        match dialect {
            Dialect::Strict => &self.presentation.strict_schema,
            Dialect::Grammar => &self.presentation.grammar_schema,
        }
    }

    pub(crate) fn access(&self) -> &ProjectAccess {
        &self.presentation.access
    }

    pub(crate) fn pictures(&self) -> &[Picture] {
        &self.presentation.pictures
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::prompt;

    #[derive(Serialize)]
    struct Riddle {
        text: &'static str,
        hint: Option<&'static str>,
    }

    impl Question for Riddle {
        type Reply = Value;
        const PURPOSE: Purpose = Purpose::new("riddle");
        const REPLY_KEY: &'static str = "guess";
        const PROMPT: &'static str = r#"{% include "greeting" %} {{ p.text }}"#;
        const PROMPT_PARTS: &'static [(&'static str, &'static str)] = &[("greeting", "Guess:")];

        fn reply_schema(&self, _: Dialect) -> Value {
            json!({})
        }
    }

    #[test]
    fn a_question_brings_its_own_fields_prompt_and_reply() {
        let run = "20260101-000000-000abcde".parse().unwrap();
        let mut packet = Packet::new(&run, "Play", &Riddle { text: "Why?", hint: None });
        packet.rejected = Some("wrong".into());
        assert_eq!(
            serde_json::to_string(&packet).unwrap(),
            format!(
                r#"{{"v":{FORMAT},"run":"{run}","objective":"Play","role":"riddle","text":"Why?","hint":null,"rejected":"wrong"}}"#
            )
        );
        assert_eq!(prompt(&packet).unwrap(), "Guess: Why?\n");
        assert_eq!(Riddle::parse_reply(r#"So: {"guess": 1}"#).unwrap(), json!({"guess": 1}));
    }
}
