//! Asks the kernel which sockets are listening at an address. A socket is known by its inode.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

/// The state of a listening socket in `/proc/net/tcp`.
const TCP_LISTENING: &str = "0A";
/// The flags of a listening socket in `/proc/net/unix`.
const UNIX_LISTENING: &[u8] = b"00010000";

/// The TCP sockets that listen on `port`, at any address.
pub(super) fn on_tcp_port(port: u16) -> io::Result<Vec<u64>> {
    let ending = format!(":{port:04X}");
    let mut inodes = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let file = match File::open(table) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file?,
        };
        for line in BufReader::new(file).lines().skip(1) {
            let line = line?;
            let columns: Vec<&str> = line.split_whitespace().collect();
            // The listening sockets come first, and there may be thousands of the others.
            let [_, address, _, TCP_LISTENING, _, _, _, _, _, inode, ..] = columns[..] else {
                break;
            };
            if address.ends_with(&ending) {
                inodes.push(inode.parse().map_err(io::Error::other)?);
            }
        }
    }
    Ok(inodes)
}

/// The Unix sockets that listen at the abstract `name`, which starts with a zero byte.
pub(super) fn at_abstract_name(name: &[u8]) -> io::Result<Vec<u64>> {
    // The table shows a zero byte as `@`, and has the name at the end of the line.
    let mut ending = vec![b' '];
    ending.extend(name.iter().map(|byte| if *byte == 0 { b'@' } else { *byte }));
    let mut inodes = Vec::new();
    for line in fs::read("/proc/net/unix")?.split(|byte| *byte == b'\n') {
        let Some(start) = line.strip_suffix(&ending[..]) else { continue };
        let columns: Vec<&[u8]> =
            start.split(|byte| *byte == b' ').filter(|column| !column.is_empty()).collect();
        if let [_, _, _, UNIX_LISTENING, _, _, inode] = columns[..] {
            inodes.push(String::from_utf8_lossy(inode).parse().map_err(io::Error::other)?);
        }
    }
    Ok(inodes)
}
