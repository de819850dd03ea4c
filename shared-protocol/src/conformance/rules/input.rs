//! Input requests: server-to-client requests, or since 2026-07-28 `input_required` results.

use super::limit_to_stateless;
use crate::Revision::*;
use crate::conformance::{Level, Rule};

rules! {
    CAPABILITY = Rule::should("input/client-capability")
        .level_since(V2025_06_18, Level::Must)
        .spec("basic/lifecycle#operation")
        .spec_since(V2026_07_28, "basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("A server requests elicitation, sampling or roots, including a specific mode or tool use, only if \
            the client declared that capability.")
        .fix("Check the client's capabilities before requesting input.");
    MISSING_CAPABILITY = limit_to_stateless(Rule::must("input/missing-capability-named"))
        .spec("basic#meta")
        .clause("Error -32021 identifies a capability that the request did not declare.")
        .fix("Read the capabilities from each request, and list the missing ones in `data.requiredCapabilities`.");
    SAMPLING_CONTEXT = Rule::should("input/sampling-context")
        .since(V2025_11_25)
        .spec("client/sampling#capabilities")
        .clause("`sampling/createMessage` requests context only if the client declared `sampling.context`.")
        .fix("Omit `includeContext`.");
    SAMPLING_TOOL_RESULTS = Rule::must("input/sampling-tool-results")
        .since(V2025_11_25)
        .spec("client/sampling#tool-use-and-result-balance")
        .clause("In `sampling/createMessage`, each message with `tool_use` blocks is followed by a user message \
            with only their `tool_result` blocks.")
        .fix("For every `tool_use`, put a `tool_result` with the matching `toolUseId` in the next message.");
    FORM_SECRETS = Rule::should("input/no-secrets-in-forms")
        .since(V2025_06_18)
        .spec("client/elicitation#security-considerations")
        .clause("No field of an elicitation form is named like a password, an API key, a token or a payment \
            credential. This is a MUST if the field requests one.")
        .fix("Collect secrets on your own web page, using URL mode elicitation.");
    SAFE_URLS = Rule::should("input/safe-urls")
        .since(V2025_11_25)
        .spec("client/elicitation#safe-url-handling")
        .clause("An elicitation form contains no URLs, and the `url` of a URL mode elicitation uses HTTPS unless \
            its host is local.")
        .fix("Direct the user to a page with URL mode elicitation and an HTTPS `url`.");
    ELICITATION_ID = Rule::must("input/elicitation-id")
        .only(V2025_11_25)
        .spec("client/elicitation#completion-notifications-for-url-mode-elicitation")
        .clause("`notifications/elicitation/complete` refers only to an elicitation that was sent to the same client.")
        .fix("Send the notification only to that client, with the original `elicitationId`.");
    SUPPORTED_METHODS = limit_to_stateless(Rule::must("input/supported-methods"))
        .spec("basic/patterns/mrtr#supported-requests")
        .clause("Only `tools/call`, `resources/read` and `prompts/get` return `input_required`.")
        .fix("Return a complete result or an error for every other method.");
    NOT_EMPTY = limit_to_stateless(Rule::must("input/requests-or-state"))
        .spec("basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("An `input_required` result has `inputRequests`, `requestState` or both.")
        .fix("Add the `inputRequests` or the `requestState` that the retry needs.");
    RETRY_ACCEPTED = limit_to_stateless(Rule::should("input/retry-accepted"))
        .spec("basic/patterns/mrtr#error-handling")
        .clause("Entries of `inputResponses` that the server did not request are ignored.")
        .fix("Read only the keys of `inputResponses` that the server needs.");
    MISSING_INPUT_REQUESTED = limit_to_stateless(Rule::should("input/asks-again"))
        .spec("basic/patterns/mrtr#error-handling")
        .clause("If a retry omits a requested entry of `inputResponses`, the server requests it again instead of \
            returning an error.")
        .fix("Return a new `input_required` result.");
    VALIDATES_RESPONSES = limit_to_stateless(Rule::should("input/responses-validated"))
        .spec("basic/patterns/mrtr#error-handling")
        .clause("A retry with malformed `inputResponses` does not return a complete result.")
        .fix("Return error -32602.");
    VERIFIES_STATE = limit_to_stateless(Rule::should("input/state-verified"))
        .spec("basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("A `requestState` that the server did not issue is rejected. This is a MUST unless tampering \
            is harmless.")
        .fix("Sign `requestState`, and verify the signature on each retry.");
}
