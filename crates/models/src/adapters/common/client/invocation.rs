//! The arguments and the input with which a client is started for one call.

use countersign_core::Result;
use countersign_sandbox::Sandbox;
use serde_json::json;

use super::home::ClientHome;
use super::settings::ClientSettings;
use crate::call::{Attachment, CallRequest, Receipt};
use crate::prompt::prompt;
use crate::reply_schema::Dialect;
use crate::vendor_tables::fill_args;

const ESCAPED_AT: &str =
    "In this message a backslash was put before each at sign. It is in none of the files.";

/// A client's command line, without the program, and what it is to read.
pub(super) struct Invocation {
    pub(super) args: Vec<String>,
    pub(super) stdin: String,
}

impl Invocation {
    /// Fills in the client's arguments, and writes the files that they name into `home`.
    pub(super) fn new(
        request: &CallRequest,
        sandbox: Sandbox,
        settings: &ClientSettings,
        home: &ClientHome,
        receipt: &mut Receipt,
    ) -> Result<Self> {
        let mut input = prompt(request.packet)?;
        if settings.expands_at && input.contains('@') {
            input = format!("{ESCAPED_AT}\n\n{}", input.replace('@', "\\@"));
        }
        let pictures = request.attachments(receipt);
        let mut picture_args = Vec::new();
        if settings.picture_args.iter().any(|arg| arg == "{file}") {
            picture_args = write_pictures(&pictures, settings, home)?;
        } else if !pictures.is_empty() {
            input = message_with_pictures(&input, &pictures);
            picture_args = settings.picture_args.clone();
        }

        let workdir = request.dirs.workdir_in_sandbox();
        let schema = request.packet.reply_schema(Dialect::Strict).to_string();
        let mut args = fill_args(
            &argument_templates(request, sandbox, settings, home),
            &[
                ("model", home.model().unwrap_or_default()),
                ("workdir", &workdir.to_string_lossy()),
                ("schema", &schema),
                ("config_file", &home.config_file().unwrap_or_default().to_string_lossy()),
                (
                    "mcp_file",
                    &home
                        .path()
                        .join(settings.mcp_file.clone().unwrap_or_default())
                        .to_string_lossy(),
                ),
                ("schema_file", &home.write("reply-schema.json", &schema)?.to_string_lossy()),
                ("prompt_file", &home.write("prompt.md", &input)?.to_string_lossy()),
            ],
        );
        if let Some(effort) = &request.model.adapter.effort {
            args.extend(settings.effort_args.iter().map(|arg| arg.replace("{effort}", effort)));
        }
        args.extend(picture_args);
        let reads_prompt_file = settings.args.iter().any(|arg| arg == "{prompt_file}");
        Ok(Self { args, stdin: if reads_prompt_file { String::new() } else { input } })
    }
}

/// The arguments for the call's model, role and sandbox, with their placeholders still in them.
fn argument_templates(
    request: &CallRequest,
    sandbox: Sandbox,
    settings: &ClientSettings,
    home: &ClientHome,
) -> Vec<String> {
    let (role_args, uncontained_args) = if request.is_work() {
        (&settings.work_args, &settings.uncontained_work_args)
    } else {
        (&settings.review_args, &settings.uncontained_review_args)
    };
    let mut args = settings.args.clone();
    if home.model().is_some() {
        args.extend_from_slice(&settings.model_args);
    }
    args.extend_from_slice(role_args);
    if home.mcp_servers().next().is_some() {
        args.extend_from_slice(&settings.mcp_file_args);
    }
    for name in home.mcp_servers() {
        args.extend(settings.mcp_args.iter().map(|arg| arg.replace("{name}", name)));
    }
    if sandbox == Sandbox::None {
        args.extend_from_slice(uncontained_args);
    } else {
        args.extend_from_slice(&settings.contained_args);
    }
    args.extend_from_slice(&request.model.adapter.args);
    args
}

/// Writes each picture to a file in `home`, and returns the arguments that name those files.
fn write_pictures(
    pictures: &[Attachment],
    settings: &ClientSettings,
    home: &ClientHome,
) -> Result<Vec<String>> {
    let mut args = Vec::new();
    for (number, picture) in (1..).zip(pictures) {
        let extension = picture.media_type.trim_start_matches("image/");
        let file = home.write(format!("picture-{number}.{extension}"), picture.bytes)?;
        args.extend(fill_args(&settings.picture_args, &[("file", &file.to_string_lossy())]));
    }
    Ok(args)
}

/// The prompt and its pictures as one JSON message, for a client that takes no picture files.
fn message_with_pictures(prompt: &str, pictures: &[Attachment]) -> String {
    let mut content = Vec::new();
    for picture in pictures {
        let source =
            json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64()});
        content.push(json!({"type": "image", "source": source}));
    }
    content.push(json!({"type": "text", "text": prompt}));
    format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}}))
}
