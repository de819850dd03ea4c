//! A codec for [server-sent events](https://html.spec.whatwg.org/multipage/server-sent-events.html).
//!
//! ```
//! use shared_protocol::sse::{Decoder, encode_message};
//!
//! let mut decoder = Decoder::new(1024);
//! decoder.push_chunk(&encode_message(Some("7"), b"{}"));
//! let event = decoder.decode_event()?.expect("the event is complete");
//! assert_eq!(event.id.as_deref(), Some("7"));
//! assert_eq!(event.data.as_deref(), Some(&b"{}"[..]));
//! # Ok::<(), shared_protocol::sse::EventTooLarge>(())
//! ```

use std::mem::take;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

/// An empty comment, which prevents proxies from closing an idle stream.
pub const KEEP_ALIVE_FRAME: Bytes = Bytes::from_static(b":\n\n");

/// One block of fields. No field is inherited from earlier blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// The last comment line. Decoded only by a [`Decoder::with_comments`].
    pub comment: Option<String>,
    /// The `event` field.
    pub name: Option<String>,
    /// The `id` field, which a client sends as `Last-Event-ID` to resume the stream.
    pub id: Option<String>,
    /// The `retry` field: the reconnection delay.
    pub retry: Option<Duration>,
    /// The `data` lines, joined with `\n`. Stored as bytes so that a validator can detect invalid UTF-8.
    pub data: Option<Vec<u8>>,
}

/// An incremental decoder. Chunks may end at any byte, and lines may end in LF, CRLF or CR.
///
/// Unlike `EventSource`, it returns a block without `data` and skips a byte order mark on any line.
#[derive(Debug)]
pub struct Decoder {
    max_data_bytes: usize,
    keeps_comments: bool,
    buffer: BytesMut,
    /// Length of the prefix of `buffer` that is known to contain no line terminator.
    scanned_length: usize,
    after_carriage_return: bool,
    event: Event,
    /// The last line that started with `{` instead of `data:`.
    unframed_json: Option<Vec<u8>>,
}

/// An event's data exceeds the limit given to [`Decoder::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("server-sent event exceeds the limit of {limit} bytes")]
#[non_exhaustive]
pub struct EventTooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}

/// Encodes a `message` event with one allocation. `message` is not scanned and must contain no line break.
pub fn encode_message(id: Option<&str>, message: &[u8]) -> Bytes {
    let fields: &[u8] = b"event: message\ndata: ";
    match id {
        Some(id) => [b"id: ", id.as_bytes(), b"\n", fields, message, b"\n\n"].concat(),
        None => [fields, message, b"\n\n"].concat(),
    }
    .into()
}

impl Event {
    /// Creates an event that has only a `data` field.
    pub fn from_data(data: impl Into<Vec<u8>>) -> Self {
        Self {
            data: Some(data.into()),
            ..Self::default()
        }
    }

    /// Encodes the event with LF line endings. A multi-line value is written as one field per line.
    pub fn to_bytes(&self) -> Vec<u8> {
        let retry = self.retry.map(|retry| retry.as_millis().to_string());
        let fields = [
            (": ", self.comment.as_deref().map(str::as_bytes)),
            ("event: ", self.name.as_deref().map(str::as_bytes)),
            ("id: ", self.id.as_deref().map(str::as_bytes)),
            ("retry: ", retry.as_deref().map(str::as_bytes)),
            ("data: ", self.data.as_deref()),
        ];
        // The extra capacity covers the field names and a typical id.
        let mut bytes = Vec::with_capacity(self.data_length() + 96);
        for (prefix, value) in fields {
            let Some(value) = value else { continue };
            let mut start = 0;
            // A lone CR also ends a line, so the text after it needs its own prefix.
            let line_ends = memchr::memchr2_iter(b'\n', b'\r', value)
                .filter(|&end| !value[end..].starts_with(b"\r\n"));
            for end in line_ends.chain([value.len()]) {
                bytes.extend_from_slice(prefix.as_bytes());
                bytes.extend_from_slice(&value[start..end]);
                bytes.push(b'\n');
                start = end + 1;
            }
        }
        bytes.push(b'\n');
        bytes
    }

    fn data_length(&self) -> usize {
        self.data.as_ref().map_or(0, Vec::len)
    }
}

impl Decoder {
    /// Creates a decoder that discards comments and rejects an event with more than `max_data_bytes` of data.
    pub fn new(max_data_bytes: usize) -> Self {
        Self {
            max_data_bytes,
            keeps_comments: false,
            buffer: BytesMut::new(),
            scanned_length: 0,
            after_carriage_return: false,
            event: Event::default(),
            unframed_json: None,
        }
    }

    /// Keeps comments, so that a block with only a comment is an event. A relay needs this to forward keep-alives.
    pub fn with_comments(mut self) -> Self {
        self.keeps_comments = true;
        self
    }

    /// Appends `chunk` to the input buffer.
    pub fn push_chunk(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// Returns the next complete event, or `None` if more input is needed.
    pub fn decode_event(&mut self) -> Result<Option<Event>, EventTooLarge> {
        while let Some(line) = self.take_line() {
            if !line.is_empty() {
                self.parse_field(&line);
                self.check_size(0)?;
            } else if self.event != Event::default() {
                return Ok(Some(take(&mut self.event)));
            }
        }
        self.check_size(self.buffer.len().saturating_sub("data: ".len()))?;
        Ok(None)
    }

    /// The number of buffered bytes, including the data of the unterminated event.
    pub fn buffered_length(&self) -> usize {
        self.buffer.len() + self.event.data_length()
    }

    /// The `retry` field of the unterminated event.
    pub fn pending_retry(&self) -> Option<Duration> {
        self.event.retry
    }

    /// Resets the decoder at the end of the stream, and returns the data of an unterminated event, or else JSON
    /// that was sent without framing. The data may be truncated.
    pub fn take_partial_data(&mut self) -> Option<Vec<u8>> {
        let line = take(&mut self.buffer);
        self.parse_field(&line);
        (self.scanned_length, self.after_carriage_return) = (0, false);
        take(&mut self.event).data.or(self.unframed_json.take())
    }

    fn take_line(&mut self) -> Option<BytesMut> {
        if !self.buffer.is_empty()
            && take(&mut self.after_carriage_return)
            && self.buffer[0] == b'\n'
        {
            self.buffer.advance(1);
        }
        let Some(offset) = memchr::memchr2(b'\r', b'\n', &self.buffer[self.scanned_length..])
        else {
            self.scanned_length = self.buffer.len();
            return None;
        };
        let line = self
            .buffer
            .split_to(take(&mut self.scanned_length) + offset);
        self.after_carriage_return = self.buffer.get_u8() == b'\r';
        Some(line)
    }

    fn parse_field(&mut self, line: &[u8]) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let (name, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value
            .strip_prefix(b": ")
            .or(value.strip_prefix(b":"))
            .unwrap_or_default();
        let decode_text = || String::from_utf8_lossy(value).into_owned();
        match (name, &mut self.event.data) {
            (b"data", Some(data)) => {
                data.push(b'\n');
                data.extend_from_slice(value);
            }
            (b"data", data) => *data = Some(value.to_vec()),
            (b"event", _) => self.event.name = Some(decode_text()),
            (b"id", _) if !value.contains(&0) => self.event.id = Some(decode_text()),
            (b"retry", _) if value.iter().all(u8::is_ascii_digit) => {
                let retry = decode_text().parse().map(Duration::from_millis);
                self.event.retry = retry.ok().or(self.event.retry);
            }
            (b"", _) if self.keeps_comments => self.event.comment = Some(decode_text()),
            ([b'{', ..], _) => self.unframed_json = Some(line.to_vec()),
            _ => {}
        }
    }

    fn check_size(&self, unparsed_length: usize) -> Result<(), EventTooLarge> {
        let limit = self.max_data_bytes;
        if self.event.data_length() + unparsed_length > limit {
            return Err(EventTooLarge { limit });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_DATA_BYTES: usize = 64 << 10;

    fn decode_chunk(decoder: &mut Decoder, chunk: &[u8]) -> Vec<Event> {
        decoder.push_chunk(chunk);
        std::iter::from_fn(|| decoder.decode_event().unwrap()).collect()
    }

    #[test]
    fn decoding_is_independent_of_chunk_boundaries_and_line_endings() {
        let stream =
            "\u{feff}id: 1\nretry: 5\ndata\n\n: hi\n\nevent:message\ndata: é\ndata:  b\n\n";
        let expected = [
            Event {
                id: Some("1".into()),
                retry: Some(Duration::from_millis(5)),
                ..Event::from_data("")
            },
            Event {
                name: Some("message".into()),
                ..Event::from_data("é\n b")
            },
        ];
        for line_ending in ["\n", "\r\n", "\r"] {
            let stream = stream.replace('\n', line_ending);
            for chunk_size in 1..=stream.len() {
                let mut decoder = Decoder::new(MAX_DATA_BYTES);
                let chunks = stream.as_bytes().chunks(chunk_size);
                let events =
                    Vec::from_iter(chunks.flat_map(|chunk| decode_chunk(&mut decoder, chunk)));
                assert_eq!(
                    events, expected,
                    "{line_ending:?} in chunks of {chunk_size}"
                );
                assert_eq!(decoder.take_partial_data(), None);
            }
        }
    }

    #[test]
    fn size_limit_applies_to_the_sum_of_data_lines() {
        let line = [b"data: ", &[b'x'; 1 << 10][..], b"\n"].concat();
        let mut decoder = Decoder::new(MAX_DATA_BYTES);
        let rejected_line = (1..=70).find(|_| {
            decoder.push_chunk(&line);
            decoder.decode_event().is_err()
        });
        assert_eq!(rejected_line, Some(64));
    }

    #[test]
    fn size_limit_applies_to_an_unterminated_line() {
        let mut decoder = Decoder::new(4);
        assert_eq!(decode_chunk(&mut decoder, b"data: 1234"), []);
        decoder.push_chunk(b"5");
        assert_eq!(decoder.decode_event(), Err(EventTooLarge { limit: 4 }));
    }

    #[test]
    fn every_field_round_trips() {
        let event = Event {
            comment: Some("hi".into()),
            name: Some("message".into()),
            id: Some("1".into()),
            retry: Some(Duration::from_millis(300)),
            data: Some("a\n\nb".into()),
        };
        let bytes = event.to_bytes();
        let expected = ": hi\nevent: message\nid: 1\nretry: 300\ndata: a\ndata: \ndata: b\n\n";
        assert_eq!(bytes, expected.as_bytes());
        let mut decoder = Decoder::new(MAX_DATA_BYTES).with_comments();
        assert_eq!(decode_chunk(&mut decoder, &bytes), [event]);
        assert_eq!(decode_chunk(&mut decoder, &KEEP_ALIVE_FRAME).len(), 1);
    }

    #[test]
    fn carriage_return_in_data_starts_a_new_data_line() {
        let bytes = Event::from_data("a\rid: 1\r\nb").to_bytes();
        let events = decode_chunk(&mut Decoder::new(MAX_DATA_BYTES), &bytes);
        assert_eq!(events, [Event::from_data("a\nid: 1\nb")]);
    }

    #[test]
    fn ignores_retry_that_is_not_only_digits() {
        let events = decode_chunk(
            &mut Decoder::new(MAX_DATA_BYTES),
            b"retry: 7\nretry: +5\nretry\n\n",
        );
        assert_eq!(events[0].retry, Some(Duration::from_millis(7)));
    }

    #[test]
    fn encodes_message_with_optional_id() {
        assert_eq!(encode_message(None, b"{}"), "event: message\ndata: {}\n\n");
        assert_eq!(
            encode_message(Some("1-2"), b"{}"),
            "id: 1-2\nevent: message\ndata: {}\n\n"
        );
    }

    #[test]
    fn returns_unterminated_or_unframed_data_at_end_of_stream() {
        for stream in ["data: {}", "data: {}\n", "{}\n", "{}"] {
            let mut decoder = Decoder::new(MAX_DATA_BYTES);
            assert_eq!(decode_chunk(&mut decoder, stream.as_bytes()), []);
            assert_eq!(decoder.take_partial_data(), Some("{}".into()), "{stream:?}");
            assert_eq!(decoder.take_partial_data(), None);
            assert_eq!(decoder.decode_event(), Ok(None));
        }
    }
}
