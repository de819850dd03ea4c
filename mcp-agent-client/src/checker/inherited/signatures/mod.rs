//! The responses by which each SDK and API is recognized. No signature uses `serverInfo`.

use serde_json::{Value, json};
use shared_protocol::jsonrpc::code::{INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND};

use super::table::{Api, Sdk};
use crate::checker::json::get_text;
use crate::checker::request::UNKNOWN_NAME;

pub(crate) const UNKNOWN_METHOD: &str = "com.example/fingerprint";
pub(crate) const UNKNOWN_URI: &str = "mcp-check://no-such-item";

/// The JSON-RPC responses to the requests that follow [`UNKNOWN_METHOD`], or null for none, and what
/// the server declares.
pub(crate) struct Responses<'a> {
    pub list_method: &'a str,
    /// To `list_method`, with a number as `cursor`, and with `task`.
    pub invalid_list: &'a Value,
    /// To `prompts/get` of [`UNKNOWN_NAME`].
    pub unknown_prompt: &'a Value,
    /// To `resources/read` of [`UNKNOWN_URI`].
    pub unknown_resource: &'a Value,
    /// To `resources/templates/list`.
    pub template_list: &'a Value,
    /// The first tool definitions.
    pub tools: &'a [Value],
    pub capabilities: &'a Value,
}

/// Returns the SDKs that respond to [`UNKNOWN_METHOD`] with exactly `error`.
pub(crate) fn list_candidates(error: &Value) -> &'static [Sdk] {
    let message = "Method not found";
    if *error == json!({"code": METHOD_NOT_FOUND, "message": message}) {
        &[Sdk::TypeScript1, Sdk::TypeScript2]
    } else if *error
        == json!({"code": METHOD_NOT_FOUND, "message": message, "data": UNKNOWN_METHOD})
    {
        &[Sdk::Python2]
    } else if *error == json!({"code": METHOD_NOT_FOUND, "message": UNKNOWN_METHOD}) {
        &[Sdk::Rmcp]
    } else if is_python_validation_error(error) {
        &[Sdk::Python1]
    } else {
        &[]
    }
}

impl Responses<'_> {
    /// Whether the server validates params as `sdk` does, before any handler runs.
    pub(crate) fn is_from(&self, sdk: Sdk) -> bool {
        match sdk {
            Sdk::TypeScript1 | Sdk::TypeScript2 => self.find_typescript_line() == Some(sdk),
            Sdk::Python1 | Sdk::Python2 => is_python_validation_error(&self.invalid_list["error"]),
            // It treats optional params that it cannot parse as absent.
            Sdk::Rmcp => self.invalid_list["result"].is_object(),
        }
    }

    /// Returns the API. An error text is never enough, because low-level handlers use the same texts.
    pub(crate) fn find_api(&self, sdk: Sdk) -> Api {
        let is_high_level = match sdk {
            Sdk::TypeScript1 | Sdk::TypeScript2 => {
                self.has_typescript_texts(sdk) || self.has_typescript_tools(sdk)
            }
            Sdk::Python1 | Sdk::Python2 => return self.find_python_api(sdk),
            Sdk::Rmcp => self.unknown_prompt["error"]["data"]["available_prompts"].is_array(),
        };
        if is_high_level { Api::High } else { Api::Low }
    }

    fn get_error_messages(&self) -> [&str; 2] {
        [self.unknown_prompt, self.unknown_resource]
            .map(|response| get_text(&response["error"]["message"]))
    }

    fn find_python_api(&self, sdk: Sdk) -> Api {
        // The frameworks register every list handler, even with nothing to list.
        if !self.template_list["result"].is_object() || !self.capabilities["tools"].is_object() {
            return Api::Low;
        }
        let [prompt, resource] = self.get_error_messages();
        let has_texts = |prompt_quote, uri_quote| {
            prompt == format!("Unknown prompt: {prompt_quote}{UNKNOWN_NAME}{prompt_quote}")
                && resource.ends_with(&format!(": {uri_quote}{UNKNOWN_URI}{uri_quote}"))
        };
        let (is_fastmcp, has_generated_content) = if sdk == Sdk::Python1 {
            let has_generated_title =
                |tool: &Value| get_text(&tool["inputSchema"]["title"]).ends_with("Arguments");
            (
                // FastMCP 2 does not quote the prompt's name.
                (has_texts("'", "'") || has_texts("", "'")) && self.has_list_changed("tools"),
                self.tools.is_empty() || self.tools.iter().any(has_generated_title),
            )
        } else {
            let uri = &self.unknown_resource["error"]["data"]["uri"];
            (has_texts("'", "'"), uri == UNKNOWN_URI)
        };
        if is_fastmcp {
            Api::FastMcp
        } else if has_texts("", "") && has_generated_content {
            Api::High
        } else {
            Api::Low
        }
    }

    /// `McpServer` declares `listChanged` for each list that it serves.
    fn has_typescript_texts(&self, sdk: Sdk) -> bool {
        let [prompt, resource] = self.get_error_messages();
        if sdk == Sdk::TypeScript2 {
            // Here the author can set it to false.
            return prompt == format!("Prompt {UNKNOWN_NAME} not found")
                && self.capabilities["prompts"]["listChanged"].is_boolean();
        }
        (prompt == format!("MCP error -32602: Prompt {UNKNOWN_NAME} not found")
            && self.has_list_changed("prompts"))
            || (resource == format!("MCP error -32602: Resource {UNKNOWN_URI} not found")
                && self.has_list_changed("resources")
                && self.template_list["result"].is_object())
    }

    /// A server without prompts and resources shows its API only in its tool definitions.
    fn has_typescript_tools(&self, sdk: Sdk) -> bool {
        let mut schemas = self.tools.iter().map(|tool| &tool["inputSchema"]);
        let is_generated = if sdk == Sdk::TypeScript2 {
            // Zod itself puts `$schema` first.
            schemas.any(|schema| list_keys(schema).take(2).eq(["type", "$schema"]))
        } else if self.uses_zod3() {
            // These releases have no `execution`. A tool without parameters has a constant schema.
            let is_constant = |schema: &Value| {
                *schema == json!({"type": "object"})
                    || *schema == json!({"type": "object", "properties": {}})
            };
            schemas.clone().any(is_converted_zod3_shape)
                && schemas.all(|schema| is_converted_zod3_shape(schema) || is_constant(schema))
        } else {
            (self.tools.iter()).any(|tool| tool["execution"]["taskSupport"] == "forbidden")
        };
        is_generated && self.has_list_changed("tools")
    }

    fn has_list_changed(&self, capability: &str) -> bool {
        self.capabilities[capability]["listChanged"] == true
    }

    /// Whether the SDK validated params with Zod 3, the only version whose issues have `received`.
    fn uses_zod3(&self) -> bool {
        serde_json::from_str::<Value>(get_text(&self.invalid_list["error"]["message"]))
            .is_ok_and(|issues| issues[0]["received"].is_string())
    }

    fn find_typescript_line(&self) -> Option<Sdk> {
        let (error, method) = (&self.invalid_list["error"], self.list_method);
        let message = get_text(&error["message"]);
        if message == format!("Server does not support task creation (required for {method})") {
            return Some(Sdk::TypeScript1);
        }
        let prefixed = message.strip_prefix(&format!("Invalid params for {method}: "));
        let zod_issues: Value = serde_json::from_str(prefixed.unwrap_or(message)).ok()?;
        let issue = &zod_issues[0];
        if issue["code"] != "invalid_type" || issue["path"] != json!(["params", "cursor"]) {
            return None;
        }
        // Only 1.x uses Zod 3, and only 1.x implements these tasks.
        let is_first_line = self.uses_zod3() || self.capabilities["tasks"].is_object();
        match (error["code"].as_i64()?, prefixed) {
            (INTERNAL_ERROR, None) if is_first_line => Some(Sdk::TypeScript1),
            (INTERNAL_ERROR, None) | (INVALID_PARAMS, Some(_)) => Some(Sdk::TypeScript2),
            _ => None,
        }
    }
}

fn is_python_validation_error(error: &Value) -> bool {
    *error == json!({"code": INVALID_PARAMS, "message": "Invalid request parameters", "data": ""})
}

/// Whether `schema` is what `zod-to-json-schema` generates from `z.object(shape)`.
fn is_converted_zod3_shape(schema: &Value) -> bool {
    let keys = list_keys(schema).filter(|key| *key != "required");
    keys.eq(["type", "properties", "additionalProperties", "$schema"])
        && schema["additionalProperties"] == false
        && schema["$schema"] == "http://json-schema.org/draft-07/schema#"
}

fn list_keys(object: &Value) -> impl Iterator<Item = &str> {
    (object.as_object().into_iter().flatten()).map(|(key, _)| key.as_str())
}

#[cfg(test)]
mod tests;
