//! Argument completion for prompts and resource templates.

use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    SERVED = Rule::should("completion/served")
        .since(V2025_03_26)
        .spec("server/utilities/completion#capabilities")
        .clause("A server that declares `completions` implements `completion/complete`.")
        .fix("Return `completion.values`, even if it is empty, or remove the capability.");
    MAX_VALUES = Rule::must("completion/at-most-100")
        .spec("server/utilities/completion#completion-results")
        .clause("`completion.values` has at most 100 items.")
        .fix("Return the 100 most relevant values, and set `hasMore`.");
    TOTAL = Rule::should("completion/total")
        .spec("server/utilities/completion#completion-results")
        .clause("`total` is at least the length of `values`, and `hasMore` is consistent with it.")
        .fix("Set `total` to the number of matches, and set `hasMore` when `values` omits some.");
    UNKNOWN_PROMPT = Rule::should("completion/unknown-prompt")
        .since(V2025_03_26)
        .spec("server/utilities/completion#error-handling")
        .clause("`completion/complete` for an unknown prompt returns error -32602.")
        .fix("Verify that the prompt exists before completing its argument.");
    VALIDATES_INPUT = Rule::should("completion/input-validated")
        .spec("server/utilities/completion#implementation-considerations")
        .spec_since(V2025_03_26, "server/utilities/completion#error-handling")
        .clause("`completion/complete` without `argument`, or with an unknown `ref.type`, returns an error.")
        .fix("Return error -32602.");
}
