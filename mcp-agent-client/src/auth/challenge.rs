//! The `WWW-Authenticate` header ([RFC 9110, section 11.6.1](https://www.rfc-editor.org/rfc/rfc9110#section-11.6.1)).

use http::HeaderMap;
use http::header::WWW_AUTHENTICATE;

/// The parameters of a `Bearer` challenge.
#[derive(Debug, Default)]
pub(crate) struct BearerChallenge(Vec<(String, String)>);

impl BearerChallenge {
    /// Returns the first `Bearer` challenge in any `WWW-Authenticate` header.
    pub(crate) fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let mut values = headers.get_all(WWW_AUTHENTICATE).iter();
        values.find_map(|value| parse_bearer_challenge(&String::from_utf8_lossy(value.as_bytes())))
    }

    pub(crate) fn get_parameter(&self, name: &str) -> Option<&str> {
        let mut parameters = self.0.iter();
        let (_, value) = parameters.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Whether the server accepted the token but requires more scopes.
    pub(crate) fn is_insufficient_scope(&self) -> bool {
        self.get_parameter("error") == Some("insufficient_scope")
    }

    pub(crate) fn get_scopes(&self) -> impl Iterator<Item = &str> {
        self.get_parameter("scope").unwrap_or("").split_whitespace()
    }
}

/// Commas separate both challenges and parameters, so a token is a scheme unless `=` follows it.
/// Missing commas and unquoted URLs are accepted, because servers send them.
fn parse_bearer_challenge(mut rest: &str) -> Option<BearerChallenge> {
    const SEPARATORS: [char; 3] = [',', ' ', '\t'];
    let mut bearer = None;
    loop {
        rest = rest.trim_start_matches(SEPARATORS);
        let (word, after) = split_before(rest, &[',', ' ', '\t', '=']);
        let Some(after) = after.trim_start().strip_prefix('=') else {
            if bearer.is_some() || rest.is_empty() {
                return bearer;
            }
            bearer = word
                .eq_ignore_ascii_case("bearer")
                .then(BearerChallenge::default);
            rest = after;
            continue;
        };
        let after = after.trim_start();
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => parse_quoted_string(quoted),
            None => {
                let (value, after) = split_before(after, &SEPARATORS);
                (value.to_owned(), after)
            }
        };
        if let Some(BearerChallenge(parameters)) = &mut bearer {
            parameters.push((word.to_owned(), value));
        }
        rest = after;
    }
}

fn split_before<'a>(text: &'a str, delimiters: &[char]) -> (&'a str, &'a str) {
    text.split_at(text.find(delimiters).unwrap_or(text.len()))
}

/// Returns the unescaped text before the closing quote, and the remaining input.
fn parse_quoted_string(text: &str) -> (String, &str) {
    let mut value = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse_scope(values: &[&str]) -> Option<String> {
        let values = values
            .iter()
            .map(|value| value.as_bytes().try_into().unwrap());
        let headers = values.map(|value| (WWW_AUTHENTICATE, value)).collect();
        Some(
            BearerChallenge::from_headers(&headers)?
                .get_parameter("scope")?
                .to_owned(),
        )
    }

    #[test]
    fn reads_parameter_from_bearer_challenge_only() {
        let cases: [&[&str]; 7] = [
            &[r#"Bearer scope="a:b""#],
            &["bearer SCOPE = a:b"],
            &[r#"Bearer realm="x" scope="a:b""#],
            &[r#"Bearer error_description="say \"scope=no\", twice", scope="a:b""#],
            &[r#"DPoP scope="no", Bearer scope="a:b", Basic scope="no""#],
            &["Negotiate abc==, Bearer resource_metadata=https://a.test/?b=c,scope=a:b"],
            &[r#"Basic scope="no""#, r#"Bearer scope="a:b""#],
        ];
        for values in cases {
            assert_eq!(parse_scope(values).as_deref(), Some("a:b"), "{values:?}");
        }
        assert_eq!(parse_scope(&[r#"Basic realm="Bearer scope=no""#]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parses_quoted_value_before_any_suffix(value in "[ -~]*", suffix in "[ a=,\"\\\\é]*") {
            let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
            let header = format!("Bearer scope=\"{quoted}\", {suffix}");
            prop_assert_eq!(parse_scope(&[&header]), Some(value));
        }
    }
}
