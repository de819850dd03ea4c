//! Resources, prompts, completion and generic requests.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{json, value::RawValue};
use shared_protocol::RawJson;
use shared_protocol::mcp::{CompleteParams, CompleteResult, GetPromptResult, Prompt, method};
use shared_protocol::mcp::{ReadResourceResult, Resource, ResourceTemplate};

use super::outgoing::{Call, encode_arguments, strip_braces};
use super::{CallOptions, Client, Error, repair};

impl Client {
    /// Lists the resources on all pages.
    pub async fn list_resources(&self) -> Result<Vec<Resource>, Error> {
        self.list_items(method::RESOURCES_LIST, "uri").await
    }

    /// Lists the resource templates on all pages.
    pub async fn list_resource_templates(&self) -> Result<Vec<ResourceTemplate>, Error> {
        self.list_items(method::RESOURCES_TEMPLATES_LIST, "uriTemplate")
            .await
    }

    /// Reads the resource at `uri`.
    pub async fn read_resource(&self, uri: &str) -> Result<ReadResourceResult, Error> {
        let result = self.send_uri(method::RESOURCES_READ, uri).await?;
        repair::decode_resource_result(&result, uri)
            .map_err(|error| self.0.context.add_location(error, method::RESOURCES_READ))
    }

    /// Lists the prompts on all pages.
    pub async fn list_prompts(&self) -> Result<Vec<Prompt>, Error> {
        self.list_items(method::PROMPTS_LIST, "name").await
    }

    /// Gets the prompt `name`. `arguments` must serialize as a JSON object of strings.
    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<GetPromptResult, Error> {
        let add_location = |error| self.0.context.add_location(error, method::PROMPTS_GET);
        let arguments = encode_arguments(arguments).map_err(add_location)?;
        let call = Call {
            name: Some(name),
            arguments: Some(&arguments),
            ..Call::new(method::PROMPTS_GET, "")
        };
        let result: Box<RawValue> = self.execute_call(call).await?;
        repair::decode_prompt_result(&result).map_err(add_location)
    }

    /// Requests completions for an argument of a prompt or resource template.
    pub async fn complete(&self, params: &CompleteParams) -> Result<CompleteResult, Error> {
        let options = CallOptions::default();
        let result = self.request(method::COMPLETE, params, &options).await?;
        repair::decode_json(&result)
            .map_err(|error| self.0.context.add_location(error, method::COMPLETE))
    }

    /// Sends a request with any `method`, and returns the unparsed result.
    ///
    /// `params` must serialize as a JSON object. Its `_meta` is merged with the client's.
    pub async fn request(
        &self,
        method: &str,
        params: impl Serialize,
        options: &CallOptions,
    ) -> Result<Box<RawValue>, Error> {
        self.request_with_name(method, None, params, options).await
    }

    /// Sends a request whose only parameter is `uri`.
    pub(super) async fn send_uri(&self, method: &str, uri: &str) -> Result<Box<RawValue>, Error> {
        let params = json!({ "uri": uri });
        self.request(method, params, &CallOptions::default()).await
    }

    /// Like [`Self::request`]. `name` is the `Mcp-Name` of a method that the core protocol does not define.
    pub(super) async fn request_with_name(
        &self,
        method: &str,
        name: Option<&str>,
        params: impl Serialize,
        options: &CallOptions,
    ) -> Result<Box<RawValue>, Error> {
        let invalid_params = || {
            let error = Error::invalid_input("`params` and `params._meta` must be JSON objects");
            self.0.context.add_location(error, method)
        };
        let text = serde_json::to_string(&params).map_err(|_| invalid_params())?;
        let params: Option<BTreeMap<String, &RawValue>> =
            serde_json::from_str(&text).map_err(|_| invalid_params())?;
        let mut params = params.unwrap_or_default();
        let meta = params.remove("_meta").map_or("{}", RawValue::get);
        if !meta.starts_with('{') {
            return Err(invalid_params());
        }
        let name_param = method::get_name_param(method).and_then(|key| params.get(key));
        let name_param: Option<String> =
            name_param.and_then(|name| serde_json::from_str(name.get()).ok());
        let rest = RawJson::from_value(&params);
        let call = Call {
            method,
            name: name.or(name_param.as_deref()),
            params: strip_braces(rest.as_str()),
            meta: strip_braces(meta),
            options: Some(options),
            ..Call::default()
        };
        match params.get("arguments") {
            Some(arguments) if method == method::TOOLS_CALL => {
                self.execute_tool_call(&call, arguments.get()).await
            }
            _ => self.execute_call(call).await,
        }
    }
}
