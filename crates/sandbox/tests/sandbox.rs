//! The sandbox, tried with real processes. A kernel also offers the older Landlock versions, so
//! each test runs at every version that changes how a policy is compiled.

#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_sandbox::{Ending, Host, Network, Policy, Process, Sandbox};
use tempfile::TempDir;

struct Fixture {
    _root: TempDir,
    top: PathBuf,
    abi: u32,
    namespaces: bool,
}

/// A fixture for each Landlock version that this kernel has, and one with namespaces if it can.
fn fixtures() -> Vec<Fixture> {
    let Ok(Sandbox::Landlock { abi: newest, namespaces }) = Sandbox::detect() else {
        panic!("these tests need Landlock")
    };
    let versions = [2, 4, 6, 9].into_iter().filter(|abi| *abi <= newest).map(|abi| (abi, false));
    let fixture = |(abi, namespaces)| {
        let root = tempfile::tempdir().unwrap();
        let top = root.path().canonicalize().unwrap();
        for file in ["work/own", "keys/key", "hidden/file", "hidden/granted/file", "outside"] {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), "text\n").unwrap();
        }
        Fixture { _root: root, top, abi, namespaces }
    };
    versions.chain(namespaces.then_some((newest, true))).map(fixture).collect()
}

impl Fixture {
    fn process(&self, mut policy: Policy, program: &str, script: &str) -> Process {
        let host = Host::new([], vec![self.top.join("keys")], |_| false);
        let (work, program) = (self.top.join("work"), host.find(program, Path::new("/")).unwrap());
        policy.write.push(work.clone());
        policy.hidden.push(self.top.join("hidden"));
        let process = host.contained(
            Sandbox::Landlock { abi: self.abi, namespaces: self.namespaces },
            policy,
            &program,
            &work,
            &self.top,
        );
        process.unwrap().args(["-c", script]).merge_streams()
    }

    #[track_caller]
    fn check(&self, policy: &Policy, program: &str, script: &str, allowed: bool) {
        let output = self.process(policy.clone(), program, script).run().unwrap();
        let said = output.stdout.text();
        let denied = ["Permission denied", "not permitted", "cross-device", "Connection refused"]
            .iter()
            .any(|s| said.contains(s));
        assert!(
            if allowed { output.succeeded() } else { !output.succeeded() && denied },
            "ABI {}: {script}: {said}",
            self.abi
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
            "touch m; chmod 741 m; touch -d @86400 m; cp -p m n; [ $(stat -c %a.%Y n) = 741.86400 ]",
            "ln -s ../outside l; touch -h -d @5 l; chown -h $UID l; [ $(stat -c %Y l) = 5 ]",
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
            "chmod u+s own",
            "chmod 0 ../outside",
            "ln -s ../outside via; chmod 0 via",
            "chmod 0 /dev/stdin < ../outside",
            "touch -d 2040-01-01 ../outside",
            "touch -c -d 2040-01-01 ../hidden/file",
            "chown $UID ../outside",
            "mknod disk b 8 0",
            "cat /proc/$PPID/environ",
            "head -c1 /dev/kmsg",
        ] {
            fixture.check(&policy, "bash", script, false);
        }
        assert_eq!(fs::read_to_string(fixture.top.join("outside")).unwrap(), "text\n");
    }
}

#[test]
fn the_network_is_off_unless_it_is_open() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for fixture in fixtures() {
        // In a network of its own, a datagram can be sent, and reaches nobody.
        for protocol in ["tcp", "udp"].into_iter().take(if fixture.namespaces { 1 } else { 2 }) {
            let connect = format!(
                "exec 3<>/dev/{protocol}/127.0.0.1/{}",
                listener.local_addr().unwrap().port()
            );
            fixture.check(&Policy::default(), "bash", &connect, false);
            fixture.check(
                &Policy { network: Network::Open, ..Policy::default() },
                "bash",
                &connect,
                true,
            );
        }
    }
}

#[test]
fn no_process_is_left_behind() {
    let daemons = "(setsid sh -c 'trap \"\" TERM; sleep 600 & echo $$ $! > pids; wait' &); \
                   until [ -s pids ]; do sleep 0.01; done";
    for fixture in fixtures().into_iter().take(1) {
        let limit = Duration::from_secs(3);
        for (rest, ending) in
            [("exit 3", Ending::Exited(3)), ("trap '' TERM; sleep 600", Ending::TimedOut(limit))]
        {
            let process = fixture.process(
                Policy::default(),
                "bash",
                &format!("rm -f pids; {daemons}; {rest}"),
            );
            assert_eq!(process.timeout(limit).run().unwrap().ending, ending);
            for pid in fs::read_to_string(fixture.top.join("work/pids")).unwrap().split_whitespace()
            {
                assert!(!Path::new("/proc").join(pid).exists(), "{pid} is alive after `{rest}`");
            }
        }
    }
}

#[test]
fn a_process_killed_by_a_signal_did_not_succeed() {
    for fixture in fixtures() {
        let output = fixture.process(Policy::default(), "bash", "kill -9 $$").run().unwrap();
        assert_eq!(output.ending, Ending::Exited(137));
    }
}

#[test]
#[ignore = "needs Python, namespaces, and Linux 7.1 for every Landlock version"]
fn sockets_signals_truncation_and_threads() {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [granted, other] =
        listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let all = fixtures();
    assert!(all.last().is_some_and(|last| last.abi == 9 && last.namespaces));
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

        for own in [
            "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())",
            "import multiprocessing; multiprocessing.Lock(); assert not os.listdir('/dev/shm')",
            "os.close(os.open('/dev/ptmx', os.O_RDWR)); assert os.ttyname(os.openpty()[1]) == '/dev/pts/0'",
        ] {
            check(&Policy::default(), own, fixture.namespaces);
        }

        let single = Policy { single_process: true, ..Policy::default() };
        check(&single, "t = threading.Thread(target=print); t.start(); t.join()", true);
        for start in
            ["os.fork()", "subprocess.run('true')", "os.posix_spawn('/bin/true', ['t'], {})"]
        {
            check(&single, start, false);
        }
        if fixture.abi >= 4 {
            let ports = Policy { network: Network::Ports(vec![granted]), ..Policy::default() };
            check(&ports, &format!("socket().connect(('127.0.0.1', {granted}))"), true);
            check(&ports, &format!("socket().connect(('127.0.0.1', {other}))"), false);
            check(
                &ports,
                &format!("socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {other}))"),
                false,
            );
            check(&ports, "socket(AF_INET, SOCK_DGRAM)", false);
        }
        if fixture.abi >= 6 {
            check(&open, "os.kill(os.getppid(), 0)", false);
        }
        if fixture.abi >= 9 {
            check(&Policy { sockets: vec![socket], ..Policy::default() }, connect, true);
            check(
                &open,
                "s = socket(AF_UNIX); s.bind('s'); s.listen(); socket(AF_UNIX).connect('s')",
                true,
            );
        }
    }
}
