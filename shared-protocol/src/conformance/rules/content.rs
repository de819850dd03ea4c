//! Value formats in well-formed messages: encodings, URIs, timestamps and icons.

use crate::Revision::*;
use crate::conformance::{Level, Rule};

rules! {
    BASE64 = Rule::must("content/base64")
        .spec("server/resources#security-considerations")
        .clause("Image and audio `data` and resource `blob` values are Base64 encoded.")
        .fix("Encode the bytes with the standard Base64 alphabet, without a `data:` prefix.");
    MIME_TYPE = Rule::must("content/mime-type")
        .spec("server/prompts#image-content")
        .clause("Image or audio content in a prompt has a valid `mimeType` for that kind of media.")
        .fix("Specify the type and the subtype, such as `image/png`.");
    METADATA_FORMAT = Rule::should("content/metadata-format")
        .spec("server/resources#resource")
        .clause("`mimeType` is a valid MIME type for its content, and `websiteUrl` is an absolute URL.")
        .fix("Use the formats `image/png` and `https://example.com`.");
    URI = Rule::should("content/uri")
        .level_since(V2025_06_18, Level::Must)
        .spec("server/resources#common-uri-schemes")
        .spec_since(V2025_06_18, "server/resources#custom-uri-schemes")
        .clause("The URI of a resource or an elicitation is absolute and conforms to RFC 3986.")
        .fix("Start the URI with a scheme, and percent-encode spaces and other disallowed characters.");
    URI_TEMPLATE = Rule::should("content/uri-template")
        .spec("server/resources#resource-templates")
        .clause("`uriTemplate` conforms to RFC 6570.")
        .fix("Write each variable as `{name}`, and percent-encode the literal text.");
    TEXT_OR_BLOB = Rule::should("content/text-or-blob")
        .spec("server/resources#resource-contents")
        .clause("Resource contents have either `text` or `blob`, not both.")
        .fix("Use `text` for textual data and `blob` for binary data.");
    TIMESTAMP = Rule::should("content/timestamp")
        .since(V2025_06_18)
        .spec("server/resources#annotations")
        .clause("`lastModified` is an ISO 8601 timestamp.")
        .fix("Use the format `2025-01-12T15:00:58Z`.");
    ICON_SOURCE = Rule::compat("content/icon-source")
        .since(V2025_11_25)
        .spec("basic#icons")
        .clause("An icon's `src` is an HTTP or HTTPS URL or a Base64 `data:` URI, because clients must reject \
            other schemes.")
        .fix("Serve the icon over HTTPS, or embed it in a `data:` URI.");
    ICON_SIZES = Rule::should("content/icon-sizes")
        .since(V2025_11_25)
        .spec("basic#icons")
        .clause("Each item of an icon's `sizes` is `WIDTHxHEIGHT` or `any`.")
        .fix("Use the format `48x48`.");
}
