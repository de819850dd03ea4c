//! Consistency between declared capabilities and server behavior.

use crate::Revision::*;
use crate::conformance::{Level, Rule};

rules! {
    TOOLS_DECLARED = Rule::must("capabilities/tools-declared")
        .spec("server/tools#capabilities")
        .clause("A server that has tools declares the `tools` capability.")
        .fix(r#"Add `"tools": {}` to `capabilities`."#);
    RESOURCES_DECLARED = Rule::must("capabilities/resources-declared")
        .spec("server/resources#capabilities")
        .clause("A server that has resources declares the `resources` capability.")
        .fix(r#"Add `"resources": {}` to `capabilities`."#);
    PROMPTS_DECLARED = Rule::must("capabilities/prompts-declared")
        .spec("server/prompts#capabilities")
        .clause("A server that has prompts declares the `prompts` capability.")
        .fix(r#"Add `"prompts": {}` to `capabilities`."#);
    COMPLETIONS_DECLARED = Rule::must("capabilities/completions-declared")
        .since(V2025_03_26)
        .spec("server/utilities/completion#capabilities")
        .clause("A server that implements `completion/complete` declares the `completions` capability.")
        .fix(r#"Add `"completions": {}` to `capabilities`."#);
    LOGGING_DECLARED = Rule::must("capabilities/logging-declared")
        .spec("server/utilities/logging#capabilities")
        .clause("A server that sends `notifications/message` declares the `logging` capability.")
        .fix(r#"Add `"logging": {}` to `capabilities`."#);
    CHANGES_DECLARED = Rule::should("capabilities/changes-declared")
        .level_since(V2025_06_18, Level::Must)
        .level_since(V2026_07_28, Level::Should)
        .spec("basic/lifecycle#operation")
        .spec_since(V2026_07_28, "architecture#capability-negotiation")
        .clause("A server sends change notifications only for capabilities that declare `listChanged` or `subscribe`.")
        .fix("Set `listChanged` or `subscribe` in the capability, or stop sending the notification.");
    UNDECLARED_REJECTED = Rule::should("capabilities/undeclared-refused")
        .since(V2025_03_26)
        .spec("server/utilities/completion#error-handling")
        .spec_since(V2026_07_28, "schema#methodnotfounderror")
        .clause("`completion/complete` returns error -32601 unless `completions` is declared. Since 2026-07-28 \
            this applies to the methods of every undeclared capability.")
        .fix("Return error -32601 (method not found), or declare the capability.");
}
