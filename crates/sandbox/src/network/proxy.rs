//! An HTTP proxy that lasts as long as one process. It tunnels `CONNECT` requests without looking
//! inside, and passes on plain `http://` requests.
//!
//! It listens on this machine's loopback, where other users could find it, so it asks for a
//! password that only its process is given.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use http::Uri;
use tracing::debug;

use super::destination::{Destination, split_port};
use super::relay::relay;
use super::rules::ProxyRules;
use super::upstream::{self, MAX_HEADERS, UserProxy, basic_login, read_head};
use crate::variables::Variables;

const USER: &str = "countersign";
const MAX_CONNECTIONS: usize = 200;
const MAX_NAME_BYTES: usize = 253;
/// The hosts that a process connects to without the proxy: its own servers, and the granted ports.
const NOT_PROXIED: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// A proxy that is listening. Dropping this closes it, and every connection through it.
pub(crate) struct Proxy {
    port: u16,
    server: Arc<Server>,
}

struct Server {
    rules: ProxyRules,
    /// This machine's granted ports.
    ports: Vec<u16>,
    /// The variables that say which proxy of the user's comes after this one.
    variables: Variables,
    password: String,
    /// The open connections by their number, or `None` once the proxy is closed.
    connections: Mutex<Option<BTreeMap<usize, Vec<Arc<TcpStream>>>>>,
}

/// Why a request was not passed on.
enum Failure {
    Refused(String),
    Unreachable(io::Error),
}

impl Proxy {
    pub(crate) fn start(
        rules: ProxyRules,
        ports: Vec<u16>,
        variables: Variables,
    ) -> io::Result<Self> {
        let mut password = [0; 16];
        getrandom::fill(&mut password)?;
        let connections = Mutex::new(Some(BTreeMap::new()));
        let server = Arc::new(Server {
            rules,
            ports,
            variables,
            password: hex::encode(password),
            connections,
        });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let proxy = Self { port: listener.local_addr()?.port(), server: Arc::clone(&server) };
        thread::Builder::new().spawn(move || server.accept_all(&listener))?;
        Ok(proxy)
    }

    pub(crate) fn port(&self) -> u16 {
        self.port
    }

    /// The variables that send a process's requests here.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let (port, password) = (self.port, &self.server.password);
        let url = format!("http://{USER}:{password}@127.0.0.1:{port}");
        let mut variables = Vec::new();
        for (name, value) in
            [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", NOT_PROXIED)]
        {
            variables.push((name.to_owned(), value.to_owned()));
            variables.push((name.to_uppercase(), value.to_owned()));
        }
        // Node's `fetch` and Yarn do not look at the usual variables by themselves.
        variables.push(("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned()));
        variables.push(("YARN_HTTPS_PROXY".to_owned(), url));
        // Neither does Java. Our `.mavenrc` and Gradle's init script hand these options to it.
        let mut options = "-Djdk.http.auth.tunneling.disabledSchemes= \
                           -Daether.connector.http.useSystemProperties=true"
            .to_owned();
        for scheme in ["http", "https"] {
            options += &format!(
                " -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port} \
                 -D{scheme}.proxyUser={USER} -D{scheme}.proxyPassword={password}"
            );
        }
        variables.push(("COUNTERSIGN_JAVA_PROXY".to_owned(), options));
        variables
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let connections = self.server.connections().take().unwrap_or_default();
        for stream in connections.values().flatten() {
            let _ = stream.shutdown(Shutdown::Both);
        }
        // This wakes the thread that waits in `accept`, which then sees that the proxy is closed.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Server {
    fn connections(&self) -> MutexGuard<'_, Option<BTreeMap<usize, Vec<Arc<TcpStream>>>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that `stream` is a side of the connection `number`, unless the proxy is closed or full.
    fn track(&self, number: usize, stream: TcpStream) -> Option<Arc<TcpStream>> {
        let mut connections = self.connections();
        let connections = connections.as_mut()?;
        if connections.len() >= MAX_CONNECTIONS && !connections.contains_key(&number) {
            return None;
        }
        let stream = Arc::new(stream);
        connections.entry(number).or_default().push(Arc::clone(&stream));
        Some(stream)
    }

    fn forget(&self, number: usize) {
        if let Some(connections) = self.connections().as_mut() {
            connections.remove(&number);
        }
    }

    fn accept_all(self: Arc<Self>, listener: &TcpListener) {
        for (number, client) in listener.incoming().enumerate() {
            if self.connections().is_none() {
                return;
            }
            let Some(client) = client.ok().and_then(|client| self.track(number, client)) else {
                debug!("the proxy cannot take a connection");
                continue;
            };
            let server = Arc::clone(&self);
            let started = thread::Builder::new().spawn(move || {
                if let Err(error) = server.serve(number, &client) {
                    debug!(kind = ?error.kind(), "a connection through the proxy broke off");
                }
                server.forget(number);
            });
            if started.is_err() {
                self.forget(number);
            }
        }
    }

    fn serve(&self, number: usize, mut client: &TcpStream) -> io::Result<()> {
        let head = read_head(client)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let login = basic_login(USER, &self.password);
        let is_login = |header: &httparse::Header| {
            header.name.eq_ignore_ascii_case("proxy-authorization")
                && header.value == login.as_bytes()
        };
        if !request.headers.iter().any(is_login) {
            let status = "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"countersign\"";
            return answer(client, status, "");
        }
        let Some(destination) = destination_of(&request) else {
            return answer(
                client,
                "400 Bad Request",
                "Countersign's proxy found no host in the request.",
            );
        };
        let server = match self.connect(&request, &destination) {
            Ok(server) => server,
            Err(Failure::Refused(reason)) => {
                self.rules.log.add_refused(&destination, &reason);
                let text =
                    format!("Countersign does not let this model reach {destination}: {reason}.");
                return answer(client, "403 Forbidden", &text);
            }
            Err(Failure::Unreachable(error)) => {
                let reason = format!("it is allowed, but the connection failed: {error}");
                self.rules.log.add_refused(&destination, &reason);
                return answer(
                    client,
                    "502 Bad Gateway",
                    &format!("Cannot reach {destination}: {error}."),
                );
            }
        };
        let Some(server) = self.track(number, server) else { return Ok(()) };
        if is_tunnel(&request) {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        }
        relay(client, &server)
    }

    /// Connects to `destination` if the rules allow it, and sends it the head of a plain request.
    fn connect(
        &self,
        request: &httparse::Request,
        destination: &Destination,
    ) -> Result<TcpStream, Failure> {
        let addresses = self.rules.resolve(destination, &self.ports).map_err(Failure::Refused)?;
        let scheme = if is_tunnel(request) { "https" } else { "http" };
        let user_proxy = self.variables.proxy_for(scheme, destination).map(UserProxy::parse);
        let user_proxy = user_proxy.transpose().map_err(Failure::Refused)?;
        self.rules.log.ensure_room(destination).map_err(Failure::Refused)?;

        // An HTTP proxy takes a plain request as it is. Everything else needs a way to the server.
        let http_proxy = user_proxy.as_ref().filter(|proxy| !proxy.is_socks && !is_tunnel(request));
        let stream = match (http_proxy, &user_proxy) {
            (Some(proxy), _) => proxy.connect(),
            (None, Some(proxy)) => proxy.tunnel(destination),
            (None, None) => upstream::connect(&addresses),
        };
        let mut stream = stream.map_err(Failure::Unreachable)?;
        self.rules.log.add_reached(destination);
        if !is_tunnel(request) {
            stream.write_all(&forwarded_head(request, http_proxy)).map_err(Failure::Unreachable)?;
        }
        Ok(stream)
    }
}

fn is_tunnel(request: &httparse::Request) -> bool {
    request.method == Some("CONNECT")
}

fn destination_of(request: &httparse::Request) -> Option<Destination> {
    let target = request.path?;
    let destination = if is_tunnel(request) {
        let (host, port) = split_port(target);
        Destination::new(host, port?)
    } else {
        Destination::of_url(target).filter(|_| target.starts_with("http://"))?
    };
    // The name goes into records and into the request to the user's proxy.
    let is_name = destination.host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    let fits = (1..=MAX_NAME_BYTES).contains(&destination.host.len());
    (destination.address().is_some() || (is_name && fits)).then_some(destination)
}

/// The head of a plain request as the server is to get it, or else the user's `http_proxy`. It asks
/// for the connection to be closed, so that a request to another host needs a new one.
fn forwarded_head(request: &httparse::Request, http_proxy: Option<&UserProxy>) -> Vec<u8> {
    let url = request.path.unwrap_or_default();
    let parsed: Uri = url.parse().unwrap_or_default();
    let (target, login) = match http_proxy {
        Some(proxy) => (url, proxy.login_header()),
        None => (parsed.path_and_query().map_or("/", |path| path.as_str()), String::new()),
    };
    let method = request.method.unwrap_or_default();
    let version = request.version.unwrap_or(1);
    let mut head =
        format!("{method} {target} HTTP/1.{version}\r\nConnection: close\r\n{login}").into_bytes();
    for header in request.headers.iter() {
        let name = header.name.to_lowercase();
        if name != "connection" && !name.starts_with("proxy-") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}

/// Sends a response of our own. `status` may be followed by headers.
fn answer(mut client: &TcpStream, status: &str, text: &str) -> io::Result<()> {
    let length = text.len();
    let response =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{text}");
    client.write_all(response.as_bytes())
}
