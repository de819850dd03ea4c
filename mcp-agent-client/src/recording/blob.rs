//! Masks the secrets in Base64 resource contents, which other searches cannot read.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use shared_protocol::redact::Redactor;

const MEMBER_NAME: &str = "\"blob\"";

/// Redacts each `blob` member of `json` that encodes UTF-8 text.
pub(super) fn redact_blobs<'a>(json: Cow<'a, str>, redactor: &Redactor) -> Cow<'a, str> {
    if !json.contains(MEMBER_NAME) {
        return json;
    }
    let redact_value = |after_name: &str| {
        let value = after_name.trim_ascii_start().strip_prefix(':')?;
        let (encoded, rest) = value
            .trim_ascii_start()
            .strip_prefix('"')?
            .split_once('"')?;
        // Some encoders escape `/`.
        let bytes = BASE64_STANDARD.decode(encoded.replace("\\/", "/")).ok()?;
        let text = String::from_utf8(bytes).ok()?;
        let redacted = redactor.redact(&text);
        (redacted != text).then(|| format!(":\"{}\"{rest}", BASE64_STANDARD.encode(redacted)))
    };
    let parts = json.split(MEMBER_NAME);
    let parts = parts.map(|part| redact_value(part).map_or(Cow::Borrowed(part), Cow::Owned));
    Vec::from_iter(parts).join(MEMBER_NAME).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_encoded_text_and_keeps_binary_data() {
        let encode = |text| {
            format!(
                r#"[{{"blob":"{}"}},{{"blob": "/w=="}}]"#,
                BASE64_STANDARD.encode(text)
            )
        };
        let redacted = redact_blobs(
            encode("DB_PASSWORD=hunter2xyz\nA=1").into(),
            &Redactor::default(),
        );
        assert_eq!(redacted, encode("DB_PASSWORD=***\nA=1"));
    }
}
