//! Reads the body of a response into a [`Completion`], as it arrives.
//!
//! The body may be server-sent events, JSON lines or one JSON value. Its first byte tells which,
//! since servers ignore `stream`, and gateways give a wrong content type.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroUsize;

use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::completion::{Completion, Progress};
use super::protocol::Protocol;

/// How much of a body is kept for the transcript.
const START_BYTES: usize = 4096;
/// A stream wraps each token in an event, so it may be this many times as long as a reply.
const STREAM_OVERHEAD: usize = 32;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Why a body could not be read to its end.
pub(super) enum BodyError {
    Io(io::Error),
    TooLarge,
    /// It holds something that is no JSON.
    Malformed,
}

/// What a body has held.
pub(super) struct ResponseBody {
    pub(super) completion: Completion,
    /// Its first bytes, as text.
    pub(super) start: String,
    /// Whether it has held a server-sent event.
    pub(super) has_events: bool,
    pub(super) error: Option<BodyError>,
}

/// Reads until the reply or the body ends. Neither the reply nor one event may exceed `limit`.
pub(super) fn read_body(body: impl Read, protocol: &dyn Protocol, limit: usize) -> ResponseBody {
    let event_bytes = Cell::new(0);
    let mut input = BufReader::new(BoundedReader {
        inner: body,
        limit,
        total_bytes: 0,
        event_bytes: &event_bytes,
        start: Vec::new(),
    });
    let mut reader = ReplyReader {
        protocol,
        limit,
        event_bytes: &event_bytes,
        completion: Completion::default(),
        has_events: false,
    };
    let error = reader.read(&mut input).err();
    let start = String::from_utf8_lossy(&input.get_ref().start).into_owned();
    ResponseBody { completion: reader.completion, start, has_events: reader.has_events, error }
}

/// Fails with `FileTooLarge` once an event, or the whole stream, is too long.
struct BoundedReader<'a, R> {
    inner: R,
    limit: usize,
    total_bytes: usize,
    /// The bytes since the last event.
    event_bytes: &'a Cell<usize>,
    start: Vec<u8>,
}

impl<R: Read> Read for BoundedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.event_bytes.get() > self.limit || self.total_bytes / STREAM_OVERHEAD > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.inner.read(buffer)?;
        self.total_bytes += count;
        self.event_bytes.set(self.event_bytes.get() + count);
        self.start.extend_from_slice(&buffer[..count.min(START_BYTES - self.start.len())]);
        Ok(count)
    }
}

impl From<io::Error> for BodyError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::FileTooLarge { Self::TooLarge } else { Self::Io(error) }
    }
}

/// Hands each JSON value of a body to the protocol.
struct ReplyReader<'a> {
    protocol: &'a dyn Protocol,
    limit: usize,
    event_bytes: &'a Cell<usize>,
    completion: Completion,
    has_events: bool,
}

impl ReplyReader<'_> {
    fn read(&mut self, input: &mut impl BufRead) -> Result<(), BodyError> {
        while let Some(&first) = input.fill_buf()?.first() {
            if matches!(first, b'{' | b'[') {
                return self.read_json(input);
            }
            // Some gateways send blanks while they wait for the model.
            if !first.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(&first) {
                return self.read_events(input);
            }
            input.consume(1);
        }
        Ok(())
    }

    fn read_json(&mut self, input: impl Read) -> Result<(), BodyError> {
        for value in serde_json::Deserializer::from_reader(input).into_iter() {
            match value {
                Ok(Value::Array(events)) => {
                    for event in &events {
                        self.add_event(event)?;
                    }
                }
                Ok(body) => {
                    self.protocol.read_reply(&body, &mut self.completion);
                    self.read_shared_fields(&body)?;
                }
                Err(error) if error.is_io() || error.is_eof() => {
                    return Err(io::Error::from(error).into());
                }
                Err(_) => return Err(BodyError::Malformed),
            }
            if self.has_ended() {
                break;
            }
        }
        Ok(())
    }

    fn read_events(&mut self, input: &mut impl BufRead) -> Result<(), BodyError> {
        // The reader bounds an event.
        let mut decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
        let mut is_at_end = false;
        while !is_at_end {
            let arrived = input.fill_buf()?;
            let count = arrived.len();
            is_at_end = count == 0;
            // Some servers leave out the blank line after their last event.
            let mut piece: &[u8] = if is_at_end { b"\n\n" } else { arrived };
            while let Some(event) = decoder.next(&mut piece) {
                let Ok(SseEvent::Message(message)) = event else { continue };
                self.has_events = true;
                match serde_json::from_str(&message.data) {
                    Ok(event) => self.add_event(&event)?,
                    Err(_) if message.data.trim() == "[DONE]" => return Ok(()),
                    Err(_) if message.data.trim().is_empty() || message.event == "ping" => {}
                    Err(_) if is_at_end => {
                        return Err(BodyError::Io(io::ErrorKind::UnexpectedEof.into()));
                    }
                    // To skip an event could leave a hole in the reply.
                    Err(_) => return Err(BodyError::Malformed),
                }
                if self.has_ended() {
                    return Ok(());
                }
            }
            input.consume(count);
        }
        Ok(())
    }

    fn add_event(&mut self, event: &Value) -> Result<(), BodyError> {
        self.protocol.read_event(event, &mut self.completion);
        self.read_shared_fields(event)
    }

    /// Notes what a server says in the same way, whichever vendor's protocol it speaks.
    fn read_shared_fields(&mut self, value: &Value) -> Result<(), BodyError> {
        self.event_bytes.set(0);
        let completion = &mut self.completion;
        let error = &value["error"];
        if error.as_object().is_some_and(|error| !error.is_empty())
            || error.as_str().is_some_and(|error| !error.is_empty())
        {
            completion.error = Some(error.clone());
        }
        completion.is_prompt_truncated |=
            value["truncated"] == true || value["choices"][0]["truncated"] == true;
        if completion.text.as_ref().is_some_and(|text| text.len() > self.limit) {
            return Err(BodyError::TooLarge);
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.completion.progress == Progress::Closed || self.completion.error.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::google::Google;
    use crate::adapters::openai::protocol::ChatCompletions;

    const PIECE: &str = r#"data: {"choices": [{"delta": {"content": "né"}}]}"#;
    const END: &str = r#"data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}"#;

    /// Gives one byte at a time, as a slow network may.
    struct Trickle<R>(R);

    impl<R: Read> Read for Trickle<R> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }

    /// The text of a body that holds a whole reply.
    fn whole_text(body: &str) -> Option<String> {
        let read = read_body(Trickle(body.as_bytes()), &ChatCompletions, 1000);
        let is_whole = read.error.is_none() && read.completion.is_finished();
        read.completion.text.filter(|_| is_whole)
    }

    #[test]
    fn a_reply_is_read_however_it_is_framed() {
        for body in [
            format!("{PIECE}\n\n{PIECE}\n\n{END}\n\ndata: [DONE]\n\n"),
            format!(
                "\u{feff}: waiting\r\n\r\n{PIECE}\r\n\r\nevent: ping\ndata: -\n\n{PIECE}\r\n\r\n{END}"
            ),
            "\n \n{\"choices\": [\n{\"message\": {\"content\": \"néné\"}}]}".to_owned(),
        ] {
            assert_eq!(whole_text(&body).as_deref(), Some("néné"), "{body}");
        }
    }

    #[test]
    fn a_stream_that_ends_at_any_byte_before_its_end_or_has_a_hole_is_no_reply() {
        let body = format!("{PIECE}\n\n{END}");
        for end in (0..body.len()).filter(|end| body.is_char_boundary(*end)) {
            assert_eq!(whole_text(&body[..end]), None, "{end}");
        }
        assert_eq!(whole_text(&format!("{PIECE}\n\ndata: [DONE]\n\n")), None);
        assert_eq!(whole_text(&format!("{PIECE}\n\ndata: {{\"choi\n\n{END}\n\n")), None);
    }

    #[test]
    fn only_a_known_reason_is_a_natural_end() {
        for (reason, is_natural) in
            [("stop", true), ("EOS_TOKEN", true), ("cancelled", false), ("timeout", false)]
        {
            let body = format!("{PIECE}\n\n{}", END.replace("stop", reason));
            let completion = read_body(body.as_bytes(), &ChatCompletions, 1000).completion;
            assert_eq!(completion.early_stop.is_none(), is_natural, "{reason}");
        }
    }

    #[test]
    fn googles_pieces_are_all_read_if_a_gateway_sends_them_as_json_lines() {
        let piece = r#"{"candidates": [{"content": {"parts": [{"text": "PASS"}]}}]}"#;
        let read = |body: &str| read_body(body.as_bytes(), &Google, 1000).completion;
        assert!(!read(piece).is_finished());
        let stopped =
            read(&format!("{piece}\n{}", r#"{"candidates": [{"finishReason": "SAFETY"}]}"#));
        assert!(stopped.is_finished() && stopped.early_stop.is_some());
    }

    #[test]
    fn nothing_is_read_for_ever() {
        let endless = |start: &str, repeated: &str| {
            let body = format!("{start}{}", repeated.repeat(100_000));
            let error = read_body(body.as_bytes(), &ChatCompletions, 1000).error;
            assert!(matches!(error, Some(BodyError::TooLarge)), "{repeated}");
        };
        endless("", &format!("{PIECE}\n\n"));
        endless("", "data: {}\n\n");
        endless("", ": waiting\n");
        endless("", " ");
        endless("data: ", "x");
        endless("{\"a\": \"", "x");
    }
}
