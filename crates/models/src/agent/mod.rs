//! The adapters for agent clients: Claude Code and Codex.

mod events;
mod home;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use countersign_core::text::excerpt;
use countersign_core::{IoContext, Result};
use countersign_sandbox::{Policy, Sandbox};
use serde_json::json;

use self::events::Stream;
use self::home::Home;
pub(crate) use self::home::destination;
use crate::caller::{Caller, Job, Notes, failed, in_time};
use crate::schema::{Dialect, reply_schema};
use crate::vendors::{Client, fill};

pub(crate) fn call(caller: &Caller, job: &Job, notes: &mut Notes) -> Result<String> {
    let adapter = &job.model.adapter;
    let client =
        caller.vendors.client(adapter.kind).ok_or_else(|| failed("it is no client".into()))?;
    let name = adapter.program.as_ref().unwrap_or(&client.program);
    let program = caller.host.find(name, Path::new("/"))?;
    let home = Home::prepare(caller, job, client, notes)?;

    let schema = reply_schema(job.packet, Dialect::Strict).to_string();
    let schema_file = home.path().join("reply-schema.json");
    std::fs::write(&schema_file, &schema).at("write", &schema_file)?;
    let (role_args, uncontained_args) = match job.is_work() {
        true => (&client.work_args, &client.uncontained_work_args),
        false => (&client.review_args, &client.uncontained_review_args),
    };
    let sandbox_args =
        if caller.sandbox == Sandbox::None { uncontained_args } else { &client.contained_args };
    let model_args = adapter.model.iter().flat_map(|_| &client.model_args);
    let mut args = fill(
        client
            .args
            .iter()
            .chain(model_args)
            .chain(role_args)
            .chain(sandbox_args)
            .chain(&adapter.args),
        &[
            ("model", adapter.model.as_deref().unwrap_or_default()),
            ("schema", &schema),
            ("schema_file", &schema_file.to_string_lossy()),
        ],
    );

    let input = input(job, client, home.path(), &mut args, notes)?;

    // A client that is installed inside its own hidden folder needs the files beside it.
    let installation = program.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned()));
    let installation = installation.filter(|folder| !folder.join(&client.login_file).exists());
    let policy = Policy {
        read: Vec::from_iter(installation),
        write: vec![home.path().to_owned()],
        ..Policy::default()
    };
    let stream = Arc::new(Mutex::new(Stream::new(adapter.kind, caller.limits.reply_bytes)));
    let fed = Arc::clone(&stream);
    let output = (caller.process(job, &program, policy, notes)?)
        .args(&args)
        .envs(&client.env)
        .envs(job.place.imports.iter().cloned())
        .envs(home.variables())
        .input(input)
        .until(move |piece| fed.lock().unwrap_or_else(PoisonError::into_inner).feed(piece))
        .run()?;
    home.return_login()?;

    notes.log("command", &format!("{name} {}", args.join(" ")));
    notes.log_output(&output);
    let result = stream.lock().unwrap_or_else(PoisonError::into_inner).finish(notes);
    in_time(&output)?;
    // These clients exit 0 on some failures, so only their last event counts.
    result.unwrap_or_else(|| {
        let said = excerpt(&format!("{}\n{}", output.stdout.text(), output.stderr.text()), 1200);
        Err(failed(format!("{name} {} without finishing its turn: {said}", output.ending)))
    })
}

/// What goes to the client's stdin. Pictures go with it, or as files in `home` that `args` name.
fn input(
    job: &Job,
    client: &Client,
    home: &Path,
    args: &mut Vec<String>,
    notes: &mut Notes,
) -> Result<String> {
    let (prompt, pictures) = (crate::prompt(job.packet)?, job.attachments(notes));
    if pictures.is_empty() || client.picture_args.iter().any(|arg| arg == "{file}") {
        for (number, picture) in (1..).zip(pictures) {
            let file = home.join(format!(
                "picture-{number}.{}",
                picture.media_type.trim_start_matches("image/")
            ));
            std::fs::write(&file, picture.bytes).at("write", &file)?;
            args.extend(fill(&client.picture_args, &[("file", &file.to_string_lossy())]));
        }
        return Ok(prompt);
    }
    args.extend(client.picture_args.iter().cloned());
    let blocks = pictures.iter().map(|picture| {
        let source =
            json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64()});
        json!({"type": "image", "source": source})
    });
    let content: Vec<_> = blocks.chain([json!({"type": "text", "text": prompt})]).collect();
    Ok(format!("{}\n", json!({"type": "user", "message": {"role": "user", "content": content}})))
}
