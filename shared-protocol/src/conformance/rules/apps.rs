//! The Apps extension: tools that refer to an HTML view, and the resources that contain the views.

use crate::conformance::Rule;

/// Links a rule to `$anchor` in the extension's specification.
macro_rules! link_to_apps {
    ($rule:expr, $anchor:literal) => {
        $rule.spec(concat!(
            "https://github.com/modelcontextprotocol/ext-apps/blob/main/specification/2026-01-26/apps.mdx#",
            $anchor
        ))
    };
}

rules! {
    RESOURCE_URI = link_to_apps!(Rule::must("apps/resource-uri"), "content-requirements")
        .clause("A tool's `_meta.ui.resourceUri` starts with `ui://`.")
        .fix("Serve the view as a resource with a `ui://` URI, and refer to that URI.");
    DEPRECATED_KEY = link_to_apps!(Rule::should("apps/deprecated-key"), "resource-discovery")
        .clause("A tool refers to its view in `_meta.ui.resourceUri`, not only in the deprecated `ui/resourceUri` key.")
        .fix("Add `_meta.ui.resourceUri`.");
    TOOL_META = link_to_apps!(Rule::should("apps/tool-meta"), "resource-discovery")
        .clause("A tool's `_meta.ui` is an object whose `visibility` lists only `model` and `app`. It has no `csp` or \
            `permissions`, which hosts read only from the resource.")
        .fix("Correct the reported member, or move it to the `_meta.ui` of the resource's contents.");
    RESOURCE_EXISTS = link_to_apps!(Rule::must("apps/resource-exists"), "resource-discovery")
        .clause("`resources/read` returns the view that a tool refers to.")
        .fix("Register the resource under exactly the URI in `_meta.ui.resourceUri`.");
    MIME_TYPE = link_to_apps!(Rule::must("apps/mime-type"), "content-requirements")
        .clause("The contents of a view have the `mimeType` `text/html;profile=mcp-app`.")
        .fix("Set that `mimeType` in the result of `resources/read`.");
    HTML_CONTENT = link_to_apps!(Rule::must("apps/html-content"), "content-requirements")
        .clause("The `text` or `blob` of a view is an HTML document.")
        .fix("Return the document itself, not its path or URL.");
    RESOURCE_META = link_to_apps!(Rule::should("apps/resource-meta"), "ui-resource-format")
        .clause("In a view's `_meta.ui`, `csp`, `permissions`, `domain` and `prefersBorder` have the specified types.")
        .fix("Correct the reported member. A permission is requested with `{}`, not with `true`.");
    CSP_DOMAINS = link_to_apps!(Rule::should("apps/csp-domains"), "ui-resource-format")
        .clause("A view's `csp` lists origins, one in each string, under the specified camel-case names.")
        .fix("List origins such as `https://*.example.com` in `connectDomains`, `resourceDomains`, `frameDomains` or \
            `baseUriDomains`.");
}
