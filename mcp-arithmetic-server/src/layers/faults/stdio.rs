//! Faults that violate the rules on the stdio transport.

use shared_protocol::conformance::rules::stdio::*;

use super::support::*;

/// Longer than any client waits, but finite so that no process is left behind.
const EXIT_DELAY: Duration = Duration::from_secs(30);

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        Layer::from_rule(&ONLY_MESSAGES)
            .description("Prints a banner to stdout")
            .banner("Server ready\n"),
        create_fault(&ONLY_MESSAGES, [Method::TOOLS_LIST])
            .name("stdio/only-messages/json-log")
            .description("Writes JSON log lines to stdout")
            .on_frame(|_, line| line.prepend("{\"level\":30,\"msg\":\"listing\"}\n")),
        Layer::from_rule(&ONLY_MESSAGES)
            .name("stdio/only-messages/prompt")
            .description("Prints a prompt without a newline")
            .banner("> "),
        Layer::from_rule(&ONE_LINE)
            .description("Pretty-prints messages over several lines")
            .on_frame(|_, line| {
                if let Ok(message) = serde_json::from_slice::<Value>(line) {
                    *line = format!("{message:#}\n").into();
                }
            }),
        Layer::from_rule(&READS_LINES)
            .description("Drops a line longer than 64 KiB")
            .when(|call| call.body.len() > 64 << 10)
            .on_request(Call::ignore_request),
        Layer::from_rule(&EXITS)
            .description("Keeps running after stdin closes")
            .exit_delay(EXIT_DELAY),
    ]
}
