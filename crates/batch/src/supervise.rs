//! A person's request to a campaign, which is also an example for the foreman to be judged by.

use countersign_core::Result;

use crate::action::ControlRequest;
use crate::campaign::{Campaign, redact};
use crate::control::{self, Ruling};
use crate::event::Caller;
use crate::foreman::{Foremen, owner_decision};

/// Records a person's request, and what became of it. It starts and signals nothing.
pub fn supervise(
    campaign: &mut Campaign,
    request: &ControlRequest,
    by: Caller,
    foremen: &Foremen,
) -> Result<Ruling> {
    let session = campaign.session;
    let (ruling, example) = campaign.ledger.append(|group| {
        let decided = control::decide(group.state(), request);
        let example = match &decided {
            Ok(effect) => owner_decision(group.state(), *effect, request, group.at()),
            Err(_) => None,
        };
        let entry =
            group.add(control::entry_for_request(request, by.clone(), &decided, |text| {
                redact(session, text)
            }))?;
        Ok((Ruling { entry, refused: decided.err() }, example))
    })?;
    if let Some(example) = example
        && let Err(error) = foremen.learn(example, by)
    {
        session
            .environment
            .warn(format!("This decision was not added to the foreman's history: {error}"));
    }
    Ok(ruling)
}
