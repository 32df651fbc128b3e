//! Edits an agent's JSON settings in place, so that their numbers, layout and comments stay as they
//! were written.

use countersign_core::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstObjectProp, CstRootNode};

use super::settings_file::SettingsFile;

/// The syntax tree of a settings file.
pub(super) struct JsonSettings {
    root: CstRootNode,
    pub(super) top: CstObject,
}

impl JsonSettings {
    /// Refuses all that the agent itself cannot read, since it would then run without our settings.
    pub(super) fn parse(file: &SettingsFile, allow_comments: bool) -> Result<Self> {
        let options = ParseOptions {
            allow_comments,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let root = CstRootNode::parse(&file.text, &options).map_err(|error| file.invalid(error))?;
        let top =
            root.object_value_or_create().ok_or_else(|| file.invalid("it is no JSON object"))?;
        Ok(Self { root, top })
    }

    pub(super) fn text(&self) -> String {
        self.root.to_string()
    }
}

/// The property called `name`. Of several, agents read the last.
pub(super) fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(name))
}

/// The object under `name`, which is added if it is missing. `None` if something else is there.
pub(super) fn object_at(object: &CstObject, name: &str) -> Option<CstObject> {
    let add = || object.append(name, CstInputValue::Object(Vec::new()));
    property(object, name).unwrap_or_else(add).object_value()
}

/// The array under `name`, which is added if it is missing. `None` if something else is there.
pub(super) fn array_at(object: &CstObject, name: &str) -> Option<CstArray> {
    let add = || object.append(name, CstInputValue::Array(Vec::new()));
    property(object, name).unwrap_or_else(add).array_value()
}

pub(super) fn set(object: &CstObject, name: &str, value: CstInputValue) {
    match property(object, name) {
        Some(property) => property.set_value(value),
        None => drop(object.append(name, value)),
    }
}
