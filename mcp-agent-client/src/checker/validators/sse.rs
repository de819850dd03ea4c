//! Validates SSE streams, individually and across a session.

use std::collections::{HashMap, HashSet};

use shared_protocol::conformance::rules::sse::*;

use super::prelude::*;
use crate::checker::evidence::RawBytes;

pub(super) fn validate_streams(reporter: &Reporter, transcript: &DecodedTranscript) {
    let is_stream =
        |exchange: &&Exchange| exchange.is_stream() && exchange.sent.kind != RequestKind::Http;
    let streams: Vec<_> = transcript.exchanges.iter().filter(is_stream).collect();
    for stream in &streams {
        let is_unbuffered = (stream.get_header("x-accel-buffering"))
            .is_some_and(|value| value.eq_ignore_ascii_case("no"));
        let assertion = reporter.check_rule(&UNBUFFERED, stream);
        assertion.expect_that(is_unbuffered, "X-Accel-Buffering: no", "no such header");
        if stream.is_stream_end_expected() {
            let actual = "a stream that stays open after the response";
            let assertion = reporter.check_rule(&CLOSED_AFTER_RESPONSE, stream);
            assertion.expect_that(stream.end.is_some(), "the end of the stream", actual);
        }
        let sent = &stream.sent;
        if sent.kind == RequestKind::Request && sent.is_conforming && stream.is_answered() {
            validate_request_stream(reporter, stream);
        }
    }
    validate_event_ids(reporter, &streams);
    validate_single_delivery(reporter, &streams);
}

fn validate_request_stream(reporter: &Reporter, stream: &Exchange) {
    let events = &stream.events;
    // Before `initialize` completes, the server cannot know that the client expects priming.
    if stream.sent.method() != method::INITIALIZE {
        let assertion = reporter.check_rule(&PRIMED, stream);
        let expected = "a first event with an id and no data";
        assertion.expect_that(
            events.is_primed,
            expected,
            "a first event with data or without an id",
        );
    }
    let assertion = reporter.check_rule(&NOT_CLOSED_EARLY, stream);
    let expected = "the response on this stream";
    assertion.expect_that(!events.is_resumed, expected, "the stream ended first");
    if events.is_resumed {
        let assertion = reporter.check_rule(&RETRY, stream);
        let expected = "a retry field before the close";
        assertion.expect_that(events.retry.is_some(), expected, "no retry field");
    }
}

fn validate_event_ids(reporter: &Reporter, streams: &[&Exchange]) {
    let mut first_uses = HashMap::new();
    for stream in streams {
        for id in &stream.events.ids {
            let earlier = first_uses.insert((stream.get_session(), id), stream);
            // A resumed stream may repeat the id at which it resumes.
            let is_replay =
                |earlier: &&&Exchange| earlier.index == stream.index && stream.events.is_resumed;
            let Some(earlier) = earlier.filter(|earlier| !is_replay(earlier)) else {
                reporter.record_pass(&UNIQUE_IDS);
                continue;
            };
            let field = format!("id: {id}");
            let actual = format!(
                "an id that the stream of {} already used",
                describe_request(earlier)
            );
            let evidence = RawBytes(Some(stream), field.as_bytes());
            return (reporter.check_rule(&UNIQUE_IDS, evidence)).record_failure("a new id", actual);
        }
    }
}

fn describe_request(exchange: &Exchange) -> &str {
    match exchange.sent.method() {
        "" => exchange.sent.http_method.as_str(),
        method => method,
    }
}

/// Compares the GET stream with the POST streams, using messages that a server never repeats.
fn validate_single_delivery(reporter: &Reporter, streams: &[&Exchange]) {
    let (gets, posts): (Vec<&Exchange>, Vec<_>) = streams
        .iter()
        .partition(|stream| stream.sent.kind == RequestKind::Listen);
    if gets.is_empty() {
        return;
    }
    // Two log messages or change notifications may be equal.
    let is_unique = |entry: &&MessageEntry| {
        entry.message.get("id").is_some() || entry.method() == Some(method::PROGRESS)
    };
    let build_key = |entry: &MessageEntry| {
        let session = entry.session.as_ref().map(|id| id.as_bytes().to_vec());
        (session, entry.message.to_string())
    };
    let get_messages = gets.iter().flat_map(|get| &get.messages).filter(is_unique);
    let get_messages: HashSet<_> = get_messages.map(build_key).collect();
    for entry in posts
        .iter()
        .flat_map(|post| &post.messages)
        .filter(is_unique)
    {
        let is_sent_once = !get_messages.contains(&build_key(entry));
        let assertion = reporter.check_rule(&ONE_STREAM, entry);
        let expected = "the message on one stream";
        assertion.expect_that(is_sent_once, expected, "also on the GET stream");
    }
}
