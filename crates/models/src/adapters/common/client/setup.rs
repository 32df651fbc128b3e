//! Sets a client up for one call, and once more if its credential was refused and could be renewed.
//! This is the same whether the client then prints its own events or speaks ACP.

use std::path::PathBuf;
use std::time::Instant;

use countersign_core::adapter::AdapterConfig;
use countersign_core::usage::Usage;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::{Policy, Process, ProxyRules};

use super::ClientAdapter;
use super::account::Account;
use super::home::ClientHome;
use super::settings::ClientSettings;
use crate::adapter_context::AdapterContext;
use crate::adapters::common::json::sum_known;
use crate::call::{CallRequest, Receipt};

/// What the client's process needs for one call.
pub(crate) struct ClientSetup<'a> {
    pub(super) home: ClientHome<'a>,
    settings: &'a ClientSettings,
    installation: Option<PathBuf>,
}

impl ClientSetup<'_> {
    /// The model's name as the client is to be told it.
    pub(crate) fn model(&self) -> Option<&str> {
        self.home.model()
    }

    /// The files and the addresses that the client is granted.
    pub(crate) fn policy(&self) -> Policy {
        let mut read = self.home.readable();
        read.extend(self.installation.clone());
        Policy {
            read,
            write: vec![self.home.path().to_owned()],
            proxy: Some(ProxyRules { addresses: self.home.addresses(), ..ProxyRules::default() }),
            ..Policy::default()
        }
    }

    /// Gives `process` the client's variables for `request`.
    pub(crate) fn with_variables(&self, process: Process, request: &CallRequest) -> Process {
        let settings = self.settings;
        let mut process = process.envs(&settings.env);
        if let Some(folder) = process.variable("TMPDIR").map(ToOwned::to_owned) {
            process = process.envs(settings.temporary_variables.iter().map(|name| (name, &folder)));
        }
        if !request.is_work() {
            process = process.envs(&settings.review_env);
        }
        process.envs(request.dirs.variables.iter().cloned()).envs(self.home.variables())
    }
}

impl ClientAdapter {
    /// Sets the client up as `entry` has it, and has `run` start it. `command` is the words that
    /// start the user's own client, which renews a login.
    pub(crate) fn with_setup(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        entry: &AdapterConfig,
        command: &[String],
        receipt: &mut Receipt,
        run: impl Fn(&CallRequest, &ClientSetup, &mut Receipt) -> Result<String>,
    ) -> Result<String> {
        let program = context.find_program(self.program_name(entry))?;
        let start = Instant::now();
        let mut remaining = *request;
        let mut may_repeat = true;
        loop {
            let account = Account::find(context, &self.settings, entry)?;
            let advice = account.advice.clone();
            let setup = ClientSetup {
                home: ClientHome::prepare(request, &self.settings, account, command)?,
                settings: &self.settings,
                installation: self.installation(context.host, &program),
            };
            receipt.secrets.extend(&setup.home.secrets());
            let earlier = std::mem::take(&mut receipt.usage);
            let result = run(&remaining, &setup, receipt);
            receipt.usage = total(earlier, receipt.usage);

            let home = setup.home;
            let is_refused = matches!(&result, Err(error) if error.code == Code::Authentication);
            let renewal =
                if is_refused && may_repeat { home.renew_refused_credential() } else { Ok(false) };
            receipt.secrets.extend(&home.close()?);
            if !renewal? {
                return result.map_err(|error| with_advice(error, &advice));
            }
            request.ensure_within_budget(receipt)?;
            remaining.spent.millis = request.spent.millis + start.elapsed().as_millis() as u64;
            may_repeat = false;
        }
    }
}

/// Makes the hint of a refused credential say how to get one on this system.
fn with_advice(error: Error, advice: &str) -> Error {
    if error.code != Code::Authentication || advice.is_empty() {
        return error;
    }
    Error { hint: format!("{advice} Then run `countersign resume`."), ..error }
}

fn total(one: Usage, other: Usage) -> Usage {
    Usage {
        input_tokens: sum_known(&[one.input_tokens, other.input_tokens]),
        output_tokens: sum_known(&[one.output_tokens, other.output_tokens]),
        cost_usd: one.cost_usd.into_iter().chain(other.cost_usd).reduce(|sum, cost| sum + cost),
    }
}
