//! The example of `docs/test-bench.md`.

use mcp_agent_client::client::Client;
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::{Layers, Recorder};

#[tokio::test]
async fn documented_example_reports_no_findings() -> anyhow::Result<()> {
    let recorder = Recorder::default();
    let layers = Layers::default()
        .quirk("empty-cursor")?
        .fault("http-503=0s@tools/list:2")?
        .record(recorder.clone());
    let server = Server::builder().layers(layers).build().start().await?;

    let client = Client::connect(server.url().parse()?).await?;
    assert_eq!(client.list_tools().await?.len(), 7);
    client.close().await;

    recorder.conclude();
    assert_eq!(recorder.findings(), []);
    Ok(())
}
