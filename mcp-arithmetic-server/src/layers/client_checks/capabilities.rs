//! Checks that a client uses only declared capabilities.

use serde_json::Value;
use shared_protocol::conformance::rules::client::DECLARED_CAPABILITIES;
use shared_protocol::mcp::method;

use super::context::CheckContext;
use crate::layers::edit::JsonExt;
use crate::layers::request::ClientRequest;

/// Method prefixes, each with the JSON pointer of the server capability that it requires.
const CAPABILITY_BY_PREFIX: [(&str, &str); 10] = [
    ("tools/", "/tools"),
    ("prompts/", "/prompts"),
    (method::RESOURCES_SUBSCRIBE, "/resources/subscribe"),
    (method::RESOURCES_UNSUBSCRIBE, "/resources/subscribe"),
    ("resources/", "/resources"),
    ("logging/", "/logging"),
    ("completion/", COMPLETIONS),
    ("tasks/list", "/tasks/list"),
    ("tasks/cancel", "/tasks/cancel"),
    ("tasks/", "/tasks"),
];
const COMPLETIONS: &str = "/completions";
const TOOL_CALL_TASKS: &str = "/tasks/requests/tools/call";
/// The only client capability that is checked.
const ROOTS_LIST_CHANGED: &str = "/roots/listChanged";

/// The JSON pointers of the capabilities that a handshake declared.
#[derive(Clone)]
pub(super) struct DeclaredCapabilities(Vec<&'static str>);

impl DeclaredCapabilities {
    pub(super) fn new(client: &Value, server: &Value) -> Self {
        let pointers = CAPABILITY_BY_PREFIX.map(|(_, pointer)| (server, pointer));
        let declared = (pointers.into_iter())
            .chain([(server, TOOL_CALL_TASKS), (client, ROOTS_LIST_CHANGED)])
            .filter(|(side, pointer)| {
                !matches!(side.get_or_null(pointer), Value::Null | Value::Bool(false))
            });
        Self(declared.map(|(_, pointer)| pointer).collect())
    }

    pub(super) fn check_request(&self, context: &mut CheckContext, request: &ClientRequest) {
        let name = request.method();
        let mut entries = CAPABILITY_BY_PREFIX.into_iter();
        let required = match name {
            method::ROOTS_CHANGED => ROOTS_LIST_CHANGED,
            method::TOOLS_CALL if request.get_param("/task").is_object() => TOOL_CALL_TASKS,
            _ if let Some(entry) = entries.find(|(prefix, _)| name.starts_with(prefix)) => entry.1,
            _ => return,
        };
        // `completion/complete` predates its capability.
        if required != COMPLETIONS || context.revision.has_completions_capability() {
            let expected = std::fmt::from_fn(|f| {
                let capability = required[1..].replace('/', ".");
                write!(f, "no use of the undeclared capability `{capability}`")
            });
            let is_declared = self.0.contains(&required);
            context.check_rule(&DECLARED_CAPABILITIES, is_declared, expected, name);
        }
    }
}
