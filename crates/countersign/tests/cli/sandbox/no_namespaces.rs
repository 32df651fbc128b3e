//! A machine that denies user namespaces, as Ubuntu 24.04 and Docker do by default. A seccomp filter
//! on the test's own thread imitates that, and the binary inherits it.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::support::*;

const REMEDY: &str = "For a full sandbox, install bubblewrap and allow user namespaces";
const SHOP: &str = "def total():\n    return 190\n";
const TESTS: &str = r#"
import http.server, multiprocessing, os, socket, tempfile, threading, unittest, urllib.request
import shop

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % shop.total())

class Shop(unittest.TestCase):
    def test_plain(self):
        self.assertTrue(shop.total())
"#;
/// Each of these passes only if `total` is 190, and needs something of the sandbox.
const GIVEN: [&str; 4] = [
    r#"server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        seen = urllib.request.urlopen("http://127.0.0.1:%d/" % server.server_port).read()"#,
    r#"path = os.path.join(tempfile.mkdtemp(), "shop")
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind(path), server.listen(), client.connect(path)
        client.send(b"%d" % shop.total())
        seen = server.accept()[0].recv(9)"#,
    r#"with multiprocessing.Pool(2) as pool:
            seen = b"%d" % pool.apply(shop.total)"#,
    r#"near, far = os.openpty()
        os.write(far, b"%d" % shop.total())
        seen = os.read(near, 9)"#,
];
const NOT_GIVEN: [(&str, &str); 2] = [
    (
        "UDP",
        r#"server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        server.bind(("127.0.0.1", 0))
        server.sendto(b"%d" % shop.total(), server.getsockname())
        seen = server.recv(9)"#,
    ),
    (
        "writable /tmp",
        r#"with tempfile.TemporaryFile(dir="/tmp") as file:
            seen = b"%d" % shop.total()"#,
    ),
];

/// Does what Docker's default profile does to a process without capabilities.
fn deny_namespaces() {
    let with_flag = |flag: libc::c_int| {
        let condition = SeccompCondition::new(
            0,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(flag as u64),
            flag as u64,
        );
        SeccompRule::new(vec![condition.unwrap()]).unwrap()
    };
    let denied = BTreeMap::from([
        (libc::SYS_unshare, Vec::new()),
        (libc::SYS_setns, Vec::new()),
        (libc::SYS_pidfd_getfd, Vec::new()),
        (libc::SYS_clone, vec![with_flag(libc::CLONE_NEWUSER), with_flag(libc::CLONE_NEWNS)]),
    ]);
    let missing = BTreeMap::from([(libc::SYS_clone3, Vec::new())]);
    for (calls, errno) in [(denied, libc::EPERM), (missing, libc::ENOSYS)] {
        let architecture = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(
            calls,
            SeccompAction::Allow,
            SeccompAction::Errno(errno as u32),
            architecture,
        );
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    }
}

/// A project with one test for each of `bodies`, and a pull request that makes the total wrong.
fn broken_pull_request(bodies: &[&str]) -> World {
    let mut world = World::new();
    world.env.remove("COUNTERSIGN_SANDBOX");
    let mut tests = TESTS.to_owned();
    for (number, body) in bodies.iter().enumerate() {
        tests += &format!(
            "\n    def test_{number}(self):\n        {body}\n        self.assertEqual(seen, b'190')\n"
        );
    }
    world.write("test_shop.py", tests);
    world.write("shop.py", SHOP);
    world.write("countersign.toml", "test = 'python3 -m unittest'\n");
    world.commit();
    world.git("checkout -q -b change");
    world.write("shop.py", SHOP.replace("190", "191"));
    world.commit();
    world
}

#[test]
#[ignore = "needs Python and root"]
fn a_change_that_breaks_a_test_with_a_server_a_socket_a_pool_or_a_terminal_fails() {
    deny_namespaces();
    for user in [None, Some(NOBODY)] {
        let mut world = broken_pull_request(&GIVEN);
        user.into_iter().for_each(|id| world.become_user(id));
        let ran = world.line("check --base main").is(1, "FAILED").says(REMEDY);
        assert_eq!(ran.json["sandbox"], "landlock");
        let counts = [&ran.json["base_tests"]["passed"], &ran.json["head_tests"]["failed"]];
        assert_eq!(counts, [5, 4], "{}", ran.stderr);
        assert!(ran.text("sandbox_remedy").contains(REMEDY));

        world.check("git checkout -q main; echo '# The total.' >> shop.py", "").finds("");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_test_that_cannot_be_given_what_it_needs_is_flagged_with_the_remedy() {
    deny_namespaces();
    for (missing, body) in NOT_GIVEN {
        let skipping = format!(
            "try:\n            {}\n        except OSError:\n            self.skipTest('not here')",
            body.replace('\n', "\n    ")
        );
        for body in [body, &skipping] {
            let ran = broken_pull_request(&[body]).line("check --base main").finds("flag:untested");
            let finding = &ran.json["findings"][0];
            assert!(
                finding["message"].as_str().unwrap().contains(&format!("tests have no {missing}")),
                "{finding}"
            );
            assert!(finding["correction"].as_str().unwrap().starts_with(REMEDY));
        }
    }
}

#[test]
fn doctor_and_a_run_name_the_remedy_and_the_sandbox_still_holds() {
    deny_namespaces();
    let mut world = World::new();
    world.env.remove("COUNTERSIGN_SANDBOX");
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let sandbox = world.line("doctor").is(0, "READY").says(REMEDY).json["sandbox"].take();
    assert!(sandbox["enforced"].as_object().unwrap().values().all(|stopped| stopped == true));
    assert!(sandbox["remedy"].as_str().unwrap().contains(REMEDY));
    world.line("run Fix").passed().says(REMEDY);
}

#[test]
#[ignore = "needs Python"]
fn a_fixed_port_that_the_bases_tests_have_just_used_is_free_for_the_heads() {
    deny_namespaces();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let body = format!(
        r#"server = socket.socket()
        server.bind(("127.0.0.1", {port})), server.listen()
        client = socket.create_connection(server.getsockname())
        with server.accept()[0] as served:
            served.send(b"%d" % shop.total())
        seen = client.recv(9)"#
    );
    broken_pull_request(&[&body])
        .check("git checkout -q main; echo '# The total.' >> shop.py", "")
        .finds("");
}
