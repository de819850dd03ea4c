//! Hooks behave the same on every transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::prelude::*;
use mcp_arithmetic_server::layers::{Layers, Recorder};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

use super::{build_server, start_and_connect};
use crate::server::test_client::{TestClient, list_configurations, serve_over_pipes};
use crate::server::wire::{self, STATELESS};
use crate::support::with_deadline;

fn create_call_layer() -> Layer {
    Layer::from_name("test").methods([Method::TOOLS_CALL])
}

fn create_sum_params() -> Value {
    json!({"name": "wf_arithmetic_add", "arguments": {"number1": 25, "number2": 10}})
}

async fn run_on_every_transport(layer: Layer, check: impl AsyncFn(TestClient)) {
    for (revision, transport) in list_configurations() {
        let server = Server::builder()
            .fixtures()
            .layers(Layers::default().with(layer.clone()))
            .build();
        check(TestClient::connect(&server, (revision, transport), json!({})).await).await;
    }
}

#[tokio::test]
async fn edited_request_is_forwarded_with_matching_headers() {
    let layer = create_call_layer().on_request(|call| {
        call.edit_request()
            .set("/params/name", "wf_arithmetic_subtract")
    });
    run_on_every_transport(layer, async |mut client| {
        assert_eq!(
            wire::get_text(&client.send_request("tools/call", create_sum_params()).await),
            "15"
        );
    })
    .await;
}

#[tokio::test]
async fn response_from_request_hook_passes_through_output_hooks() {
    let layer = create_call_layer()
        .on_request(|call| call.return_error(7, "no"))
        .on_error(|call, error| {
            error.set("/data", json!([call.revision, call.get_param("/name")]))
        });
    run_on_every_transport(layer, async |mut client| {
        let error =
            json!({"code": 7, "message": "no", "data": [client.revision, "wf_arithmetic_add"]});
        assert_eq!(
            client.send_request("tools/call", create_sum_params()).await["error"],
            error
        );
    })
    .await;
}

#[tokio::test]
async fn hooks_add_messages_around_response_and_keep_state() {
    let layer = create_call_layer()
        .on_request(|call| call.exchange_state = json!("stored"))
        .on_result(|call, _| {
            let previous = std::mem::replace(&mut call.state, json!(call.match_count));
            call.send_notification(
                "before",
                json!({"previous": previous, "exchange": call.exchange_state}),
            );
            call.append_message(json!({"jsonrpc": "2.0", "method": "after"}));
        });
    run_on_every_transport(layer, async |mut client| {
        for previous in [json!(null), json!(1)] {
            let id = client
                .start_request("tools/call", create_sum_params())
                .await;
            assert_eq!(
                client.receive_message().await["params"],
                json!({"previous": previous, "exchange": "stored"})
            );
            assert_eq!(client.receive_message().await["id"], id);
            assert_eq!(client.receive_message().await["method"], "after");
        }
    })
    .await;
}

#[tokio::test]
async fn hooks_and_conditions_capture_state() {
    let call_count = Arc::new(AtomicUsize::new(0));
    let (counter, tool) = (call_count.clone(), String::from("wf_arithmetic_add"));
    let layer = create_call_layer()
        .when(move |call| call.name() == tool)
        .on_result(move |_, result| {
            let count = counter.fetch_add(1, Ordering::Relaxed) + 1;
            result.set("/content/0/text", format!("call {count}"));
        });
    run_on_every_transport(layer, async |mut client| {
        let expected = format!("call {}", call_count.load(Ordering::Relaxed) + 1);
        let reply = client.send_request("tools/call", create_sum_params()).await;
        assert_eq!(wire::get_text(&reply), expected);
    })
    .await;
    assert!(call_count.load(Ordering::Relaxed) > 1);
}

#[tokio::test]
async fn notification_is_correlated_with_its_request() {
    let layer = create_call_layer().on_params(Method::PROGRESS, |call, params| {
        params.set("/message", call.get_param("/name").clone());
        if params["progress"] == 0.0 {
            call.drop_message();
        }
    });
    run_on_every_transport(layer, async |mut client| {
        let params = json!({"name": "test_tool_with_progress", "_meta": {"progressToken": "t"}});
        client.request_result("tools/call", params).await;
        let notifications = client.server_messages.iter().map(|message| {
            (
                message.get_or_null("/params/progress").as_f64(),
                message.get_or_null("/params/message").as_str(),
            )
        });
        let tool = Some("test_tool_with_progress");
        assert_eq!(
            Vec::from_iter(notifications),
            [(Some(50.0), tool), (Some(100.0), tool)]
        );
    })
    .await;
}

#[tokio::test]
async fn unedited_numbers_are_not_rounded() {
    let layer = create_call_layer()
        .on_request(|call| call.edit_request().set("/params/arguments/number2", 1))
        .on_result(|_, result| result.set("/structuredContent/extra", true));
    let (_running, http) = start_and_connect(Layers::default().with(layer), STATELESS).await;
    let body = http
        .build_add_call()
        .to_string()
        .replace(":25,", ":1267650600228229401496703205376,");
    let reply = http
        .build_post(&http.build_add_call())
        .body(body)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        reply.contains(r#""result":1267650600228229401496703205377,"#),
        "{reply}"
    );
    assert!(reply.contains("extra"), "{reply}");
}

#[tokio::test]
async fn head_hook_reads_the_backend_error_code() {
    let layer = create_call_layer().on_head(|_, head| {
        if head.get_error_code() == Some(-32602) {
            head.status = 418;
            head.set_header("x-changed", "yes");
        }
    });
    let (_running, http) = start_and_connect(Layers::default().with(layer), STATELESS).await;
    let response = http
        .post_message(&http.build_tool_call("absent", json!({})))
        .await;
    assert_eq!(
        wire::get_header(&response, "x-changed").as_deref(),
        Some("yes")
    );
    assert_eq!(wire::read_error(response).await, (418, -32602));
    http.assert_add_succeeds().await;
}

#[tokio::test]
async fn stdio_writes_banner_and_edited_frames_until_input_ends() {
    let layer = Layer::from_name("test")
        .banner("hello\n")
        .on_frame(|_, line| line.replace("\n", "!\n"));
    let (mut input, mut output) =
        serve_over_pipes(&build_server(Layers::default().with(layer)), 64);
    input
        .write_all(b"\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}")
        .await
        .unwrap();
    drop(input);
    let mut text = String::new();
    with_deadline("the end of the output", output.read_to_string(&mut text))
        .await
        .unwrap();
    assert_eq!(
        text,
        "hello\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}!\n"
    );
}

#[tokio::test]
async fn message_size_limit_applies_with_layers() {
    let layers = Layers::default().record(Recorder::default());
    let oversized = "x".repeat(mcp_arithmetic_server::MAX_MESSAGE_BYTES + 100);
    let (_running, http) = start_and_connect(layers.clone(), STATELESS).await;
    let response = http
        .build_post(&http.build_add_call())
        .body(oversized.clone())
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 413);

    let (mut input, output) = serve_over_pipes(&build_server(layers), 1 << 16);
    input
        .write_all(format!("{oversized}\n{}\n", http.build_add_call()).as_bytes())
        .await
        .unwrap();
    let mut lines = output.lines();
    assert!(
        with_deadline("a line", lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .contains("4 MiB")
    );
    assert!(
        with_deadline("a line", lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .contains(r#""text":"35""#)
    );
}
