//! Valid server messages that together use every member of every revision.

use serde_json::{Value, json};

/// A message with every optional member. Older revisions ignore the members that they lack.
pub(super) struct Sample {
    /// The official definition of the result, or of the message if `request_method` is empty.
    pub definition: &'static str,
    /// The method of the request that the message responds to.
    pub request_method: &'static str,
    pub body: Value,
}

pub(super) fn build_samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for (definition, request_method, body) in build_results() {
        let common = json!({"resultType": "complete", "ttlMs": 1, "cacheScope": "public", "nextCursor": "c",
            "_meta": {"io.modelcontextprotocol/serverInfo": build_implementation(),
                "io.modelcontextprotocol/subscriptionId": 1}});
        let body = merge_objects(common, body);
        samples.push(Sample {
            definition,
            request_method,
            body,
        });
    }
    for (definition, method, params) in build_notifications().into_iter().chain(build_requests()) {
        let meta =
            json!({"_meta": {"progressToken": 1, "io.modelcontextprotocol/subscriptionId": 1}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": merge_objects(meta, params)});
        samples.push(Sample {
            definition,
            request_method: "",
            body,
        });
    }
    for (definition, code, data) in build_errors() {
        let body = json!({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "m", "data": data}});
        samples.push(Sample {
            definition,
            request_method: "",
            body,
        });
    }
    samples
}

type Row = (&'static str, &'static str, Value);

#[rustfmt::skip]
fn build_results() -> Vec<Row> {
    let capabilities = json!({"tools": {"listChanged": true}, "prompts": {"listChanged": true}, "logging": {},
        "completions": {},
        "resources": {"listChanged": true, "subscribe": true}, "experimental": {"x": {}},
            "extensions": {"com.example/x": {}},
        "tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}});
    let handshake_result = json!({"protocolVersion": "v", "supportedVersions": ["v"], "capabilities": capabilities,
        "serverInfo": build_implementation(), "instructions": "i"});
    let prompt = merge_objects(build_name_members(),
        json!({"arguments": [{"name": "n", "title": "t", "description": "d", "required": true}]}));
    let mut rows = vec![
        ("InitializeResult", "initialize", handshake_result.clone()),
        ("DiscoverResult", "server/discover", handshake_result),
        ("EmptyResult", "ping", json!({})),
        ("ListToolsResult", "tools/list", json!({"tools": [build_tool()]})),
        ("ListResourcesResult", "resources/list", json!({"resources": [build_resource()]})),
        ("ListResourceTemplatesResult", "resources/templates/list",
            json!({"resourceTemplates": [merge_objects(build_resource(), json!({"uriTemplate": "a:{b}"}))]})),
        ("ReadResourceResult", "resources/read", json!({"contents": [build_contents("text"), build_contents("blob")]})),
        ("ListPromptsResult", "prompts/list", json!({"prompts": [prompt]})),
        ("CompleteResult", "completion/complete",
            json!({"completion": {"values": ["v"], "total": 2, "hasMore": true}})),
        ("SubscriptionsListenResult", "subscriptions/listen", json!({})),
        ("CreateTaskResult", "tools/call", json!({"task": build_task()})),
        ("GetTaskResult", "tasks/get", build_task()),
        ("CancelTaskResult", "tasks/cancel", build_task()),
        ("ListTasksResult", "tasks/list", json!({"tasks": [build_task()]})),
    ];
    for block in build_content_blocks() {
        rows.push(("CallToolResult", "tools/call",
            json!({"content": [block], "isError": false, "structuredContent": {}})));
        rows.push(("GetPromptResult", "prompts/get",
            json!({"description": "d", "messages": [{"role": "user", "content": block}]})));
    }
    for (_, method, params) in build_requests() {
        let requests = json!({"k": {"method": method, "params": params}});
        rows.push(("InputRequiredResult", "tools/call",
            json!({"resultType": "input_required", "requestState": "s", "inputRequests": requests})));
    }
    rows
}

#[rustfmt::skip]
fn build_notifications() -> Vec<Row> {
    let filter = json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true,
        "resourceSubscriptions": ["a:b"]});
    vec![
        ("ProgressNotification", "notifications/progress",
            json!({"progressToken": 1, "progress": 1, "total": 2, "message": "m"})),
        ("LoggingMessageNotification", "notifications/message", json!({"level": "info", "data": 1, "logger": "l"})),
        ("CancelledNotification", "notifications/cancelled", json!({"requestId": 1, "reason": "r"})),
        ("ToolListChangedNotification", "notifications/tools/list_changed", json!({})),
        ("PromptListChangedNotification", "notifications/prompts/list_changed", json!({})),
        ("ResourceListChangedNotification", "notifications/resources/list_changed", json!({})),
        ("ResourceUpdatedNotification", "notifications/resources/updated", json!({"uri": "a:b"})),
        ("SubscriptionsAcknowledgedNotification", "notifications/subscriptions/acknowledged",
            json!({"notifications": filter})),
        ("ElicitationCompleteNotification", "notifications/elicitation/complete", json!({"elicitationId": "e"})),
        ("TaskStatusNotification", "notifications/tasks/status", build_task()),
    ]
}

#[rustfmt::skip]
fn build_requests() -> Vec<Row> {
    let mut rows = vec![
        ("PingRequest", "ping", json!({})),
        ("ListRootsRequest", "roots/list", json!({})),
        ("ElicitRequest", "elicitation/create", build_url_elicitation()),
        ("GetTaskRequest", "tasks/get", json!({"taskId": "t"})),
        ("GetTaskPayloadRequest", "tasks/result", json!({"taskId": "t"})),
        ("CancelTaskRequest", "tasks/cancel", json!({"taskId": "t"})),
        ("ListTasksRequest", "tasks/list", json!({"cursor": "c"})),
    ];
    let text = json!({"type": "text", "text": "t"});
    rows.push(("CreateMessageRequest", "sampling/createMessage",
        json!({"messages": [], "maxTokens": 1, "systemPrompt": "s", "includeContext": "none",
        "temperature": 1, "stopSequences": ["s"], "metadata": {}, "tools": [build_tool()],
            "toolChoice": {"mode": "auto"}, "task": {"ttl": 1},
        "modelPreferences": {"hints": [{"name": "n"}], "costPriority": 1, "speedPriority": 1,
            "intelligencePriority": 1}})));
    let tool_turns = [
        json!([{"type": "tool_use", "id": "i", "name": "n", "input": {}, "_meta": {}}]),
        json!({"type": "tool_result", "toolUseId": "i", "content": [text], "isError": true,
            "structuredContent": {}, "_meta": {}}),
    ];
    for content in build_content_blocks().into_iter().chain(tool_turns) {
        rows.push(("CreateMessageRequest", "sampling/createMessage",
            json!({"messages": [{"role": "user", "content": content, "_meta": {}}], "maxTokens": 1})));
    }
    let options = json!([{"const": "c", "title": "t"}]);
    for field in [
        json!({"type": "string", "minLength": 1, "maxLength": 2, "format": "email", "default": "d"}),
        json!({"type": "string", "enum": ["e"], "enumNames": ["E"], "default": "e", "format": "other"}),
        json!({"type": "string", "oneOf": options, "default": "c", "format": "other"}),
        json!({"type": "integer", "minimum": 1, "maximum": 2, "default": 1}),
        json!({"type": "number"}),
        json!({"type": "boolean", "default": true}),
        json!({"type": "array", "items": {"type": "string", "enum": ["e"]}, "minItems": 1, "maxItems": 2,
            "default": ["e"]}),
        json!({"type": "array", "items": {"anyOf": options}}),
    ] {
        let field = merge_objects(field, json!({"title": "t", "description": "d"}));
        let form = json!({"$schema": "s", "type": "object", "properties": {"p": field}, "required": ["p"]});
        rows.push(("ElicitRequest", "elicitation/create",
            json!({"mode": "form", "message": "m", "requestedSchema": form, "task": {"ttl": 1}})));
    }
    rows
}

#[rustfmt::skip]
fn build_errors() -> [(&'static str, i64, Value); 3] {
    let capabilities = json!({"roots": {}, "sampling": {"context": {}, "tools": {}},
        "elicitation": {"form": {}, "url": {}},
        "experimental": {"x": {}}, "extensions": {"com.example/x": {}}});
    [
        ("URLElicitationRequiredError", -32042, json!({"elicitations": [build_url_elicitation()]})),
        ("MissingRequiredClientCapabilityError", -32021, json!({"requiredCapabilities": capabilities})),
        ("UnsupportedProtocolVersionError", -32022, json!({"supported": ["v"], "requested": "w"})),
    ]
}

fn build_content_blocks() -> Vec<Value> {
    let blocks = [
        json!({"type": "text", "text": "t"}),
        json!({"type": "image", "data": "YQ==", "mimeType": "image/png"}),
        json!({"type": "audio", "data": "YQ==", "mimeType": "audio/wav"}),
        json!({"type": "resource", "resource": build_contents("text")}),
        json!({"type": "resource", "resource": build_contents("blob")}),
        merge_objects(build_resource(), json!({"type": "resource_link"})),
    ];
    blocks
        .map(|block| merge_objects(block, build_annotation_members()))
        .into()
}

fn build_tool() -> Value {
    let schema =
        json!({"$schema": "s", "type": "object", "properties": {"p": {}}, "required": ["p"]});
    let hints = json!({"title": "t", "readOnlyHint": true, "destructiveHint": true, "idempotentHint": true,
        "openWorldHint": true});
    merge_objects(
        build_name_members(),
        json!({"inputSchema": schema, "outputSchema": schema, "annotations": hints,
            "execution": {"taskSupport": "optional"}}),
    )
}

fn build_resource() -> Value {
    merge_objects(
        merge_objects(build_name_members(), build_annotation_members()),
        json!({"uri": "a:b", "mimeType": "a/b", "size": 1}),
    )
}

fn build_contents(kind: &str) -> Value {
    json!({"uri": "a:b", "mimeType": "a/b", kind: "YQ==", "_meta": {}})
}

fn build_implementation() -> Value {
    merge_objects(
        build_name_members(),
        json!({"version": "v", "websiteUrl": "a:b"}),
    )
}

fn build_name_members() -> Value {
    let icon =
        json!({"src": "https://a.example/b", "mimeType": "a/b", "sizes": ["any"], "theme": "dark"});
    json!({"name": "n", "title": "t", "description": "d", "icons": [icon], "_meta": {}})
}

fn build_annotation_members() -> Value {
    json!({"annotations": {"audience": ["user"], "priority": 1, "lastModified": "2025-01-12"}, "_meta": {}})
}

fn build_url_elicitation() -> Value {
    json!({"mode": "url", "message": "m", "url": "a:b", "elicitationId": "e", "task": {"ttl": 1}})
}

fn build_task() -> Value {
    json!({"taskId": "t", "status": "working", "statusMessage": "m", "createdAt": "2025-01-12",
        "lastUpdatedAt": "2025-01-12", "ttl": 1, "pollInterval": 1})
}

fn merge_objects(mut object: Value, more: Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(more.as_object().unwrap().clone());
    object
}
