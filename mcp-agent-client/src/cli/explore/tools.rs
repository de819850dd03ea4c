//! The `tools` and `call` commands.

use std::collections::BTreeMap;

use serde_json::Value;
use shared_protocol::mcp::{CallToolParams, CallToolResult, Content, Tool, method};

use super::arguments::Arguments;
use super::content::ContentRenderer;
use super::listing::{allow_unknown_method, find_by_name};
use super::output::{TextOutput, print_json, summarize_description};
use super::output_schema::warn_on_schema_violation;
use super::schema::SchemaView;
use crate::cli::error::CliError;
use crate::cli::terminal::create_progress_options;
use crate::client::{Client, decode_tool_result};

pub(super) async fn list_tools(
    client: &Client,
    name: Option<&str>,
    json: bool,
) -> Result<(), CliError> {
    if json && name.is_none() {
        let tools = allow_unknown_method(client.list_raw(method::TOOLS_LIST).await)?;
        return print_json(&BTreeMap::from([("tools", tools)]));
    }
    let tools = allow_unknown_method(client.list_tools().await)?;
    let mut output = TextOutput::default();
    let Some(name) = name else {
        for tool in &tools {
            let summary = summarize_description(tool.description.as_deref());
            describe_tool(&mut output, tool, &summary);
        }
        return output.print_list("tools");
    };

    let tool = find_by_name(&tools, "tool", name, |tool| &tool.name)?;
    if json {
        return print_json(tool);
    }
    let description = tool.description.as_deref().unwrap_or_default();
    describe_tool(&mut output, tool, description.trim());
    let schemas = [
        ("Input schema", Some(&tool.input_schema)),
        ("Output schema", tool.output_schema.as_ref()),
    ];
    for (title, schema) in schemas {
        if let Some(schema) = schema {
            output.add_heading(title, []);
            output.add_indented(&format!("{schema:#}"));
        }
    }
    output.print_text()
}

pub(super) async fn call_tool(
    client: &Client,
    name: &str,
    arguments: Arguments,
    mut renderer: ContentRenderer,
    json: bool,
) -> Result<(), CliError> {
    let tools = allow_unknown_method(client.list_tools().await)?;
    let tool = find_by_name(&tools, "tool", name, |tool| &tool.name)?;
    let arguments = arguments.into_json(&tool.input_schema).map_err(|message| {
        CliError::usage(message)
            .with_hint(format_args!("`mcp-agent tools {name}` shows the arguments"))
    })?;
    let result = if json {
        let params = CallToolParams {
            name: name.to_owned(),
            arguments: Some(arguments),
        };
        let result = client
            .request(method::TOOLS_CALL, &params, &create_progress_options())
            .await?;
        print_json(&result)?;
        match decode_tool_result(&result) {
            Ok(result) if result.is_error() => return Err(create_tool_error(name, &[])),
            Ok(result) => result,
            Err(_) => return Ok(()),
        }
    } else {
        let result = client
            .call_tool_with(name, arguments.as_ref(), &create_progress_options())
            .await?;
        let blocks = render_blocks(&result, &mut renderer)?;
        if result.is_error() {
            return Err(create_tool_error(name, &blocks));
        }
        let mut output = TextOutput::default();
        blocks.iter().for_each(|block| output.add_text(block));
        output.print_text()?;
        result
    };
    warn_on_schema_violation(client, tool, result).await;
    Ok(())
}

fn create_tool_error(name: &str, blocks: &[String]) -> CliError {
    match blocks {
        [] => CliError::failed(format_args!("{name} failed")),
        _ => CliError::failed(format_args!("{name} failed: {}", blocks.join("\n"))),
    }
}

/// Renders the content blocks. `structuredContent` usually duplicates the text, so it is only a fallback.
fn render_blocks(
    result: &CallToolResult,
    renderer: &mut ContentRenderer,
) -> Result<Vec<String>, CliError> {
    let has_no_text = |block: &Content| block.as_text().is_none_or(str::is_empty);
    let blocks = result.content.iter();
    let structured = result.structured_content.as_ref();
    let fallback = structured.filter(|_| blocks.clone().all(has_no_text));
    let rendered = blocks.map(|block| renderer.render_block(block));
    let fallback = fallback.map(|json| Ok(json.to_string()));
    rendered.chain(fallback).collect()
}

fn describe_tool(output: &mut TextOutput, tool: &Tool, description: &str) {
    let hints = tool.annotations.clone().unwrap_or_default();
    let effect = match hints.destructive_hint {
        _ if tool.is_read_only() => Some("read-only"),
        Some(true) => Some("destructive"),
        _ => None,
    };
    let title = tool.title.as_deref().or(hints.title.as_deref());
    output.add_heading(&tool.name, title.into_iter().chain(effect));
    output.add_indented(description);
    describe_arguments(output, &tool.input_schema);
}

pub(super) fn describe_arguments(output: &mut TextOutput, schema: &Value) {
    let schema = SchemaView::new(schema);
    let required = schema.list_required();
    output.add_table(schema.list_property_names().into_iter().map(|name| {
        let property = schema.get_property(name);
        let requirement = match property.get_default() {
            Some(default) => format!("default {default}"),
            None if required.contains(name) => "required".to_owned(),
            None => "optional".to_owned(),
        };
        [
            format!("  {name}"),
            property.format_type(),
            requirement,
            summarize_description(property.get_description()),
        ]
    }));
}
