//! Probes of line framing over stdio.

use shared_protocol::conformance::rules::stdio::READS_LINES;

use super::prelude::*;

/// Larger than a pipe buffer, so that the line arrives in several reads.
const LONG_LINE_BYTES: usize = 80 << 10;

pub(super) static PROBES: &[Probe] = &[probe!(check_line_framing: READS_LINES)];

async fn check_line_framing(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let [first, second] = [cx.build_noop().message, cx.build_noop().message];
    let text = format!("{first}\n{second}");
    let request =
        ClientRequest::from_message(cx.revision(), RequestKind::Batch, json!([first, second]))
            .text(text)
            .with_outage_rule(&READS_LINES);
    let batch = cx.try_request(request).await?;
    let replies = batch.replies.iter();
    let result_count = replies.filter_map(|reply| reply.get("result")).count();
    let expected = "2 results for 2 lines in one write";
    cx.check_rule(&READS_LINES, &batch).require_that(
        result_count == 2,
        expected,
        format_args!("results: {result_count}"),
    )?;

    let request = cx.build_noop();
    let mut text = request.message.to_string();
    text.insert_str(text.len() - 1, &" ".repeat(LONG_LINE_BYTES));
    let exchange = cx.try_request(request.text(text)).await?;
    // A server may limit the size of a message that it has framed correctly.
    let is_framed = exchange.is_answered() && exchange.error_code() != Some(code::PARSE_ERROR);
    cx.check_rule(&READS_LINES, &exchange)
        .expect_response(is_framed, "a response to a line of 80 KiB");
    Ok(())
}
