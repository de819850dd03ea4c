//! Tests the escaping of control characters and the handling of binary content.

use std::fs;

use mcp_arithmetic_server::{Resource, Running, Server, Tool};
use serde_json::json;
use shared_protocol::mcp::{self, CallToolResult};

use crate::support::run_agent;

const CONTROLS: &str = "a\u{1b}[2Jb\u{9b}c\u{202e}d\re";
const BYTES: &[u8] = b"\x00\x1b\xff\r\n";

async fn start_server() -> Running {
    let schema = json!({
        "type": "object",
        "properties": {CONTROLS: {"type": "string", "description": CONTROLS}},
    });
    let create_tool = |name, result: fn(&'static str) -> CallToolResult| {
        Tool::raw(mcp::Tool::new(name, CONTROLS, schema.clone()), move |_| {
            Ok(result(CONTROLS))
        })
    };
    let server = Server::builder()
        .tool(create_tool("say", CallToolResult::text))
        .tool(create_tool("fail", CallToolResult::error))
        .resource(Resource::from_contents(
            "test://text",
            CONTROLS,
            "text/plain",
            CONTROLS,
        ))
        .resource(Resource::from_contents(
            "test://a/photo",
            "photo",
            "image/png",
            BYTES.to_vec(),
        ));
    server.build().start().await.unwrap()
}

#[tokio::test]
async fn escapes_control_characters() {
    let server = start_server().await;
    let url = server.url().to_string();
    for words in [
        "tools",
        "tools say",
        "tools --json",
        "call say",
        "call fail",
        "call say x=1",
        "resources",
        "read test://text",
    ] {
        let args: Vec<_> = words.split(' ').chain(["-s", &url]).collect();
        let finished = run_agent(&args).await;
        let output = finished.stdout + &finished.stderr;
        assert!(
            output.contains(r"a\u001b[2Jb\u009bc\u202ed\re"),
            "{words}: {output}"
        );
        assert!(
            !output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
            "{words}"
        );
    }
    let exact = run_agent(&["call", "say", "--json", "-s", &url]).await;
    assert_eq!(exact.parse_json()["content"][0]["text"], CONTROLS);
}

#[tokio::test]
async fn saves_exact_bytes_without_overwriting() {
    let (server, directory) = (start_server().await, tempfile::tempdir().unwrap());
    let (url, path) = (server.url().to_string(), directory.path());
    assert_eq!(
        run_agent(&["read", "test://a/photo", "-s", &url])
            .await
            .expect_success(),
        "[test://a/photo: image/png, 5 bytes; use --save DIR to save it]\n"
    );

    fs::write(path.join("photo.png"), "mine").unwrap();
    for uri in ["test://a/photo", "test://text"] {
        let saved = run_agent(&["read", uri, "-s", &url, "--save", path.to_str().unwrap()]).await;
        assert!(saved.expect_success().contains("saved as"));
    }
    let read_file = |name| fs::read(path.join(name)).unwrap();
    assert_eq!(read_file("photo.png"), b"mine");
    assert_eq!(read_file("photo-2.png"), BYTES);
    assert_eq!(read_file("text.txt"), CONTROLS.as_bytes());

    let not_a_directory = path.join("photo.png");
    let rejected = run_agent(&[
        "call",
        "say",
        "-s",
        &url,
        "--save",
        not_a_directory.to_str().unwrap(),
    ])
    .await;
    rejected.assert_fails(2, "cannot save to");
}
