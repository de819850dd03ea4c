//! The stdio transport.

use crate::Revision::*;
use crate::Transport;
use crate::conformance::{Level, Rule};

const STDIO: &[Transport] = &[Transport::Stdio];

const fn create_framing_rule(rule: Rule) -> Rule {
    rule.over(STDIO)
        .spec("basic/transports#stdio")
        .spec_since(V2026_07_28, "basic/transports/stdio")
}

rules! {
    ONLY_MESSAGES = create_framing_rule(Rule::must("stdio/only-messages"))
        .clause("The server writes only MCP messages to stdout.")
        .fix("Write banners and logs to stderr.");

    ONE_LINE = create_framing_rule(Rule::must("stdio/one-line"))
        .clause("Each message occupies exactly one line.")
        .fix("Serialize without indentation, and end each message with one newline.");

    READS_LINES = create_framing_rule(Rule::must("stdio/reads-lines"))
        .clause("Input is split at newlines regardless of read boundaries: one read may contain several messages \
            or part of one.")
        .fix("Buffer stdin, and parse one complete line at a time.");

    EXITS = Rule::compat("stdio/exits-at-end-of-input")
        .level_since(V2026_07_28, Level::Should)
        .over(STDIO)
        .spec("basic/lifecycle#stdio")
        .spec_since(V2026_07_28, "basic/transports/stdio#shutdown")
        .clause("The server exits promptly after its stdin is closed.")
        .fix("On EOF, stop timers and other tasks that keep the process running.");
}
