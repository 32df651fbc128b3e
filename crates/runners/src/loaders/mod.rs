//! The scripts that load the runners' plug-ins, one for each way into a process.
//!
//! | Loader | Gets in through | Loads |
//! |---|---|---|
//! | `python/sitecustomize.py` | `PYTHONPATH` | each [`Script::Python`] |
//! | `node/preload.cjs` | `NODE_OPTIONS` | each [`Script::Node`] |
//! | `ruby/preload.rb` | `RUBYOPT`, or else `RUBYLIB` | each runner's `preload.rb` |
//! | `php/preload.php` | `PHP_INI_SCAN_DIR` | each runner's `preload.php` |
//! | `binary.sh` | a runner's own setting for wrapping test binaries | each [`Script::TestBinary`] |
//! | `shim.sh` | `PATH`, in place of an interpreter | each [`Script::Shim`] |
//!
//! A loader knows no runner. It finds the installed folder by its own path, so it needs no variable
//! that a script could drop.

pub(crate) mod python_copy;

use crate::setup::Setup;

/// The name on `PATH` of the script that test binaries are started through.
pub(crate) const BINARY_WRAPPER: &str = "countersign-binary";
/// Where the script that stands in for programs is installed.
pub(crate) const SHIM: &str = "loaders/shim.sh";

/// The loaders' own files, each with the path at which it is installed.
pub(crate) const FILES: &[(&str, &str)] = &[
    ("lib/sitecustomize.py", include_str!("python/sitecustomize.py")),
    ("lib/countersign_session.py", include_str!("python/countersign_session.py")),
    ("lib/countersign_copy.py", include_str!("python/countersign_copy.py")),
    ("lib/countersign_linters.py", include_str!("python/countersign_linters.py")),
    ("lib/countersign_own_modules.py", include_str!("python/countersign_own_modules.py")),
    ("lib/countersign_calls.py", include_str!("python/countersign_calls.py")),
    ("lib/countersign_replay.py", include_str!("python/countersign_replay.py")),
    ("lib/countersign_values.py", include_str!("python/countersign_values.py")),
    ("loaders/node/calls.cjs", include_str!("node/calls.cjs")),
    ("loaders/node/replay.cjs", include_str!("node/replay.cjs")),
    ("loaders/node/values.cjs", include_str!("node/values.cjs")),
    ("loaders/node/linters.cjs", include_str!("node/linters.cjs")),
    ("loaders/node/preload.cjs", include_str!("node/preload.cjs")),
    ("loaders/node/session.cjs", include_str!("node/session.cjs")),
    ("loaders/node/jest_json.cjs", include_str!("node/jest_json.cjs")),
    ("loaders/ruby/preload.rb", include_str!("ruby/preload.rb")),
    ("loaders/ruby/rubygems/defaults/ruby.rb", include_str!("ruby/rubygems_defaults.rb")),
    ("loaders/ruby/hooks.rb", include_str!("ruby/hooks.rb")),
    ("loaders/ruby/request.rb", include_str!("ruby/request.rb")),
    ("loaders/ruby/session.rb", include_str!("ruby/session.rb")),
    ("loaders/ruby/test_files.rb", include_str!("ruby/test_files.rb")),
    ("loaders/php/countersign.ini", include_str!("php/countersign.ini")),
    ("loaders/php/preload.php", include_str!("php/preload.php")),
    ("loaders/php/Session.php", include_str!("php/Session.php")),
    ("bin/countersign-binary", include_str!("binary.sh")),
    ("loaders/copy_reports.sh", include_str!("copy_reports.sh")),
    (SHIM, include_str!("shim.sh")),
];

/// A task runner would otherwise replay an earlier result, or keep our variables from its tasks.
const TASK_RUNNER_SETTINGS: [(&str, &str); 6] = [
    ("TURBO_FORCE", "true"),
    ("TURBO_ENV_MODE", "loose"),
    ("NX_SKIP_NX_CACHE", "true"),
    ("NX_DAEMON", "false"),
    ("WIREIT_CACHE", "none"),
    ("MOON_CACHE", "off"),
];

/// One file of a runner's plug-in. Each loader's own file says what it expects of it.
#[derive(Clone, Copy)]
pub(crate) enum Script {
    /// A Python module. With `after_import`, its `attach` is called once a process has imported
    /// that other module.
    Python { module: &'static str, after_import: Option<&'static str>, text: &'static str },
    /// The runner's `preload.cjs`, which every Node.js process loads.
    Node(&'static str),
    /// The runner's `binary.sh`, which is sourced before a test binary starts.
    TestBinary(&'static str),
    /// The runner's `shim.sh`, which is sourced before a [shimmed](Setup::shim) program starts.
    Shim(&'static str),
    /// Any other file, for the runner's own scripts to load.
    Other { name: &'static str, text: &'static str },
}

impl Script {
    /// The path at which the script of the runner `id` is installed, and its text.
    pub(crate) fn file(self, id: &str) -> (String, &'static str) {
        match self {
            Self::Python { module, text, .. } => (format!("lib/{module}.py"), text),
            Self::Node(text) => (format!("runners/{id}/preload.cjs"), text),
            Self::TestBinary(text) => (format!("runners/{id}/binary.sh"), text),
            Self::Shim(text) => (format!("runners/{id}/shim.sh"), text),
            Self::Other { name, text } => (format!("runners/{id}/{name}"), text),
        }
    }
}

/// The text of the file that tells `sitecustomize.py` which imports to wait for.
pub(crate) fn python_plugins(scripts: impl Iterator<Item = Script>) -> String {
    let mut listing = String::new();
    for script in scripts {
        if let Script::Python { module, after_import: Some(awaited), .. } = script {
            listing += &format!("{awaited} {module}\n");
        }
    }
    listing
}

/// Makes every process of the test command start the loaders.
pub(crate) fn instrument(setup: &mut Setup) {
    let folder = setup.folder().display().to_string();
    setup.prepend("PATH", format!("{folder}/bin"), ":");
    setup.prepend("PYTHONPATH", format!("{folder}/lib"), ":");
    setup.prepend("NODE_OPTIONS", format!("--require \"{folder}/loaders/node/preload.cjs\""), " ");
    setup.shim(&["python", "python3", "node"]);
    for (name, value) in TASK_RUNNER_SETTINGS {
        setup.set(name, value);
    }
    instrument_ruby(setup, &folder);
    instrument_php(setup, &folder);
}

/// Ruby has two ways in, as a script may set either variable for itself.
fn instrument_ruby(setup: &mut Setup, folder: &str) {
    setup.prepend("RUBYLIB", format!("{folder}/loaders/ruby"), ":");
    // `RUBYOPT` is split at spaces, and has no quoting.
    if !folder.contains(char::is_whitespace) {
        setup.prepend("RUBYOPT", format!("-r{folder}/loaders/ruby/preload.rb"), " ");
    }
}

fn instrument_php(setup: &mut Setup, folder: &str) {
    // An empty entry stands for PHP's own folder. Ours comes last, as the last setting counts.
    let users_folders =
        setup.host.var("PHP_INI_SCAN_DIR").unwrap_or_default().display().to_string();
    setup.set("PHP_INI_SCAN_DIR", &format!("{users_folders}:{folder}/loaders/php"));
    setup.set("COUNTERSIGN_PHP_PRELOAD", &format!("{folder}/loaders/php/preload.php"));
}

/// The program to name in a runner's setting for wrapping test binaries.
pub(crate) fn binary_wrapper(setup: &Setup) -> String {
    let path = setup.folder().join("bin").join(BINARY_WRAPPER).display().to_string();
    // Such settings are split at spaces.
    if path.contains(char::is_whitespace) { BINARY_WRAPPER.to_owned() } else { path }
}
