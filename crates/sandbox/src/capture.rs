//! Keeps a bounded part of a process's output.

use std::borrow::Cow;
use std::collections::VecDeque;

use crate::secrets::Secrets;

/// A stream's first and last bytes, and a count of those between.
#[derive(Debug, Clone, Default)]
pub struct Captured {
    /// How many bytes are kept of each end.
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Captured {
    /// Keeps `limit` bytes of each end.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    /// Replaces any of `secrets` in what was kept.
    pub(crate) fn redacted(self, secrets: &Secrets) -> Self {
        if !secrets.are_in(&self.bytes()) {
            return self;
        }
        let head = secrets.redact(&self.text()).into_bytes();
        Self {
            limit: head.len(),
            left_out: self.total().saturating_sub(head.len() as u64),
            head,
            tail: VecDeque::new(),
        }
    }

    /// The length of the whole stream.
    pub fn total(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.left_out
    }

    /// What was kept, with a line in place of what was not.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        if self.tail.is_empty() {
            return Cow::Borrowed(&self.head);
        }
        let mut bytes = self.head.clone();
        if self.left_out > 0 {
            bytes.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        bytes.extend(&self.tail);
        Cow::Owned(bytes)
    }

    /// What was kept, with U+FFFD in place of whatever is not UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_kept() {
        let mut captured = Captured::new(3);
        captured.push(b"abcde");
        assert_eq!(captured.text(), "abcde");
        captured.push(b"fghij");
        assert_eq!(
            (captured.text().as_str(), captured.total()),
            ("abc\n[4 bytes left out]\nhij", 10)
        );
    }
}
