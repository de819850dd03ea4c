//! A server whose tools run as tasks, on the official Rust SDK. Usage: `rmcp-task-server PORT|stdio`.

use std::sync::Arc;
use std::time::Duration;

use peers::{Transport, serve_http};
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::task_manager::{TaskContext, TaskExit, TaskManager, TaskOptions};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

const TOOLS: [&str; 2] = ["compute", "confirm"];

#[derive(Clone)]
struct TaskServer(TaskManager);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = TaskServer(TaskManager::new());
    let Transport::Http { port } = Transport::from_args()? else {
        server
            .serve(rmcp::transport::io::stdio_pipes())
            .await?
            .waiting()
            .await?;
        return Ok(());
    };
    let (sessions, config) = (
        LocalSessionManager::default(),
        StreamableHttpServerConfig::default(),
    );
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(sessions), config);
    serve_http(port, axum::Router::new().route_service("/api/mcp", service)).await
}

async fn run_tool(name: String, task: TaskContext) -> Result<CallToolResult, TaskExit> {
    let text = if name == "compute" {
        task.set_status_message("computing");
        tokio::time::sleep(Duration::from_millis(50)).await;
        "Computed.".to_owned()
    } else {
        let schema = json!({"type": "object", "properties": {"confirm": {"type": "boolean"}}});
        let params = json!({"mode": "form", "message": "Continue?", "requestedSchema": schema});
        let request =
            serde_json::from_value(json!({"method": "elicitation/create", "params": params}));
        let response = task
            .request_input("confirm", request.expect("the request is valid"))
            .await?;
        response["action"]
            .as_str()
            .unwrap_or("no action")
            .to_owned()
    };
    Ok(CallToolResult::success(vec![ContentBlock::text(text)]))
}

impl ServerHandler for TaskServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tasks()
                .build(),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = TOOLS.map(|name| {
            let tool = Tool::new(
                name,
                "Runs as a task",
                rmcp::object!({"type": "object", "properties": {}}),
            );
            tool.with_annotations(ToolAnnotations::new().read_only(true))
        });
        Ok(ListToolsResult::with_all_items(tools.into()))
    }

    /// The SDK rejects the task if the request does not declare the extension.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !TOOLS.contains(&&*request.name) {
            return Err(ErrorData::invalid_params("unknown tool", None));
        }
        let options = TaskOptions::new().with_poll_interval_ms(20);
        let task = self.0.spawn(options, |task| {
            Box::pin(run_tool(request.name.into(), task))
        });
        Ok(CallToolResponse::Task(CreateTaskResult::new(task)))
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        self.0.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(
        &self,
        request: UpdateTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0
            .update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.cancel_task(&request.task_id)
    }
}
