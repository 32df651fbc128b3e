//! The adapters for vendors' agent clients.

mod account;
mod dialects;
mod events;
mod home;
mod login;
mod refresh;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use countersign_core::Result;
use countersign_core::registry::Adapter;
use countersign_core::text::excerpt;
use countersign_sandbox::{Host, Policy, Sandbox, Secrets};
use serde_json::json;

pub(crate) use self::account::Account;
use self::events::Stream;
use self::home::Home;
pub use self::home::return_logins;
use crate::caller::{Caller, failed, in_time};
use crate::command::marker;
use crate::job::{CallRequest, Receipt};
use crate::schema::{Dialect, reply_schema};
use crate::vendors::{Client, fill};

const ESCAPED_AT: &str =
    "In this message a backslash was put before each at sign. It is in none of the files.";

pub(crate) fn secrets(caller: &Caller, adapter: &Adapter) -> Secrets {
    let account = caller
        .vendors
        .client(adapter.kind)
        .and_then(|client| Account::of(caller, client, adapter).ok());
    account.map(|account| account.secrets).unwrap_or_default()
}

/// A client that is installed inside its own hidden folder needs the files beside it.
pub(crate) fn installation(host: &Host, program: &Path, client: &Client) -> Option<PathBuf> {
    let folder = program.canonicalize().ok()?.parent()?.to_owned();
    let holds_login = folder.join(client.login_file.file_name()?).exists();
    let is_needed = host.hides(&folder) || !host.is_in_home(&folder);
    (is_needed && !holds_login && !host.is_general_folder(&folder)).then_some(folder)
}

pub(crate) fn call(caller: &Caller, job: &CallRequest, notes: &mut Receipt) -> Result<String> {
    let (adapter, place) = (&job.model.adapter, job.place);
    let client =
        caller.vendors.client(adapter.kind).ok_or_else(|| failed("it is no client".into()))?;
    let name = adapter.program.as_ref().unwrap_or(&client.program);
    let program = caller.host.find(name, Path::new("/"))?;
    let mut account = Account::of(caller, client, adapter)?;
    if !job.pictures.is_empty() {
        account.expect_pictures(client);
    }
    let key_files = account.key_files.clone();
    let home = Home::prepare(&place.homes, client, account, job.is_work())?;
    let (role_args, uncontained_args) = match job.is_work() {
        true => (&client.work_args, &client.uncontained_work_args),
        false => (&client.review_args, &client.uncontained_review_args),
    };
    let sandbox_args =
        if caller.sandbox == Sandbox::None { uncontained_args } else { &client.contained_args };
    let model_args = home.model().into_iter().flat_map(|_| &client.model_args);
    let effort = adapter.effort.as_deref();
    let effort_args = effort.into_iter().flat_map(|effort| {
        client.effort_args.iter().map(move |arg| arg.replace("{effort}", effort))
    });
    let (input, picture_args) = input(job, client, &home, notes)?;
    let schema = reply_schema(job.packet, Dialect::Strict).to_string();
    let workdir = place
        .policy
        .stage
        .as_ref()
        .map_or(place.workdir.clone(), |stage| stage.seen(&place.workdir));
    let mut args = fill(
        client
            .args
            .iter()
            .chain(model_args)
            .chain(role_args)
            .chain(sandbox_args)
            .chain(&adapter.args),
        &[
            ("model", home.model().unwrap_or_default()),
            ("workdir", &workdir.to_string_lossy()),
            ("schema", &schema),
            ("schema_file", &home.write("reply-schema.json", &schema)?.to_string_lossy()),
            ("prompt_file", &home.write("prompt.md", &input)?.to_string_lossy()),
        ],
    );
    args.extend(effort_args.chain(picture_args));
    let policy = Policy {
        read: installation(caller.host, &program, client).into_iter().chain(key_files).collect(),
        write: vec![home.path().to_owned()],
        ..Policy::default()
    };
    let stream = Arc::new(Mutex::new(Stream::new(
        adapter.kind,
        marker(job.packet),
        caller.limits.reply_bytes,
    )));
    let (fed, report) = (Arc::clone(&stream), job.reporter(notes));
    let output = (caller.process(job, &program, policy)?)
        .args(&args)
        .envs(client.env.iter().chain(client.review_env.iter().filter(|_| !job.is_work())))
        .envs(place.variables.iter().cloned())
        .envs(home.variables())
        .input(if client.args.iter().any(|arg| arg == "{prompt_file}") {
            String::new()
        } else {
            input
        })
        .until(move |piece| {
            let mut stream = fed.lock().unwrap_or_else(PoisonError::into_inner);
            let grace = stream.feed(piece);
            stream.activity.take().iter().for_each(|text| report(text));
            grace
        })
        .run()?;
    notes.secrets.extend(&home.close()?);
    notes.log("command", &format!("{name} {}", args.join(" ")));
    notes.log_output(&output);
    let result = stream.lock().unwrap_or_else(PoisonError::into_inner).finish(&output, notes);
    in_time(&output)?;
    // These clients exit 0 on some failures, so only their last event counts.
    result.unwrap_or_else(|| {
        let said = excerpt(&format!("{}\n{}", output.stdout.text(), output.stderr.text()), 1200);
        Err(failed(format!("{name} {} without finishing its turn: {said}", output.ending)))
    })
}

/// The prompt as the client takes it, and the arguments that its pictures need.
fn input(
    job: &CallRequest,
    client: &Client,
    home: &Home,
    notes: &mut Receipt,
) -> Result<(String, Vec<String>)> {
    let (mut prompt, pictures) = (crate::prompt(job.packet)?, job.attachments(notes));
    if client.expands_at && prompt.contains('@') {
        prompt = format!("{ESCAPED_AT}\n\n{}", prompt.replace('@', "\\@"));
    }

    if pictures.is_empty() {
        return Ok((prompt, Vec::new()));
    } else if !client.picture_args.iter().any(|arg| arg == "{file}") {
        let blocks = pictures.iter().map(|picture| {
            let source = json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64()});
            json!({"type": "image", "source": source})
        });
        let content: Vec<_> = blocks.chain([json!({"type": "text", "text": prompt})]).collect();
        let message = json!({"type": "user", "message": {"role": "user", "content": content}});
        return Ok((format!("{message}\n"), client.picture_args.clone()));
    }
    let mut args = Vec::new();
    for (number, picture) in (1..).zip(pictures) {
        let name = format!("picture-{number}.{}", picture.media_type.trim_start_matches("image/"));
        args.extend(fill(
            &client.picture_args,
            &[("file", &home.write(name, picture.bytes)?.to_string_lossy())],
        ));
    }
    Ok((prompt, args))
}
