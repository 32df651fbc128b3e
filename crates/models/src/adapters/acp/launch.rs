//! Starts the agent for one call, and makes the call's reply and receipt of how its turn went.

use std::io::{Read, Seek};
use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{ContentBlock, ImageContent, TextContent};
use countersign_core::{IoContext, Result};
use countersign_sandbox::{Policy, Process};

use super::known_client::{KnownClient, KnownClientSettings, SessionExport};
use super::session::SessionPlan;
use super::turn::{SharedTurn, Turn, TurnRules};
use super::watchdog::watch;
use crate::adapter_context::{AdapterContext, argv};
use crate::adapters::common::client::setup::ClientSetup;
use crate::adapters::common::user_program;
use crate::call::{CallRequest, Receipt};
use crate::errors::adapter_failed;
use crate::prompt::prompt;
use crate::vendor_tables::fill_args;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_EXPORT_BYTES: u64 = 64 << 20;

/// One call to an agent, before it is made.
pub(super) struct Launch<'a> {
    context: &'a AdapterContext<'a>,
    request: &'a CallRequest<'a>,
    client: Option<(&'a KnownClient, &'a ClientSetup<'a>)>,
    argv: Vec<String>,
    /// The model that is still to be chosen in the session, as `argv` does not name it.
    model_to_choose: Option<String>,
}

impl<'a> Launch<'a> {
    /// Works out the command line. A known `client` comes with its home folder.
    pub(super) fn new(
        context: &'a AdapterContext<'a>,
        request: &'a CallRequest<'a>,
        client: Option<(&'a KnownClient, &'a ClientSetup<'a>)>,
    ) -> Result<Self> {
        let config = &request.model.adapter;
        let mut words = argv(config)?;
        let mut model = config.model.clone();
        let mut names_model = words.iter().any(|word| word == "{model}");
        if let Some((client, setup)) = client {
            model = setup.model().map(String::from);
            names_model |= client.model_in(&words).is_some();
            let KnownClientSettings { args, work_args, review_args, model_flags, .. } =
                &client.settings;
            if let Some(flag) = model_flags.first().filter(|_| model.is_some() && !names_model) {
                words.extend([flag.clone(), "{model}".to_owned()]);
                names_model = true;
            }
            words.extend_from_slice(args);
            words.extend_from_slice(if request.is_work() { work_args } else { review_args });
        }
        Ok(Self {
            context,
            request,
            client,
            argv: fill_args(&words, &[("model", model.as_deref().unwrap_or_default())]),
            model_to_choose: model.filter(|_| !names_model),
        })
    }

    /// Has the agent take one turn, and returns its reply.
    pub(super) fn call(self, receipt: &mut Receipt) -> Result<String> {
        let request = self.request;
        if let Some(key) = self.context.api_key(request.model.adapter.api_key_env.as_deref())? {
            receipt.secrets.add(&key);
        }
        let settings = self.client.map(|(client, _)| &client.settings);
        let rules = TurnRules {
            agent: self.client.as_ref().map_or(&*self.argv[0], |(client, _)| client.kind()).into(),
            is_work: request.is_work(),
            limits: *self.context.limits,
            counts_thoughts_apart: settings.is_some_and(|settings| settings.counts_thoughts_apart),
            reports_usage_after_reply: settings.is_some_and(|it| it.reports_usage_after_reply),
            max_messages_in_a_row: settings.and_then(|settings| settings.max_messages_in_a_row),
        };
        let turn = SharedTurn::new(Turn::new(rules, Box::new(request.reporter(receipt))));
        let plan = self.session_plan(receipt)?;
        let mut process = self.process(&self.argv)?;
        if let Some(name) = settings.and_then(|settings| settings.password_variable.as_ref()) {
            let password = new_password()?;
            receipt.secrets.add(&password);
            process = process.env(name, password);
        }
        receipt.log("command", &self.argv.join(" "));
        let outcome = watch(process, request, &plan, &turn, receipt)?;

        let turn = turn.lock();
        receipt.usage = turn.usage;
        // An agent names the model that it has asked, so only a choice of its own is news.
        for name in &turn.models_used {
            if Some(name) != request.model.adapter.model.as_ref() {
                receipt.add_served_model(name);
            }
        }
        let session = turn.session.as_ref().map(ToString::to_string);
        match session.and_then(|session| self.export(&session)) {
            Some(export) => {
                receipt.usage = export.usage;
                if let Some(failure) = export.failure.filter(|_| !outcome.was_stopped) {
                    return Err(failure);
                }
            }
            None if settings.is_some_and(|settings| !settings.export_args.is_empty()) => {
                // The tokens that it has reported are those of its last request alone.
                (receipt.usage.input_tokens, receipt.usage.output_tokens) = (None, None);
            }
            None => {}
        }
        outcome.reply
    }

    fn session_plan(&self, receipt: &mut Receipt) -> Result<SessionPlan> {
        let request = self.request;
        let mut content = vec![ContentBlock::Text(TextContent::new(prompt(request.packet)?))];
        for picture in request.attachments(receipt) {
            let image = ImageContent::new(picture.base64(), picture.media_type);
            content.push(ContentBlock::Image(image));
        }
        let workdir = request.dirs.workdir_in_sandbox();
        Ok(SessionPlan { workdir, model: self.model_to_choose.clone(), content })
    }

    /// The contained process for `argv`.
    fn process(&self, argv: &[String]) -> Result<Process> {
        let (context, request) = (self.context, self.request);
        let process = match self.client {
            Some((_, setup)) => {
                let process = user_program::process(context, request, argv, setup.policy())?;
                setup.with_variables(process, request)
            }
            None => user_program::process(context, request, argv, Policy::default())?
                .envs(request.dirs.variables.iter().cloned()),
        };
        let process = process.idle(None);
        if !request.is_work() {
            // In the candidate's folder, `.npmrc` or `node_modules` could decide what a launcher or a
            // wrapper starts. The agent learns its folder in the session.
            return Ok(process.starting_in(Path::new("/")));
        }
        Ok(process)
    }

    /// What a known client has stored of `session`, if it can print that.
    fn export(&self, session: &str) -> Option<SessionExport> {
        let (client, _) = self.client.as_ref()?;
        if client.settings.export_args.is_empty() {
            return None;
        }
        let mut argv = client.plain_command(&self.argv);
        argv.extend_from_slice(&client.settings.export_args);
        argv.push(session.to_owned());
        let export = self.output_of(&argv).ok().and_then(|text| (client.read_export)(&text));
        if export.is_none() {
            tracing::debug!(client = client.kind(), "the session could not be exported");
        }
        export
    }

    /// Runs `argv` with its output in a file, since a client may exit before a pipe has taken it all.
    fn output_of(&self, argv: &[String]) -> Result<String> {
        let scratch = &self.request.dirs.scratch;
        let mut file = tempfile::tempfile_in(scratch).at("write in", scratch)?;
        let its_end = file.try_clone().at("write in", scratch)?;
        self.process(argv)?.timeout(EXPORT_TIMEOUT).output_to(its_end).run()?;
        let mut text = String::new();
        file.rewind().at("read in", scratch)?;
        file.take(MAX_EXPORT_BYTES).read_to_string(&mut text).at("read in", scratch)?;
        Ok(text)
    }
}

fn new_password() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|error| adapter_failed(format!("the system gave no random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}
