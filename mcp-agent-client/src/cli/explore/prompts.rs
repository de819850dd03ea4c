//! The `prompts` and `prompt` commands.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use shared_protocol::mcp::{GetPromptParams, JsonObject, Prompt, Role, method};

use super::arguments::Arguments;
use super::content::ContentRenderer;
use super::listing::{allow_undeclared_list, find_by_name};
use super::output::{TextOutput, print_json, summarize_description};
use super::tools::describe_arguments;
use crate::cli::error::CliError;
use crate::client::{CallOptions, Client};

pub(super) async fn list_prompts(client: &Client, json: bool) -> Result<(), CliError> {
    let is_declared = client.server().capabilities.prompts.is_some();
    if json {
        let prompts =
            allow_undeclared_list(is_declared, client.list_raw(method::PROMPTS_LIST).await)?;
        return print_json(&BTreeMap::from([("prompts", prompts)]));
    }
    let mut output = TextOutput::default();
    for prompt in allow_undeclared_list(is_declared, client.list_prompts().await)? {
        output.add_heading(&prompt.name, prompt.title.as_deref());
        output.add_indented(&summarize_description(prompt.description.as_deref()));
        describe_arguments(&mut output, &build_arguments_schema(&prompt));
    }
    output.print_list("prompts")
}

pub(super) async fn get_prompt(
    client: &Client,
    name: &str,
    arguments: Arguments,
    mut renderer: ContentRenderer,
    json: bool,
) -> Result<(), CliError> {
    let is_declared = client.server().capabilities.prompts.is_some();
    let prompts = allow_undeclared_list(is_declared, client.list_prompts().await)?;
    let prompt = find_by_name(&prompts, "prompt", name, |prompt| &prompt.name)?;
    let schema = build_arguments_schema(prompt);
    let arguments = arguments.into_json(&schema).map_err(CliError::usage)?;
    let arguments = (arguments.decode_value())
        .map_err(|_| CliError::usage("prompt arguments must be strings"))?;
    if json {
        let params = GetPromptParams {
            name: name.to_owned(),
            arguments: Some(arguments),
        };
        let options = CallOptions::default();
        let request = client.request(method::PROMPTS_GET, &params, &options);
        return print_json(&request.await?);
    }

    let mut output = TextOutput::default();
    for message in client.get_prompt(name, &arguments).await?.messages {
        let role = match message.role {
            Role::User => "user",
            Role::Assistant => "assistant",
        };
        output.add_heading(role, []);
        output.add_indented(&renderer.render_block(&message.content)?);
    }
    output.print_text()
}

/// Converts a prompt's arguments to a JSON Schema, to share the display and validation code of tools.
pub(super) fn build_arguments_schema(prompt: &Prompt) -> Value {
    let (mut properties, mut required) = (JsonObject::new(), Vec::new());
    for argument in prompt.arguments.iter().flatten() {
        let property = json!({"type": "string", "description": argument.description});
        properties.insert(argument.name.clone(), property);
        if argument.required == Some(true) {
            required.push(&argument.name);
        }
    }
    json!({"properties": properties, "required": required, "additionalProperties": false})
}
