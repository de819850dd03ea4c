//! A minimal server on the official Rust SDK. Usage: `rmcp-minimal high|low MODE [PORT]`.

use std::sync::Arc;

use anyhow::{Result, bail};
use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt, schemars};
use rmcp::{prompt, prompt_handler, prompt_router, tool, tool_handler, tool_router};

const GREETING_URI: &str = "note://peer_greeting";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Operands {
    /// An addend
    a: f64,
    /// An addend
    b: f64,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Sum {
    sum: f64,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Review {
    peer_code: String,
}

/// The macros generate the handlers of tools and prompts. Resources have no such API.
#[derive(Clone)]
struct HighLevel;

/// The handlers do everything that the specification asks of them.
#[derive(Clone)]
struct LowLevel;

#[tool_router]
impl HighLevel {
    #[tool(description = "Add two numbers", annotations(read_only_hint = true))]
    fn peer_add(&self, Parameters(Operands { a, b }): Parameters<Operands>) -> Json<Sum> {
        Json(Sum { sum: a + b })
    }
}

#[prompt_router]
impl HighLevel {
    #[prompt(description = "Review code")]
    async fn peer_review(&self, Parameters(review): Parameters<Review>) -> Vec<PromptMessage> {
        let text = format!("Review {}", review.peer_code);
        vec![PromptMessage::new_text(Role::User, text)]
    }
}

#[tool_handler]
#[prompt_handler]
impl ServerHandler for HighLevel {
    fn get_info(&self) -> ServerConfig {
        let builder = ServerCapabilities::builder()
            .enable_tools()
            .enable_completions();
        build_config(builder.enable_prompts().enable_resources().build())
    }

    #[expect(deprecated, reason = "the handshake revisions have logging")]
    async fn set_level(
        &self,
        _: SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CompleteResult, ErrorData> {
        match request.r#ref.as_prompt_name() {
            Some("peer_review") => Ok(CompleteResult::default()),
            _ => Err(ErrorData::invalid_params(
                "peer_error: no such prompt",
                None,
            )),
        }
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        reject_cursor(request)?;
        let greeting = Resource::new(GREETING_URI, "greeting");
        Ok(ListResourcesResult::with_all_items(vec![greeting]))
    }

    async fn list_resource_templates(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        reject_cursor(request).map(|()| ListResourceTemplatesResult::default())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        if request.uri != GREETING_URI {
            let data = serde_json::json!({"uri": request.uri});
            return Err(ErrorData::resource_not_found(
                "peer_error: no such resource",
                Some(data),
            ));
        }
        let contents = ResourceContents::text("Hello", GREETING_URI);
        Ok(ReadResourceResult::new(vec![contents]).into())
    }
}

impl ServerHandler for LowLevel {
    fn get_info(&self) -> ServerConfig {
        build_config(ServerCapabilities::builder().enable_tools().build())
    }

    #[expect(deprecated, reason = "the handshake revisions have logging")]
    async fn set_level(
        &self,
        _: SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(request)?;
        let schema = object(serde_json::json!({"type": "object", "properties": {}}));
        let mut tool = Tool::new("peer_greet", "Return a greeting", schema);
        tool.annotations = Some(ToolAnnotations::new().read_only(true));
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != "peer_greet" {
            return Err(ErrorData::invalid_params("peer_error: no such tool", None));
        }
        Ok(CallToolResult::success(vec![ContentBlock::text("Hello")]).into())
    }
}

/// Adds `logging` to `capabilities`.
fn build_config(mut capabilities: ServerCapabilities) -> ServerConfig {
    capabilities.logging = Some(JsonObject::new());
    ServerConfig::new(capabilities)
}

fn reject_cursor(request: Option<PaginatedRequestParams>) -> Result<(), ErrorData> {
    match request.and_then(|request| request.cursor) {
        Some(_) => Err(ErrorData::invalid_params(
            "peer_error: invalid cursor",
            None,
        )),
        None => Ok(()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("high") => run_server(HighLevel).await,
        _ => run_server(LowLevel).await,
    }
}

async fn run_server(server: impl ServerHandler + Clone) -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    let [mode, port] = &arguments[..] else {
        let service = server.serve(rmcp::transport::stdio()).await?;
        service.waiting().await?;
        return Ok(());
    };
    let mut sessions = LocalSessionManager::default();
    let config = StreamableHttpServerConfig::default();
    let config = match mode.as_str() {
        "stateful" => config,
        "stateless" => config
            .with_legacy_session_mode(false)
            .with_json_response(true),
        "unprimed" => {
            sessions.session_config.sse_retry = None;
            config.with_sse_retry(None)
        }
        _ => bail!("unknown mode {mode}"),
    };
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
    let router = axum::Router::new().route_service("/mcp", service);
    peers::serve_http(port.parse()?, router).await
}
