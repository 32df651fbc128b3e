//! `trust`: shows the settings by which a repository reaches outside the sandbox, and accepts them.

use countersign_core::Result;
use countersign_core::registry::Registry;
use countersign_core::task::POLICY_FILE;
use countersign_run::setup::{nearest_project, nearest_settings};
use serde_json::json;

use crate::args::{Global, Trust};
use crate::config::Keyless;
use crate::output::Outcome;

pub(super) fn trust(global: &Global, args: &Trust) -> Result<Outcome> {
    let Keyless { mut environment, here, .. } = Keyless::load(global)?;
    // This command is about what is on record.
    environment.trust.trusts_everything = false;
    if args.revoke {
        let project = nearest_project(&environment, &here)?;
        environment.trust.revoke(&project)?;
        let summary = format!("No settings of {} are trusted now.", project.display());
        return Ok(Outcome::new(true, &json!({"status": "REVOKED", "project": project}), summary));
    }

    let found = nearest_settings(&environment, &here, args.base.as_deref(), &Registry::default())?;
    let mut file = found.project.join(POLICY_FILE).display().to_string();
    if let Some(base) = &args.base {
        file += &format!(" in {base}");
    }
    let (status, summary) = if found.settings.is_empty() {
        ("NOTHING_TO_TRUST", format!("{file} has no settings that take trust."))
    } else if args.show && !environment.trust.trusts(&found) {
        ("UNTRUSTED", format!("These settings of {file} are not trusted:{}", found.lines()))
    } else {
        if !args.show {
            environment.trust.record(&found)?;
        }
        let undo = "To take that back: countersign trust --revoke";
        ("TRUSTED", format!("These settings of {file} are trusted:{}\n{undo}", found.lines()))
    };
    let result = json!({"status": status, "project": found.project, "settings": found.settings});
    Ok(Outcome::new(true, &result, summary))
}
