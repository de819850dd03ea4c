//! Sending and redacting credentials.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};
use std::{error::Error as _, iter::successors};

use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderName, HeaderValue};
use mcp_agent_client::{
    client::{Client, Error, ErrorKind},
    transport::{Authorizer, Challenge},
};
use serde_json::json;

use super::{
    LineCollector, assert_fails, call_tool,
    scripted::{ScriptedServer, build_aborted_response, build_response, with_header},
};

const KEY: HeaderName = HeaderName::from_static("x-tenant");

/// Issues a new token after each challenge.
#[derive(Default)]
struct CountingAuthorizer(AtomicU32);

impl Authorizer for CountingAuthorizer {
    fn authorization(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Error>> {
        async {
            Ok(format!("Bearer hunter2-{}", self.0.load(Ordering::Relaxed))
                .parse()
                .ok())
        }
        .boxed()
    }

    fn challenged<'a>(&'a self, _: Challenge<'a>) -> BoxFuture<'a, Result<bool, Error>> {
        self.0.fetch_add(1, Ordering::Relaxed);
        async { Ok(true) }.boxed()
    }
}

#[tokio::test]
async fn retries_challenge_at_most_three_times() {
    let server = ScriptedServer::start(|request| {
        (request.get_header("authorization") != "Bearer hunter2-2").then(|| build_response(401, ""))
    })
    .await;
    server
        .create_builder()
        .authorizer(Arc::new(CountingAuthorizer::default()))
        .connect()
        .await
        .unwrap();

    let server = ScriptedServer::start(|_| Some(build_response(401, ""))).await;
    let outcome = server
        .create_builder()
        .authorizer(Arc::new(CountingAuthorizer::default()))
        .connect()
        .await;
    assert_fails(outcome, ErrorKind::Unauthorized, &["401", "sign in"]);
    assert_eq!(server.join_methods(), ["server/discover"; 4].join(" "));
}

#[tokio::test]
async fn deletes_session_with_last_token() {
    let server = ScriptedServer::with_handler("DELETE", |_| build_response(401, "")).await;
    let authorizer = Arc::new(CountingAuthorizer::default());
    let client = server
        .create_builder()
        .authorizer(authorizer.clone())
        .connect()
        .await
        .unwrap();
    authorizer.0.store(7, Ordering::Relaxed);
    client.close().await;
    let [deleted] = &server.get_requests("DELETE")[..] else {
        panic!("{}", server.join_methods())
    };
    assert_eq!(deleted.get_header("authorization"), "Bearer hunter2-0");
}

#[tokio::test]
async fn does_not_follow_cross_origin_redirect() {
    let other = ScriptedServer::start(|_| None).await;
    let location = other.url.clone();
    let server = ScriptedServer::start(move |_| {
        Some(with_header("location", &location, build_response(307, "")))
    })
    .await;
    let outcome = server
        .create_builder()
        .header(KEY, HeaderValue::from_static("hunter2"))
        .connect()
        .await;
    assert_fails(outcome, ErrorKind::Protocol, &["redirects to", &other.url]);
    assert_eq!(other.join_methods(), "");
}

#[tokio::test]
async fn redacts_echoed_secrets_in_trace_and_errors() {
    let server = ScriptedServer::with_handler("tools/call", |request| {
        let echo = format!(
            "{} {} {}",
            request.get_header("x-tenant"),
            request.get_header("authorization"),
            request.uri
        );
        request.respond_with_error(200, json!({"code": 1, "message": echo, "data": echo}))
    })
    .await;
    let trace = LineCollector::default();
    let sink = trace.create_sink();
    let client = Client::builder(format!("{}?sig=hunter2%2Burl", server.url).parse().unwrap())
        .header(KEY, HeaderValue::from_static("hunter2-key"))
        .authorizer(Arc::new(CountingAuthorizer::default()))
        .trace(Arc::new(move |_, line| sink(line)));
    let client = client.connect().await.unwrap();
    let error = call_tool(&client, "pay", json!({"password": "hunter2", "sum": 7}))
        .await
        .unwrap_err();

    assert!(
        error
            .message()
            .starts_with("*** Bearer *** /mcp?sig=*** (code 1)"),
        "{error}"
    );
    let output = format!("{}\n{error:?}\n{client:?}", trace.join_lines());
    assert!(
        output.contains(r#"{"password":"***","sum":7}"#) && output.contains("x-tenant: ***"),
        "{output}"
    );
    assert!(
        !output.contains("hunter2") && !output.contains("session-1"),
        "{output}"
    );
}

#[tokio::test]
async fn exposes_error_source_without_url_query() {
    let server = ScriptedServer::with_handler("tools/call", |_| build_aborted_response()).await;
    let target = format!("{}?sig=hunter2", server.url).parse().unwrap();
    let client = Client::connect(target).await.unwrap();
    let error = call_tool(&client, "pay", json!({})).await.unwrap_err();
    let sources = Vec::from_iter(successors(error.source(), |source| (*source).source()));
    assert!(sources[0].is::<reqwest::Error>(), "{error:?}");
    for source in sources {
        let text = format!("{source} {source:?}");
        assert!(
            !text.contains("sig=") && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn sends_url_credentials_as_basic_authentication() {
    let server = ScriptedServer::start(|_| None).await;
    Client::connect(server.url.replace("//", "//me:pw@").parse().unwrap())
        .await
        .unwrap();
    assert_eq!(
        server.get_requests("initialize")[0].get_header("authorization"),
        "Basic bWU6cHc="
    );
}

#[tokio::test]
async fn returns_cookie_only_to_its_origin_and_redacts_it() {
    let cookie = "replica-7c1e90ab";
    let server = ScriptedServer::start(move |request| match &*request.method {
        "initialize" => {
            let value = format!("route={cookie}; Path=/; HttpOnly");
            Some(with_header(
                "set-cookie",
                &value,
                request.respond_by_default(),
            ))
        }
        "tools/call" => Some(build_response(403, &format!("{cookie} is draining"))),
        _ => None,
    })
    .await;
    let lines = LineCollector::default();
    let sink = lines.create_sink();
    let builder = server
        .create_builder()
        .trace(Arc::new(move |_, line| sink(line)));
    let client = builder.connect().await.unwrap();
    let error = call_tool(&client, "add", json!({})).await.unwrap_err();
    let sent = &server.get_requests("tools/call")[0];
    assert_eq!(sent.get_header("cookie"), format!("route={cookie}"));
    assert!(error.message().contains("*** is draining"), "{error}");
    assert!(!lines.join_lines().contains(cookie));

    // Browsers share cookies between the ports of a host.
    let other = ScriptedServer::start(|_| None).await;
    other.connect_client().await;
    assert_eq!(other.get_requests("initialize")[0].get_header("cookie"), "");
}
