//! The requests and replies of a chat API, in a form that is the same for every vendor.

use serde_json::{Value, json};

use super::completion::Completion;
use crate::call::Attachment;

/// The temperature for a model that is set to 0 and has to sample all the same.
const SAMPLING_TEMPERATURE: f64 = 0.7;

/// How one vendor's API spells a request and a reply.
pub(crate) trait Protocol: Send + Sync {
    /// The address to which `request` is posted.
    fn url(&self, base_url: &str, request: &ChatRequest) -> String;

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("Authorization", format!("Bearer {key}"))))
    }

    /// Adds `request` to `body`, which has the fields that the user wants in every request.
    fn write_request(&self, request: &ChatRequest, body: &mut Value);

    /// Reads a JSON object that came by itself, and not as an event of a stream.
    fn read_reply(&self, body: &Value, completion: &mut Completion);

    /// Adds one event of a stream to `completion`.
    fn read_event(&self, event: &Value, completion: &mut Completion);

    /// The key of an entry that bounds the tokens of a reply, as a message names it.
    fn token_limit_key(&self) -> &'static str;

    /// The protocol in which the same server may offer a model that it does not offer in this one.
    fn alternative(&self) -> Option<&'static dyn Protocol> {
        None
    }
}

/// One request to a chat API.
pub(crate) struct ChatRequest<'a> {
    pub(crate) model: &'a str,
    pub(crate) messages: &'a [Message],
    pub(crate) format: &'a ReplyFormat,
    /// A seed with which a model that is set to temperature 0 is to sample all the same.
    pub(crate) seed: Option<u32>,
    /// The size of the context that the prompt was checked against.
    pub(crate) context_tokens: usize,
    pub(crate) is_streamed: bool,
    /// Whether later requests will start with these messages, so that the server should keep them.
    pub(crate) is_worth_caching: bool,
}

impl ChatRequest<'_> {
    /// Makes the model sample with the request's seed, if it has one and `options` set temperature 0.
    pub(crate) fn write_seed(&self, options: &mut Value) {
        if let Some(seed) = self.seed
            && options["temperature"].as_f64() == Some(0.0)
        {
            options["temperature"] = SAMPLING_TEMPERATURE.into();
            options["seed"] = seed.into();
        }
    }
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

impl EncodedPicture {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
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

    /// The speaker's name in most APIs.
    pub(crate) fn role(&self) -> &'static str {
        match self.speaker {
            Speaker::User => "user",
            Speaker::Model => "assistant",
        }
    }

    /// The message as a `role` and a `content`, which is the form that most APIs share. Beside
    /// pictures, each of which `write_picture` spells, the text is a part of the type `text_type`.
    pub(crate) fn to_role_and_content(
        &self,
        text_type: &str,
        write_picture: impl Fn(&EncodedPicture) -> Value,
    ) -> Value {
        if self.pictures.is_empty() {
            return json!({"role": self.role(), "content": self.text});
        }
        let mut content: Vec<Value> = self.pictures.iter().map(write_picture).collect();
        content.push(json!({"type": text_type, "text": self.text}));
        json!({"role": self.role(), "content": content})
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
