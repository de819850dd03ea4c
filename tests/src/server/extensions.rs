//! Protocol extensions, over Streamable HTTP and stdio.

use mcp_arithmetic_server::{
    Extension, ExtensionResult, HandlerContext, NoArguments, Server, Tool, ToolResponse,
};
use serde::Deserialize;
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::meta_key;

use super::test_client::{TestClient, list_configurations};
use super::wire::{HttpClient, STATELESS, get_error_code, get_text, read_error, read_json};

const JOBS: &str = "com.example/jobs";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobParams {
    job_id: u64,
}

fn create_job() -> ToolResponse<&'static str> {
    ToolResponse::Extension(ExtensionResult::new(JOBS, "job", &json!({ "jobId": 7 })))
}

fn build_jobs_server() -> Server {
    let get_job = async |JobParams { job_id }, context: HandlerContext| {
        context.report_progress(1.0, None, "").await;
        Ok(json!({ "jobId": job_id, "client": context.require_extension(JOBS)? }))
    };
    let list_roots = async |NoArguments {}, context: HandlerContext| {
        Ok(json!({ "roots": context.list_roots("roots").await? }))
    };
    let settings = [("maxJobs".into(), json!(8))].into_iter().collect();
    let extension = Extension::new(JOBS, settings)
        .method("jobs/get", get_job)
        .method("jobs/roots", list_roots)
        .method("jobs/array", async |NoArguments {}, _| Ok([1]));

    let optional = Tool::with_response("optional", "", async |NoArguments {}, context| {
        Ok(match context.require_extension(JOBS) {
            Ok(_) => create_job(),
            Err(_) => ToolResponse::Complete("inline"),
        })
    });
    let required = Tool::with_response("required", "", async |NoArguments {}, _| Ok(create_job()));
    let builder = Server::builder().extension(extension);
    builder.tool(optional).tool(required).build()
}

fn build_jobs_capability() -> Value {
    json!({ "extensions": { JOBS: { "version": 2 } }, "roots": {} })
}

#[tokio::test]
async fn advertises_extension_and_serves_its_methods() {
    for transport in [Transport::Http, Transport::Stdio] {
        let (server, capabilities) = (build_jobs_server(), build_jobs_capability());
        let mut client = TestClient::connect(&server, (STATELESS, transport), capabilities).await;
        let advertised = &client.server_description["capabilities"]["extensions"];
        assert_eq!(advertised, &json!({ JOBS: { "maxJobs": 8 } }));

        // `uri` and `name` are strings in the built-in methods.
        let params = json!({ "jobId": 7, "uri": 1, "name": [], "_meta": { "progressToken": 1 } });
        let result = client.request_result("jobs/get", params).await;
        assert_eq!(result["jobId"], 7);
        assert_eq!(result["client"], json!({ "version": 2 }));
        assert_eq!(result["resultType"], "complete");
        assert_eq!(
            client.server_messages.remove(0)["method"],
            "notifications/progress"
        );

        for (method, expected_code) in [
            ("jobs/get", -32602),
            ("jobs/unknown", -32601),
            ("jobs/roots", -32603),
            ("jobs/array", -32603),
        ] {
            let reply = client.send_request(method, json!({})).await;
            assert_eq!(get_error_code(&reply), expected_code, "{method}");
        }
        assert!(client.server_messages.is_empty());
    }
}

#[tokio::test]
async fn tool_returns_extension_result_type() {
    let (server, capabilities) = (build_jobs_server(), build_jobs_capability());
    let mut client = TestClient::connect(&server, (STATELESS, Transport::Http), capabilities).await;
    for tool in ["optional", "required"] {
        let mut result = client.call_tool(tool, json!({})).await["result"].take();
        let meta = result.as_object_mut().unwrap().remove("_meta").unwrap();
        assert_eq!(result, json!({ "jobId": 7, "resultType": "job" }));
        assert!(meta[meta_key::SERVER_INFO].is_object());
    }
}

#[tokio::test]
async fn rejects_undeclared_extension_with_missing_capability_error() {
    let running = build_jobs_server().start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let get_job = http.build_request("jobs/get", json!({ "jobId": 7 }));
    for request in [get_job, http.build_tool_call("required", json!({}))] {
        assert_eq!(
            read_error(http.post_message(&request).await).await,
            (400, -32021)
        );
        let reply = read_json(http.post_message(&request).await).await;
        let required = &reply["error"]["data"]["requiredCapabilities"];
        assert_eq!(required, &json!({ "extensions": { JOBS: {} } }));
    }
    let response = http
        .post_message(&http.build_tool_call("optional", json!({})))
        .await;
    assert_eq!(get_text(&read_json(response).await), "inline");
}

#[tokio::test]
async fn handshake_revisions_have_no_extensions() {
    for configuration in list_configurations().filter(|(revision, _)| revision.has_handshake()) {
        let (server, capabilities) = (build_jobs_server(), build_jobs_capability());
        let mut client = TestClient::connect(&server, configuration, capabilities).await;
        let advertised = &client.server_description["capabilities"];
        assert_eq!(advertised.get("extensions"), None);
        let reply = client.send_request("jobs/get", json!({ "jobId": 7 })).await;
        assert_eq!(get_error_code(&reply), -32601);
        let reply = client.call_tool("optional", json!({})).await;
        assert_eq!(get_text(&reply), "inline");
        let reply = client.call_tool("required", json!({})).await;
        assert_eq!(get_error_code(&reply), -32600);
    }
}

#[test]
fn panics_on_built_in_method_name() {
    for method in [
        "initialize",
        "ping",
        "tools/call",
        "logging/setLevel",
        "server/discover",
    ] {
        let result = std::panic::catch_unwind(|| {
            let handler = async |NoArguments {}, _| Ok(json!({}));
            Extension::new(JOBS, Default::default()).method(method, handler)
        });
        assert!(result.is_err(), "{method}");
    }
}

#[tokio::test]
async fn client_extension_resolves_server_extension_result() {
    #[derive(serde::Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct GetJob {
        job_id: u64,
    }
    impl mcp_agent_client::ExtensionRequest for GetJob {
        const METHOD: &str = "jobs/get";
        type Response = Value;
    }

    let running = build_jobs_server().start().await.unwrap();
    let extension = mcp_agent_client::Extension::new(JOBS)
        .setting("version", 2)
        .on_result("job", |client, job: GetJob, options| async move {
            let job = client.send_request(&job, &options).await?;
            let text = format!("{} {}", job["jobId"], job["client"]);
            Ok(json!({ "content": [{ "type": "text", "text": text }] }))
        });
    let builder = mcp_agent_client::Client::builder(running.url().parse().unwrap());
    let client = builder.extension(extension).connect().await.unwrap();
    let result = client.call_tool("required", json!({})).await.unwrap();
    assert_eq!(result.joined_text(), r#"7 {"version":2}"#);
}
