//! A recorded server, and clients that conform unless a test makes them violate a rule.

use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::{self, JsonExt, Layer, Layers, Recorder};
use reqwest::{Method, Response};
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::mcp::meta_key;
use tokio::task::JoinSet;

use crate::server::wire::{self, HttpClient, STATELESS, WITH_SESSIONS};
use crate::support::{wait_until, with_deadline};

/// With this query, every tool is listed with an invalid `x-mcp-header`.
pub(super) const INVALID_HEADER_NAMES: &str = "run=invalid-names";

/// Runs `run_clients`, deletes its sessions, and returns the ids of the violated rules.
pub(super) async fn collect_violations(
    run_clients: impl AsyncFnOnce(&mut Harness),
) -> Vec<&'static str> {
    let recorder = Recorder::default();
    let invalid_names = Layer::from_name("invalid-names")
        .methods([layers::Method::TOOLS_LIST])
        .when(|call| call.query() == INVALID_HEADER_NAMES)
        .on_result(|_, result| {
            let property = json!({"type": "string", "x-mcp-header": "a b"});
            result.set("/tools/*/inputSchema/properties/number1", property);
        });
    let layers = Layers::default()
        .with(invalid_names)
        .per_url()
        .record(recorder.clone());
    let running = Server::builder()
        .fixtures()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap();
    let mut harness = Harness {
        url: running.url().to_owned(),
        sessions: Vec::new(),
        recorder: recorder.clone(),
    };
    with_deadline("the clients to finish", run_clients(&mut harness)).await;
    for http in harness
        .sessions
        .iter()
        .filter(|http| http.session.is_some())
    {
        http.build_base_request(Method::DELETE)
            .send()
            .await
            .unwrap();
    }
    recorder.conclude();
    Vec::from_iter(
        recorder
            .findings()
            .into_iter()
            .map(|violation| violation.rule.id),
    )
}

pub(super) struct Harness {
    url: String,
    /// Deleted when the test ends.
    pub sessions: Vec<HttpClient>,
    recorder: Recorder,
}

pub(super) struct TestClient(pub HttpClient);

impl Harness {
    pub(super) fn create_client(&self, query: &str, revision: Revision) -> TestClient {
        TestClient(HttpClient::new(&format!("{}?{query}", self.url), revision))
    }

    pub(super) fn create_stateless_client(&self, query: &str) -> TestClient {
        self.create_client(query, STATELESS)
    }

    /// Returns when the server has received `request`. Dropping the returned set aborts the request.
    pub(super) async fn start_pending_request(
        &self,
        client: &TestClient,
        request: Value,
    ) -> JoinSet<reqwest::Result<Response>> {
        let record_count = self.recorder.records().len();
        let mut pending = JoinSet::new();
        pending.spawn(client.0.build_post(&request).send());
        let is_recorded = || self.recorder.records().len() > record_count;
        wait_until("the request to be recorded", is_recorded).await;
        pending
    }

    pub(super) async fn open_uninitialized_session(&mut self, query: &str) -> TestClient {
        let http = HttpClient::connect(&format!("{}?{query}", self.url), WITH_SESSIONS).await;
        self.sessions.push(http.clone());
        TestClient(http)
    }

    pub(super) async fn open_session(&mut self, query: &str) -> TestClient {
        let client = self.open_uninitialized_session(query).await;
        client
            .send_message(wire::build_notification(
                "notifications/initialized",
                json!({}),
            ))
            .await;
        client
    }
}

impl TestClient {
    pub(super) fn create_request(&self, id: i64, method: &str, mut params: Value) -> Value {
        params["_meta"][meta_key::CLIENT_INFO] = json!({"name": "test", "version": "1"});
        wire::build_request(self.0.revision, id, method, params)
    }

    pub(super) fn create_sum(&self) -> Value {
        self.create_request(1, "tools/call", self.0.build_add_call()["params"].take())
    }

    pub(super) async fn send_message(&self, message: Value) {
        self.0.post_message(&message).await.bytes().await.unwrap();
    }

    pub(super) async fn send_request(&self, id: i64, method: &str, params: Value) {
        self.send_message(self.create_request(id, method, params))
            .await;
    }

    pub(super) async fn send_sum_with_header(&self, header: &'static str, value: Option<&str>) {
        self.0
            .post_with_header(&self.create_sum(), header, value)
            .await;
    }

    pub(super) async fn send_sum_without_meta(&self, key: &str) {
        let mut sum = self.create_sum();
        sum.remove(&format!("/params/_meta/{}", key.replace('/', "~1")));
        self.send_message(sum).await;
    }
}
