//! A company's proxy, on loopback. Whatever host it is asked for, it leads to one server of the test's.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub(crate) struct CompanyProxy {
    /// Its address, with the login `me` and the password `p@ss`.
    pub(crate) url: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl CompanyProxy {
    /// The header that its address's login becomes, in lower case.
    pub(crate) const LOGIN: &str = "proxy-authorization: basic bwu6cebzcw==";

    pub(crate) fn to(server_url: &str) -> Self {
        let server = server_url.trim_start_matches("http://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://me:p%40ss@{}", listener.local_addr().unwrap());
        let proxy = Self { url, heads: Arc::default() };
        let heads = Arc::clone(&proxy.heads);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, heads) = (server.clone(), Arc::clone(&heads));
                thread::spawn(move || serve(&client, &server, &heads));
            }
        });
        proxy
    }

    /// The head of each request, in lower case.
    pub(crate) fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn serve(mut client: &TcpStream, server: &str, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        client.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    heads.lock().unwrap().push(String::from_utf8_lossy(&head).to_lowercase());
    let server = TcpStream::connect(server)?;
    if head.starts_with(b"CONNECT") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        (&server).write_all(&head)?;
    }
    let copy = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|threads| {
        threads.spawn(|| copy(client, &server));
        copy(&server, client);
    });
    Ok(())
}
