//! Requests to a chat API through the user's proxy, and to a server with a company's certificate.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};

use serde_json::json;

use crate::support::apis::{capable, register};
use crate::support::*;

/// Only the tests' proxies know this name.
const URL: &str = "http://models.invalid:8080";

/// Answers a client's greeting, and returns the host that it has asked for.
type Handshake = fn(&mut TcpStream) -> io::Result<String>;

fn socks5(client: &mut TcpStream) -> io::Result<String> {
    client.read_exact(&mut [0; 3])?;
    client.write_all(&[5, 0])?;
    let mut head = [0; 5];
    client.read_exact(&mut head)?;
    let mut name = vec![0; head[4].into()];
    client.read_exact(&mut name)?;
    client.read_exact(&mut [0; 2])?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8_lossy(&name).into_owned())
}

fn read_head(client: &TcpStream) -> String {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).collect()
}

fn connect(client: &mut TcpStream) -> io::Result<String> {
    let head = read_head(client);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    Ok(head)
}

fn demand_login(client: &mut TcpStream) -> io::Result<String> {
    read_head(client);
    client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")?;
    Err(io::ErrorKind::PermissionDenied.into())
}

/// Starts a proxy that leads every connection to `server`. Returns its address and what it is asked.
fn start_proxy(server: &Server, handshake: Handshake) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let target = server.url.replace("http://", "");
    let (report, asked) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Ok(host) = handshake(&mut client) else { continue };
            let _ = report.send(host);
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    let _ = io::copy(&mut from, &mut to);
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    (address, asked)
}

fn with_supervisor_at(url: &str) -> World {
    let world = World::new();
    world.model("w", works(FIX));
    register(&world, "s", "anthropic", url, json!({}));
    world
}

#[test]
fn socks_and_http_proxies_are_used_and_look_the_name_up() {
    for (variable, scheme, handshake) in [
        ("ALL_PROXY", "socks5", socks5 as Handshake),
        ("all_proxy", "socks5h", socks5),
        ("HTTP_PROXY", "http", connect),
    ] {
        let server = Server::new(capable);
        let (address, asked) = start_proxy(&server, handshake);
        let mut world = with_supervisor_at(URL);
        world.set(variable, &format!("{scheme}://{address}"));
        world.set("NO_PROXY", "models.invalid:443,*.other.invalid");
        world.run(json!({})).passed();
        assert_eq!(asked.try_iter().filter(|host| host.contains("models.invalid")).count(), 2);
    }
}

#[test]
fn a_proxy_that_is_malformed_or_refuses_is_named_and_is_no_outage() {
    let server = Server::new(capable);
    let (address, _) = start_proxy(&server, demand_login);
    let mut world = with_supervisor_at(URL);
    world.set("HTTP_PROXY", &format!("http://{address}"));
    world.run(json!({})).blocked("adapter_failed").says(&address).says("407");
    world.set("HTTP_PROXY", "http://me:made-up-password@127.0.0.1:port");
    for ran in [world.line("doctor --supervisor s"), world.line("run Fix --supervisor s")] {
        assert!(ran.code != 0 && !ran.stderr.contains("made-up-password"));
        ran.says("HTTP_PROXY or ALL_PROXY is malformed");
    }
    assert!(server.heard().is_empty());
}

/// Serves TLS on a port that it prints, and passes each request on to the address in its argument.
const TLS_GATEWAY: &str = r#"
import http.server, ssl, sys, urllib.request

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = urllib.request.urlopen(sys.argv[1] + self.path, body).read()
        self.send_response(200)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("../server.pem", "../server.key")
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.timeout = 600
for _ in range(20):
    server.handle_request()
"#;

#[test]
#[ignore = "needs Python and openssl, on Linux"]
fn an_unknown_ca_is_called_that_and_its_remedy_works() {
    let (mut world, server) = (World::new(), Server::new(capable));
    let new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2";
    world.sh(&format!(
        "cd ..; {new} -subj /CN=Company -keyout ca.key -out ca.pem
        {new} -subj /CN=Gateway -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
          -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let mut command = world.command("python3");
    command.args(["-c", TLS_GATEWAY, &server.url]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut gateway = command.spawn().unwrap();
    let port = BufReader::new(gateway.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    world.model("w", works(FIX));
    register(&world, "s", "anthropic", &format!("https://127.0.0.1:{port}"), json!({}));
    let refused = world.run(json!({}));
    world.set("SSL_CERT_FILE", &world.path("ca.pem").display().to_string());
    let resumed = world.line("resume");
    gateway.kill().and_then(|()| gateway.wait()).unwrap();
    refused.blocked("adapter_failed").says("unknown CA").says("SSL_CERT_FILE");
    resumed.passed();
}
