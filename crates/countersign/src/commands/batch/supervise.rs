//! `supervise`: asks a campaign for one control action, on the record.

use countersign_batch::{Campaign, ControlRequest};
use countersign_core::{Code, Error, Result};

use super::campaign::{caller, find_campaign};
use crate::args::SuperviseArgs;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::batch::SuperviseResult;
use crate::words::campaign::{next_step, standing};

pub(crate) fn supervise(config: &Config, args: SuperviseArgs) -> Result<CommandOutput> {
    let dir = find_campaign(config, args.campaign.as_deref())?;
    let request = ControlRequest {
        action: args.action.unwrap_or_default(),
        reason: args.reason.unwrap_or_default(),
        job: args.job,
        shard: args.shard,
        variant: args.variant,
    };
    let mut campaign = Campaign::open(&config.session, &dir)?;
    let ruling =
        countersign_batch::supervise(&mut campaign, &request, caller(), &config.foremen())?;
    let view = campaign.view();
    let entry = ruling.entry;
    let hint = "See `countersign help supervise`.";
    let refused = ruling.refused.map(|why| Error::new(Code::ControlRefused, why, hint));
    let summary = match &refused {
        Some(error) => format!("Refused, as entry {entry} records: {error}"),
        None => format!("Accepted, as entry {entry}.\n{}\n{}", standing(&view), next_step(&view)),
    };
    let result = SuperviseResult { accepted: refused.is_none(), entry, refused, campaign: view };
    Ok(CommandOutput::new(&result, summary).succeeds_if(result.accepted))
}
