//! The imports, constructors and hooks that the fault tables share.

pub(super) use shared_protocol::conformance::Rule;
pub(super) use shared_protocol::headers;
pub(super) use shared_protocol::jsonrpc::code;
pub(super) use shared_protocol::mcp::{meta_key, method};

pub(super) use crate::layers::prelude::*;

/// As the `methods` of a fault, matches every exchange.
pub(super) const ANY_METHOD: [Method; 0] = [];
/// The methods whose results have the server's `capabilities`.
pub(super) const CAPABILITY_METHODS: [Method; 2] = [Method::INITIALIZE, Method::DISCOVER];

/// Creates a fault that violates `rule` in exchanges with one of `methods`.
pub(super) fn create_fault(rule: &'static Rule, methods: impl Into<Vec<Method>>) -> Layer {
    match methods.into() {
        methods if methods.is_empty() => Layer::from_rule(rule),
        methods => Layer::from_rule(rule).methods(methods),
    }
}

/// Like [`create_fault`], for a fault that has an effect only on the conformance fixtures.
pub(super) fn create_fixture_fault(rule: &'static Rule, methods: impl Into<Vec<Method>>) -> Layer {
    create_fault(rule, methods).required_option(ServerOption::Fixtures)
}

/// Creates a fault that rejects requests for `name` as unknown, and can edit the declared `capabilities`.
pub(super) fn create_unimplemented_fault(rule: &'static Rule, name: &'static str) -> Layer {
    let methods = [Method::INITIALIZE, Method::DISCOVER, Method::new(name)];
    create_fault(rule, methods).on_request(move |call| {
        if call.method() == name {
            reject_unknown_method(call)
        }
    })
}

/// Hooks that several faults share.
impl Layer {
    pub(super) fn reject_request(self, status: u16, code: i64, message: &'static str) -> Self {
        self.on_request(move |call| call.reject_request(status, code, message))
    }

    pub(super) fn send_message(self, message: Value) -> Self {
        self.on_request(move |call| call.send_message(message.clone()))
    }

    pub(super) fn send_notification(self, method: &str, params: Value) -> Self {
        self.send_message(create_notification(method, params))
    }

    /// See [`JsonExt::set`].
    pub(super) fn set_in_result(self, pointer: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.on_result(move |_, result| result.set(pointer, value.clone()))
    }

    /// See [`JsonExt::replace`].
    pub(super) fn replace_in_result(self, pointer: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.on_result(move |_, result| result.replace(pointer, value.clone()))
    }

    /// Lists an additional tool with one argument of this `schema`.
    pub(super) fn add_argument(self, schema: Value) -> Self {
        self.add_tool("extra", json!({"value": schema}))
    }

    /// Lists an additional tool with these `properties`. Without `readOnlyHint`, the checker does not call it.
    pub(super) fn add_tool(self, name: &str, properties: Value) -> Self {
        let schema = json!({"type": "object", "properties": properties});
        let tool = json!({"name": name, "inputSchema": schema});
        self.append_tool(tool)
    }

    /// Adds `tool` to the last page of the list.
    pub(super) fn append_tool(self, tool: Value) -> Self {
        self.on_result(move |_, result| {
            if !result.contains("/nextCursor") {
                result.push("/tools", tool.clone());
            }
        })
    }

    /// Returns success without calling the backend if the parameter at `pointer` is a string.
    pub(super) fn accept_string_param(self, pointer: &'static str) -> Self {
        self.on_request(move |call| {
            if call.get_param(pointer).is_string() {
                call.return_result(complete_result(call, create_text_result("Done.")))
            }
        })
    }

    /// Sends each JSON-RPC error that has `code` with HTTP 200.
    pub(super) fn reset_error_status(self, code: i64) -> Self {
        self.on_head(move |_, head| {
            if head.get_error_code() == Some(code) {
                head.status = 200
            }
        })
    }
}

pub(super) fn create_notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub(super) fn replace_code(error: &mut Value, from: i64, to: i64) {
    if error["code"] == from {
        error["code"] = to.into();
    }
}

/// Replaces an error response with `result`.
pub(super) fn replace_error(call: &Call, reply: &mut Value, result: Value) {
    if reply.contains("/error") {
        reply.set_result(complete_result(call, result));
    }
}

/// Adds the members that the revision requires, so that a fault violates only its own rule.
pub(super) fn complete_result(call: &Call, mut result: Value) -> Value {
    if call.has_feature(Revision::has_result_type) {
        let info = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        result["_meta"][meta_key::SERVER_INFO] = info;
        if !result.contains("/resultType") {
            result.set("/resultType", "complete");
        }
    }
    result
}

pub(super) fn reject_unknown_method(call: &mut Call) {
    let is_strict = call.has_feature(Revision::has_strict_error_mapping);
    let status = if is_strict { 404 } else { 200 };
    call.reject_request(status, code::METHOD_NOT_FOUND, "Method not found");
}

pub(super) fn create_text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub(super) fn replace_status(head: &mut ResponseHead, from: u16, to: u16) {
    if head.status == from {
        head.status = to;
    }
}
