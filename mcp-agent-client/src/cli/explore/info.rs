//! The `info` command.

use serde_json::{Value, json};

use super::output::{TextOutput, print_json, summarize_description};
use crate::cli::error::CliError;
use crate::client::Client;

pub(super) fn print_info(client: &Client, json: bool) -> Result<(), CliError> {
    let server = client.server();
    if json {
        return print_json(&json!({
            "serverInfo": server.info,
            "protocolVersion": server.revision.as_str(),
            "supportedVersions": server.supported_versions,
            "transport": server.transport.to_string(),
            "capabilities": server.capabilities,
            "instructions": server.instructions,
        }));
    }

    let info = server.info.clone().unwrap_or_default();
    let name = Some(info.name.as_str()).filter(|name| !name.is_empty());
    let description = summarize_description(info.description.as_deref());
    let capabilities = describe_capabilities(&json!(server.capabilities));
    let mut output = TextOutput::default();
    output.add_heading(name.unwrap_or("(unnamed)"), [info.version.as_str()]);
    let fields = [
        ("title", info.title.unwrap_or_default()),
        ("description", description),
        ("website", info.website_url.unwrap_or_default()),
        ("target", client.target().to_string()),
        ("transport", server.transport.to_string()),
        ("revision", server.revision.to_string()),
        ("supports", server.supported_versions.join(", ")),
        ("capabilities", capabilities),
    ];
    let present_fields = fields.into_iter().filter(|(_, value)| !value.is_empty());
    output.add_table(present_fields.map(|(label, value)| [label.to_owned(), value]));
    if let Some(instructions) = &server.instructions {
        output.add_heading("Instructions", []);
        output.add_indented(instructions.trim());
    }
    output.print_text()
}

/// Formats `capabilities` as, for example, `tools (listChanged), logging`.
fn describe_capabilities(capabilities: &Value) -> String {
    let describe_capability = |(name, options): (&String, &Value)| {
        let options = options.as_object().into_iter().flatten();
        let enabled = options.filter(|(_, value)| **value != false);
        match &Vec::from_iter(enabled.map(|(option, _)| option.as_str()))[..] {
            [] => name.clone(),
            enabled => format!("{name} ({})", enabled.join(", ")),
        }
    };
    let capabilities = capabilities.as_object().into_iter().flatten();
    Vec::from_iter(capabilities.map(describe_capability)).join(", ")
}
