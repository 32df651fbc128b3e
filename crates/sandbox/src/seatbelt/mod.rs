//! Compiles a policy to a profile for macOS's `sandbox-exec`. In a profile, the last rule that
//! matches decides.

pub(crate) mod developer_tools;
mod network;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use crate::launch::Launch;
use crate::policy::{Access, Network, Policy};

/// The launcher, by its whole path, so that nothing on `PATH` can stand in for it.
const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// What this back end leaves open, in words for a receipt.
pub(crate) const GAPS: [&str; 4] = [
    "a service that starts on this machine while a process runs can be reached",
    "a process that has the network can ask the keychain",
    "a process that leaves its group can outlive its step",
    "the names of hidden files can be tested for",
];

/// The paths of a profile. They go in as parameters, so that none can be read as a rule.
#[derive(Default)]
struct Parameters {
    /// One `-DNAME=PATH` argument for each.
    definitions: Vec<OsString>,
}

impl Parameters {
    /// Defines a parameter for `path`, and returns the expression by which a rule refers to it.
    fn add(&mut self, path: &Path) -> String {
        let name = format!("P{}", self.definitions.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        self.definitions.push(definition);
        format!("(param \"{name}\")")
    }
}

/// Puts `command` behind the launcher.
pub(crate) fn wrap(command: Launch, policy: &Policy) -> Launch {
    let ports_in_use = if policy.network == Network::Open { None } else { network::ports_in_use() };
    command.behind(PROGRAM.into(), arguments(policy, ports_in_use.as_ref()))
}

/// The launcher's arguments for `policy`. `ports_in_use` are the machine's, if they are known.
fn arguments(policy: &Policy, ports_in_use: Option<&BTreeSet<u16>>) -> Vec<OsString> {
    let mut parameters = Parameters::default();
    let mut rules = vec![include_str!("base.sb").to_owned()];
    // Each path comes after the folders that it is in, so the rule for the nearest one decides.
    let layers = policy.layers(Vec::new());
    for (path, access) in &layers {
        let within = format!("(subpath {})", parameters.add(path));
        rules.push(match access {
            // Metadata stays readable, which is the last of the `GAPS`. The network operations
            // are those on Unix sockets in the folder.
            Access::Hidden => format!(
                "(deny file-read-data file-read-xattr file-write* network-bind network-outbound {within})"
            ),
            // A frozen path is read-only although it lies in a writable folder.
            Access::Read if policy.frozen.contains(path) => format!("(deny file-write* {within})"),
            Access::Read => format!("(allow file-read* {within})"),
            Access::Write => {
                format!("(allow file-read* file-write* network-bind network-outbound {within})")
            }
        });
    }
    // Rules go by path, so renaming a writable parent of a hidden folder would expose that folder.
    for (path, _) in layers.iter().filter(|(_, access)| **access == Access::Hidden) {
        let is_writable = |above: &&Path| policy.write.iter().any(|grant| above.starts_with(grant));
        for above in path.ancestors().skip(1).filter(is_writable) {
            rules.push(format!("(deny file-write-unlink (literal {}))", parameters.add(above)));
        }
    }
    for socket in &policy.sockets {
        rules.push(format!("(allow network-outbound (subpath {}))", parameters.add(socket)));
    }
    rules.extend(network::rules(policy, ports_in_use));
    if !policy.single_process {
        rules.push("(allow process-fork)".to_owned());
    }
    let mut args = parameters.definitions;
    args.extend(["-p".into(), rules.join("\n").into()]);
    args
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;

    /// The rules after the fixed ones, with each parameter's value in its place.
    fn check(policy: &Policy) -> String {
        let args: Vec<String> =
            arguments(policy, None).into_iter().map(|arg| arg.into_string().unwrap()).collect();
        let profile = args.last().unwrap();
        assert!(profile.starts_with("(version 1)\n(deny default)"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
        let rules = profile.strip_prefix(include_str!("base.sb")).unwrap().trim().to_owned();
        let parameters = args.iter().filter_map(|arg| arg.strip_prefix("-D")?.split_once('='));
        parameters
            .fold(rules, |rules, (name, path)| rules.replace(&format!("(param \"{name}\")"), path))
    }

    #[test]
    fn a_rule_for_an_inner_path_comes_after_the_one_that_it_overrides() {
        let policy = Policy {
            write: vec!["/state/work/tree".into(), "/home".into()],
            read: vec!["/state/objects".into()],
            hidden: vec!["/state".into()],
            secret: vec!["/home/a/keys".into()],
            single_process: true,
            ..Policy::default()
        };
        assert_eq!(
            check(&policy).lines().collect::<Vec<_>>(),
            [
                "(allow file-read* file-write* network-bind network-outbound (subpath /home))",
                "(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath /home/a/keys))",
                "(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath /state))",
                "(allow file-read* (subpath /state/objects))",
                "(allow file-read* file-write* network-bind network-outbound (subpath /state/work/tree))",
                "(deny file-write-unlink (literal /home/a))",
                "(deny file-write-unlink (literal /home))",
            ]
        );
    }

    #[test]
    fn the_home_folder_is_denied_before_its_toolchains_and_the_private_home_are_allowed() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        std::fs::create_dir(home.join(".rustup")).unwrap();
        let host = Host::new([("HOME".into(), home.clone().into())], Vec::new(), &[], |_| false);
        let mut policy = Policy::default();
        host.hide_home(&mut policy, &home.join("scratch")).unwrap();

        let rules = check(&policy).replace(home.to_str().unwrap(), "~");
        assert_eq!(
            rules.lines().filter(|rule| rule.contains('~')).collect::<Vec<_>>(),
            [
                "(deny file-read-data file-read-xattr file-write* network-bind network-outbound (subpath ~))",
                "(allow file-read* (subpath ~/.rustup))",
                "(allow file-read* file-write* network-bind network-outbound (subpath ~/scratch/home))",
            ]
        );
    }

    #[test]
    fn the_fixed_rules_have_what_codex_java_and_terminals_need() {
        for needed in [
            "com.apple.cfprefsd.daemon",
            "com.apple.cfprefsd.agent",
            "com.apple.PowerManagement.control",
            "kern.grade_cputype",
        ] {
            assert!(include_str!("base.sb").contains(&format!("\"{needed}\"")), "{needed}");
        }
        // The user's own terminals stay closed: only those that the process makes have this extension.
        let terminals = include_str!("base.sb").lines().filter(|line| line.contains("/dev/ttys"));
        assert_eq!(
            terminals.map(|line| line.contains("com.apple.sandbox.pty")).collect::<Vec<_>>(),
            [true]
        );
    }

    #[test]
    fn a_path_never_becomes_a_rule() {
        let policy =
            Policy { write: vec![r#"/a")) (allow default) ;"#.into()], ..Policy::default() };
        assert!(
            !arguments(&policy, None).last().unwrap().to_string_lossy().contains("allow default")
        );
    }
}
