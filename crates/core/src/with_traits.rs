//! Stores models together with their adapters' traits: `#[serde(with = "with_traits")]`.
//!
//! The fold reads the traits from the record, so a later release that changes an adapter does not
//! change the state of a stored run. Everywhere else a model is written without them: the user's
//! files cannot set them, and the digests of registries and adapters do not cover them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::adapter::{AdapterConfig, AdapterTraits};
use crate::registry::{Model, Registry};

/// A value that holds adapters' configurations, and has a stored form that includes their traits.
pub trait HasTraits {
    type Stored: Serialize + DeserializeOwned;
    fn to_stored(&self) -> Self::Stored;
    fn from_stored(stored: Self::Stored) -> Self;
}

pub fn serialize<T: HasTraits, S: Serializer>(value: &T, out: S) -> Result<S::Ok, S::Error> {
    value.to_stored().serialize(out)
}

pub fn deserialize<'de, T: HasTraits, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    T::Stored::deserialize(input).map(T::from_stored)
}

/// The usual fields of `T`, and one more for the traits. Older records lack that one.
#[derive(Serialize, Deserialize)]
pub struct WithTraits<T> {
    #[serde(flatten)]
    value: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    traits: Option<AdapterTraits>,
}

/// The stored form of a [`Registry`].
#[derive(Serialize, Deserialize)]
pub struct RegistryWithTraits {
    models: Vec<WithTraits<Model>>,
}

impl HasTraits for Option<AdapterConfig> {
    type Stored = Option<WithTraits<AdapterConfig>>;

    fn to_stored(&self) -> Self::Stored {
        self.as_ref().map(|config| WithTraits { value: config.clone(), traits: config.traits })
    }

    fn from_stored(stored: Self::Stored) -> Self {
        stored.map(|stored| AdapterConfig { traits: stored.traits, ..stored.value })
    }
}

impl HasTraits for Model {
    type Stored = WithTraits<Model>;

    fn to_stored(&self) -> Self::Stored {
        WithTraits { value: self.clone(), traits: self.adapter.traits }
    }

    fn from_stored(stored: Self::Stored) -> Self {
        let mut model = stored.value;
        model.adapter.traits = stored.traits;
        model
    }
}

impl HasTraits for Registry {
    type Stored = RegistryWithTraits;

    fn to_stored(&self) -> Self::Stored {
        RegistryWithTraits { models: self.models.iter().map(Model::to_stored).collect() }
    }

    fn from_stored(stored: Self::Stored) -> Self {
        Self { models: stored.models.into_iter().map(Model::from_stored).collect() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Digest;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Record(#[serde(with = "super")] Registry);

    fn registry() -> Registry {
        Registry { models: vec![Model::new("me".parse().unwrap(), None, AdapterConfig::manual())] }
    }

    #[test]
    fn a_record_keeps_the_traits_and_a_digest_leaves_them_out() {
        let stored = serde_json::to_string(&Record(registry())).unwrap();
        assert_eq!(serde_json::from_str::<Record>(&stored).unwrap().0, registry());
        let plain = json!({"models": [{"id": "me", "adapter": {"kind": "manual"}}]});
        assert_eq!(Digest::of_document(&registry()), Digest::of_document(&plain));
        assert_eq!(
            serde_json::from_value::<Record>(plain).unwrap().0.models[0].adapter.traits,
            None
        );
    }

    #[test]
    fn a_users_file_cannot_set_traits() {
        let mut stored = json!(Record(registry()));
        assert!(serde_json::from_value::<Registry>(stored.clone()).is_err());
        let traits = stored["models"][0].as_object_mut().unwrap().remove("traits").unwrap();
        stored["models"][0]["adapter"]["traits"] = traits;
        assert!(serde_json::from_value::<Registry>(stored).is_err());
    }
}
