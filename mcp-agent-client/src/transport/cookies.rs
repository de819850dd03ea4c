//! The cookies of one server, with which a load balancer may pin a session to a replica.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};

use cookie_store::CookieStore;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use shared_protocol::redact::Redactor;
use url::Url;

// The minimum capacities of [RFC 6265, section 6.1](https://www.rfc-editor.org/rfc/rfc6265#section-6.1).
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

/// An in-memory cookie store. Clones share it, and it takes no lock until a cookie is set.
#[derive(Clone, Default)]
pub(crate) struct CookieJar(Arc<OnceLock<Mutex<CookieStore>>>);

impl CookieJar {
    /// Stores the cookies of a response from `url`, and registers their values with `redactor`.
    pub(super) fn store_cookies(&self, url: &Url, headers: &HeaderMap, redactor: &Redactor) {
        let values = headers.get_all(SET_COOKIE).iter();
        for value in values.filter(|value| value.len() <= MAX_COOKIE_BYTES) {
            redactor.add_header(&SET_COOKIE, value);
            let mut store = self.0.get_or_init(Mutex::default).lock();
            // An invalid cookie is ignored, as in a browser.
            let _ = store.parse(&String::from_utf8_lossy(value.as_bytes()), url);
            if store.iter_any().count() > MAX_COOKIES {
                let kept = store.iter_unexpired().take(MAX_COOKIES).cloned();
                let Ok(kept) = CookieStore::from_cookies(kept.map(Ok::<_, Infallible>), false);
                *store = kept;
            }
        }
    }

    /// Adds the cookies for `url` to `headers`. They replace configured cookies of the same name.
    pub(super) fn add_cookies(&self, url: &Url, headers: &mut HeaderMap, redactor: &Redactor) {
        let Some(store) = self.0.get().map(Mutex::lock) else {
            return;
        };
        let stored = Vec::from_iter(store.get_request_values(url));
        if stored.is_empty() {
            return;
        }
        let configured = headers.get_all(COOKIE).iter();
        let configured = configured.flat_map(|value| value.to_str().unwrap_or_default().split(';'));
        let configured = configured.filter_map(|cookie| cookie.trim().split_once('='));
        let retained = configured.filter(|(name, _)| stored.iter().all(|(other, _)| other != name));
        let cookies = retained.chain(stored.iter().copied());
        let cookies = Vec::from_iter(cookies.map(|(name, value)| format!("{name}={value}")));
        // Cookies that rotate may have evicted these values from the redactor.
        (stored.iter())
            .for_each(|(_, value)| redactor.add_transient_value(value.trim_matches('"')));
        if let Ok(mut value) = HeaderValue::try_from(cookies.join("; ")) {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_cookie_header(set_cookies: &[String], configured: &str) -> String {
        let (jar, redactor) = (CookieJar::default(), Redactor::default());
        let url = Url::parse("http://server.test/mcp").unwrap();
        let to_header = |cookie: &String| (SET_COOKIE, cookie.parse().unwrap());
        jar.store_cookies(
            &url,
            &set_cookies.iter().map(to_header).collect(),
            &redactor,
        );
        let mut headers = HeaderMap::from_iter([(COOKIE, configured.parse().unwrap())]);
        jar.add_cookies(&url, &mut headers, &redactor);
        headers[COOKIE].to_str().unwrap().to_owned()
    }

    #[test]
    fn merges_applicable_cookies_with_configured_ones() {
        let set_cookies = [
            "route=new",
            "expired=1",
            "expired=; Max-Age=0",
            "path=1; Path=/other",
            "secure=1; Secure",
            "foreign=1; Domain=other.test",
        ];
        let header = build_cookie_header(&set_cookies.map(String::from), "user=1; route=old");
        assert_eq!(header, "user=1; route=new");
    }

    #[test]
    fn limits_cookie_count_and_size() {
        let many = Vec::from_iter((0..200).map(|index| format!("name{index}=1")));
        assert_eq!(
            build_cookie_header(&many, "").split(';').count(),
            MAX_COOKIES
        );
        let large = format!("large={}", "x".repeat(MAX_COOKIE_BYTES));
        assert_eq!(build_cookie_header(&[large], "user=1"), "user=1");
    }
}
