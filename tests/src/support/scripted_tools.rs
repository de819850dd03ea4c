//! Tools whose results a test scripts, and the log of their calls.

use std::sync::{Arc, Mutex};

use mcp_arithmetic_server::Tool;
use serde_json::{Value, json};

/// The name and the arguments of each call. Clones share the log.
#[derive(Clone, Default)]
pub(crate) struct CallLog(Arc<Mutex<Vec<(String, Value)>>>);

impl CallLog {
    /// Creates a tool that logs its arguments, and returns what `run` computes from them.
    pub(crate) fn create_tool(
        &self,
        definition: Value,
        run: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Tool {
        let (log, name) = (
            self.clone(),
            definition["name"].as_str().unwrap().to_owned(),
        );
        Tool::raw(serde_json::from_value(definition).unwrap(), move |text| {
            let arguments: Value = serde_json::from_str(text.get()).unwrap();
            log.0
                .lock()
                .unwrap()
                .push((name.clone(), arguments.clone()));
            Ok(serde_json::from_str(&run(&arguments).to_string()).unwrap())
        })
    }

    pub(crate) fn count_calls(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub(crate) fn list_arguments(&self, tool: &str) -> Vec<Value> {
        let calls = self.0.lock().unwrap();
        let matching = calls.iter().filter(|(name, _)| name == tool);
        matching.map(|(_, arguments)| arguments.clone()).collect()
    }
}

/// Defines a tool. A property whose name ends with `?` is optional.
pub(crate) fn define_annotated_tool(name: &str, annotations: Value, properties: Value) -> Value {
    let properties = properties.as_object().unwrap();
    let required = Vec::from_iter(properties.keys().filter(|name| !name.ends_with('?')));
    let properties = properties
        .iter()
        .map(|(name, schema)| (name.trim_end_matches('?'), schema.clone()));
    let schema =
        json!({"type": "object", "properties": Value::from_iter(properties), "required": required});
    json!({"name": name, "inputSchema": schema, "annotations": annotations})
}

pub(crate) fn build_text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

pub(crate) fn build_error(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}
