//! Validates the server's input requests against the client's declared capabilities.

use std::collections::HashSet;

use shared_protocol::conformance::rules::input::*;
use shared_protocol::host::is_loopback;
use shared_protocol::jsonrpc::code;
use url::Url;

use super::prelude::*;
use crate::checker::reporter::Assertion;
use crate::checker::secrets::is_secret_property;
use crate::checker::shape::is_server_method;

const INPUT_METHODS: [&str; 3] = [
    method::TOOLS_CALL,
    method::RESOURCES_READ,
    method::PROMPTS_GET,
];

/// A server request, or an element of `inputRequests`.
struct InputRequest<'a> {
    reporter: &'a Reporter,
    entry: &'a MessageEntry,
    params: &'a Value,
    /// The capabilities of the client.
    declared: &'a Value,
}

pub(super) fn validate_input_requests(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: &Exchange,
) {
    if !reporter.revision.has_server_requests() {
        return transcript
            .iter_received()
            .for_each(|entry| validate_stateless_response(reporter, entry));
    }
    let declared = &handshake.request()["params"]["capabilities"];
    let mut issued = HashSet::new();
    for entry in transcript.iter_received() {
        let params = &entry.message["params"];
        if let Some(method) = entry.method()
            && is_server_method(reporter.revision, method)
        {
            validate_request(reporter, entry, &entry.message, declared);
        }
        let required = get_elements(&entry.message["error"]["data"]["elicitations"]);
        let elicitation_params = (entry.method() == Some(method::ELICIT)).then_some(params);
        for elicitation in required.iter().chain(elicitation_params) {
            issued.insert(&elicitation["elicitationId"]);
            reporter.record_pass(&ELICITATION_ID);
        }
    }
    for entry in transcript.filter_received(method::ELICITATION_COMPLETE) {
        let id = &entry.message["params"]["elicitationId"];
        let expected = "an elicitation id that was issued to this client";
        let assertion = reporter.check_rule(&ELICITATION_ID, entry);
        assertion.expect_that(issued.contains(id), expected, id);
    }
}

/// Validates a stateless response, whose request declares its own client capabilities.
fn validate_stateless_response(reporter: &Reporter, entry: &MessageEntry) {
    let (Some(request), result) = (entry.request(), &entry.message["result"]) else {
        return;
    };
    let declared = &request["params"]["_meta"][meta_key::CLIENT_CAPABILITIES];
    let error = &entry.message["error"];
    if error["code"] == code::MISSING_CLIENT_CAPABILITY
        && let required @ Value::Object(_) = &error["data"]["requiredCapabilities"]
    {
        let expected = format!("a capability beyond {declared}");
        let is_missing = !has_all_capabilities(declared, required);
        let assertion = reporter.check_rule(&MISSING_CAPABILITY, entry);
        assertion.expect_that(is_missing, expected, format_json(required));
    }
    if is_input_required(result) {
        let method = get_text(&request["method"]);
        let actual = format!("`input_required` for {method}");
        let assertion = reporter.check_rule(&SUPPORTED_METHODS, entry);
        assertion.expect_that(INPUT_METHODS.contains(&method), "a complete result", actual);
    }
    if is_input_required(result) || request["method"] == method::TASKS_GET {
        for (_, request) in get_members(&result["inputRequests"]) {
            validate_request(reporter, entry, request, declared);
        }
    }
}

/// Validates `request`, which is the message of `entry` or an element of its `inputRequests`.
fn validate_request(reporter: &Reporter, entry: &MessageEntry, request: &Value, declared: &Value) {
    let params = &request["params"];
    let input = InputRequest {
        reporter,
        entry,
        params,
        declared,
    };
    match get_text(&request["method"]) {
        method::ROOTS_LIST => input.expect_capability("roots"),
        method::CREATE_MESSAGE => input.validate_sampling(),
        method::ELICIT if params["mode"] == "url" && reporter.revision.has_url_elicitation() => {
            input.validate_url()
        }
        method::ELICIT => input.validate_form(),
        _ => {}
    }
}

impl InputRequest<'_> {
    fn check_rule<'b>(&'b self, rule: &'b Rule) -> Assertion<'b, &'b MessageEntry> {
        self.reporter.check_rule(rule, self.entry)
    }

    fn expect_capability(&self, capability: &str) {
        let is_declared = has_client_capability(self.declared, capability);
        let expected = match get_members(self.declared).next() {
            Some(_) => format!("only what the client declared: {}", self.declared),
            None => "no such request, as the client declared no capabilities".to_owned(),
        };
        let actual = format!("a request that needs `{capability}`");
        self.check_rule(&CAPABILITY)
            .expect_that(is_declared, expected, actual);
    }

    fn validate_sampling(&self) {
        // The revision that added URL elicitation also added tool use.
        let uses_tools = self.reporter.revision.has_url_elicitation()
            && ["tools", "toolChoice"]
                .iter()
                .any(|name| !self.params[name].is_null());
        let capability = if uses_tools {
            "sampling.tools"
        } else {
            "sampling"
        };
        self.expect_capability(capability);

        let context = &self.params["includeContext"];
        let is_allowed = context.is_null()
            || context == "none"
            || has_client_capability(self.declared, "sampling.context");
        self.check_rule(&SAMPLING_CONTEXT)
            .expect_that(is_allowed, "no `includeContext`", context);

        let expected = "each `tool_use` followed by a message with only its `tool_result`";
        let is_balanced = are_tool_turns_balanced(get_elements(&self.params["messages"]));
        let actual = "an unmatched `tool_use` or `tool_result`";
        self.check_rule(&SAMPLING_TOOL_RESULTS)
            .expect_that(is_balanced, expected, actual);
    }

    fn validate_form(&self) {
        self.expect_capability("elicitation.form");
        let fields = &self.params["requestedSchema"]["properties"];
        let secret = get_members(fields).find(|(name, field)| is_secret_property(name, field));
        let actual = secret.map(|(name, _)| format!("a field `{name}`"));
        self.check_rule(&FORM_SECRETS)
            .expect_none(actual, "no secrets");
        let labels =
            get_members(fields).flat_map(|(_, field)| [&field["title"], &field["description"]]);
        // A form may display a URL as data, so only a URL that the user is told to open counts.
        let mut texts = labels.chain([&self.params["message"]]).map(get_text);
        let link = texts.find(|label| has_link_instruction(label));
        self.check_rule(&SAFE_URLS)
            .expect_none(link, "no link in a form");
    }

    fn validate_url(&self) {
        self.expect_capability("elicitation.url");
        if let Ok(url) = Url::parse(get_text(&self.params["url"])) {
            let is_local = url.host_str().is_some_and(is_loopback);
            self.check_rule(&SAFE_URLS).expect_that(
                url.scheme() == "https" || is_local,
                "https",
                url.scheme(),
            );
        }
    }
}

/// Whether `declared` has the capability at the dotted `path`. Elicitation defaults to form mode.
fn has_client_capability(declared: &Value, path: &str) -> bool {
    let modes = declared["elicitation"].as_object();
    path.split('.').try_fold(declared, Value::get).is_some()
        || (path == "elicitation.form" && modes.is_some_and(|modes| modes.is_empty()))
}

fn has_all_capabilities(declared: &Value, required: &Value) -> bool {
    get_members(required).all(|(name, parts)| {
        let is_part_declared = |(part, settings): (&String, &Value)| {
            get_members(settings).next().is_none()
                && has_client_capability(declared, &format!("{name}.{part}"))
        };
        has_client_capability(declared, name) && get_members(parts).all(is_part_declared)
    })
}

fn has_link_instruction(label: &str) -> bool {
    let label = label.to_lowercase();
    let prefix = label.split_once("https://").or(label.split_once("http://"));
    let verbs = [
        "click", "visit", "open ", "go to", "see ", "sign in", "log in", "](",
    ];
    prefix.is_some_and(|(prefix, _)| verbs.iter().any(|verb| prefix.contains(verb)))
}

fn are_tool_turns_balanced(messages: &[Value]) -> bool {
    let mut pending_ids = HashSet::new();
    for message in messages {
        let content = &message["content"];
        let blocks = content
            .as_array()
            .map_or(std::slice::from_ref(content), Vec::as_slice);
        let filter_blocks =
            |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        let result_ids: HashSet<_> = filter_blocks("tool_result")
            .map(|block| &block["toolUseId"])
            .collect();
        let is_only_results =
            filter_blocks("tool_result").count() == blocks.len() && message["role"] == "user";
        if result_ids != pending_ids || !(result_ids.is_empty() || is_only_results) {
            return false;
        }
        pending_ids = filter_blocks("tool_use")
            .map(|block| &block["id"])
            .collect();
    }
    pending_ids.is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn requires_only_matching_tool_results_after_tool_use() {
        let text = json!({"type": "text"});
        let uses = json!({"role": "assistant", "content": [text, {"type": "tool_use", "id": "a"}]});
        let result = |id| json!({"type": "tool_result", "toolUseId": id});
        let user = |content| json!({"role": "user", "content": content});
        let is_balanced = |next: Value| are_tool_turns_balanced(&[uses.clone(), next]);
        assert!(is_balanced(user(result("a"))));
        assert!(!is_balanced(user(result("b"))));
        assert!(!is_balanced(user(json!([result("a"), text]))));
        assert!(!is_balanced(user(text)));
        assert!(!are_tool_turns_balanced(&[uses]));
    }

    #[test]
    fn defaults_elicitation_to_form_mode() {
        let declared = json!({"elicitation": {}});
        assert!(has_all_capabilities(
            &declared,
            &json!({"elicitation": {"form": {}}})
        ));
        assert!(!has_all_capabilities(
            &declared,
            &json!({"elicitation": {"url": {}}})
        ));
        assert!(!has_all_capabilities(&declared, &json!({"sampling": {}})));
    }
}
