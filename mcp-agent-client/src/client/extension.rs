//! Protocol extensions: capabilities, methods, notifications and result types outside the core.

use std::{collections::HashMap, sync::Arc};

use futures_util::FutureExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue, value::to_raw_value};
use shared_protocol::{jsonrpc::decode_params, mcp::JsonObject};

use super::{CallOptions, Client, Error, Resolvers, handlers::NotificationHandler, repair};

/// The client side of a protocol extension. Install it with
/// [`ClientBuilder::extension`](crate::ClientBuilder::extension).
///
/// ```no_run
/// use mcp_agent_client::{Client, Extension, ExtensionRequest};
/// use serde::{Deserialize, Serialize};
/// use serde_json::Value;
///
/// #[derive(Serialize, Deserialize)]
/// struct Job {
///     id: String,
/// }
///
/// impl ExtensionRequest for Job {
///     const METHOD: &str = "jobs/wait";
///     type Response = Value;
/// }
///
/// # async fn run() -> Result<(), mcp_agent_client::Error> {
/// let jobs = Extension::new("com.example/jobs")
///     .setting("maxJobs", 4)
///     .on_notification("notifications/jobs/started", |job: Job| println!("{}", job.id))
///     .on_result("job", |client, job: Job, options| async move {
///         client.send_request(&job, &options).await
///     });
/// let client = Client::builder("localhost:7071/mcp".parse()?).extension(jobs).connect().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Extension {
    pub(super) id: String,
    pub(super) settings: JsonObject,
    pub(super) notifications: HashMap<String, Arc<NotificationHandler>>,
    pub(super) resolvers: Resolvers,
}

/// The parameters of an extension's method, which must serialize as a JSON object.
pub trait ExtensionRequest: Serialize {
    /// The JSON-RPC method.
    const METHOD: &str;
    /// The type of the method's result, which must tolerate the members `resultType` and `_meta`.
    type Response: DeserializeOwned;

    /// The value of the `Mcp-Name` header, if the extension defines one for this method.
    fn name(&self) -> Option<&str> {
        None
    }
}

impl Extension {
    /// Creates an extension that is declared as `id` in the client's `extensions` capability.
    /// The specification requires a prefix, as in `com.example/jobs`.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            settings: JsonObject::new(),
            notifications: HashMap::new(),
            resolvers: Resolvers::new(),
        }
    }

    /// Adds a member to the extension's settings object in the client's capabilities.
    pub fn setting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(key.to_owned(), value.into());
        self
    }

    /// Handles notifications of `method`. One whose parameters do not match `P` causes a warning.
    ///
    /// `handler` runs on the task that reads the connection, so it must not block.
    pub fn on_notification<P: DeserializeOwned>(
        mut self,
        method: &str,
        handler: impl Fn(P) + Send + Sync + 'static,
    ) -> Self {
        let handler = move |params: Option<&RawValue>| decode_params(params).map(&handler);
        self.notifications.insert(method.into(), Arc::new(handler));
        self
    }

    /// Resolves each result whose `resultType` is `result_type` into the call's final result.
    ///
    /// `resolver` receives the client, the result and the call's options. It has no timeout, but
    /// each request that it sends has one. Dropping the call drops the resolver's future.
    pub fn on_result<P: DeserializeOwned, R: Serialize, F>(
        mut self,
        result_type: &str,
        resolver: impl Fn(Client, P, CallOptions) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, Error>> + Send + 'static,
    {
        let resolve = move |client, json: Box<RawValue>, options| {
            let future = repair::decode_json(&json).map(|result| resolver(client, result, options));
            let resolution = async move {
                to_raw_value(&future?.await?).map_err(|error| {
                    Error::invalid_input("the final result cannot be serialized").with_source(error)
                })
            };
            resolution.boxed()
        };
        self.resolvers.insert(result_type.into(), Arc::new(resolve));
        self
    }
}

crate::text::impl_opaque_debug!(Extension);

impl Client {
    /// Sends an extension's request, and decodes its result.
    pub async fn send_request<R: ExtensionRequest>(
        &self,
        request: &R,
        options: &CallOptions,
    ) -> Result<R::Response, Error> {
        let sending = self.request_with_name(R::METHOD, request.name(), request, options);
        repair::decode_json(&sending.await?)
            .map_err(|error| self.0.context.add_location(error, R::METHOD))
    }
}
