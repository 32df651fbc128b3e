//! The requests and replies of a chat API, in a form that is the same for every vendor.

use countersign_core::Result;
use countersign_core::reply::unreadable;
use serde_json::{Value, json};

use crate::call::Attachment;

/// How one vendor's API spells a request and a reply.
pub(crate) trait Protocol: Send + Sync {
    /// The address to which requests for `model` are posted.
    fn url(&self, base_url: &str, model: &str) -> String;

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;

    /// Adds `request` to `body`, which has the fields that the user wants in every request.
    fn write_request(&self, request: &ChatRequest, body: &mut Value);

    /// Reads the body of a response. One that holds no reply gives an empty completion.
    fn read_completion(&self, body: &Value) -> Completion;
}

/// One request to a chat API.
pub(crate) struct ChatRequest<'a> {
    pub(crate) model: &'a str,
    pub(crate) messages: &'a [Message],
    pub(crate) format: &'a ReplyFormat,
    /// A seed with which a model that is set to temperature 0 is to sample all the same.
    pub(crate) seed: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Speaker {
    User,
    Model,
}

/// One message of a conversation.
pub(crate) struct Message {
    pub(crate) speaker: Speaker,
    pub(crate) text: String,
    pub(crate) pictures: Vec<EncodedPicture>,
}

pub(crate) struct EncodedPicture {
    pub(crate) media_type: String,
    pub(crate) base64: String,
}

impl Message {
    pub(super) fn user(text: String) -> Self {
        Self { speaker: Speaker::User, text, pictures: Vec::new() }
    }

    pub(super) fn model(text: String) -> Self {
        Self { speaker: Speaker::Model, text, pictures: Vec::new() }
    }

    pub(super) fn with_pictures(mut self, pictures: &[Attachment]) -> Self {
        for picture in pictures {
            let media_type = picture.media_type.to_owned();
            self.pictures.push(EncodedPicture { media_type, base64: picture.base64() });
        }
        self
    }

    /// The message as a `role` and a `content`, which is the form that most APIs share.
    /// `write_picture` spells one picture.
    pub(crate) fn to_role_and_content(
        &self,
        write_picture: impl Fn(&EncodedPicture) -> Value,
    ) -> Value {
        let role = match self.speaker {
            Speaker::User => "user",
            Speaker::Model => "assistant",
        };
        if self.pictures.is_empty() {
            return json!({"role": role, "content": self.text});
        }
        let mut content: Vec<Value> = self.pictures.iter().map(write_picture).collect();
        content.push(json!({"type": "text", "text": self.text}));
        json!({"role": role, "content": content})
    }
}

/// What the server is asked to hold a reply to.
pub(crate) enum ReplyFormat {
    /// A JSON Schema.
    Json(Value),
    /// A grammar in llama.cpp's notation, for a server whose dialect is `Grammar`.
    Grammar(String),
    Free,
}

/// A model's reply to one request.
pub(crate) struct Completion {
    pub(crate) text: Option<String>,
    /// Why the model was stopped before its end, if it was.
    pub(crate) cut_off: Option<String>,
    pub(crate) served_model: String,
    pub(crate) input_tokens: Option<u64>,
    pub(crate) output_tokens: Option<u64>,
}

impl Completion {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_none() && self.cut_off.is_none()
    }

    /// The text, unless the model was stopped before its end.
    pub(super) fn whole_text(&self) -> Result<String> {
        match &self.cut_off {
            Some(why) => Err(unreadable(format!("the reply was cut off (finish_reason: {why})"))),
            None => Ok(self.text.clone().unwrap_or_default()),
        }
    }
}

/// `base_url` with the path `version` at its end, unless the user has given a version already.
pub(crate) fn with_version(base_url: &str, version: &str) -> String {
    let base_url = base_url.trim_end_matches('/');
    let has_version = base_url.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
    if has_version { base_url.to_owned() } else { format!("{base_url}/{version}") }
}

/// The object under `key` in `body`, which keeps the fields that the user has put there.
pub(crate) fn object_at<'a>(body: &'a mut Value, key: &str) -> &'a mut Value {
    if !body[key].is_object() {
        body[key] = json!({});
    }
    &mut body[key]
}
