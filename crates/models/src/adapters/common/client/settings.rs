//! The table of flags, folders and variables that each agent client has in its data file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

/// How to start one agent client. The user's `[vendors]` table can replace any of these keys.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ClientSettings {
    pub(crate) program: String,
    /// The vendor's family, which a client that serves several vendors' models does not have.
    pub(crate) family: Option<String>,
    /// The name under which the vendor is announced as the recipient.
    pub(crate) service: String,
    /// The worker and the supervisor for someone who has only this client.
    pub(crate) pair: Option<[String; 2]>,
    pub(crate) args: Vec<String>,
    pub(crate) model_args: Vec<String>,
    pub(crate) effort_args: Vec<String>,
    pub(crate) work_args: Vec<String>,
    pub(crate) review_args: Vec<String>,
    /// These arguments are repeated for each picture if they have a `{file}`. Otherwise the pictures
    /// go into the input, which is then a JSON message.
    pub(crate) picture_args: Vec<String>,
    pub(crate) contained_args: Vec<String>,
    pub(crate) uncontained_work_args: Vec<String>,
    pub(crate) uncontained_review_args: Vec<String>,
    /// Whether the client would take `@path` in a prompt for an order to put that file in.
    pub(crate) expands_at: bool,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) review_env: BTreeMap<String, String>,
    /// Variables that each need the path of the temporary folder.
    pub(crate) temporary_variables: Vec<String>,

    // Where the user's own client keeps things.
    /// The folder of the client's login, relative to the user's home.
    pub(crate) home: PathBuf,
    /// The variable that moves that folder.
    pub(crate) home_variable: String,
    /// The folder of the client's configuration and the variable that moves it, if that is elsewhere.
    pub(crate) config_home: Option<(PathBuf, String)>,
    /// More variables that each need a folder of the client's own.
    pub(crate) state_variables: Vec<String>,
    /// The client's configuration files. Later ones win over earlier ones, and the last is written.
    pub(crate) config_files: Vec<PathBuf>,
    /// More of the user's files, from their home folder.
    pub(crate) home_config_files: Vec<PathBuf>,
    /// The flags that name one more file of settings, and that file's path with the `{name}` in it.
    pub(crate) profile_flags: Vec<String>,
    pub(crate) profile_file: String,
    /// The flags that take a setting as `KEY=VALUE`.
    pub(crate) override_flags: Vec<String>,
    /// The system's files, over which the user's win.
    pub(crate) system_config_files: Vec<PathBuf>,
    /// An administrator's files, which win over the user's.
    pub(crate) managed_config_files: Vec<PathBuf>,
    /// Variables that name one more configuration file, or its folder.
    pub(crate) config_path_variables: Vec<String>,
    /// Variables that hold JSON, each with its place in the configuration.
    pub(crate) config_text_variables: BTreeMap<String, Vec<String>>,
    /// The file with the client's MCP servers and stored key, in the home or in the moved folder.
    pub(crate) state_file: Option<PathBuf>,
    /// The key of the configuration under which the user sets variables.
    pub(crate) env_key: Option<String>,
    /// A file of the client's in which the user may set variables.
    pub(crate) env_file: Option<PathBuf>,
    /// The file in the user's home that the client reads if there is no `env_file`.
    pub(crate) shared_env_file: Option<PathBuf>,
    /// Whether those files win over the environment.
    pub(crate) env_file_wins: bool,

    // What carries over. A key is dotted, with `*` for any name; a variable may end in `*`.
    /// The keys that carry over from the user's own configuration.
    pub(crate) config_kept: Vec<String>,
    /// The keys that carry over for a worker only.
    pub(crate) work_config_kept: Vec<String>,
    /// Those of `config_kept` that hold rules. A reviewer gets only the rules that deny.
    pub(crate) deny_rules: Vec<String>,
    /// A file of the user's own within a project, and its lists of rules that deny.
    pub(crate) local_config_file: Option<PathBuf>,
    pub(crate) local_deny_rules: Vec<String>,
    /// The user's variables that always carry over.
    pub(crate) variables: Vec<String>,
    /// Likewise, but each names a file, of which the client gets a copy.
    pub(crate) file_variables: Vec<String>,
    /// The variables that belong to the user's provider, and so never go to an entry's `base_url`.
    pub(crate) provider_variables: Vec<String>,
    pub(crate) provider_file_variables: Vec<String>,
    /// The variables and keys with the user's choice of model.
    pub(crate) model_variables: Vec<String>,
    pub(crate) model_keys: Vec<String>,

    // The provider.
    /// The vendor's own URLs.
    pub(crate) addresses: Vec<String>,
    /// The variable and the keys with the address of a gateway.
    pub(crate) url_variable: Option<String>,
    pub(crate) url_keys: Vec<String>,
    /// A client has this table if its models are named PROVIDER/MODEL. The table lists the key
    /// variables of the providers whose key is not in PROVIDER_API_KEY.
    pub(crate) providers: Option<BTreeMap<String, Vec<String>>>,
    pub(crate) services: BTreeMap<String, Service>,
    /// Ways to connect that cannot be carried over. `KEY=VALUE` stands for one value of a key.
    pub(crate) unsupported_variables: Vec<String>,
    pub(crate) unsupported_keys: Vec<String>,
    /// Likewise, in the file of logins.
    pub(crate) unsupported_logins: Vec<String>,
    /// The files of a project from which the client takes settings.
    pub(crate) project_files: Vec<PathBuf>,
    /// The keys in those that choose a recipient, besides the variables of the gateway and of
    /// `services`. Variables are under `env`.
    pub(crate) project_redirects: Vec<String>,
    /// A variable with settings that win over a project's, and the keys that go into it.
    pub(crate) pinned_config_variable: Option<String>,
    pub(crate) pinned_keys: Vec<String>,

    // The credential.
    pub(crate) login_file: PathBuf,
    /// The entries of that file that are other services' logins.
    pub(crate) login_withheld: Vec<String>,
    /// Variables that hold a subscription's login.
    pub(crate) login_variables: Vec<String>,
    /// The URLs that the client calls with a login.
    pub(crate) login_addresses: Vec<String>,
    /// Variables that replace the address of the model, for a login only.
    pub(crate) login_url_variables: Vec<String>,
    /// Keys and variables that replace the address of the account and of the token endpoint.
    pub(crate) login_url_keys: Vec<String>,
    pub(crate) token_url_variables: Vec<String>,
    /// Whether a client with a login calls its vendor even if a gateway is set.
    pub(crate) login_ignores_url: bool,
    pub(crate) renewal: Option<Renewal>,
    /// Whether a login that the contained client has refreshed is written back.
    pub(crate) returns_login: bool,
    /// Whether the user has agreed that the client's items in the keychain are read.
    pub(crate) use_keychain: bool,
    pub(crate) keychain: Vec<KeychainItem>,
    /// Variables that hold an API key. The client is sure to read the first.
    pub(crate) key_variables: Vec<String>,
    /// Variables that hold a gateway's key, which wins over a login.
    pub(crate) gateway_key_variables: Vec<String>,
    /// The keys of `state_file` that hold an API key.
    pub(crate) stored_keys: Vec<String>,
    /// A file in which the client keeps an API key that only it can read.
    pub(crate) key_file: Option<PathBuf>,
    /// The keys whose value is a command that prints an API key.
    pub(crate) key_helpers: Vec<String>,
    /// Variables that say how long such a key lasts, in milliseconds.
    pub(crate) key_lifetime_variables: Vec<String>,
    /// How to get a credential, and what to say first where there is a keychain.
    pub(crate) login_advice: String,
    pub(crate) keychain_advice: String,

    // Instructions, skills and servers. Paths are from the folder of the configuration.
    /// The user's instructions. The first file that exists counts.
    pub(crate) instruction_files: Vec<PathBuf>,
    pub(crate) skill_folders: Vec<PathBuf>,
    /// Folders of deny rules, which reviewers get too.
    pub(crate) rule_folders: Vec<PathBuf>,
    /// Files and folders that several clients read, from the user's home.
    pub(crate) shared_instructions: Vec<PathBuf>,
    /// A project's instructions, which are added to the user's if git ignores them.
    pub(crate) project_instruction_files: Vec<PathBuf>,
    /// A project's folders of skills, each with the user's folder that takes those that git ignores.
    pub(crate) project_skill_folders: BTreeMap<PathBuf, PathBuf>,
    /// The keys with the user's MCP servers. The first is written.
    pub(crate) mcp_keys: Vec<String>,
    /// The file for the named servers, if that is not the configuration, and its arguments.
    pub(crate) mcp_file: Option<PathBuf>,
    pub(crate) mcp_file_args: Vec<String>,
    /// These arguments are repeated for each server's `{name}`.
    pub(crate) mcp_args: Vec<String>,
    pub(crate) mcp_defaults: Value,

    // Our own settings, which are laid over the user's.
    pub(crate) config: Value,
    pub(crate) review_config: Value,
    pub(crate) picture_config: Value,
    /// The settings for an entry that has a `base_url`.
    pub(crate) custom_config: Value,
    /// The settings that make the client use its login.
    pub(crate) login_config: Value,
    /// The settings that make the client use an API key.
    pub(crate) key_config: Value,
}

impl ClientSettings {
    /// The folder of the client's configuration, within the home folder of a call.
    pub(super) fn config_folder_in(&self, home: &Path) -> PathBuf {
        match &self.config_home {
            Some((_, variable)) => home.join(variable),
            None => home.to_owned(),
        }
    }
}

/// A provider that a client knows besides its own vendor.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Service {
    /// The name under which it is announced as the recipient.
    pub(crate) name: String,
    /// The user chooses it with this variable, by one of these names, or with these settings.
    pub(crate) switch: Option<String>,
    pub(crate) providers: Vec<String>,
    pub(crate) config: Value,
    /// The cloud whose credential it takes.
    pub(crate) cloud: Option<Cloud>,
    /// Whether it answers without a credential.
    pub(crate) is_open: bool,
    pub(crate) variables: Vec<String>,
    /// Its usual address, and the variables that replace it.
    pub(crate) url: Option<String>,
    pub(crate) url_variables: Vec<String>,
    /// Where its region or resource is set, which is the `{location}` in its `addresses`.
    pub(crate) location_keys: Vec<String>,
    pub(crate) location_variables: Vec<String>,
    pub(crate) default_location: Option<String>,
    pub(crate) addresses: Vec<String>,
    pub(crate) key_variables: Vec<String>,
    pub(crate) key_helpers: Vec<String>,
    /// The keys that name a profile of AWS.
    pub(crate) profile_keys: Vec<String>,
    /// The variable that takes a token of Azure.
    pub(crate) token_variable: Option<String>,
    /// The variable that says that a gateway holds the cloud's credential.
    pub(crate) skip_login_variable: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
}

/// Where a login has its tokens, and how to have the user's own client renew them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Renewal {
    /// The entry with the tokens, unless the file has one for each provider.
    pub(crate) entry: String,
    pub(crate) access_field: String,
    pub(crate) refresh_field: String,
    /// The field with the expiry in milliseconds since 1970, unless the access token states that.
    pub(crate) expiry_field: Option<String>,
    /// The providers whose refresh token lasts.
    pub(crate) except: Vec<String>,
    /// How long before its expiry the client is sure to renew a token.
    pub(crate) margin_secs: i64,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) when_due: RenewalCommand,
    /// For a token that the service has refused before its expiry.
    pub(crate) when_refused: RenewalCommand,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RenewalCommand {
    pub(crate) args: Vec<String>,
    pub(crate) input: String,
    /// The input stays open until the client has printed a line with this in it.
    pub(crate) last_answer: Option<String>,
}

/// An item of a client's in the system's keychain.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeychainItem {
    /// The command that prints it. `{folder_hash}` and `{moved_suffix}` stand for the digests of
    /// the client's folder with which clients tell their items apart.
    pub(crate) command: Vec<String>,
    /// The JSON pointer to the API key in it, which is empty for all of it. A login has none.
    pub(crate) key: Option<String>,
}
