//! The table of flags, folders and variables that each agent client has in its data file.

use std::collections::BTreeMap;
use std::path::PathBuf;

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
    /// The user's variables that say where to connect.
    pub(crate) variables: Vec<String>,
    /// The folder of the client's login, relative to the user's home.
    pub(crate) home: PathBuf,
    /// The variable that moves that folder.
    pub(crate) home_variable: String,
    /// The folder of the client's configuration and the variable that moves it, if that is elsewhere.
    pub(crate) config_home: Option<(PathBuf, String)>,
    /// More variables that each need a folder of the client's own.
    pub(crate) state_variables: Vec<String>,
    pub(crate) login_file: PathBuf,
    /// A file of the client's in which the user may keep a key variable.
    pub(crate) env_file: Option<PathBuf>,
    /// Variables that hold a subscription's login, and so are always passed.
    pub(crate) login_variables: Vec<String>,
    /// Variables that hold an API key. The client is sure to read the first.
    pub(crate) key_variables: Vec<String>,
    /// A client has this table if its models are named PROVIDER/MODEL. The table lists the key
    /// variables of the providers whose key is not in PROVIDER_API_KEY.
    pub(crate) providers: Option<BTreeMap<String, Vec<String>>>,
    pub(crate) url_variable: Option<String>,
    /// The client's configuration files. The first that exists is read, and the first is written.
    pub(crate) config_files: Vec<PathBuf>,
    /// The keys that carry over from the user's own configuration.
    pub(crate) config_kept: Vec<String>,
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
