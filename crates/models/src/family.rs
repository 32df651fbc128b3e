//! Whose a model is and where it runs, where there is more to go on than the registry's word.

use std::collections::BTreeSet;

use countersign_core::identity::plain_name;
use countersign_core::registry::{Kind, Model, Privacy};

use crate::Caller;
use crate::agent::Account;
use crate::chat::{base_url, is_loopback};

impl Caller<'_> {
    /// The family of the only vendor that can answer on this model's route, if there is one.
    pub fn sole_vendor(&self, model: &Model) -> Option<String> {
        let adapter = &model.adapter;
        if let Some(api) = self.vendors.api(adapter.kind) {
            return (base_url(self, adapter) == api.base_url).then(|| api.family.clone());
        }
        let client = self.vendors.client(adapter.kind)?;
        // Arguments, variables or another program could send it anywhere.
        let is_plain =
            adapter.args.is_empty() && adapter.env.is_empty() && adapter.program.is_none();
        let is_direct = Account::of(self, client, adapter).is_ok_and(|it| it.is_direct());
        client.family.clone().filter(|_| is_plain && is_direct)
    }

    /// `None` where it cannot be told: a server on this machine may be a proxy, and a program may
    /// call anyone.
    pub fn privacy(&self, model: &Model) -> Option<Privacy> {
        let adapter = &model.adapter;
        let url = match self.vendors.client(adapter.kind) {
            Some(client) => Account::of(self, client, adapter).ok().and_then(|it| it.destination),
            None => adapter.base_url.clone(),
        };
        let is_here =
            url.as_ref().and_then(|url| url.parse().ok()).is_some_and(|it| is_loopback(&it));
        match adapter.kind {
            Kind::LlamaCpp => model.privacy.or(Some(Privacy::Local)),
            Kind::Command | Kind::Cli | Kind::Manual => model.privacy,
            _ if url.is_none() || self.sole_vendor(model).is_some() => Some(Privacy::External),
            _ => model.privacy.or((!is_here).then_some(Privacy::External)),
        }
    }

    /// Whether its answers say which model served them.
    pub fn gives_receipts(&self, model: &Model) -> bool {
        matches!(model.adapter.kind, Kind::Claude | Kind::Gemini)
            || model.adapter.kind.is_chat_api()
    }

    /// Whether two calls, each given with its receipt, are attested to be of two families.
    pub fn are_independent(&self, a: (&Model, &[String]), b: (&Model, &[String])) -> bool {
        // Two entries can declare one line of models under two labels.
        let lines = |(model, served): (&Model, &[String])| -> BTreeSet<String> {
            let names = served.iter().filter(|_| model.adapter.kind != Kind::LlamaCpp);
            names.filter_map(|name| self.vendors.family_from_name(name)).collect()
        };
        let families = self.attested_family(a.0, a.1).zip(self.attested_family(b.0, b.1));
        families.is_some_and(|(a, b)| a != b) && lines(a).is_disjoint(&lines(b))
    }

    /// `served` is the call's receipt. A name that we do not know bears out the declared family
    /// only if it starts with that, or is the model that was asked for. A file's digest shows none.
    pub fn attested_family(&self, model: &Model, served: &[String]) -> Option<String> {
        if served.is_empty() || model.adapter.kind == Kind::LlamaCpp {
            return self.sole_vendor(model);
        }
        let (known, requested) =
            (&self.vendors.families, model.adapter.model.as_deref().map(plain_name));
        let declared = model.family.as_ref().map(|family| family.trim().to_lowercase());
        let mut families = served.iter().map(|name| {
            let (first, plain) = (self.vendors.family_from_name(name), plain_name(name));
            // A cloud puts its own words before the model's name.
            let mut words =
                plain.split(|c: char| !c.is_ascii_alphabetic()).filter(|it| it.len() > 1);
            let named =
                words.find_map(|word| known.get(word).or(known.values().find(|it| *it == word)));
            let named = named.or(known.values().find(|it| Some(*it) == first.as_ref()));
            let is_borne_out = first.is_some()
                && (first == declared
                    || requested.as_ref().is_some_and(|it| plain.starts_with(it)));
            named
                .cloned()
                .or(declared.clone().filter(|_| is_borne_out))
                .or_else(|| self.sole_vendor(model))
        });
        let first = families.next()?;
        families.all(|other| other == first).then_some(first)?
    }
}
