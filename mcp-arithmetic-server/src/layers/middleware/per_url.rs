//! Selects layers by the URL query, so that parallel tests can share one process.

use std::error::Error;
use std::sync::Arc;

use parking_lot::Mutex;

use super::stack::Stack;
use crate::layers::builder::Layers;
use crate::layers::cache::Cache;
use crate::layers::spec::{LayerError, LayerKind, parse_layer};

/// The query parameters that identify a stack. `run` adds no layer, and only separates state.
const PARAMETERS: [&str; 3] = ["quirk", "fault", "run"];
const MAX_CACHED_STACKS: usize = 1024;
const MAX_LAYERS_PER_URL: usize = 32;

type Parameters = Vec<(String, String)>;

pub(super) struct PerUrlStacks {
    base_layers: Layers,
    stacks: Mutex<Cache<Parameters, Arc<Stack>, MAX_CACHED_STACKS>>,
}

impl PerUrlStacks {
    pub(super) fn new(base_layers: Layers) -> Self {
        Self {
            base_layers,
            stacks: Mutex::default(),
        }
    }

    /// Returns the stack that `query` selects, if any. The error is a message for the client.
    pub(super) fn select_stack(&self, query: &str) -> Result<Option<Arc<Stack>>, String> {
        let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
        let key = Vec::from_iter(pairs.filter(|(name, _)| PARAMETERS.contains(&name.as_str())));
        if key.is_empty() {
            return Ok(None);
        }
        let mut stacks = self.stacks.lock();
        if let Some(stack) = stacks.get(&key) {
            return Ok(Some(stack.clone()));
        }
        let stack = Stack::new(self.build_layers(&key)?);
        stacks.insert(key, stack.clone());
        Ok(Some(stack))
    }

    fn build_layers(&self, parameters: &Parameters) -> Result<Layers, String> {
        let format_error = |error: LayerError| match error.source() {
            Some(source) => format!("{error}: {source}"),
            None => error.to_string(),
        };
        let mut layers = self.base_layers.clone();
        for (name, specs) in parameters {
            let kind = match name.as_str() {
                "quirk" => LayerKind::Quirk,
                "fault" => LayerKind::Fault,
                _ => continue,
            };
            for spec in specs.split(',') {
                if layers.layers.len() == self.base_layers.layers.len() + MAX_LAYERS_PER_URL {
                    return Err(format!(
                        "the URL selects more than {MAX_LAYERS_PER_URL} layers"
                    ));
                }
                layers = layers.with(parse_layer(kind, spec).map_err(format_error)?);
            }
        }
        Ok(layers)
    }
}
