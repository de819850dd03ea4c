//! Progress bars, traces, warnings and server logs on stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, OnceLock};

use anstyle::{AnsiColor, Style};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use mcp_arithmetic_server::layers::INSPECTOR_PATH;
use serde_json::{Value, json};
use shared_protocol::mcp::{LogParams, ProgressParams};

use crate::client::CallOptions;
use crate::report::escape::escape_line;
use crate::text::truncate_text;
use crate::transport::{Direction, Trace};

/// Truncation limit for trace lines on a terminal, where base64 content would flood the screen.
const MAX_TRACE_CHARS: usize = 4000;

/// All progress bars, so that they can be suspended while a line is written to stderr.
pub(super) static PROGRESS_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Creates a progress bar, or a counter if `length` is `None`. It is drawn only on a terminal.
pub(super) fn create_progress_bar(length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{bar:30} {pos}/{len} {wide_msg}",
        None => "{spinner} {pos} {wide_msg}",
    };
    add_bar(length, template)
}

/// Creates call options that draw a progress bar from the first notification until they are dropped.
pub(super) fn create_progress_options() -> CallOptions {
    const STEPS: u64 = 1000;
    let bar = OnceLock::new();
    let update_bar = move |params: ProgressParams| {
        let (progress, message) = (params.progress, params.message);
        let total = params.total.filter(|&total| total > 0.0);
        let bar = bar.get_or_init(|| match total {
            Some(_) => add_bar(Some(STEPS), "{bar:30} {percent:>3}% {wide_msg}"),
            None => create_progress_bar(None),
        });
        bar.set_position(total.map_or(progress, |total| progress / total * STEPS as f64) as u64);
        bar.set_message(escape_line(&message.unwrap_or_default()).into_owned());
    };
    CallOptions {
        progress: Some(Arc::new(update_bar)),
        ..CallOptions::default()
    }
}

/// Creates a callback that draws a task's status after `label`, from its first call until it is dropped.
pub(super) fn create_task_observer(label: &str) -> Box<dyn Fn(&str) + Send + Sync> {
    let (label, bar) = (label.to_owned(), OnceLock::new());
    Box::new(move |status| {
        let bar = bar.get_or_init(|| create_progress_bar(None));
        bar.inc(1);
        bar.set_message(escape_line(&format!("{label} {status}")).into_owned());
    })
}

/// Creates a trace callback that prints each protocol message to stderr.
pub(super) fn create_wire_trace() -> Trace {
    let limit = if io::stderr().is_terminal() {
        MAX_TRACE_CHARS
    } else {
        usize::MAX
    };
    Arc::new(move |direction, line| {
        let prefix = match direction {
            Direction::Sent => '>',
            Direction::Received => '<',
            Direction::Note => '*',
        };
        print_labeled(Style::new().dimmed(), prefix, &truncate_text(line, limit));
    })
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if stderr is full or closed.
pub(super) fn print_stderr(line: impl Display) {
    let line = format!("{line}\n");
    let _ = PROGRESS_BARS.suspend(|| anstream::stderr().write_all(line.as_bytes()));
}

pub(super) fn print_warning(text: &str) {
    print_labeled(AnsiColor::Yellow.on_default().bold(), "warning:", text);
}

/// Prints a `line` of a stdio server's stderr if it announces the inspector. Other lines stay hidden.
pub(super) fn print_inspector_url(line: &[u8]) {
    let address = (str::from_utf8(line).ok())
        .and_then(|line| line.trim_end().strip_prefix("Inspector: http://"))
        .and_then(|url| url.strip_suffix(INSPECTOR_PATH)?.parse::<SocketAddr>().ok());
    if let Some(address) = address.filter(|address| address.ip().is_loopback()) {
        print_stderr(format_args!("Inspector: http://{address}{INSPECTOR_PATH}"));
    }
}

/// Prints a server's log message to stderr.
pub(super) fn print_server_log(params: LogParams) {
    let label = format!("server {}:", to_display_string(&json!(params.level)));
    let logger = params.logger.map_or_default(|logger| logger + ": ");
    let message = logger + to_display_string(&params.data).trim_end();
    print_labeled(Style::new().dimmed(), label, &message);
}

/// Returns a JSON string without its quotes, and any other value as JSON.
pub(super) fn to_display_string(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn print_labeled(style: Style, label: impl Display, text: &str) {
    let text = escape_line(text);
    print_stderr(format_args!("{style}{label}{style:#} {text}"));
}

fn add_bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = ProgressBar::with_draw_target(length, indicatif::ProgressDrawTarget::hidden());
    PROGRESS_BARS.add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
