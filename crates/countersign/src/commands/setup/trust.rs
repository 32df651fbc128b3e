//! `trust`: shows the settings by which a repository reaches outside the sandbox, and accepts them.

use countersign_core::Result;
use countersign_core::registry::Registry;
use countersign_core::task::POLICY_FILE;
use countersign_run::setup::{nearest_project, nearest_settings};

use crate::args::TrustArgs;
use crate::config::KeylessConfig;
use crate::output::CommandOutput;
use crate::results::setup::{TrustResult, TrustStatus};

pub(crate) fn trust(config: KeylessConfig, args: &TrustArgs) -> Result<CommandOutput> {
    let KeylessConfig { mut environment, here, .. } = config;
    // This command is about what is on record, so `--trust` has no part in it.
    environment.trust.trusts_everything = false;
    if args.revoke {
        let project = nearest_project(&environment, &here)?;
        environment.trust.revoke(&project)?;
        let summary = format!("No settings of {} are trusted now.", project.display());
        let result = TrustResult { status: TrustStatus::Revoked, project, settings: None };
        return Ok(CommandOutput::new(&result, summary));
    }

    let found = nearest_settings(&environment, &here, args.base.as_deref(), &Registry::default())?;
    let mut file = found.project.join(POLICY_FILE).display().to_string();
    if let Some(base) = &args.base {
        file += &format!(" in {base}");
    }
    let lines = found.lines();
    let (status, summary) = if found.settings.is_empty() {
        (TrustStatus::NothingToTrust, format!("{file} has no settings that take trust."))
    } else if args.show && !environment.trust.trusts(&found) {
        (TrustStatus::Untrusted, format!("These settings of {file} are not trusted:{lines}"))
    } else {
        if !args.show {
            environment.trust.record(&found)?;
        }
        let undo = "To take that back: countersign trust --revoke";
        (TrustStatus::Trusted, format!("These settings of {file} are trusted:{lines}\n{undo}"))
    };
    let result = TrustResult { status, project: found.project, settings: Some(found.settings) };
    Ok(CommandOutput::new(&result, summary))
}
