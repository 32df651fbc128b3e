//! Finds the user's credential for AWS, Google Cloud or Azure. The client gets that one credential,
//! and never the folder in which the cloud's tools keep all the others.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use configparser::ini::Ini;
use countersign_core::{Error, Result};
use serde_json::Value;

use super::super::config_files::read_text;
use super::super::key_helper::{Delivery, KeyHelper};
use super::super::keys;
use super::super::settings::{ClientSettings, Cloud, Service};
use super::super::user_setup::UserSetup;
use super::provider::Provider;
use super::{Account, CopiedFile, cannot_carry};
use crate::adapter::Credential;

const AWS_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
const AWS_VARIABLES: [&str; 4] =
    ["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_USE_FIPS_ENDPOINT", "AWS_EC2_METADATA_DISABLED"];
const AWS_EXPORT: [&str; 5] = ["aws", "configure", "export-credentials", "--format", "process"];
const GOOGLE_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const GOOGLE_VARIABLES: [&str; 3] =
    ["GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "METADATA_SERVER_DETECTION"];
const GOOGLE_ADDRESSES: [&str; 3] = [
    "https://oauth2.googleapis.com",
    "https://sts.googleapis.com",
    "https://iamcredentials.googleapis.com",
];
const AZURE_PRINCIPAL: [&str; 4] =
    ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_AUTHORITY_HOST"];
const AZURE_TOKEN: &str = "az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken --output tsv";

/// The settings of one profile in the files of AWS.
type Profile = HashMap<String, Option<String>>;

impl Account {
    /// Names the cloud as the recipient, and takes its credential unless there is one already.
    pub(super) fn use_cloud(
        &mut self,
        user: &UserSetup,
        settings: &ClientSettings,
        provider: &Provider,
        service: &Service,
        cloud: Cloud,
    ) -> Result<()> {
        self.advice = advice(service, cloud);
        self.add_keys(user.variables(&service.key_variables)?);
        self.add_key_helpers(user, settings, &service.key_helpers);
        if let Some(name) = service.skip_login_variable.as_ref().filter(|name| user.is_on(name)) {
            // A gateway holds the cloud's credential, and may ask for a key of its own.
            self.add_variables(user.variables(&[name])?);
            self.add_keys(user.variables(&settings.gateway_key_variables)?);
            if self.credential == Credential::None {
                self.credential = Credential::NotNeeded;
            }
        }
        match cloud {
            Cloud::Aws => self.use_aws(user, &provider.table, service)?,
            Cloud::Google => self.use_google(user)?,
            Cloud::Azure => self.use_azure(user, service)?,
        }
        let in_variable = service.location_variables.iter().find_map(|name| self.variable(name));
        let location = keys::first_text(&self.config, &service.location_keys).or(in_variable);
        let location = location.or(service.default_location.as_deref()).map(String::from);
        self.service = Some(match &location {
            Some(location) => format!("{} ({location})", service.name),
            None => service.name.clone(),
        });
        for address in &service.addresses {
            match &location {
                Some(location) => {
                    self.other_addresses.push(address.replace("{location}", location))
                }
                None if !address.contains("{location}") => {
                    self.other_addresses.push(address.clone())
                }
                None => {}
            }
        }
        Ok(())
    }

    fn use_aws(&mut self, user: &UserSetup, table: &Value, service: &Service) -> Result<()> {
        let in_table = table["aws"]["profile"].as_str().or(table["options"]["profile"].as_str());
        let named = in_table.or(user.var("AWS_PROFILE"));
        let name = named.unwrap_or("default");
        let profile = aws_profile(user, name)?;
        let setting = |key: &str| profile.get(&key.to_lowercase())?.as_deref();
        // The client finds the credential in the default profile of its own folder.
        keys::remove(&mut self.config, &service.profile_keys);
        self.add_variables(user.variables(&AWS_VARIABLES)?);
        self.copy_files_in(user, &["AWS_CA_BUNDLE".to_owned()]);
        if self.variable("AWS_REGION").is_none()
            && let Some(region) = user.var("AWS_DEFAULT_REGION").or(setting("region"))
        {
            self.variables.push(("AWS_REGION".into(), region.into()));
        }
        if self.credential != Credential::None {
            return Ok(());
        }
        let assumes_role = setting("role_arn").is_some();
        if (named.is_none() || profile.is_empty()) && user.var(AWS_KEYS[0]).is_some() {
            self.add_keys(user.variables(&AWS_KEYS)?);
        } else if !assumes_role && setting(AWS_KEYS[0]).is_some() {
            let found =
                AWS_KEYS.iter().filter_map(|key| Some((key.to_string(), setting(key)?.into())));
            self.add_keys(found.collect());
        } else if !assumes_role && let Some(command) = setting("credential_process") {
            self.add_helper(["sh", "-c", command], Delivery::AwsProfile);
        } else if user.host.find(AWS_EXPORT[0], Path::new("/")).is_ok() {
            let option = named.map(|name| format!("--profile={name}"));
            self.add_helper(AWS_EXPORT.into_iter().chain(option.as_deref()), Delivery::AwsProfile);
        } else if named.is_some() || profile.keys().any(|key| key.starts_with("sso_")) {
            let what = format!("the AWS profile {name} has no keys, and `aws` is not on PATH");
            return Err(cannot_carry(&what, &self.advice));
        }
        Ok(())
    }

    fn use_google(&mut self, user: &UserSetup) -> Result<()> {
        self.add_variables(user.variables(&GOOGLE_VARIABLES)?);
        if self.credential != Credential::None {
            return Ok(());
        }
        self.other_addresses.extend(GOOGLE_ADDRESSES.map(String::from));
        let folder = user.var("CLOUDSDK_CONFIG").map(PathBuf::from);
        let folder = folder.or_else(|| Some(user.host.home()?.join(".config/gcloud")));
        let usual = folder.map(|folder| folder.join("application_default_credentials.json"));
        let Some(original) = user.var(GOOGLE_FILE).map(PathBuf::from).or(usual) else {
            return Ok(());
        };
        let Some(text) = read_text(&original)? else { return Ok(()) };
        let contents: Value = serde_json::from_str(&text).unwrap_or_default();
        if contents["credential_source"].is_object()
            && contents["credential_source"]["url"].is_null()
        {
            let what = format!("{} takes its token from a file or a program", original.display());
            return Err(cannot_carry(&what, &self.advice));
        }
        for key in ["refresh_token", "private_key"] {
            let secret = contents[key].as_str().or(contents["source_credentials"][key].as_str());
            self.secrets.add(secret.unwrap_or_default());
        }
        let urls =
            [&contents["token_uri"], &contents["token_url"], &contents["credential_source"]["url"]];
        self.other_addresses.extend(urls.into_iter().filter_map(Value::as_str).map(String::from));
        let variable = Some(GOOGLE_FILE.to_owned());
        self.files.push(CopiedFile { original, name: GOOGLE_FILE.into(), variable });
        self.credential = Credential::Key;
        Ok(())
    }

    fn use_azure(&mut self, user: &UserSetup, service: &Service) -> Result<()> {
        let Some(variable) = &service.token_variable else { return Ok(()) };
        if self.credential != Credential::None {
            return Ok(());
        }
        if user.var("AZURE_CLIENT_SECRET").is_some() {
            self.add_variables(user.variables(&AZURE_PRINCIPAL)?);
            let authority = user.var("AZURE_AUTHORITY_HOST");
            self.other_addresses
                .push(authority.unwrap_or("https://login.microsoftonline.com").into());
            self.credential = Credential::Key;
        } else if user.host.find("az", Path::new("/")).is_ok() {
            self.add_helper(AZURE_TOKEN.split(' '), Delivery::Variable(variable.clone()));
        }
        Ok(())
    }

    fn add_helper<'a>(&mut self, command: impl IntoIterator<Item = &'a str>, delivery: Delivery) {
        self.key_helpers.push(KeyHelper::new(command, delivery));
        self.secrets.extend(&KeyHelper::printed_so_far());
        self.credential = Credential::Key;
    }
}

/// How to get a credential for `service`.
fn advice(service: &Service, cloud: Cloud) -> String {
    let mut ways = match cloud {
        Cloud::Aws => {
            vec!["install the AWS CLI and log in", "export AWS_ACCESS_KEY_ID with its secret"]
        }
        Cloud::Google => vec!["run `gcloud auth application-default login`"],
        Cloud::Azure if service.token_variable.is_some() => vec!["run `az login`"],
        Cloud::Azure => Vec::new(),
    };
    let export = service.key_variables.first().map(|name| format!("export {name}"));
    ways.extend(export.as_deref());
    format!("For {}, {}.", service.name, ways.join(", or "))
}

/// The profile `name`, from both of the files that AWS has.
fn aws_profile(user: &UserSetup, name: &str) -> Result<Profile> {
    let mut profile = Profile::new();
    for (variable, usual) in
        [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")]
    {
        let file = user.var(variable).map(PathBuf::from);
        let Some(file) = file.or_else(|| Some(user.host.home()?.join(usual))) else { continue };
        let mut parser = Ini::new_cs();
        // A command in `credential_process` may well hold `;` and `#`.
        parser.set_inline_comment_symbols(Some(&[]));
        let mut sections = parser.read(read_text(&file)?.unwrap_or_default()).map_err(|why| {
            Error::invalid(format!("{}: {why}", file.display()), "Correct that file.")
        })?;
        for section in [name.to_owned(), format!("profile {name}")] {
            let settings = sections.remove(&section).unwrap_or_default();
            profile.extend(settings.into_iter().map(|(key, value)| (key.to_lowercase(), value)));
        }
    }
    Ok(profile)
}
