use shared_protocol::RawJson;
use shared_protocol::jsonrpc::RequestId;
use shared_protocol::mcp::{CacheScope, ResultEnvelope, ResultType, ServerMeta};

use super::config::Config;

/// The members that the stateless revision adds to each kind of result, serialized once.
pub(crate) struct ResultHeads {
    pub complete: RawJson,
    pub list: RawJson,
    pub read: RawJson,
    pub input_required: RawJson,
}

impl ResultHeads {
    pub(crate) fn new(config: &Config) -> Self {
        let serialize_head = |result_type, caching: Option<(i64, CacheScope)>| {
            let mut head = create_result_head(config, result_type, None);
            (head.ttl_ms, head.cache_scope) = caching.unzip();
            RawJson::from_value(&head)
        };
        let list_ttl_ms = if config.announces_changes { 0 } else { 60_000 };
        // A shared cache would expose the lists to unauthenticated callers.
        let list_scope = match config.key {
            Some(_) => CacheScope::Private,
            None => CacheScope::Public,
        };
        Self {
            complete: serialize_head(ResultType::Complete, None),
            list: serialize_head(ResultType::Complete, Some((list_ttl_ms, list_scope))),
            read: serialize_head(ResultType::Complete, Some((0, CacheScope::Private))),
            input_required: serialize_head(ResultType::InputRequired, None),
        }
    }
}

pub(crate) fn create_result_head(
    config: &Config,
    result_type: ResultType,
    subscription: Option<RequestId>,
) -> ResultEnvelope {
    ResultEnvelope {
        result_type: Some(result_type),
        meta: Some(ServerMeta {
            server_info: Some(config.server_info.clone()),
            subscription_id: subscription,
        }),
        ..ResultEnvelope::default()
    }
}
