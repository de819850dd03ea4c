//! `solve -`: writes one output line per input task, in order and in constant memory.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::sleep;

use super::answer::{AnswerFormat, write_answer};
use super::lines;
use crate::Hint;
use crate::agent::{Agent, AgentErrorKind, TaskContext};
use crate::cli::error::{CliError, Exit};
use crate::cli::hints::format_hint;
use crate::cli::terminal::create_progress_bar;

/// Maximum time that an answer stays buffered. Batching writes avoids waking the reader for each line.
const MAX_FLUSH_DELAY: Duration = Duration::from_millis(20);

/// Returns the most severe exit code of any line. Stops early only if a server or model is unreachable.
pub(super) async fn solve_lines(
    agent: &Agent,
    context: &TaskContext,
    format: AnswerFormat,
    job_count: usize,
) -> Result<Exit, CliError> {
    agent.connect().await?;
    let outcomes = lines::read_stdin_lines().map(|line| async move {
        let line =
            line.map_err(|error| CliError::usage(format_args!("cannot read stdin: {error}")))?;
        let outcome = match line.task {
            Ok(task) => match agent.solve_with(&task, context).await {
                Err(error) if error.kind() == AgentErrorKind::Unreachable => {
                    return Err(add_line_number(line.number, error.into()));
                }
                // The JSON line has no hint member, so the message must name the `--allow` flag.
                Err(ref error)
                    if format == AnswerFormat::Json
                        && let Some(hint @ Hint::AllowTool(_)) = error.hint() =>
                {
                    Err(CliError::failed(format!("{error}; {}", format_hint(hint))))
                }
                outcome => outcome.map_err(|error| CliError::from_task_error(&error, &task)),
            },
            Err(reason) => Err(CliError::usage(reason)),
        };
        Ok::<_, CliError>((line.number, line.is_last_in_batch, outcome))
    });
    let mut outcomes = std::pin::pin!(outcomes.buffered(job_count));

    // A progress bar would overwrite typed input and interleave with trace lines.
    let is_stdin_terminal = io::IsTerminal::is_terminal(&io::stdin());
    let bar = if is_stdin_terminal || context.observer.is_some() {
        indicatif::ProgressBar::hidden()
    } else {
        create_progress_bar(None)
    };
    let has_bar = !bar.is_hidden();
    let is_stdout_terminal = io::IsTerminal::is_terminal(&io::stdout());
    let mut exit = Exit::Success;
    let mut output = BufWriter::new(io::stdout());
    let mut flush_timer = std::pin::pin!(Fuse::terminated());
    loop {
        let next = tokio::select! {
            biased;
            next = outcomes.next() => next.transpose()?,
            () = &mut flush_timer => {
                output.flush()?;
                continue;
            }
        };
        let Some((number, is_last_in_batch, outcome)) = next else {
            break;
        };
        match outcome {
            Ok(answer) => write_answer(&answer, format, &mut output)?,
            Err(error) => {
                // A placeholder line keeps output line numbers aligned with the tasks.
                let placeholder = if format == AnswerFormat::Json {
                    json!({ "line": number, "error": error.message }).to_string()
                } else {
                    String::new()
                };
                exit = exit.max(error.exit);
                bar.suspend(|| {
                    output.flush()?;
                    add_line_number(number, error).print_diagnostic();
                    writeln!(output, "{placeholder}")
                })?;
            }
        }
        if is_stdout_terminal {
            bar.suspend(|| output.flush())?;
        } else if is_last_in_batch || context.observer.is_some() {
            output.flush()?;
        } else if flush_timer.is_terminated() {
            flush_timer.set(sleep(MAX_FLUSH_DELAY).fuse());
        }
        // `inc` updates the rate estimate even on a hidden bar.
        if has_bar {
            bar.inc(1);
        }
    }
    output.flush()?;
    Ok(exit)
}

fn add_line_number(number: usize, mut error: CliError) -> CliError {
    error.message = format!("line {number}: {}", error.message);
    error
}
