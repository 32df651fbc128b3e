//! Which family served a call, where there is more to go on than the registry's word.

use countersign_core::identity::plain_name;
use countersign_core::registry::{Kind, Model};

use crate::Caller;
use crate::agent::Account;
use crate::chat::base_url;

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

    /// Whether its answers say which model served them.
    pub fn gives_receipts(&self, model: &Model) -> bool {
        matches!(model.adapter.kind, Kind::Claude | Kind::Gemini) || model.adapter.kind.is_bare()
    }

    /// `served` is the call's receipt. A name that we do not know bears out the declared family,
    /// unless another model was asked for. A file's digest shows no family.
    pub fn attested_family(&self, model: &Model, served: &[String]) -> Option<String> {
        if served.is_empty() || model.adapter.kind == Kind::LlamaCpp {
            return self.sole_vendor(model);
        }
        let declared = model.family.as_ref().map(|family| family.trim().to_lowercase());
        let requested = model.adapter.model.as_deref().map(plain_name);
        let mut families = served.iter().map(|name| {
            let named = self.vendors.family_from_name(name);
            if self.vendors.families.values().any(|known| Some(known) == named.as_ref()) {
                return named;
            }
            let is_as_asked = requested.as_ref().is_none_or(|it| plain_name(name).starts_with(it));
            let borne_out = declared.clone().filter(|_| is_as_asked || named == declared);
            borne_out.or_else(|| self.sole_vendor(model))
        });
        let first = families.next()?;
        families.all(|other| other == first).then_some(first)?
    }
}
