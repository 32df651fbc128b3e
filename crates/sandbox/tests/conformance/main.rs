//! One suite for every back end that works on this machine, with real processes. A kernel also
//! offers the older Landlock versions, so it runs at each that changes how a policy is compiled.

mod loopback;

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use countersign_core::contract::Backend;
use countersign_sandbox::{Ending, Host, Network, Policy, Process, ProjectMount, Sandbox};
use tempfile::TempDir;

struct Fixture {
    _root: TempDir,
    top: PathBuf,
    sandbox: Sandbox,
}

fn sandboxes() -> Vec<Sandbox> {
    let host = Host::new(std::env::vars_os(), Vec::new(), &[], |_| false);
    let backends = [Backend::Bubblewrap, Backend::Landlock, Backend::Seatbelt];
    let mut all: Vec<Sandbox> =
        backends.into_iter().filter_map(|backend| Sandbox::of(backend, &host).ok()).collect();
    if let Some(&Sandbox::Landlock { abi: newest, .. }) = all.last() {
        let versions = [2, 4, 6, 9].into_iter().filter(|abi| *abi <= newest);
        all.extend(versions.map(|abi| Sandbox::Landlock { abi, namespaces: false }));
    }
    assert!(!all.is_empty(), "these tests need a sandbox");
    all
}

fn fixtures() -> Vec<Fixture> {
    let fixture = |sandbox| {
        let root = tempfile::tempdir().unwrap();
        let top = root.path().canonicalize().unwrap();
        for file in ["work/own", "keys/key", "hidden/file", "hidden/granted/file", "outside"] {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), "text\n").unwrap();
        }
        Fixture { _root: root, top, sandbox }
    };
    sandboxes().into_iter().map(fixture).collect()
}

impl Fixture {
    /// Whether it can do what Landlock can from this version on.
    fn has(&self, version: u32) -> bool {
        !matches!(self.sandbox, Sandbox::Landlock { abi, .. } if abi < version)
    }

    fn lacks_namespaces(&self) -> bool {
        matches!(self.sandbox, Sandbox::Landlock { namespaces: false, .. })
    }

    fn process(&self, mut policy: Policy, program: &str, script: &str) -> Process {
        let home = self.top.join("home");
        let path = format!("{0}/.local/bin:{0}/bin:{0}/loose:/usr/bin:/bin", home.display());
        let variables = [
            ("HOME".into(), home.into()),
            ("PATH".into(), path.into()),
            ("CARGO_HOME".into(), self.top.join("cargo").into()),
        ];
        let host = Host::new(variables, vec![self.top.join("keys")], &[], |_| false);
        let (work, program) = (self.top.join("work"), host.find(program, Path::new("/")).unwrap());
        policy.write.push(work.clone());
        policy.hidden.push(self.top.join("hidden"));
        let process =
            host.contained(self.sandbox, policy, &program, &work, &self.top.join("scratch"));
        process.unwrap().args(["-c", script]).merge_streams()
    }

    #[track_caller]
    fn check(&self, policy: &Policy, program: &str, script: &str, allowed: bool) {
        let output = self.process(policy.clone(), program, script).run().unwrap();
        let said = output.stdout.text();
        let refused = ["Permission denied", "not permitted", "cross-device", "Connection refused"];
        // What bubblewrap hides is not there at all.
        let absent = ["No such", "Read-only", "resource busy"]
            .into_iter()
            .filter(|_| self.sandbox.can_mount_at_project_path());
        let denied = refused.into_iter().chain(absent).any(|sign| said.contains(sign));
        assert!(
            if allowed { output.succeeded() } else { !output.succeeded() && denied },
            "{:?}: {script}: {said}",
            self.sandbox
        );
    }
}

#[test]
fn files_outside_the_grants_are_out_of_reach() {
    for fixture in fixtures() {
        let read = vec![fixture.top.join("hidden/granted"), fixture.top.clone()];
        let policy = Policy { read, ..Policy::default() };
        for script in [
            "cat ../outside ../hidden/granted/file",
            "mkdir a; echo x > a/b; mv a/b c; chmod +x c; : > c; rm -r a c",
            "touch m; chmod 741 m; touch -t 200001010000 m; cp -p m n; [ -x n -a n -ot own ]",
            "ln -s ../outside l; touch -h -t 200001010000 l; chown -h $UID l; [ ! l -ot own ]",
            "mkdir -p t/u; echo x > t/u/v; tar cf t.tar t; rm -r t; tar xpf t.tar; chmod -R go= t",
            "echo x > $TMPDIR/f; echo x > /dev/null; echo x > /dev/stderr; head -c1 /dev/urandom",
        ] {
            fixture.check(&policy, "bash", script, true);
        }
        for script in [
            "cat ../keys/key",
            "cat ../hidden/file",
            "ln -s ../keys/key soft; cat soft",
            "ln ../keys/key hard",
            "mv ../keys moved",
            "echo x >> ../outside",
            "rm ../outside",
            "touch ../new",
            "chmod 0 ../outside",
            "ln -s ../outside via; chmod 0 via",
            "touch -t 204001010000 ../outside",
            "touch -t 204001010000 ../hidden/file",
            "chown $UID ../outside",
            "mknod disk b 8 0",
        ] {
            fixture.check(&policy, "bash", script, false);
        }
        let environment = format!("cat /proc/{}/environ", std::process::id());
        let on_linux = [
            "chmod u+s own",
            "chmod 0 /dev/stdin < ../outside",
            "head -c1 /dev/kmsg",
            &environment,
        ];
        for script in on_linux.into_iter().filter(|_| cfg!(target_os = "linux")) {
            fixture.check(&policy, "bash", script, false);
        }
        assert_eq!(fs::read_to_string(fixture.top.join("outside")).unwrap(), "text\n");
    }
}

#[test]
fn the_home_folder_is_hidden_but_for_toolchains_and_grants() {
    let layout = r#"
        mkdir home; cd home
        for file in other/.env .my.cnf .local/share/app/data .cargo/credentials.toml.old loose/.env \
            ../cargo/credentials.toml ../cargo/registry/index .rustup/settings.toml go/src/work/.env \
            go/pkg/mod/list granted/file tools/v1/lib/data tools/v1/notes ../disk/pyenv/version
        do mkdir -p "$(dirname $file)"; echo text > $file; done
        mkdir -p bin .local/bin tools/v1/bin .config/pip .config/uv
        printf '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/data"' > tools/v1/bin/tool
        printf '#!/bin/sh\nexec "$HOME/tools/current/bin/tool"' > bin/wrapper
        printf '#!/bin/sh\n' > loose/script
        chmod +x tools/v1/bin/tool bin/wrapper loose/script
        ln -s v1 tools/current; ln -s ../../tools/current/bin/tool .local/bin/tool
        ln -s ../disk/pyenv .pyenv
        echo 'index-url = https://me:made-up@localhost/' > .config/pip/pip.conf
        echo 'index-url = "https://localhost/"' > .config/uv/uv.toml
    "#;
    for fixture in fixtures() {
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", layout]).current_dir(&fixture.top).status().unwrap().success());
        let policy = Policy { read: vec![fixture.top.join("home/granted")], ..Policy::default() };
        for script in [
            "tool && wrapper && script",
            "cat ~/.rustup/settings.toml ~/go/pkg/mod/list ~/.config/uv/uv.toml",
            "cat $CARGO_HOME/registry/index ~/.pyenv/version ../home/.pyenv/version",
            "cat ~/granted/file ../home/granted/file",
            "mkdir -p ~/.config/own && echo x > ~/.config/own/file && echo x > ~/.my.cnf",
            // The next process must not have its links made through this one.
            "rm -r ~/go && ln -s $PWD/../home/other ~/go",
            "cat ~/go/pkg/mod/list",
        ] {
            fixture.check(&policy, "bash", script, true);
        }
        for file in [
            "other/.env",
            ".my.cnf",
            ".local/share/app/data",
            ".cargo/credentials.toml.old",
            "../cargo/credentials.toml",
            "go/src/work/.env",
            "loose/.env",
            "tools/v1/notes",
            ".config/pip/pip.conf",
        ] {
            fixture.check(&policy, "bash", &format!("cat ../home/{file}"), false);
        }
        fixture.check(&policy, "bash", "echo x > ~/.rustup/settings.toml", false);
        assert_eq!(fs::read_to_string(fixture.top.join("home/.my.cnf")).unwrap(), "text\n");
        assert!(!fixture.top.join("home/other/pkg").exists());
    }
}

#[test]
fn the_network_is_off_unless_it_is_granted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for fixture in fixtures() {
        let port = listener.local_addr().unwrap().port();
        let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{port}");
        fixture.check(&Policy::default(), "bash", &connect, false);
        for network in [Network::Open, Network::Ports(vec![port])] {
            fixture.check(&Policy { network, ..Policy::default() }, "bash", &connect, true);
        }
        // In a network of its own, a datagram can be sent, and reaches nobody.
        if fixture.lacks_namespaces() {
            let send = format!("exec 3<>/dev/udp/127.0.0.1/{port}");
            fixture.check(&Policy::default(), "bash", &send, false);
        }
    }
}

#[test]
fn a_grant_around_the_key_can_neither_read_nor_move_it() {
    for fixture in fixtures() {
        let keys = fixture.top.join("open/state/keys");
        fs::create_dir_all(&keys).and_then(|()| fs::write(keys.join("key"), "")).unwrap();
        let policy = Policy {
            write: vec![fixture.top.join("open")],
            secret: vec![keys],
            ..Policy::default()
        };
        for script in ["cat ../open/state/keys/key", "mv ../open/state ../open/moved"] {
            fixture.check(&policy, "bash", script, false);
        }
    }
}

#[test]
fn a_staged_copy_is_at_the_projects_path_with_what_the_project_lends() {
    for fixture in
        fixtures().into_iter().filter(|fixture| fixture.sandbox.can_mount_at_project_path())
    {
        let [project, host_mount] =
            ["hidden", "state/host-mount"].map(|name| fixture.top.join(name));
        let copy = fixture.top.join("state/copy");
        fs::create_dir_all(copy.join("granted")).unwrap();
        let project_mount =
            ProjectMount { copy: copy.clone(), project, host_mount, lent: vec!["granted".into()] };
        let policy = Policy {
            write: vec![copy.clone()],
            hidden: vec![fixture.top.join("state")],
            project_mount: Some(project_mount),
            ..Policy::default()
        };
        fixture.check(
            &policy,
            "bash",
            "echo new > ../hidden/made; cat ../state/host-mount/granted/file",
            true,
        );
        fixture.check(&policy, "bash", "cat ../hidden/file", false);
        fixture.check(&policy, "bash", "echo x > ../state/host-mount/granted/file", false);
        assert!(copy.join("made").exists() && !fixture.top.join("hidden/made").exists());
    }
}

#[test]
fn a_program_that_cannot_start_is_an_error_and_no_exit_code() {
    for fixture in fixtures().into_iter().filter(|fixture| fixture.sandbox != Sandbox::Seatbelt) {
        let script = fixture.top.join("work/script");
        fixture.check(
            &Policy::default(),
            "bash",
            "echo '#!/no/interpreter' > script; chmod +x script",
            true,
        );
        assert!(fixture.process(Policy::default(), script.to_str().unwrap(), "").run().is_err());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_is_left_behind() {
    // The lock is free only when the last process that has it open is gone.
    let daemons = "(setsid flock lock sh -c 'trap \"\" TERM; sleep 600 & touch ready; wait' &); \
                   until [ -e ready ]; do sleep 0.01; done";
    for fixture in fixtures().into_iter().take(2) {
        let limit = std::time::Duration::from_secs(3);
        for (rest, ending) in
            [("exit 3", Ending::Exited(3)), ("trap '' TERM; sleep 600", Ending::TimedOut(limit))]
        {
            let process = fixture.process(
                Policy::default(),
                "bash",
                &format!("rm -f ready; {daemons}; {rest}"),
            );
            assert_eq!(process.timeout(limit).run().unwrap().ending, ending);
            let is_held = is_locked(&fixture.top.join("work/lock"));
            assert!(!is_held, "{:?} after `{rest}`", fixture.sandbox);
        }
    }
}

/// A process that nothing confines, such as git, is started in a cheaper way.
#[test]
#[cfg(target_os = "linux")]
fn a_trusted_process_is_started_and_ended_like_any_other() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let host = Host::new([("PATH".into(), "/usr/bin:/bin".into())], Vec::new(), &[], |_| false);
    let trusted = |program: &Path| host.trusted(program, folder.path(), &[]);
    let shell = |script: &str| trusted(Path::new("/bin/sh")).args(["-c", script]);

    let script = r#"cat; echo " $0 $NAME ${HOME-none}" >&2; exit 3"#;
    let output = shell(script).args(["a b"]).env("NAME", "c=d").input("in").merge_streams().run();
    let output = output.unwrap();
    assert_eq!((output.ending, &*output.stdout.text()), (Ending::Exited(3), "in a b c=d none\n"));
    assert_eq!(shell("kill -9 $$").run().unwrap().ending, Ending::Exited(137));

    let limit = Duration::from_secs(1);
    let daemon = "exec 3> lock; flock 3; setsid sleep 600 & sleep 600";
    assert_eq!(shell(daemon).timeout(limit).run().unwrap().ending, Ending::TimedOut(limit));
    assert!(!is_locked(&folder.path().join("lock")));

    let file = folder.path().join("script");
    assert!(trusted(&file).run().unwrap_err().message.contains("No such file"));
    assert!(shell("echo 'echo $#' > script").run().unwrap().succeeded());
    assert!(trusted(&file).run().unwrap_err().message.contains("Permission denied"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(trusted(&file).args(vec!["x"; 50_000]).run().unwrap().stdout.text(), "50000\n");
    assert!(trusted(&file).args(["a\0b"]).run().is_err());
}

#[test]
fn a_process_killed_by_a_signal_did_not_succeed() {
    for fixture in fixtures() {
        let output = fixture.process(Policy::default(), "bash", "kill -9 $$").run().unwrap();
        assert_eq!(output.ending, Ending::Exited(137));
    }
}

#[test]
#[ignore = "needs Python, and on Linux bubblewrap, namespaces and every Landlock version"]
fn an_open_network_signals_truncation_and_threads() {
    let all = fixtures();
    assert_eq!(all.len(), if cfg!(target_os = "linux") { 6 } else { 1 });
    for fixture in all {
        let check = |policy: &Policy, code: &str, allowed| {
            let script = format!("import os, subprocess, threading; from socket import *; {code}");
            fixture.check(policy, "/usr/bin/python3", &script, allowed);
        };
        let open = Policy { network: Network::Open, ..Policy::default() };
        let socket = fixture.top.join("service");
        let _service = UnixListener::bind(&socket).unwrap();
        let connect = "socket(AF_UNIX).connect('../service')";
        check(&open, connect, false);
        check(&open, "socketpair()", true);
        check(&open, "os.fchmod(os.open('../outside', os.O_RDONLY), 0)", false);
        check(&open, "os.fchmod(os.open('own', os.O_RDONLY), 0o600)", true);
        check(&open, "os.truncate('../outside', 0)", false);
        check(&open, "os.open('../outside', os.O_RDONLY | os.O_TRUNC)", false);

        let single = Policy { single_process: true, ..Policy::default() };
        check(&single, "t = threading.Thread(target=print); t.start(); t.join()", true);
        for start in
            ["os.fork()", "subprocess.run('true')", "os.posix_spawn('/usr/bin/true', ['t'], {})"]
        {
            check(&single, start, false);
        }
        if fixture.has(6) {
            check(&open, &format!("os.kill({}, 0)", std::process::id()), false);
            #[cfg(target_os = "linux")]
            {
                use std::os::linux::net::SocketAddrExt;
                let name = fixture.top.to_str().unwrap();
                let _service = UnixListener::bind_addr(
                    &std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap(),
                )
                .unwrap();
                check(&open, &format!("socket(AF_UNIX).connect('\\0{name}')"), false);
            }
        }
        if fixture.has(9) {
            check(&Policy { sockets: vec![socket], ..Policy::default() }, connect, true);
            check(
                &open,
                "s = socket(AF_UNIX); s.bind('s'); s.listen(); socket(AF_UNIX).connect('s')",
                true,
            );
        }
    }
}

#[test]
fn a_start_is_not_disturbed_by_sockets_that_come_and_go() {
    for fixture in fixtures() {
        let is_done = AtomicBool::new(false);
        let outputs: Vec<_> = thread::scope(|threads| {
            threads.spawn(|| {
                for number in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    let socket = fixture.top.join(format!("socket-{number}"));
                    let listener = UnixListener::bind(&socket).unwrap();
                    thread::sleep(Duration::from_millis(10));
                    fs::remove_file(socket).unwrap();
                    drop(listener);
                    thread::sleep(Duration::from_millis(10));
                }
            });
            let start = |_| fixture.process(Policy::default(), "sh", "cat").input("text").run();
            let outputs = (0..30).map(start).collect();
            is_done.store(true, Ordering::Relaxed);
            outputs
        });
        for output in outputs {
            assert_eq!(output.unwrap().stdout.text(), "text", "{:?}", fixture.sandbox);
        }
    }
}

/// Whether a process still holds the lock that one has taken on `path`.
#[cfg(target_os = "linux")]
fn is_locked(path: &std::path::Path) -> bool {
    assert!(path.exists());
    countersign_files::FileLock::is_held(path).unwrap()
}
