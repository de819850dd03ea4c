//! The `resources` and `read` commands.

use std::collections::BTreeMap;

use shared_protocol::mcp::{ResourceParams, method};

use super::content::ContentRenderer;
use super::listing::allow_undeclared_list;
use super::output::{TextOutput, print_json, summarize_description};
use crate::cli::error::CliError;
use crate::client::{CallOptions, Client, Error, ErrorKind};
use crate::config::find_nearest_name;

pub(super) async fn list_resources(client: &Client, json: bool) -> Result<(), CliError> {
    let is_declared = client.server().capabilities.resources.is_some();
    if json {
        let fetch_list =
            async |method| allow_undeclared_list(is_declared, client.list_raw(method).await);
        let resources = fetch_list(method::RESOURCES_LIST).await?;
        let templates = fetch_list(method::RESOURCES_TEMPLATES_LIST).await?;
        let lists = [("resources", resources), ("resourceTemplates", templates)];
        return print_json(&BTreeMap::from(lists));
    }
    let mut output = TextOutput::default();
    for resource in allow_undeclared_list(is_declared, client.list_resources().await)? {
        let title = resource.title.unwrap_or(resource.name);
        let mime_type = resource.mime_type.unwrap_or_default();
        let size = resource.size.map_or_default(|size| format!("{size} bytes"));
        output.add_heading(&resource.uri, [title.as_str(), &mime_type, &size]);
        output.add_indented(&summarize_description(resource.description.as_deref()));
    }
    for template in allow_undeclared_list(is_declared, client.list_resource_templates().await)? {
        let title = template.title.unwrap_or(template.name);
        let mime_type = template.mime_type.unwrap_or_default();
        output.add_heading(&template.uri_template, [&title, &mime_type, "template"]);
        output.add_indented(&summarize_description(template.description.as_deref()));
    }
    output.print_list("resources")
}

pub(super) async fn read_resource(
    client: &Client,
    uri: &str,
    mut renderer: ContentRenderer,
    json: bool,
) -> Result<(), CliError> {
    if json {
        let (params, options) = (ResourceParams { uri: uri.into() }, CallOptions::default());
        let request = client.request(method::RESOURCES_READ, &params, &options);
        return match request.await {
            Ok(result) => print_json(&result),
            Err(error) => Err(add_uri_suggestion(client, uri, error).await),
        };
    }
    let contents = match client.read_resource(uri).await {
        Ok(result) => result.contents,
        Err(error) => return Err(add_uri_suggestion(client, uri, error).await),
    };
    let mut output = TextOutput::default();
    for part in &contents {
        if contents.len() > 1 {
            output.add_heading(&part.uri, part.mime_type.as_deref());
        }
        output.add_text(&renderer.render_resource(part)?);
    }
    output.print_text()
}

/// Suggests a similar listed URI. Runs only after a failed read, because unlisted URIs may be readable.
async fn add_uri_suggestion(client: &Client, uri: &str, error: Error) -> CliError {
    if error.kind() != ErrorKind::Rejected {
        return error.into();
    }
    let resources = client.list_resources().await.unwrap_or_default();
    let uris = Vec::from_iter(resources.iter().map(|resource| resource.uri.as_str()));
    match find_nearest_name(uri, &uris).filter(|nearest| *nearest != uri) {
        Some(nearest) => CliError::from(error).with_hint(format_args!("did you mean `{nearest}`?")),
        None => error.into(),
    }
}
