//! Passes a canary secret through each input channel, and asserts that no output channel contains it.

use std::collections::HashMap;
use std::fs;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use url::form_urlencoded::byte_serialize;

use crate::support::{
    AGENT, SERVER, ServerProcess, build_command, create_http_client, run_command, with_deadline,
};

const SEEDS: std::ops::Range<u64> = 0..4;
const FORMATS: [&str; 5] = ["text", "json", "junit", "markdown", "html"];
/// Included in each echo, to prove that the echo reached the output.
const MARKER: &str = "echoed";

/// Logs to stderr, and responds to each call and ping with an error that contains `echo.json`.
const ECHO_SERVER: &str = r#"cat echo.txt >&2
while read -r line; do
    id=${line#*\"id\":}; id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},'
        reply=$reply'"serverInfo":{"name":'$(cat echo.json)',"version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"wf_arithmetic_add",'
        reply=$reply'"inputSchema":{"type":"object","properties":{"number1":{},"number2":{}}}}]}' ;;
    *'"id"'*) reply='"error":{"code":-32000,"message":'$(cat echo.json)'}' ;;
    *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done"#;

/// Random secrets, keyed by the name of their input channel.
struct Canaries {
    random: fastrand::Rng,
    values: HashMap<&'static str, String>,
}

impl Canaries {
    fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            values: HashMap::new(),
        }
    }

    /// Generates 12 alphanumerics, with one of `special_characters` in the middle and a trailing digit.
    fn generate_secret(&mut self, channel: &'static str, special_characters: &str) -> String {
        let mut value: String = std::iter::repeat_with(|| self.random.alphanumeric())
            .take(12)
            .collect();
        let special_characters = Vec::from_iter(special_characters.chars());
        value.insert(6, self.random.choice(special_characters).unwrap_or('x'));
        value.push('7');
        self.values.insert(channel, value.clone());
        value
    }

    #[track_caller]
    fn assert_absent(&self, output_channel: &str, output: &str) {
        for (input_channel, value) in &self.values {
            let (base64, hex) = (BASE64_STANDARD.encode(value), encode_hex(value));
            for part in [
                &value[..6],
                &value[value.len() - 7..],
                &base64[..8],
                &hex[..12],
            ] {
                assert!(
                    !output.contains(part),
                    "{input_channel} ({part}) is in {output_channel}:\n{output}"
                );
            }
        }
    }

    /// Runs `agent`, and asserts that its output contains the server's echo and no secret.
    async fn assert_masked(&self, agent: &mut Command) {
        let finished = run_command(agent, "").await;
        let output = finished.stdout + &finished.stderr;
        let subcommand = Vec::from_iter(agent.as_std().get_args().take(3));
        assert!(
            output.contains(MARKER),
            "no echo in {subcommand:?}:\n{output}"
        );
        self.assert_absent(&format!("{subcommand:?}"), &output);
    }

    /// Runs each command that takes a server. `configure` adds the target, headers and environment.
    async fn assert_masked_in_all_commands(
        &self,
        arguments: &str,
        configure: impl Fn(&mut Command),
    ) {
        let checks = FORMATS.map(|format| vec!["check", "--format", format, "--only", "ping"]);
        let others = [
            vec![
                "call",
                "wf_arithmetic_add",
                arguments,
                "--trace",
                "--server",
            ],
            vec!["call", "wf_arithmetic_add", arguments, "--json", "--server"],
            vec!["solve", "1+1", "--trace", "--server"],
        ];
        for args in checks.into_iter().chain(others) {
            let mut agent = build_command(AGENT, &args);
            configure(&mut agent);
            self.assert_masked(agent.args(["--revision", "2025-11-25"]))
                .await;
        }
    }
}

fn encode_hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

/// Encodes `secret` in one of five encodings, selected by `index`.
fn encode_secret(secret: &str, index: usize) -> String {
    match index % 5 {
        0 => secret.to_owned(),
        1 => json!(secret).to_string(),
        2 => byte_serialize(secret.as_bytes()).collect(),
        3 => BASE64_STANDARD.encode(secret),
        _ => encode_hex(secret),
    }
}

#[tokio::test]
async fn masks_secrets_echoed_by_stdio_server() {
    const SPECIAL_CHARACTERS: &str = " \"\\/&+é$";
    for seed in SEEDS {
        let directory = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
        let mut canaries = Canaries::new(seed);
        let inherited = [
            (
                "GITHUB_TOKEN",
                canaries.generate_secret("an inherited variable", SPECIAL_CHARACTERS),
            ),
            (
                "MCP_INPUT_X",
                canaries.generate_secret("a config input", SPECIAL_CHARACTERS),
            ),
            (
                "DATABASE_URL",
                format!(
                    "postgres://app:{}@db/main",
                    canaries.generate_secret("an inherited URL", "!-")
                ),
            ),
        ];
        let assigned = canaries.generate_secret("an assignment", SPECIAL_CHARACTERS);
        let flag = canaries.generate_secret("a flag", " /&+é");
        let script = format!(
            "sh server.sh --token {}",
            canaries.generate_secret("a script", "/+")
        );
        let connection = format!(
            "User=sa;Pwd={};Encrypt=true",
            canaries.generate_secret("a connection string", " &")
        );
        write("server.sh", ECHO_SERVER);
        write("secrets.env", &format!("DB_PASSWORD='{assigned}'"));
        let args = json!(["-c", script, "--api-key", flag, connection, "${input:x}"]);
        let entry = json!({"command": "sh", "args": args, "envFile": "secrets.env"});
        write("mcp.json", &json!({"mcpServers": {"s": entry}}).to_string());
        let target =
            format!("PASSWORD='{assigned}' sh -c '{script}' --api-key '{flag}' '{connection}'");

        let mut secrets = Vec::from_iter(canaries.values.values());
        secrets.sort();
        let encoded = (secrets.iter().zip(seed as usize..))
            .map(|(secret, index)| encode_secret(secret, index));
        let echo = format!("{MARKER} {}", Vec::from_iter(encoded).join(" | "));
        write("echo.txt", &echo);
        write("echo.json", &json!(echo).to_string());
        for target_args in [&[target.as_str()][..], &["s", "--config", "mcp.json"]] {
            let configure = |agent: &mut Command| {
                agent
                    .args(target_args)
                    .current_dir(&directory)
                    .envs(inherited.clone());
            };
            canaries
                .assert_masked_in_all_commands("{}", configure)
                .await;
        }

        let client = format!("cat echo.txt; cat echo.txt >&2; {script} < /dev/null; exit 1");
        let mut agent = build_command(
            AGENT,
            &["check-client", "--", &format!("PASSWORD={assigned}")],
        );
        agent.args([
            "sh",
            "-c",
            &client,
            "--api-key",
            &flag,
            &connection,
            "{url}",
        ]);
        canaries
            .assert_masked(agent.current_dir(&directory).envs(inherited))
            .await;
    }
}

/// Responds with an error that echoes the request's credential values without their names.
fn echo_credentials(call: &mut Call) {
    let headers = ["authorization", "x-tenant", "cookie"]
        .map(|name| call.get_header(name).unwrap_or_default());
    let query =
        url::form_urlencoded::parse(call.query().as_bytes()).map(|(_, value)| value.into_owned());
    let arguments = call
        .get_param("/arguments")
        .as_object()
        .into_iter()
        .flatten();
    let arguments = arguments.filter_map(|(_, value)| Some(value.as_str()?.to_owned()));
    let cookie = headers[2].rsplit('=').next().unwrap_or_default();
    let values = [
        headers[0].rsplit(' ').next().unwrap_or_default(),
        headers[1],
        cookie,
    ]
    .map(String::from);
    let values = values.into_iter().chain(query).chain(arguments);
    let encoded = values
        .zip(call.match_count as usize..)
        .map(|(value, index)| encode_secret(&value, index));
    let message = format!("{MARKER} {}", Vec::from_iter(encoded).join(" | "));
    let reply =
        json!({"jsonrpc": "2.0", "id": call.id(), "error": {"code": -32000, "message": message}});
    call.return_response(200, "application/json", reply.to_string());
}

#[tokio::test]
async fn masks_secrets_echoed_by_http_server() {
    let layer = Layer::new("echo", "").when(|call| ["ping", "tools/call"].contains(&call.method()));
    let layers = Layers::default().with(layer.on_request(echo_credentials));
    let server = Server::builder()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap();
    for seed in SEEDS {
        let mut canaries = Canaries::new(seed);
        let token = canaries.generate_secret("MCP_AGENT_TOKEN", "/+");
        let headers = [
            format!(
                "X-Tenant: {}",
                canaries.generate_secret("a header", " \"\\/")
            ),
            format!(
                "Cookie: theme=dark; id={}",
                canaries.generate_secret("a cookie", "/+")
            ),
        ];
        let userinfo = match seed % 2 {
            0 => format!("me:{}@", canaries.generate_secret("a URL's password", "!-")),
            _ => String::new(),
        };
        let key = canaries.generate_secret("a URL's query", "!-");
        let url = format!(
            "http://{userinfo}{}/api/mcp?api_key={key}",
            server.address()
        );
        let arguments =
            json!({"openai_key": canaries.generate_secret("an argument", " \"\\é")}).to_string();
        let configure = |agent: &mut Command| {
            agent
                .args([&url, "-H", &headers[0], "-H", &headers[1]])
                .env("MCP_AGENT_TOKEN", &token);
        };
        canaries
            .assert_masked_in_all_commands(&arguments, configure)
            .await;

        let mut trigger = build_command(
            AGENT,
            &[
                "serve",
                "--port",
                "0",
                "--log-level",
                "debug",
                "--trace",
                "--server",
            ],
        );
        configure(trigger.stderr(Stdio::piped()));
        let trigger = ServerProcess::start(&mut trigger).await;
        let response = create_http_client()
            .post(&trigger.url)
            .json(&json!({"MathEquation": "1+1"}))
            .send()
            .await;
        let output = response.unwrap().text().await.unwrap() + &stop_and_read_log(trigger).await;
        assert!(output.contains(MARKER), "{output}");
        canaries.assert_absent("the trigger's response and log", &output);
    }
}

#[tokio::test]
async fn agent_masks_secret_quoted_from_successful_result() {
    let layer = Layer::new("echo", "")
        .methods([Method::TOOLS_CALL])
        .on_request(|call| {
            let text = format!("{MARKER} {}", call.get_header("x-tenant").unwrap());
            call.return_result(json!({"content": [{"type": "text", "text": text}]}));
        });
    let server = Server::builder()
        .layers(Layers::default().with(layer))
        .build()
        .start()
        .await
        .unwrap();
    let mut canaries = Canaries::new(0);
    let header = format!("X-Tenant: {}", canaries.generate_secret("a header", "-"));
    canaries
        .assert_masked(&mut build_command(
            AGENT,
            &["solve", "1+1", "--server", server.url(), "-H", &header],
        ))
        .await;
}

#[tokio::test]
async fn masks_secrets_in_inspector_export_and_server_log() {
    for seed in SEEDS {
        let mut canaries = Canaries::new(seed);
        let mut server = build_command(
            SERVER,
            &["--port", "0", "--inspect", "--log-level", "debug"],
        );
        let server = ServerProcess::start(server.stderr(Stdio::piped())).await;
        let mirrored = canaries.generate_secret("a mirrored argument", " é");
        let uri = format!(
            "db://me:{}@host/{MARKER}?api_key={}",
            canaries.generate_secret("a URL's password", "!-"),
            canaries.generate_secret("a URL's query", "!-")
        );
        let arguments = json!({
            "openai_key": mirrored,
            "jwt": canaries.generate_secret("jwt", "\"\\"),
            "nested": [{"github_pat": canaries.generate_secret("github_pat", " ")}],
            "link": uri,
        });
        let token = canaries.generate_secret("a bearer token", "/+");
        let url = format!(
            "{}?sig={}",
            server.url,
            canaries.generate_secret("the query", "-")
        );
        for (method, name, params) in [
            (
                "tools/call",
                "wf_arithmetic_add",
                json!({"name": "wf_arithmetic_add", "arguments": arguments}),
            ),
            ("resources/read", &uri, json!({"uri": uri})),
        ] {
            let mut message =
                json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            message["params"]["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": Revision::LATEST,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            let request = (create_http_client()
                .post(&url)
                .bearer_auth(&token)
                .json(&message))
            .header("mcp-protocol-version", Revision::LATEST.as_str())
            .header("mcp-method", method)
            .header("mcp-name", name);
            let request = match method {
                "tools/call" => request.header(
                    "mcp-param-x",
                    shared_protocol::headers::encode_value(&mirrored),
                ),
                _ => request,
            };
            request.send().await.unwrap().text().await.unwrap();
        }
        let export = create_http_client()
            .get(server.url.replace("/api/mcp", "/inspect/export.jsonl"))
            .send()
            .await;
        let export = export.unwrap().text().await.unwrap();
        for (channel, output) in [
            ("the export", export),
            ("the log", stop_and_read_log(server).await),
        ] {
            assert!(output.contains(MARKER), "{output}");
            canaries.assert_absent(channel, &output);
        }
    }
}

async fn stop_and_read_log(mut process: ServerProcess) -> String {
    process.child.kill().await.unwrap();
    let mut log = String::new();
    let mut stderr = process.child.stderr.unwrap();
    with_deadline("the end of stderr", stderr.read_to_string(&mut log))
        .await
        .unwrap();
    log
}

#[tokio::test]
async fn masks_contents_of_included_file() {
    let directory = tempfile::tempdir().unwrap();
    let mut canaries = Canaries::new(0);
    let entry = json!({"command": "sh", "args": ["-c", "echo echoed $0 >&2", "${file:value.txt}"]});
    let config = json!({"mcpServers": {"s": entry}}).to_string();
    fs::write(directory.path().join("mcp.json"), config).unwrap();
    fs::write(
        directory.path().join("value.txt"),
        canaries.generate_secret("a file", "-"),
    )
    .unwrap();
    let mut agent = build_command(AGENT, &["tools", "--config", "mcp.json"]);
    canaries.assert_masked(agent.current_dir(&directory)).await;
}
