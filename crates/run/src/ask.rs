//! Calls a model, keeps the receipt, and asks once more if the reply will not do.

use std::time::Instant;

use countersign_core::event::Event;
use countersign_core::identity::Call;
use countersign_core::packet::{Body, Packet};
use countersign_core::text::{document, name};
use countersign_core::{Code, Error, FORMAT, Oid, Result};
use countersign_gates::Records;
use countersign_models::{Job, Place};
use countersign_workspace::Checkout;

use crate::journal::leak;
use crate::{Progress, Run};

impl Run<'_> {
    pub(crate) fn packet(&self, body: Body) -> Packet {
        let setup = self.state().setup();
        Packet {
            v: FORMAT,
            run: setup.run.clone(),
            objective: setup.task.objective.clone(),
            body,
            rejected: None,
        }
    }

    pub(crate) fn place(&self, copy: &Checkout, tree: &Oid) -> Result<Place> {
        let files =
            self.site.store.files(tree)?.into_iter().map(|file| self.site.store.relative(&file));
        Ok(Place {
            tree: copy.tree().to_owned(),
            workdir: copy.workdir(),
            scratch: copy.scratch().to_owned(),
            shared: self.site.shared(),
            imports: Vec::new(),
            files: files.filter(|file| !file.starts_with("..")).collect(),
        })
    }

    /// A read-only copy of `tree` for the supervisor, without the files that steer agents and
    /// without anything that its last call left.
    pub(crate) fn review_place(&self, tree: &Oid) -> Result<Place> {
        let copy = self.site.copy("review");
        copy.clear_scratch()?;
        copy.reset(
            &self.site.store.without(tree, |path| self.context.vendors.steers_agents(path))?,
        )?;
        self.place(&copy, tree)
    }

    /// `accept` reads and judges the reply.
    pub(crate) fn ask<T>(
        &mut self,
        job: Job,
        accept: impl Fn(&Self, &str) -> Result<T>,
    ) -> Result<T> {
        let (model, mut packet, mut is_first) = (job.model, job.packet.clone(), true);
        loop {
            let reply = self.call(&Job { packet: &packet, ..job })?;
            let answered = reply.is_ok();
            let error = match reply.and_then(|text| accept(self, &text)) {
                Ok(accepted) => return Ok(accepted),
                Err(error) => error,
            };
            if answered {
                self.record(Event::Refused(error.clone()))?;
            }
            let is_unfit = matches!(error.code, Code::UnreadableReply | Code::VerdictRefused);
            if !std::mem::take(&mut is_first) || !(is_unfit || error.code == Code::AdapterFailed) {
                let error = error.within(format!(
                    "`{}` gave no usable {} reply",
                    model.id,
                    name(&packet.purpose())
                ));
                let hint =
                    "Run `countersign resume` to ask again. Its replies are among the run's blobs.";
                return Err(if is_unfit {
                    Error::new(Code::UnreadableReply, error.message, hint)
                } else {
                    error
                });
            }
            packet.rejected = is_unfit.then_some(error.message);
        }
    }

    /// The outer error is for a call that could not be made or recorded.
    fn call(&mut self, job: &Job) -> Result<Result<String>> {
        let (context, model, purpose) = (self.context, job.model, job.packet.purpose());
        let packet = self.journal.put("a packet", document(job.packet).as_bytes())?;
        let caller = context.caller(&self.site.host, self.site.sandbox()?);
        (context.machine.progress)(Progress::Sending {
            model: &model.id,
            purpose,
            recipient: caller.recipient(model),
        });
        let started = Instant::now();
        let answer = caller.call(job);
        let millis = started.elapsed().as_millis() as u64;

        let key = context.keys.key();
        let said = match &answer.reply {
            Ok(text) => text,
            Err(error) => &error.message,
        };
        let leaked = [said, &answer.transcript]
            .iter()
            .any(|text| context.machine.host.holds_key(text.as_bytes()));
        let reply = if leaked {
            Err(leak(&format!("what `{}` sent or was sent", model.id)))
        } else {
            answer.reply
        };
        let transcript =
            self.journal.put("a transcript", key.redact(&answer.transcript).as_bytes())?;
        self.record(Event::Called(Box::new(Call {
            model: model.id.clone(),
            purpose,
            adapter: model.adapter.kind,
            requested_model: model.adapter.model.clone(),
            served_models: answer.served_models,
            usage: answer.usage,
            millis,
            packet,
            transcript,
            pictures: answer.pictures,
            error: reply.as_ref().err().cloned(),
        })))?;
        match reply {
            Err(error) if error.code == Code::KeyLeaked => Err(error),
            reply => Ok(reply),
        }
    }
}
