//! The members and types of each message, per revision.

use super::{limit_to_handshake, limit_to_stateless, link_to_messages};
use crate::Revision::*;
use crate::conformance::Rule;

const MEMBER_FIX: &str =
    "Correct the reported member. Omit an optional member instead of sending null.";

rules! {
    INITIALIZE = limit_to_handshake(Rule::must("shape/initialize"))
        .spec("basic/lifecycle#initialization")
        .clause("An `initialize` result has `protocolVersion`, `capabilities`, and `serverInfo` with `name` \
            and `version`.")
        .fix(MEMBER_FIX);
    DISCOVER = limit_to_stateless(Rule::must("shape/discover"))
        .spec("server/discover#discoverresult")
        .clause("A `server/discover` result has `supportedVersions` and `capabilities`.")
        .fix(MEMBER_FIX);
    RESULT_TYPE = limit_to_stateless(Rule::must("shape/result-type"))
        .spec("basic#resulttype")
        .clause("Every result has a `resultType`: `complete`, `input_required`, or a value defined by a \
            declared extension.")
        .fix(r#"Add `"resultType": "complete"` to every final result, and `ttlMs` and `cacheScope` to those that are cacheable."#);
    TOOLS_LIST = Rule::must("shape/tools-list")
        .spec("server/tools#listing-tools")
        .clause("A `tools/list` result has `tools`, each with a `name` and an `inputSchema` of type `object`.")
        .fix(MEMBER_FIX);
    TOOLS_CALL = Rule::must("shape/tools-call")
        .spec("server/tools#tool-result")
        .clause("A `tools/call` result has `content`, an array of blocks whose types the revision defines.")
        .fix("Correct the reported member, and send only the content types that the negotiated revision defines.");
    RESOURCES_LIST = Rule::must("shape/resources-list")
        .spec("server/resources#listing-resources")
        .clause("A `resources/list` result has `resources`, each with a `uri` and a `name`.")
        .fix(MEMBER_FIX);
    TEMPLATES_LIST = Rule::must("shape/templates-list")
        .spec("server/resources#resource-templates")
        .clause("A `resources/templates/list` result has `resourceTemplates`, each with a `uriTemplate` and a `name`.")
        .fix(MEMBER_FIX);
    RESOURCES_READ = Rule::must("shape/resources-read")
        .spec("server/resources#reading-resources")
        .clause("A `resources/read` result has `contents`, each with a `uri` and either `text` or `blob`.")
        .fix(MEMBER_FIX);
    PROMPTS_LIST = Rule::must("shape/prompts-list")
        .spec("server/prompts#listing-prompts")
        .clause("A `prompts/list` result has `prompts`, each with a `name` and optionally `arguments`, an array of \
            objects with a `name`.")
        .fix(MEMBER_FIX);
    PROMPTS_GET = Rule::must("shape/prompts-get")
        .spec("server/prompts#promptmessage")
        .clause("A `prompts/get` result has `messages`, each with the `role` `user` or `assistant` and one \
            `content` block.")
        .fix(MEMBER_FIX);
    COMPLETION = Rule::must("shape/completion")
        .spec("server/utilities/completion#completeresult")
        .clause("A `completion/complete` result has `completion.values`, an array of strings.")
        .fix(MEMBER_FIX);
    OTHER_RESULT = link_to_messages!(Rule::must("shape/other-result"), "responses")
        .clause("Any other result has the members that its method defines, and `_meta`, if present, is an object.")
        .fix(MEMBER_FIX);
    INPUT_REQUIRED = limit_to_stateless(Rule::must("shape/input-required"))
        .spec("basic/patterns/mrtr#inputrequiredresult")
        .clause("In an `input_required` result, `inputRequests` contains only valid elicitation, sampling and \
            roots requests, and `requestState` is a string.")
        .fix(MEMBER_FIX);
    NOTIFICATION = link_to_messages!(Rule::must("shape/notification"), "notifications")
        .clause("A notification has the `params` that its method defines.")
        .fix(MEMBER_FIX);
    REQUEST = link_to_messages!(Rule::must("shape/server-request"), "requests")
        .until(V2025_11_25)
        .clause("A request to the client has the `params` that its method defines; an elicitation's \
            `requestedSchema` has only top-level primitive properties.")
        .fix(MEMBER_FIX);
    ERROR_DATA = Rule::must("shape/error-data")
        .since(V2025_11_25)
        .spec("client/elicitation#url-elicitation-required-error")
        .spec_since(V2026_07_28, "basic#error-codes")
        .clause("An error whose `code` is defined by MCP has the `data` defined for that code.")
        .fix(MEMBER_FIX);
    KNOWN_METHOD = Rule::compat("shape/known-method")
        .spec("basic/messages")
        .spec_since(V2025_03_26, "basic#messages")
        .clause("Within the MCP method namespaces, a server sends only methods that the revision defines for servers.")
        .fix("Correct the method name, or move a custom method to a custom namespace.");
}
