//! Process logging to standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Command-line flags for the log level and format.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct LogArgs {
    /// Format of log lines on stderr
    #[arg(
        long,
        value_enum,
        value_name = "FORMAT",
        default_value_t,
        env = "MCP_LOG_FORMAT",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    /// off, error, warn, info (a line per request) or debug [default: warn, or info for json]
    #[arg(long, value_name = "LEVEL", env = "MCP_LOG")]
    pub log_level: Option<LevelFilter>,
}

/// The format of log lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// Human-readable lines
    #[default]
    Text,
    /// One JSON object per line
    Json,
}

impl LogArgs {
    /// Installs the global subscriber, unless one is already installed.
    pub fn init(&self) {
        // Internal errors are reported with `eprintln!`, which panics if stderr is full or closed.
        let layer = tracing_subscriber::fmt::layer().log_internal_errors(false);
        let layer = layer.with_writer(std::io::stderr);
        let (layer, default_level) = match self.log_format {
            LogFormat::Text => (layer.with_target(false).boxed(), LevelFilter::WARN),
            LogFormat::Json => (layer.json().flatten_event(true).boxed(), LevelFilter::INFO),
        };
        // Log only this workspace's crates: a dependency's debug output may contain secret headers.
        let filter = Targets::new().with_target("mcp_", self.log_level.unwrap_or(default_level));
        let subscriber = tracing_subscriber::registry().with(layer).with(filter);
        subscriber.try_init().ok();
    }
}
