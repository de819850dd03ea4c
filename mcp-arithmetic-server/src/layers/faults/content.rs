//! Faults that violate the rules on content values.

use shared_protocol::conformance::rules::content::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    let icon_without_height = json!({"src": "data:image/png;base64,AAAA", "sizes": ["48"]});
    vec![
        create_fixture_fault(&BASE64, [Method::RESOURCES_READ])
            .description("Sends a blob as a data: URI")
            .replace_in_result("/contents/*/blob", "data:image/png;base64,AAAA"),
        create_fixture_fault(&MIME_TYPE, [Method::PROMPTS_GET])
            .description("Sends a file extension as the `mimeType` of an image in a prompt")
            .replace_in_result("/messages/*/content/mimeType", "png"),
        create_fixture_fault(&METADATA_FORMAT, [Method::RESOURCES_LIST])
            .description("Sends a file extension as `mimeType`")
            .replace_in_result("/resources/0/mimeType", "txt"),
        create_fixture_fault(&URI, [Method::RESOURCES_LIST])
            .description("Lists a resource with a relative path as `uri`")
            .when(|call| call.get_param("/cursor").is_null())
            .replace_in_result("/resources/0/uri", "notes/to do.txt"),
        create_fixture_fault(&URI_TEMPLATE, [Method::RESOURCES_TEMPLATES_LIST])
            .description("Lists a URI template with an unclosed brace")
            .replace_in_result(
                "/resourceTemplates/0/uriTemplate",
                "test://template/{id/data",
            ),
        create_fixture_fault(&TEXT_OR_BLOB, [Method::RESOURCES_READ])
            .description("Returns resource contents with both `text` and `blob`")
            .set_in_result("/contents/*/blob", "AAAA"),
        create_fault(&TIMESTAMP, [Method::TOOLS_CALL])
            .description("Sends `lastModified` as MM/DD/YYYY")
            .set_in_result("/content/*/annotations/lastModified", "01/12/2025"),
        create_fault(&ICON_SOURCE, [Method::TOOLS_LIST])
            .description("Lists tools with a file: URI as the icon source")
            .set_in_result("/tools/*/icons", json!([{"src": "file:///icon.png"}])),
        create_fault(&ICON_SIZES, [Method::TOOLS_LIST])
            .description("Sends an icon size without a height")
            .set_in_result("/tools/*/icons", json!([icon_without_height])),
    ]
}
