//! Removes the secrets from a transcript event.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use bytes::Bytes;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;
use shared_protocol::headers::{PARAM_PREFIX, SESSION_ID};
use shared_protocol::redact::{
    MASK, Redactor, find_in_url, is_credential_like, is_public_header, is_secret_name, redact_url,
};
use shared_protocol::transcript::{Event, StreamEnd};

use super::blob::redact_blobs;

const MAX_PUBLIC_HEADERS: usize = 4096;
/// A shorter session id matches unrelated text.
const MIN_SEARCHED_SESSION_LENGTH: usize = 8;

pub(super) struct EventRedactor {
    redactor: Redactor,
    /// Randomly keyed, so that an alias does not reveal its session id.
    hasher: RandomState,
    /// The hashes of headers without a secret. They recur, and a search costs more than a lookup.
    public_headers: Mutex<HashSet<u64>>,
}

impl EventRedactor {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            hasher: RandomState::new(),
            public_headers: Mutex::default(),
        }
    }

    /// Masks the secrets in `event`. Returns whether its payload had one.
    pub(super) fn redact_event(&self, event: &mut Event, session: Option<&HeaderValue>) -> bool {
        let session = session.and_then(|id| id.to_str().ok());
        let session = session.filter(|id| id.len() >= MIN_SEARCHED_SESSION_LENGTH);
        match event {
            Event::Request(request) => {
                // The body goes first, because a header can mirror a secret argument.
                let mut is_redacted = self.redact_payload(&mut request.body, session);
                if let Some(head) = &mut request.head {
                    let mut has_new_secret = self.redact_headers(&mut head.headers, session);
                    if let Some(url) = &mut head.url {
                        for secret in find_in_url(url) {
                            self.redactor.add_transient_value(&secret.value);
                            has_new_secret = true;
                        }
                        *url = redact_url(url);
                    }
                    is_redacted |= has_new_secret && self.redact_payload(&mut request.body, None);
                }
                is_redacted
            }
            Event::Head(head) => {
                self.redact_headers(&mut head.headers, session);
                false
            }
            Event::Sse(frame) if frame.event.as_deref() == Some("endpoint") => {
                frame.data = redact_url(&String::from_utf8_lossy(&frame.data)).into();
                false
            }
            Event::Sse(frame) => {
                for field in [&mut frame.id, &mut frame.event].into_iter().flatten() {
                    *field = self.redactor.redact(&self.replace_session(field, session));
                }
                self.redact_payload(&mut frame.data, session)
            }
            Event::Body(data) | Event::Line(data) | Event::UnterminatedSse(data) => {
                self.redact_payload(data, session)
            }
            Event::End(StreamEnd::Failed(reason)) => {
                *reason = self.redactor.redact(reason);
                false
            }
            _ => false,
        }
    }

    fn redact_payload(&self, payload: &mut Bytes, session: Option<&str>) -> bool {
        let original = String::from_utf8_lossy(payload);
        // An alias in place of a number would be invalid JSON.
        let text = match session {
            Some(id) if id.bytes().all(|byte| byte.is_ascii_digit()) => {
                self.redactor.add_transient_value(id);
                Cow::Borrowed(&*original)
            }
            _ => self.replace_session(&original, session),
        };
        let text = redact_blobs(text, &self.redactor);
        if self.redactor.redact_json(&text) == original {
            return false;
        }
        // The same message or a later one may repeat a secret under another name.
        self.redactor.add_message(&text);
        let redacted = self.redactor.redact_json(&text);
        *payload = match original {
            Cow::Borrowed(_) => redacted.into(),
            // The payload stays invalid UTF-8, so that a validator still detects that.
            Cow::Owned(_) => {
                let parts = redacted.split(char::REPLACEMENT_CHARACTER);
                Vec::from_iter(parts.map(str::as_bytes)).join(&0xff).into()
            }
        };
        true
    }

    /// Returns whether a header has a credential, which is then registered.
    fn redact_headers(&self, headers: &mut HeaderMap, session: Option<&str>) -> bool {
        let mut has_credential = false;
        let mut public_headers = self.public_headers.lock();
        for (name, value) in headers.iter_mut() {
            let hash = self.hasher.hash_one((name, value.as_bytes()));
            if public_headers.contains(&hash) {
                continue;
            }
            has_credential |= self.register_credential(name, value);
            let text = self.redact_header(name, value, session);
            if text != String::from_utf8_lossy(value.as_bytes()) {
                *value = text.try_into().unwrap_or(HeaderValue::from_static(MASK));
            } else if !name.as_str().starts_with(PARAM_PREFIX) {
                if public_headers.len() == MAX_PUBLIC_HEADERS {
                    public_headers.clear();
                }
                public_headers.insert(hash);
            }
        }
        has_credential
    }

    /// The values are transient, because clients choose them and can send any number.
    fn register_credential(&self, name: &HeaderName, value: &HeaderValue) -> bool {
        if name == SESSION_ID || !is_secret_name(name.as_str()) {
            return false;
        }
        let text = String::from_utf8_lossy(value.as_bytes());
        if name == COOKIE || name == SET_COOKIE {
            // The other pairs of `Set-Cookie` are attributes.
            let pairs = text
                .split(';')
                .take(if name == COOKIE { usize::MAX } else { 1 });
            for (cookie, value) in pairs.filter_map(|pair| pair.split_once('=')) {
                let value = value.trim_matches(['"', ' ']);
                // A browser also sends the preferences of other local servers, which are words.
                if is_secret_name(cookie.trim())
                    || is_credential_like(value.trim_start_matches(['.', '/', '-']))
                {
                    self.redactor.add_transient_value(value);
                }
            }
        } else {
            self.redactor.add_transient_value(&text);
        }
        true
    }

    fn redact_header(
        &self,
        name: &HeaderName,
        value: &HeaderValue,
        session: Option<&str>,
    ) -> String {
        if name == SESSION_ID {
            return self.create_alias(value.as_bytes());
        } else if !is_public_header(name.as_str()) {
            return MASK.to_owned();
        }
        let text = self.redactor.redact_header(name, value);
        self.replace_session(&text, session).into_owned()
    }

    fn replace_session<'a>(&self, text: &'a str, session: Option<&str>) -> Cow<'a, str> {
        match session.filter(|id| text.contains(id)) {
            Some(id) => text.replace(id, &self.create_alias(id.as_bytes())).into(),
            None => text.into(),
        }
    }

    fn create_alias(&self, session: &[u8]) -> String {
        format!("{MASK}{:012x}", self.hasher.hash_one(session) >> 16)
    }
}
