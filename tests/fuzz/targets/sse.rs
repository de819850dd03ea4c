//! Decoding is independent of chunk boundaries. The first input byte selects the chunk size.
#![no_main]

use shared_protocol::sse::{Decoder, Event};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let [size, stream @ ..] = bytes {
        let size = usize::from(size % 16) + 1;
        assert_eq!(decode_chunks(stream.chunks(size)), decode_chunks([stream]));
    }
});

fn decode_chunks<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<Event>, Option<Vec<u8>>) {
    let (mut decoder, mut events) = (Decoder::new(usize::MAX), Vec::new());
    for chunk in chunks {
        decoder.push_chunk(chunk);
        while let Some(event) = decoder
            .decode_event()
            .expect("the decoder has no size limit")
        {
            events.push(event);
        }
    }
    (events, decoder.take_partial_data())
}
