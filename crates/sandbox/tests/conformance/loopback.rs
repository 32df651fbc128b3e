//! A process can talk to its own servers and to what is granted, and to nothing else on the machine.
//! It also has terminals and shared memory of its own.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use countersign_sandbox::{Network, Policy};

use crate::{Fixture, fixtures};

#[track_caller]
fn python(fixture: &Fixture, policy: &Policy, code: &str, allowed: bool) {
    let script = format!("import asyncio, os, threading\nfrom socket import *\n{code}");
    fixture.check(policy, "/usr/bin/python3", &script, allowed);
}

#[test]
#[ignore = "needs Python"]
fn a_process_reaches_its_own_servers() {
    for fixture in fixtures() {
        for code in [
            "s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname()).send(b'x'); assert s.accept()[0].recv(1) == b'x'",
            "s = create_server(('', 0)); create_connection(('localhost', s.getsockname()[1]), timeout=9)",
            // The usual way to find a free port.
            "s = socket(); s.bind(('127.0.0.1', 0)); a = s.getsockname(); s.close(); s = socket(); s.bind(a); s.listen(); create_connection(a)",
            // The second and third connection wait until the server takes the first.
            "s = socket(AF_UNIX); s.bind('queue'); s.listen(0)\n\
             ts = [threading.Thread(target=socket(AF_UNIX).connect, args=['queue']) for _ in range(3)]\n\
             [t.start() for t in ts]; [socket().close() or s.accept() for t in ts]; [t.join() for t in ts]",
            "s = create_server(('127.0.0.1', 0))\n\
             if not os.fork(): create_connection(s.getsockname()).send(b'x'); os._exit(0)\n\
             assert s.accept()[0].recv(1) == b'x'",
            "async def main():\n\
             \tserver = await asyncio.start_server(lambda r, w: w.write(b'x'), '127.0.0.1', 0, backlog=500)\n\
             \tfor r, w in await asyncio.gather(*[asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(100)]):\n\
             \t\tassert await r.read(1) == b'x'\n\
             asyncio.run(main())",
        ] {
            python(&fixture, &Policy::default(), code, true);
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn a_process_reaches_only_the_services_that_are_granted() {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [granted, other] =
        listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    for fixture in fixtures() {
        let [granted_socket, other_socket] =
            ["granted", "service"].map(|name| fixture.top.join(name));
        let _services =
            [&granted_socket, &other_socket].map(|path| UnixListener::bind(path).unwrap());
        let policy = Policy {
            network: Network::Ports(vec![granted]),
            sockets: vec![granted_socket],
            ..Policy::default()
        };
        python(&fixture, &policy, &format!("create_connection(('127.0.0.1', {granted}))"), true);
        python(&fixture, &policy, "socket(AF_UNIX).connect('../granted')", true);
        for code in [
            format!("socket().connect(('127.0.0.1', {other}))"),
            format!("socket().connect(('0.0.0.0', {other}))"),
            format!("create_connection(('127.0.0.1', {other}), timeout=9)"),
            "socket(AF_UNIX).connect('../service')".to_owned(),
            "os.symlink('../service', 'link'); socket(AF_UNIX).connect('link')".to_owned(),
        ] {
            python(&fixture, &policy, &code, false);
        }
        if cfg!(target_os = "linux") {
            for code in [
                format!("socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {other}))"),
                // A server of its own on the same port does not make the service its own.
                format!(
                    "s = create_server(('127.0.0.2', {other})); socket().connect(('127.0.0.1', {other}))"
                ),
            ] {
                python(&fixture, &policy, &code, false);
            }
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Python"]
fn only_its_own_abstract_sockets_are_reached_and_its_servers_stay_on_the_loopback() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    for fixture in fixtures() {
        let name = fixture.top.to_str().unwrap();
        let _service =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        let policy = Policy::default();
        python(&fixture, &policy, &format!("socket(AF_UNIX).connect('\\0{name}')"), false);
        let own = format!(
            "s = socket(AF_UNIX); s.bind('\\0{name}2'); s.listen(); socket(AF_UNIX).connect('\\0{name}2')"
        );
        python(&fixture, &policy, &own, true);
        if fixture.lacks_namespaces() {
            python(
                &fixture,
                &policy,
                "assert socket().getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16) == b'lo\\0'",
                true,
            );
            python(
                &fixture,
                &policy,
                "socket().setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b'')",
                false,
            );
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn a_process_has_terminals_and_shared_memory_and_none_of_the_users() {
    for fixture in fixtures() {
        for code in [
            "near, far = os.openpty(); os.write(far, b'x'); assert os.isatty(far) and os.read(near, 1) == b'x'",
            "import multiprocessing as m; q = m.Queue(); q.put(7); assert q.get() == 7",
            "from multiprocessing.shared_memory import SharedMemory as S\n\
             a = S(create=True, size=1); a.buf[0] = 7; b = S(a.name); assert b.buf[0] == 7; a.unlink()",
        ] {
            python(&fixture, &Policy::default(), code, true);
        }
        if cfg!(target_os = "linux") {
            let users = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
            let code = format!(
                "path = {:?}\n\
                 for attempt in [lambda: open(path), lambda: os.open(path, os.O_RDWR | os.O_NOFOLLOW), lambda: os.unlink(path)]:\n\
                 \ttry: attempt()\n\
                 \texcept OSError: continue\n\
                 \traise SystemExit('it was reached')",
                users.path()
            );
            python(&fixture, &Policy::default(), &code, true);
            assert!(users.path().exists());
        }
    }
}
