//! Reads a client's settings files, and merges them as the client would.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::Host;
use serde_json::{Map, Value, json};

use super::keys;
use super::settings::ClientSettings;
use crate::vendor_tables::{flag_values, overlay};

/// Merges the client's configuration. Each of these wins over those before it: the system's, the
/// user's in `folder`, that which the entry's `args` choose, and an administrator's.
pub(super) fn merged_config(
    host: &Host,
    settings: &ClientSettings,
    folder: Option<&Path>,
    args: &[String],
) -> Result<Value> {
    let mut files = settings.system_config_files.clone();
    if let Some(folder) = folder {
        files.extend(settings.config_files.iter().map(|name| folder.join(name)));
    }
    if let Some(home) = host.home() {
        files.extend(settings.home_config_files.iter().map(|name| home.join(name)));
    }
    for name in flag_values(&settings.profile_flags, args) {
        let file =
            folder.unwrap_or(Path::new("/")).join(settings.profile_file.replace("{name}", name));
        if !file.is_file() {
            let message =
                format!("`args` names the profile {name}, and there is no {}", file.display());
            return Err(Error::invalid(message, "Make that file, or correct `args`."));
        }
        files.push(file);
    }
    for path in settings.config_path_variables.iter().filter_map(|name| host.path(name)) {
        if path.is_dir() {
            let names = settings.config_files.iter().filter_map(|name| name.file_name());
            files.extend(names.map(|name| path.join(name)));
        } else {
            files.push(path);
        }
    }
    let mut config = json!({});
    for file in files {
        let mut layer = read_config(&file)?;
        make_references_absolute(&mut layer, file.parent().unwrap_or(&file));
        overlay(&mut config, &layer);
    }
    for (key, text) in
        flag_values(&settings.override_flags, args).filter_map(|it| it.split_once('='))
    {
        // A value that is no TOML is a string without its quotes.
        let layer = toml::from_str(&format!("{key} = {text}"))
            .or_else(|_| toml::from_str(&format!("{key} = {}", json!(text))));
        overlay(&mut config, &layer.unwrap_or_else(|_| json!({})));
    }
    for (name, place) in &settings.config_text_variables {
        let Some(text) = host.export(name)? else { continue };
        let value: Value = json5::from_str(&text.to_string_lossy()).map_err(|error| {
            Error::invalid(format!("{name}: {error}"), "Correct that variable.")
        })?;
        let mut layer = json!({});
        keys::set(&mut layer, place, value);
        if layer.is_object() {
            overlay(&mut config, &layer);
        }
    }
    for file in &settings.managed_config_files {
        // The client reads these files in the sandbox too, and adds their rules to the user's.
        let mut managed = read_config(file)?;
        keys::remove(&mut managed, &settings.deny_rules);
        overlay(&mut config, &managed);
    }
    Ok(config)
}

/// Puts `folder` before the path of each `{file:PATH}` that is relative.
fn make_references_absolute(value: &mut Value, folder: &Path) {
    match value {
        Value::String(text) => {
            let mut pieces = text.split("{file:");
            let mut whole = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let is_relative = !piece.starts_with(['/', '~']);
                let start =
                    if is_relative { format!("{}/", folder.display()) } else { String::new() };
                whole += &format!("{{file:{start}{piece}");
            }
            *text = whole;
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| make_references_absolute(item, folder))
        }
        Value::Object(table) => {
            table.values_mut().for_each(|item| make_references_absolute(item, folder))
        }
        _ => {}
    }
}

/// The text of a file without its byte order mark, or `None` if there is no such file.
pub(super) fn read_text(file: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            let message = format!("cannot read {}, as it is not in UTF-8", file.display());
            Err(Error::invalid(message, "Save it as UTF-8."))
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error).at("read", file),
    }
}

/// A file of TOML, or of JSON with comments. One that is missing or blank has no settings. One that
/// is malformed is an error, as the client would otherwise connect to its vendor's usual address.
pub(super) fn read_config(file: &Path) -> Result<Value> {
    let text = read_text(file)?.unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(json!({}));
    }
    let malformed =
        |why: &str| Error::invalid(format!("{}: {why}", file.display()), "Correct that file.");
    let config: Map<String, Value> = if file.extension().is_some_and(|ending| ending == "toml") {
        toml::from_str(&text).map_err(|error| malformed(error.message()))?
    } else {
        // Of the two errors, the first says where a file without comments goes wrong.
        serde_json::from_str(&text)
            .or_else(|error| json5::from_str(&text).map_err(|_| malformed(&error.to_string())))?
    };
    Ok(config.into())
}

/// The variables that a `.env` file sets.
pub(super) fn read_env_file(file: &Path) -> Result<BTreeMap<String, String>> {
    Ok(parse_env_file(&read_lossy(file)?))
}

/// The text of a file that clients read whatever its bytes are. It is empty if there is no such file.
pub(super) fn read_lossy(file: &Path) -> Result<String> {
    let bytes = countersign_files::read_optional(file)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn parse_env_file(text: &str) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with('#')) {
        let Some((name, value)) = line.split_once(['=', ':']) else { continue };
        let name = name.split_whitespace().last().unwrap_or_default();
        let value = value.trim();
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'' | '`')) => value.split(quote).nth(1),
            _ => value.split(" #").next(),
        };
        variables.insert(name.to_owned(), value.unwrap_or_default().trim().to_owned());
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_is_read_as_people_save_it() {
        let text = "# A=no\r\nexport B = \"x # y\" # why\r\nC=http://h:1/#z # why\nD: 'q'\n\nE=\n";
        assert_eq!(
            json!(parse_env_file(text)),
            json!({"B": "x # y", "C": "http://h:1/#z", "D": "q", "E": ""})
        );
    }
}
