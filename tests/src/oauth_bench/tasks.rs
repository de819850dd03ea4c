//! Access to a task on a server with `--oauth`.

use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::oauth::OAuthServer;
use serde_json::{Value, json};
use shared_protocol::mcp::{TASKS_EXTENSION, meta_key};

use super::flow::{Flow, REDIRECT_URI};
use crate::server::wire::{HttpClient, STATELESS, get_error_code, read_json};

#[tokio::test]
async fn task_is_bound_to_the_client_across_a_refresh() {
    let server = Server::builder().fixtures().oauth(OAuthServer::default());
    let running = server.build().start().await.unwrap();
    let (mut flow, http) = (
        Flow::new(running.url()),
        HttpClient::new(running.url(), STATELESS),
    );
    let send_request = async |tokens: &Value, method, params| {
        let mut request = http.build_request(method, params);
        request["params"]["_meta"][meta_key::CLIENT_CAPABILITIES] =
            json!({"extensions": {TASKS_EXTENSION: {}}});
        let request = http
            .build_post(&request)
            .bearer_auth(tokens["access_token"].as_str().unwrap());
        read_json(request.send().await.unwrap()).await
    };
    let tokens = flow.sign_in(&[]).await;
    let created = send_request(&tokens, "tools/call", json!({"name": "slow_compute"})).await;
    let task = json!({"taskId": created["result"]["taskId"].as_str().unwrap()});
    let (_, refreshed) = flow.refresh_tokens(&tokens, &[]).await;
    let reply = send_request(&refreshed, "tasks/get", task.clone()).await;
    assert_eq!(reply["result"]["taskId"], task["taskId"]);

    let metadata = json!({"redirect_uris": [REDIRECT_URI], "token_endpoint_auth_method": "none"});
    let (_, other_client) = flow.register_client(metadata).await;
    flow.client_id = other_client["client_id"].as_str().unwrap().into();
    let reply = send_request(&flow.sign_in(&[]).await, "tasks/get", task).await;
    assert_eq!(get_error_code(&reply), -32602);
}
