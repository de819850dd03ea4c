//! The configuration of the middleware.

use std::sync::Arc;

use shared_protocol::redact::Redactor;

use super::middleware::layer::{Layer, ServerOption};
use super::recorder::{Recorder, ServerValidator};
use super::spec::{LayerError, LayerKind, parse_layer};

/// A list of layers, which run in the order in which they were added.
///
/// Pass it to [`Builder::layers`](crate::Builder::layers), or wrap another backend with
/// [`Layers::wrap_service`], [`Layers::wrap_router`] or [`Layers::wrap_stdio`].
///
/// ```
/// use mcp_arithmetic_server::layers::{Layers, Recorder};
///
/// let recorder = Recorder::default();
/// let layers = Layers::default()
///     .quirk("sse-crlf")?
///     .fault("http-503@tools/call:2")?
///     .record(recorder.clone());
/// # Ok::<(), mcp_arithmetic_server::layers::LayerError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Layers {
    pub(super) layers: Vec<Layer>,
    pub(super) recorder: Option<Recorder>,
    pub(super) is_per_url: bool,
    has_inspector: bool,
    #[cfg(feature = "cli")]
    pub(super) inspector_port: Option<u16>,
}

impl Layer {
    /// Returns the [built-in fault](super::list_faults) that `spec` selects, to add conditions to it.
    pub fn parse_fault(spec: &str) -> Result<Self, LayerError> {
        parse_layer(LayerKind::Fault, spec)
    }

    /// Like [`Layer::parse_fault`], for a [built-in quirk](super::list_quirks).
    pub fn parse_quirk(spec: &str) -> Result<Self, LayerError> {
        parse_layer(LayerKind::Quirk, spec)
    }
}

impl Layers {
    /// Adds a [built-in quirk](super::list_quirks). `spec` is `NAME[=DURATION][@METHOD|@TOOL][:N]`.
    pub fn quirk(self, spec: &str) -> Result<Self, LayerError> {
        Ok(self.with(parse_layer(LayerKind::Quirk, spec)?))
    }

    /// Adds a [built-in fault](super::list_faults). `spec` is `NAME[=DURATION][@METHOD|@TOOL][:N]`.
    pub fn fault(self, spec: &str) -> Result<Self, LayerError> {
        Ok(self.with(parse_layer(LayerKind::Fault, spec)?))
    }

    /// Adds a custom layer.
    pub fn with(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }

    /// Records each exchange as the client sees it, and validates the client's traffic.
    pub fn record(mut self, recorder: Recorder) -> Self {
        self.recorder = Some(recorder);
        self
    }

    /// Records, and serves the recording to loopback clients at [`INSPECTOR_PATH`](super::INSPECTOR_PATH).
    ///
    /// The inspector rejects a request that has no `ConnectInfo<SocketAddr>` extension.
    pub fn inspect(mut self) -> Self {
        self.recorder.get_or_insert_default();
        self.has_inspector = true;
        self
    }

    /// Adds the findings of `validator` to the records. Does nothing unless the layers already record.
    pub fn validate_server(mut self, validator: impl ServerValidator) -> Self {
        if let Some(recorder) = &mut self.recorder {
            recorder.server_validator = Some(Arc::new(validator));
        }
        self
    }

    /// Also masks the values of `redactor` in the records. Does nothing unless the layers already record.
    pub fn redact(mut self, redactor: Redactor) -> Self {
        if let Some(recorder) = &mut self.recorder {
            recorder.known_secrets = redactor;
        }
        self
    }

    /// Lets a request URL add layers with `?quirk=NAME&fault=NAME`.
    pub fn per_url(mut self) -> Self {
        self.is_per_url = true;
        self
    }

    /// Returns the name of each tool to which a layer is limited.
    pub fn list_tools(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().filter_map(|layer| layer.tool.as_deref())
    }

    /// Whether the middleware would have no effect.
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty() && self.recorder.is_none() && !self.is_per_url
    }

    /// Returns the first layer that has no effect without `option`.
    pub fn find_dependent_layer(&self, option: ServerOption) -> Option<&Layer> {
        (self.layers.iter()).find(|layer| layer.required_option == Some(option))
    }

    /// Whether [`Layers::inspect`] was called.
    pub fn has_inspector(&self) -> bool {
        self.has_inspector
    }
}
