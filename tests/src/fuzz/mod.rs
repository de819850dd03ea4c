//! `fuzz`, against the reference server's faults and against scripted tools.

mod command_line;
mod faults;
mod oracles;
mod outages;
mod safety;
mod state;

use std::sync::{Arc, Mutex};

use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::{Builder, Resource, Running};
use serde_json::{Value, json};

use crate::support::scripted_tools::{CallLog, build_error, build_text, define_annotated_tool};
use crate::support::{CommandOutput, run_agent};

const RESOURCE_URI: &str = "mock://about";

/// A tool's definition, and the function from its arguments and the server's state to its result.
type MockTool = (Value, fn(&Value, &mut Value) -> Value);

/// An HTTP server with scripted tools. It rejects arguments that violate their schema.
struct MockServer {
    running: Running,
    calls: CallLog,
}

impl MockServer {
    async fn start<const N: usize>(tools: [MockTool; N]) -> Self {
        Self::start_with_layers(tools, Layers::default()).await
    }

    async fn start_with_layers<const N: usize>(tools: [MockTool; N], layers: Layers) -> Self {
        let (calls, state) = (CallLog::default(), Arc::new(Mutex::new(json!({}))));
        let mut builder = Builder::empty().layers(layers);
        builder = builder.resource(Resource::from_contents(
            RESOURCE_URI,
            "about",
            "text/plain",
            "A mock.",
        ));
        for (definition, run) in tools {
            let state = state.clone();
            let validator = jsonschema::validator_for(&definition["inputSchema"]).unwrap();
            builder = builder.tool(calls.create_tool(definition, move |arguments| {
                match validator.is_valid(arguments) {
                    true => run(arguments, &mut state.lock().unwrap()),
                    false => build_error("Invalid arguments"),
                }
            }));
        }
        let running = builder.build().start().await.unwrap();
        Self { running, calls }
    }

    async fn run_fuzz(&self, flags: &[&str]) -> CommandOutput {
        run_fuzz(self.running.url(), flags).await
    }

    fn list_arguments(&self, tool: &str) -> Vec<Value> {
        self.calls.list_arguments(tool)
    }
}

/// Runs `fuzz` with a JSON report, and with a small budget unless `flags` set one.
async fn run_fuzz(target: &str, flags: &[&str]) -> CommandOutput {
    let has_budget = flags.contains(&"--cases") || flags.contains(&"--replay");
    let budget: &[&str] = if has_budget { &[] } else { &["--cases", "80"] };
    run_agent(&[&["fuzz", target, "--format", "json"], budget, flags].concat()).await
}

/// Returns the failed checks of a report.
fn list_failures(output: &CommandOutput) -> Vec<Value> {
    let mut checks = output.parse_json()["checks"].as_array().unwrap().clone();
    checks.retain(|check| check["status"] == "fail");
    checks
}

/// Returns `RULE TOOL` for each failed check.
fn list_findings(output: &CommandOutput) -> Vec<String> {
    let describe = |check: &Value| {
        let tool = check["findings"][0]["tool"].as_str().unwrap_or("-");
        format!("{} {tool}", check["id"].as_str().unwrap())
    };
    list_failures(output).iter().map(describe).collect()
}

/// Returns the arguments of a check's `reproduce` command.
fn parse_reproduce_command(check: &Value) -> Vec<String> {
    shlex::split(check["reproduce"].as_str().unwrap())
        .unwrap()
        .split_off(1)
}

fn parse_steps(check: &Value) -> Value {
    let words = parse_reproduce_command(check);
    let index = words.iter().position(|word| word == "--replay").unwrap();
    serde_json::from_str::<Value>(&words[index + 1]).unwrap()["steps"].take()
}

async fn run_reproduce_command(check: &Value) -> CommandOutput {
    let words = parse_reproduce_command(check);
    run_agent(&Vec::from_iter(words.iter().map(String::as_str))).await
}

/// Defines a tool with a hint such as `readOnlyHint`. A property whose name ends with `?` is optional.
fn define_tool(name: &str, hint: &str, properties: Value) -> Value {
    define_annotated_tool(name, json!({hint: true}), properties)
}

fn define_reader(name: &str, properties: Value) -> Value {
    define_tool(name, "readOnlyHint", properties)
}

fn build_exception() -> Value {
    build_error("Cannot read properties of undefined (reading 'length')")
}

/// Adds 1 to the member `name` of the server's state, and returns the sum.
fn increment_counter(state: &mut Value, name: &str) -> u64 {
    let count = state[name].as_u64().unwrap_or_default() + 1;
    state[name] = count.into();
    count
}
