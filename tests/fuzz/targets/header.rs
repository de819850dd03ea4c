//! Any text round-trips through a header value, and decoding any header value does not panic.
#![no_main]

use http::HeaderValue;
use shared_protocol::headers::{decode_value, encode_value};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_round_trip(&String::from_utf8_lossy(bytes));
    if let Ok(header) = HeaderValue::from_bytes(bytes)
        && let Some(text) = decode_value(&header)
    {
        assert_round_trip(&text);
    }
});

fn assert_round_trip(text: &str) {
    let header = encode_value(text);
    assert_eq!(header.as_bytes(), header.as_bytes().trim_ascii());
    assert_eq!(decode_value(&header).as_deref(), Some(text));
}
