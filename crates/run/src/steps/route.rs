//! The routing step: chooses the model that does the work. The rules are in
//! `countersign_core::routing`.

use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::routing::{self, Route, Standing};
use countersign_core::{Error, Result};

use crate::records::worker_records::routing_facts;
use crate::run::Run;

impl Run<'_> {
    /// Chooses a worker, and records the choice with its reasons.
    pub fn route(&mut self) -> Result<()> {
        self.step(|run| {
            run.state().expect(NodeKind::Route)?;
            let route = choose_worker(run)?;
            // A route with no worker ends the run, which would be too much for a passing outage.
            let is_one_unavailable =
                route.candidates.iter().any(|model| model.standing == Standing::Unavailable);
            if route.worker.is_none() && is_one_unavailable {
                let hint = "Make that model available, then run `countersign resume`.".to_owned();
                return Err(Error { hint, ..route.nobody() });
            }
            run.append(RunEvent::Routed(route))
        })
    }

    /// Refuses if no model could work, which spares the cost of a plan that nobody would carry out.
    pub(crate) fn ensure_worker_exists(&self) -> Result<()> {
        let route = choose_worker(self)?;
        if route.worker.is_some() { Ok(()) } else { Err(route.nobody()) }
    }
}

fn choose_worker(run: &Run) -> Result<Route> {
    let setup = &run.setup;
    let request = routing::Request {
        registry: &setup.registry,
        capabilities: &setup.task.capabilities,
        needs_vision: setup.task.settings.images.is_some(),
        named: setup.named_worker.as_ref(),
        rival: setup.rival.as_ref().map(|id| setup.registry.get(id)).transpose()?,
        excluded: run.state().excluded(),
        facts: &routing_facts(run.session, &setup.registry, Some(run.record.dir())),
    };
    let supervisor = setup.supervisor()?;
    Ok(request.route(supervisor, &run.state().identity(supervisor)))
}
