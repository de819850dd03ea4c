use super::*;

/// Returns the API of a server whose responses are the members of `server`.
fn find_api(sdk: Sdk, server: &Value) -> Api {
    let responses = Responses {
        list_method: "tools/list",
        invalid_list: &server["invalid_list"],
        unknown_prompt: &server["prompt"],
        unknown_resource: &server["resource"],
        template_list: &server["templates"],
        tools: server["tools"].as_array().map_or(&[], Vec::as_slice),
        capabilities: &server["capabilities"],
    };
    responses.find_api(sdk)
}

/// Asserts that `server` has the API `expected`, and the low-level API without any one of `pointers`.
#[track_caller]
fn assert_required_evidence(sdk: Sdk, server: &Value, expected: Api, pointers: &[&str]) {
    assert_eq!(find_api(sdk, server), expected);
    for pointer in pointers {
        let mut server = server.clone();
        server.pointer_mut(pointer).unwrap().take();
        assert_eq!(find_api(sdk, &server), Api::Low, "without {pointer}");
    }
}

fn build_server(prompt_message: &str, resource_message: &str) -> Value {
    let capability = json!({"listChanged": true});
    let prompt_message = prompt_message.replace("NAME", UNKNOWN_NAME);
    let resource_message = resource_message.replace("URI", UNKNOWN_URI);
    json!({
        "prompt": {"error": {"message": prompt_message}},
        "resource": {"error": {"message": resource_message, "data": {"uri": UNKNOWN_URI}}},
        "templates": {"result": {"resourceTemplates": []}},
        "tools": [{"inputSchema": {"type": "object", "title": "addArguments"}}],
        "capabilities": {"tools": capability, "prompts": capability, "resources": capability},
    })
}

#[test]
fn python_error_texts_alone_do_not_identify_high_level_api() {
    let server = build_server("Unknown prompt: NAME", "Unknown resource: URI");
    for (sdk, generated) in [
        (Sdk::Python1, "/tools/0/inputSchema/title"),
        (Sdk::Python2, "/resource/error/data"),
    ] {
        let pointers = ["/prompt", "/templates", "/capabilities/tools", generated];
        assert_required_evidence(sdk, &server, Api::High, &pointers);
    }
}

#[test]
fn recognizes_each_fastmcp_line() {
    for (sdk, prompt, resource) in [
        (
            Sdk::Python1,
            "Unknown prompt: NAME",
            "Unknown resource: 'URI'",
        ),
        (
            Sdk::Python1,
            "Unknown prompt: 'NAME'",
            "Resource not found: Unknown resource: 'URI'",
        ),
        (
            Sdk::Python2,
            "Unknown prompt: 'NAME'",
            "Resource not found: 'URI'",
        ),
    ] {
        let pointers = ["/prompt", "/resource", "/templates", "/capabilities/tools"];
        assert_required_evidence(
            sdk,
            &build_server(prompt, resource),
            Api::FastMcp,
            &pointers,
        );
    }
}

#[test]
fn typescript_error_texts_alone_do_not_identify_high_level_api() {
    for (sdk, prefix) in [
        (Sdk::TypeScript1, "MCP error -32602: "),
        (Sdk::TypeScript2, ""),
    ] {
        let server = build_server(&format!("{prefix}Prompt NAME not found"), "");
        assert_required_evidence(
            sdk,
            &server,
            Api::High,
            &["/capabilities/prompts/listChanged"],
        );
    }
    let server = build_server("", "MCP error -32602: Resource URI not found");
    let pointers = ["/capabilities/resources/listChanged", "/templates"];
    assert_required_evidence(Sdk::TypeScript1, &server, Api::High, &pointers);
}

#[test]
fn recognizes_typescript_tools_without_execution_only_in_zod3_releases() {
    let schema = json!({
        "type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"],
        "additionalProperties": false, "$schema": "http://json-schema.org/draft-07/schema#",
    });
    let server = json!({
        "invalid_list": {"error": {"message": r#"[{"received":"number"}]"#}},
        "tools": [{"inputSchema": {"type": "object"}}, {"inputSchema": schema}],
        "capabilities": {"tools": {"listChanged": true}},
    });
    let pointers = [
        "/invalid_list",
        "/capabilities/tools/listChanged",
        "/tools/0/inputSchema/type",
        "/tools/1/inputSchema/$schema",
    ];
    assert_required_evidence(Sdk::TypeScript1, &server, Api::High, &pointers);
}
