//! Tests sessionless replicas behind a round-robin load balancer.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::Interop;
use crate::checklist::Checklist;
use crate::mcp::{ArithmeticCall, SESSION_REVISION, STATELESS_REVISION};
use crate::peers::start_nginx;
use crate::process::{CommandExt, Service};
use crate::workspace::Product;

const LINE_COUNT: usize = 3_000;

pub(super) fn test_replicas(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    for revision in [STATELESS_REVISION, SESSION_REVISION] {
        checklist.record_outcome(revision, verify_failover(&interop.product, revision));
    }
    checklist.record_outcome("signed state", verify_shared_signed_state(interop));
    Ok(())
}

fn verify_failover(product: &Product, revision: &str) -> Result<String> {
    let mut cluster = Cluster::start(product)?;
    let (input, answers) = ArithmeticCall::generate_lines(LINE_COUNT);
    let mut solve = product.build_agent_command(&["solve", "-", "--revision", revision]);
    solve.args(["--server", cluster.nginx.url.as_str()]);
    let solver_thread = std::thread::spawn(move || solve.capture_with_input(&input));
    while cluster.read_access_log()?.len() < LINE_COUNT / 10 && !solver_thread.is_finished() {
        std::thread::sleep(Duration::from_millis(2));
    }
    cluster.require_both_replicas_used()?;
    cluster.replicas.pop();
    let served_count = cluster.read_access_log()?.len();
    solver_thread
        .join()
        .expect("solving does not panic")?
        .require_stdout_equals(&answers)?;
    ensure!(
        served_count < LINE_COUNT,
        "the replica was stopped too late"
    );
    Ok(format!(
        "{LINE_COUNT} correct results, with one replica killed after {served_count}"
    ))
}

/// The rounds of a multi round-trip call alternate between the replicas.
fn verify_shared_signed_state(Interop { product, peers }: &Interop) -> Result<String> {
    let cluster = Cluster::start(product)?;
    let mut suite = peers.build_npm_command("conformance")?;
    suite.args([
        "server",
        "--url",
        cluster.nginx.url.as_str(),
        "--scenario",
        "input-required-result-multi-round",
    ]);
    suite
        .args(["--spec-version", STATELESS_REVISION])
        .capture_output()?
        .require_success()?;
    cluster.require_both_replicas_used()?;
    Ok("each replica accepts state signed by the other".into())
}

struct Cluster {
    nginx: Service,
    replicas: Vec<Service>,
    directory: TempDir,
}

impl Cluster {
    fn start(product: &Product) -> Result<Self> {
        let secret = uuid::Uuid::new_v4().to_string();
        let replica = || {
            let mut command =
                product.build_server_command(&["--port", "0", "--sessionless", "--fixtures"]);
            Service::start_and_read_url(command.env("MCP_SERVER_SIGNING_KEY", &secret))
        };
        let replicas = vec![replica()?, replica()?];
        let directory = tempfile::tempdir()?;
        let nginx = start_nginx(&[&replicas[0], &replicas[1]], directory.path(), true)?;
        Ok(Self {
            nginx,
            replicas,
            directory,
        })
    }

    /// Returns the upstream address of each request that nginx has logged.
    fn read_access_log(&self) -> Result<Vec<String>> {
        let log = std::fs::read_to_string(self.directory.path().join("access.log"))?;
        Ok(log.lines().map(String::from).collect())
    }

    fn require_both_replicas_used(&self) -> Result<()> {
        let replicas: HashSet<_> = self.read_access_log()?.into_iter().collect();
        ensure!(replicas.len() > 1, "only {replicas:?} served requests");
        Ok(())
    }
}
