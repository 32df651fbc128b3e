//! What a runner may change in the environment of a test command, to get its plug-in loaded.

use std::ffi::OsString;
use std::path::PathBuf;

use countersign_sandbox::Host;

use crate::paths::CopyPaths;
use crate::request::RunRequest;

/// Collects the runners' changes for one run of a test command.
pub(crate) struct Setup<'a> {
    pub(crate) host: &'a Host,
    pub(crate) paths: &'a CopyPaths,
    pub(crate) request: &'a RunRequest,
    pub(crate) variables: Vec<VariableEdit>,
    pub(crate) shimmed_programs: Vec<&'static str>,
}

/// A change to one environment variable.
pub(crate) struct VariableEdit {
    pub(crate) name: String,
    value: String,
    /// What comes between `value` and the command's own value. Without it, that one is dropped.
    separator: Option<&'static str>,
    /// What stands for the command's own value if it has none.
    default: Option<String>,
}

impl VariableEdit {
    /// The variable's new value, given the one that the command would have had.
    pub(crate) fn apply(&self, own: Option<OsString>) -> OsString {
        let mut value = OsString::from(&self.value);
        let own = own.filter(|own| !own.is_empty()).or(self.default.clone().map(OsString::from));
        if let (Some(separator), Some(own)) = (self.separator, own) {
            value.push(separator);
            value.push(own);
        }
        value
    }
}

impl<'a> Setup<'a> {
    pub(crate) fn new(host: &'a Host, paths: &'a CopyPaths, request: &'a RunRequest) -> Self {
        Self { host, paths, request, variables: Vec::new(), shimmed_programs: Vec::new() }
    }

    /// The folder that the loaders and plug-ins are installed in.
    pub(crate) fn folder(&self) -> PathBuf {
        self.paths.plugins()
    }

    pub(crate) fn set(&mut self, name: &str, value: &str) {
        let edit =
            VariableEdit { name: name.into(), value: value.into(), separator: None, default: None };
        self.variables.push(edit);
    }

    /// Puts `value` before whatever the variable holds.
    pub(crate) fn prepend(&mut self, name: &str, value: String, separator: &'static str) {
        let edit =
            VariableEdit { name: name.into(), value, separator: Some(separator), default: None };
        self.variables.push(edit);
    }

    /// Puts `options` before those that the variable holds. `default` are the options that the
    /// runner takes when the variable is unset, and that setting it would hide.
    pub(crate) fn prepend_options(&mut self, name: &str, options: String, default: Option<String>) {
        let edit =
            VariableEdit { name: name.into(), value: options, separator: Some(" "), default };
        self.variables.push(edit);
    }

    /// Adds options that make a Python runner write an XML report to the plug-ins' output folder,
    /// for a process that no plug-in reaches. The loader takes them out for the tests' children.
    pub(crate) fn prepend_fallback_options(&mut self, name: &str, options: String) {
        self.set(&format!("COUNTERSIGN_FALLBACK_{name}"), &options);
        self.prepend_options(name, options, None);
    }

    /// Has `shim.sh` stand in for these programs, where the user has them.
    pub(crate) fn shim(&mut self, programs: &[&'static str]) {
        self.shimmed_programs.extend(programs);
    }
}
