//! Progress notifications.

use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    KNOWN_TOKEN = Rule::must("progress/known-token")
        .spec("basic/utilities/progress#behavior-requirements")
        .spec_since(V2026_07_28, "basic/patterns/progress#behavior-requirements")
        .clause("`notifications/progress` has a `progressToken` that the client sent, and since 2026-07-28 is sent \
            only on that request's stream.")
        .fix("Copy `_meta.progressToken` with its JSON type, and send no progress if the request has none.");
    INCREASES = Rule::must("progress/increases")
        .spec("basic/utilities/progress#progress-flow")
        .spec_since(V2026_07_28, "basic/patterns/progress#progress-flow")
        .clause("`progress` increases with each notification.")
        .fix("Send `notifications/progress` only when `progress` has increased.");
    STOPS_AT_COMPLETION = Rule::must("progress/stops-at-completion")
        .spec("basic/utilities/progress#implementation-notes")
        .spec_since(V2026_07_28, "basic/patterns/progress#implementation-notes")
        .clause("No `notifications/progress` is sent for a request after its response.")
        .fix("Send the last `notifications/progress` before the response.");
}
