//! The command-line flags that select layers.

use std::io::{BufWriter, Stderr, Write, stderr};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use shared_protocol::Transport;
use tokio::runtime::Handle;

use super::middleware::layer::ANY_TRANSPORT;
use super::{Layer, LayerError, Layers, Recorder, list_faults, list_quirks};

const LOG_FLUSH_INTERVAL: Duration = Duration::from_millis(20);
const UNBUFFERED_LINES_PER_INTERVAL: usize = 16;

/// The log's buffer, and the number of lines since [`flush_log`] last ran.
static LOG: LazyLock<Mutex<(BufWriter<Stderr>, usize)>> =
    LazyLock::new(|| Mutex::new((BufWriter::new(stderr()), 0)));

/// Command-line flags for quirks, faults and the inspector.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Test bench", about = None, long_about = None)]
pub struct LayerArgs {
    /// Enable legal but uncommon behavior that clients often fail to handle
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    quirk: Vec<String>,

    /// Inject a fault. NAME[=DURATION][@METHOD|@TOOL][:N] limits it to a method, a tool or the Nth request
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    fault: Vec<String>,

    /// Let the URL select quirks and faults, as in /api/mcp?quirk=sse-crlf&fault=hang:3
    #[arg(long, conflicts_with = "stdio")]
    per_url: bool,

    /// Log each exchange and the client's rule violations, and serve a live page at /inspect
    #[arg(long)]
    inspect: bool,

    /// Port of the inspector with --stdio [default: 7079, or a free port if that is in use]
    #[arg(long, value_name = "PORT", requires = "inspect")]
    inspect_port: Option<u16>,

    /// List the quirks and exit
    #[arg(long)]
    list_quirks: bool,

    /// List the faults and exit
    #[arg(long)]
    list_faults: bool,
}

impl LayerArgs {
    /// Returns the output of `--list-quirks` and `--list-faults`, or `None` if neither is set.
    pub fn format_listing(&self) -> Option<String> {
        let quirks = self.list_quirks.then(list_quirks).into_iter().flatten();
        let faults = self.list_faults.then(list_faults).into_iter().flatten();
        let layers = Vec::from_iter(quirks.chain(faults));
        let width = layers.iter().map(|layer| layer.name.len()).max()?;
        let format_line =
            |layer: &Layer| format!("{:width$}  {}", layer.name, describe_layer(layer));
        Some(Vec::from_iter(layers.into_iter().map(format_line)).join("\n"))
    }

    /// Builds the selected layers. Fails for one that has no effect on the served transport.
    pub fn build(&self, is_stdio: bool) -> Result<Layers> {
        let mut layers = Layers::default();
        for spec in &self.quirk {
            layers = layers.quirk(spec).map_err(add_listing_hint)?;
        }
        for spec in &self.fault {
            layers = layers.fault(spec).map_err(add_listing_hint)?;
        }
        let is_served = |transport: &Transport| is_stdio == (*transport == Transport::Stdio);
        let preposition = if is_stdio { "with" } else { "without" };
        for layer in &layers.layers {
            let (name, has_effect) = (layer.name, layer.transports.iter().any(is_served));
            ensure!(has_effect, "{name} has no effect {preposition} --stdio");
        }
        ensure!(
            is_stdio || self.inspect_port.is_none(),
            "--inspect-port requires --stdio; otherwise the inspector is served on --port"
        );
        layers.inspector_port = self.inspect_port;
        if self.per_url {
            layers = layers.per_url();
        }
        if self.inspect {
            let recorder = Recorder::with_log(move |text| write_log_line(text, is_stdio));
            layers = layers.record(recorder).inspect();
        }
        Ok(layers)
    }
}

/// The arguments outlive the runtime, whose tasks may still own the recorder when the process exits.
impl Drop for LayerArgs {
    fn drop(&mut self) {
        flush_log();
    }
}

/// Writes a line to stderr, ignoring errors. Buffers lines under load, unless `is_stdio`: a client
/// may kill a stdio server at any time.
fn write_log_line(text: &str, is_stdio: bool) {
    let (writer, line_count) = &mut *LOG.lock();
    writer.write_all([text, "\n"].concat().as_bytes()).ok();
    *line_count += usize::from(!is_stdio);
    if *line_count <= UNBUFFERED_LINES_PER_INTERVAL {
        writer.flush().ok();
    }
    if *line_count == 1
        && let Ok(runtime) = Handle::try_current()
    {
        runtime.spawn(async {
            tokio::time::sleep(LOG_FLUSH_INTERVAL).await;
            flush_log();
        });
    }
}

fn flush_log() {
    let (writer, line_count) = &mut *LOG.lock();
    *line_count = 0;
    writer.flush().ok();
}

fn add_listing_hint(error: LayerError) -> anyhow::Error {
    match error {
        LayerError::UnknownName(kind, _) => anyhow!("{error}; --list-{kind}s lists the names"),
        _ => error.into(),
    }
}

fn describe_layer(layer: &Layer) -> String {
    let mut notes = Vec::new();
    if layer.transports.len() < ANY_TRANSPORT.len() {
        notes.extend(layer.transports.iter().map(Transport::to_string));
    }
    let duration = layer.duration.map(humantime::format_duration);
    notes.extend(duration.map(|duration| format!("default {duration}")));
    let arguments = layer.required_option.map(|option| option.as_args());
    notes.extend(arguments.map(|arguments| format!("requires {}", arguments.join(" "))));
    let rule = layer.violated_rule.filter(|rule| rule.id != layer.name);
    notes.extend(rule.map(|rule| format!("violates {}", rule.id)));
    if notes.is_empty() {
        return layer.description.to_owned();
    }
    format!("{} ({})", layer.description, notes.join(", "))
}
