//! Protocol extensions: additional methods and result types.

use std::collections::HashMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use shared_protocol::RawJson;
use shared_protocol::mcp::JsonObject;

use crate::server::catalog::{Handler, box_handler, serialize_object};
use crate::{HandlerContext, HandlerError};

/// A protocol extension: an entry in `capabilities.extensions`, and the handlers of its methods.
///
/// Extensions exist only in the stateless revision. A request for an extension's method fails with
/// error -32021 unless it declares the extension in its client capabilities. To return an
/// extension's `resultType` from `tools/call`, use
/// [`Tool::with_response`](crate::Tool::with_response).
///
/// ```
/// use mcp_arithmetic_server::{Extension, Server};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize)]
/// struct GetJob {
///     id: u64,
/// }
///
/// let jobs = Extension::new("com.example/jobs", Default::default())
///     .method("jobs/get", async |GetJob { id }, _| Ok(json!({ "id": id, "status": "done" })));
/// let server = Server::builder().extension(jobs).build();
/// ```
#[must_use]
pub struct Extension {
    pub(crate) id: String,
    pub(crate) settings: JsonObject,
    pub(crate) methods: HashMap<String, Handler<RawJson>>,
}

impl_debug!(Extension, id, settings);

/// The first path segment of each method in the core specification.
const RESERVED_NAMESPACES: &str = "initialize ping server tools resources prompts completion \
    logging subscriptions notifications elicitation sampling roots";

impl Extension {
    /// Creates an extension that is advertised as `id`, with `settings` as the capability's value.
    /// The specification requires a prefix in `id`, as in `com.example/jobs`.
    pub fn new(id: &str, settings: JsonObject) -> Self {
        Self {
            id: id.into(),
            settings,
            methods: HashMap::new(),
        }
    }

    /// Registers `run` as the handler of the request `name`.
    ///
    /// `P` is deserialized from the request's `params`, which include `_meta`. `R` must serialize as
    /// an object without `resultType` and `_meta`, which the server adds. The handler can send
    /// progress and log messages, but cannot request input.
    ///
    /// # Panics
    ///
    /// If `name` is in a namespace of the core specification, such as `tools/`.
    pub fn method<P, R, F>(
        mut self,
        name: &str,
        run: impl Fn(P, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned,
        R: Serialize + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        let is_reserved = |namespace| name.split('/').next() == Some(namespace);
        assert!(
            !RESERVED_NAMESPACES.split(' ').any(is_reserved),
            "method {name} is in a namespace reserved by the core specification"
        );
        let handler = box_handler(run, |result| serialize_object(&result));
        self.methods.insert(name.into(), handler);
        self
    }
}
