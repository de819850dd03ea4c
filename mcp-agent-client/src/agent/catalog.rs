//! Caches one connection per server and one tool catalog for all tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::planner::Planner;
use super::{AgentError, Toolbox};
use crate::client::{Client, ClientBuilder};

pub(super) struct CatalogCache {
    clients: Arc<[LazyClient]>,
    /// Tasks that arrive during a discovery share its result, even if that is an error.
    latest_discovery: Mutex<Option<Discovery>>,
}

pub(super) struct Catalog {
    pub toolbox: Arc<Toolbox>,
    pub planner: Planner,
    is_invalidated: AtomicBool,
}

type Discovery = Shared<BoxFuture<'static, Result<Arc<Catalog>, AgentError>>>;

struct LazyClient {
    builder: ClientBuilder,
    client: OnceCell<Client>,
}

impl CatalogCache {
    pub(super) fn new(servers: impl IntoIterator<Item = ClientBuilder>) -> Self {
        let clients = servers.into_iter().map(|builder| LazyClient {
            builder,
            client: OnceCell::new(),
        });
        Self {
            clients: clients.collect(),
            latest_discovery: Mutex::default(),
        }
    }

    pub(super) async fn get_or_discover(&self) -> Result<Arc<Catalog>, AgentError> {
        let discovery = {
            let mut latest = self.latest_discovery.lock();
            match latest.as_ref().map(|latest| (latest, latest.peek())) {
                Some((_, Some(Ok(catalog)))) if catalog.is_current() => return Ok(catalog.clone()),
                Some((in_progress, None)) => in_progress.clone(),
                _ => {
                    let discovery = discover_catalog(self.clients.clone()).boxed().shared();
                    latest.insert(discovery).clone()
                }
            }
        };
        discovery.await
    }

    pub(super) async fn close(&self) {
        let connected = self.clients.iter().filter_map(|lazy| lazy.client.get());
        join_all(connected.map(Client::close)).await;
    }
}

impl Catalog {
    /// Makes the next task list the tools again.
    pub(super) fn invalidate(&self) {
        self.is_invalidated.store(true, Ordering::Relaxed);
    }

    fn is_current(&self) -> bool {
        !self.is_invalidated.load(Ordering::Relaxed) && self.toolbox.is_current()
    }
}

impl LazyClient {
    async fn get_or_connect(&self) -> Result<Client, AgentError> {
        let connect = || self.builder.clone().connect();
        Ok(self.client.get_or_try_init(connect).await?.clone())
    }
}

async fn discover_catalog(clients: Arc<[LazyClient]>) -> Result<Arc<Catalog>, AgentError> {
    let clients = try_join_all(clients.iter().map(LazyClient::get_or_connect)).await?;
    let toolbox = Arc::new(Toolbox::discover(clients).await?);
    Ok(Arc::new(Catalog {
        planner: Planner::new(toolbox.clone()),
        toolbox,
        is_invalidated: AtomicBool::new(false),
    }))
}
