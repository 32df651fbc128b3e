//! A vendor's token endpoint that accepts each refresh token once.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::{Heard, World};

/// Takes the place of the vendors' hosts behind HTTPS_PROXY, as clients cannot be told others. It is
/// given the port for the tokens' hosts, and the port for every other host.
const TLS_PROXY: &str = "
    const fs = require('fs'), net = require('net'), tls = require('tls');
    const secure = {isServer: true, key: fs.readFileSync('../key.pem'), cert: fs.readFileSync('../cert.pem')};
    const proxy = require('http').createServer().on('connect', (request, socket) => {
        const port = process.argv[/^(platform|auth)[.]/.test(request.url) ? 1 : 2];
        socket.on('error', () => {}).write('HTTP/1.1 200 OK\\r\\n\\r\\n');
        const inner = new tls.TLSSocket(socket, secure).on('error', () => {});
        inner.pipe(net.connect(port, '127.0.0.1').on('error', () => {})).pipe(inner);
    });
    proxy.listen(0, '127.0.0.1', () => console.log(proxy.address().port));";

#[derive(Clone)]
pub(crate) struct TokenService {
    pub(crate) url: String,
    state: Arc<Mutex<Tokens>>,
}

struct Tokens {
    /// How many refreshes have succeeded, which is also the number in the valid refresh token.
    refreshes: u32,
    /// The access tokens that the model's server accepts.
    accepted: Vec<String>,
}

pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

pub(crate) fn refresh_token(number: u32) -> String {
    format!("made-up-refresh-token-{number}-of-the-user")
}

/// A JSON Web Token that expires after `lifetime` seconds.
pub(crate) fn access_token(number: u32, lifetime: i64) -> String {
    let account = json!({"chatgpt_account_id": "account", "chatgpt_user_id": "me", "chatgpt_plan_type": "plus"});
    let claims = json!({"sub": "me", "number": number, "exp": now() + lifetime, "https://api.openai.com/auth": account});
    let encoded = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    format!("{}.{}.signature", encoded(json!({"alg": "none"})), encoded(claims))
}

impl TokenService {
    /// It accepts refresh token 0, and no access token until that has been used.
    pub(crate) fn new() -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(Tokens { refreshes: 0, accepted: Vec::new() }));
        let service = Self { url: format!("http://{}", listener.server_addr()), state };
        let state = Arc::clone(&service.state);
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let mut body = String::new();
                let _ = request.as_reader().read_to_string(&mut body);
                let mut tokens = state.lock().unwrap();
                let (status, reply) = if !request.url().ends_with("/token") {
                    (404, json!({}))
                } else if body.contains(&refresh_token(tokens.refreshes)) {
                    tokens.refreshes += 1;
                    let access = access_token(tokens.refreshes, 36_000);
                    tokens.accepted.push(access.clone());
                    let refresh = refresh_token(tokens.refreshes);
                    (
                        200,
                        json!({"access_token": access, "id_token": access, "refresh_token": refresh,
                                 "expires_in": 36_000, "scope": "user:inference user:profile"}),
                    )
                } else {
                    (400, json!({"error": "invalid_grant"}))
                };
                let kind = Header::from_bytes("Content-Type", "application/json").unwrap();
                let response = Response::from_string(reply.to_string()).with_header(kind);
                let _ = request.respond(response.with_status_code(status));
            }
        });
        service
    }

    pub(crate) fn accepts(&self, heard: &Heard) -> bool {
        self.state.lock().unwrap().accepted.iter().any(|token| heard.headers.contains(token))
    }

    /// Refuses every access token so far, although none has expired.
    pub(crate) fn revoke_access_tokens(&self) {
        self.state.lock().unwrap().accepted.clear();
    }

    pub(crate) fn refreshes(&self) -> u32 {
        self.state.lock().unwrap().refreshes
    }

    /// Has the clients of `world` reach this for their tokens, and `model_url` for all else.
    pub(crate) fn stand_in_for_vendors(&self, world: &mut World, model_url: &str) -> TlsProxy {
        world.sh("openssl req -x509 -newkey rsa:2048 -nodes -keyout ../key.pem -out ../cert.pem -subj /CN=test \
             -addext subjectAltName=DNS:platform.claude.com,DNS:auth.openai.com,DNS:chatgpt.com");
        let ports = [&self.url, model_url].map(|url| url.rsplit(':').next().unwrap());
        let mut command = world.command("node");
        let mut proxy = TlsProxy(
            command.args(["-e", TLS_PROXY]).args(ports).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let port = BufReader::new(proxy.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        world.set("HTTPS_PROXY", &format!("http://127.0.0.1:{port}"));
        world.set("NO_PROXY", "127.0.0.1");
        world.set("NODE_EXTRA_CA_CERTS", world.path("cert.pem").to_str().unwrap());
        proxy
    }
}

pub(crate) struct TlsProxy(Child);

impl Drop for TlsProxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
