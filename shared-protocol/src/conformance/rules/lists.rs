//! Rules common to the tool, resource, resource template and prompt lists.

use crate::Revision::*;
use crate::conformance::{Level, Rule};

rules! {
    SERVED = Rule::should("lists/served")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/tools#capabilities")
        .clause("A server that declares `tools`, `resources` or `prompts` implements the corresponding list method.")
        .fix("Return the list, even if it is empty, or remove the capability.");
    USABLE = Rule::must("lists/usable")
        .until(V2025_11_25)
        .spec("server/tools#listing-tools")
        .clause("A server does not fail to list everything that it offers, because no client could then use it.")
        .fix("Correct the cause of the error that the list method returns.");
    TERMINATES = Rule::must("lists/pages-end")
        .spec("server/utilities/pagination#response-format")
        .clause("Following `nextCursor` never leads back to an earlier page, because no client could finish the list.")
        .fix("Advance the cursor with each page, and omit `nextCursor` from the last page.");
    LAST_PAGE = Rule::should("lists/last-page-cursor")
        .until(V2025_11_25)
        .spec("server/utilities/pagination#response-format")
        .clause("The last page has no `nextCursor`. Only some clients treat an empty string as the end of a list.")
        .fix("Omit `nextCursor` from the last page instead of sending an empty string.");
    STABLE_CURSORS = Rule::should("lists/stable-cursors")
        .spec("server/utilities/pagination#implementation-guidelines")
        .clause("A cursor that the server issued is accepted, and returns the same page each time.")
        .fix("Encode a position in the cursor, and do not invalidate the cursor after use.");
    INVALID_CURSOR = Rule::should("lists/invalid-cursor")
        .spec("server/utilities/pagination#error-handling")
        .clause("A list request with an invalid `cursor` returns error -32602.")
        .fix("Reject any `cursor` that the server did not issue, even if the list has only one page. An SDK \
            may do this only if its pagination is enabled.");
    CONNECTION_INDEPENDENT = Rule::must("lists/same-on-every-connection")
        .since(V2026_07_28)
        .spec("server/tools#capabilities")
        .clause("A list result does not vary by connection, or as a side effect of other requests on the connection.")
        .fix("Derive the list only from the request and its credentials.");
    CHANGE_NOTIFIED = Rule::should("lists/change-announced")
        .spec("server/tools#list-changed-notification")
        .clause("A server that declares `listChanged` notifies listening clients when that list changes.")
        .fix("Send the corresponding `list_changed` notification after every change.");
}
