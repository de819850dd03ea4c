//! Keeps 64 requests in flight over HTTP, and checks every reply.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;
use url::Url;

use crate::http::Connection;
use crate::mcp::{self, ArithmeticCall, SessionMode};

pub(super) const IN_FLIGHT: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Workload {
    Call,
    List,
    /// Each connection has a session of its own.
    CallInSession,
    /// All connections use one session.
    CallInSharedSession,
    Initialize,
    /// `initialize`, and the notification that follows it.
    OpenSession,
}

#[derive(Clone, Copy)]
pub(super) enum StopCondition {
    Elapsed(Duration),
    Requests(usize),
}

pub(super) struct Load(Vec<Worker>);

impl Load {
    pub(super) async fn connect(url: &Url, workload: Workload) -> Result<Self> {
        let mut workers = Vec::<Worker>::new();
        for index in 0..IN_FLIGHT as u64 {
            let mut connection = Connection::open(url).await?;
            let mode = match workload {
                Workload::CallInSharedSession if let Some(first) = workers.first() => {
                    first.mode.clone()
                }
                Workload::CallInSession | Workload::CallInSharedSession => {
                    SessionMode::open_session(&mut connection).await?
                }
                _ => SessionMode::Stateless,
            };
            let mut random = fastrand::Rng::with_seed(index);
            let calls = (0..256)
                .map(|_| ArithmeticCall::generate_call(&mut random))
                .collect();
            workers.push(Worker {
                connection,
                workload,
                mode,
                calls,
                id: (index + 1) * 1_000_000,
                verified_list: Vec::new(),
            });
        }
        Ok(Self(workers))
    }

    pub(super) fn share_one_session(&mut self) {
        let mode = self.0[0].mode.clone();
        self.0
            .iter_mut()
            .for_each(|worker| worker.mode = mode.clone());
    }

    /// Replaces the calls of all connections. There must be at least one call for each.
    pub(super) fn distribute_calls(&mut self, calls: Vec<ArithmeticCall>) {
        self.0.iter_mut().for_each(|worker| worker.calls.clear());
        for (index, call) in calls.into_iter().enumerate() {
            self.0[index % IN_FLIGHT].calls.push(call);
        }
    }

    /// The latency of each request, in seconds.
    pub(super) async fn send_requests(
        &mut self,
        stop_condition: StopCondition,
    ) -> Result<Vec<f64>> {
        let started = Instant::now();
        // Keep the runtime from parking: waking it on each reply would add to the server's CPU time.
        let busy_loop = tokio::spawn(async {
            loop {
                tokio::task::yield_now().await;
            }
        });
        let mut tasks = JoinSet::new();
        for (index, mut worker) in self.0.drain(..).enumerate() {
            tasks.spawn(async move {
                let mut latencies = Vec::new();
                while match stop_condition {
                    StopCondition::Elapsed(duration) => started.elapsed() < duration,
                    StopCondition::Requests(total) => latencies.len() * IN_FLIGHT + index < total,
                } {
                    let sent_at = Instant::now();
                    worker.send_request().await?;
                    latencies.push(sent_at.elapsed().as_secs_f64());
                }
                anyhow::Ok((worker, latencies))
            });
        }
        let mut all_latencies = Vec::new();
        while let Some(finished) = tasks.join_next().await {
            let (worker, latencies) = finished??;
            self.0.push(worker);
            all_latencies.extend(latencies);
        }
        busy_loop.abort();
        Ok(all_latencies)
    }
}

struct Worker {
    connection: Connection,
    workload: Workload,
    mode: SessionMode,
    calls: Vec<ArithmeticCall>,
    id: u64,
    /// The last verified body. Parsing every reply would make the load generator the bottleneck.
    verified_list: Vec<u8>,
}

impl Worker {
    async fn send_request(&mut self) -> Result<()> {
        match self.workload {
            Workload::Call | Workload::CallInSession | Workload::CallInSharedSession => {
                self.id += 1;
                let call = &self.calls[self.id as usize % self.calls.len()];
                call.send_and_verify(&mut self.connection, &self.mode, self.id)
                    .await
            }
            Workload::List => self.list_tools().await,
            Workload::Initialize => {
                let response = self
                    .connection
                    .post_json(mcp::ACCEPT, &mcp::format_initialize_request())
                    .await?;
                mcp::extract_session_id(&response).map(drop)
            }
            Workload::OpenSession => SessionMode::open_session(&mut self.connection)
                .await
                .map(drop),
        }
    }

    async fn list_tools(&mut self) -> Result<()> {
        let request = self.mode.format_request(self.id, "tools/list", "");
        let response = self
            .connection
            .post_json(&self.mode.format_headers("tools/list", None), &request)
            .await?;
        if self.verified_list.is_empty() || *response.body != self.verified_list {
            let reply = response.parse_json()?;
            let mut tools = reply["result"]["tools"].as_array().into_iter().flatten();
            ensure!(
                reply["id"] == self.id && tools.any(|tool| tool["name"] == "wf_arithmetic_add"),
                "{response}"
            );
            self.verified_list = response.body.into_owned();
        }
        Ok(())
    }
}
