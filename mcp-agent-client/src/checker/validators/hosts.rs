//! Validates results against the restrictions of known hosts.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::json;
use shared_protocol::conformance::rules::hosts::*;
use shared_protocol::conformance::rules::lifecycle::PING;

use super::OutputSchema;
use super::prelude::*;
use crate::checker::exchange::get_result;
use crate::checker::schema::SchemaCache;
use crate::json_schema::{FormatValidation, can_explain, try_compile_schema, validate_value};

const EMPTY_RESULT_METHODS: [&str; 3] = [
    method::SET_LOG_LEVEL,
    method::RESOURCES_SUBSCRIBE,
    method::RESOURCES_UNSUBSCRIBE,
];
const SUPPORTED_IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/// The length of the Base64 prefix that contains an image's signature. It is a multiple of 4.
const SIGNATURE_LENGTH: usize = 64;
/// The formats on which this crate's validator agrees with Ajv, the validator of the hosts.
const COMPARABLE_FORMATS: [&str; 8] = [
    "date-time",
    "date",
    "time",
    "uri",
    "uuid",
    "email",
    "ipv4",
    "ipv6",
];

pub(super) fn validate_results(reporter: &Reporter, transcript: &DecodedTranscript) {
    validate_empty_results(reporter, transcript);
    let mut calls_by_tool = BTreeMap::<_, Vec<_>>::new();
    for exchange in &transcript.exchanges {
        let Some(result) = exchange.result() else {
            continue;
        };
        if exchange.sent.is_tool_call() {
            let tool = get_text(&exchange.request()["params"]["name"]);
            validate_images(reporter, tool, exchange);
            if result["isError"] == true || !result["structuredContent"].is_null() {
                calls_by_tool.entry(tool).or_default().push(exchange);
            }
        }
    }
    if calls_by_tool.is_empty() || !reporter.revision.has_structured_output() {
        return;
    }
    let listed = (transcript.iter_received()).flat_map(|entry| entry.message.get_items("tools"));
    let named = listed.filter_map(|item| Some((item.key.as_deref()?, item)));
    let definitions: HashMap<_, _> = named
        .filter(|(name, _)| calls_by_tool.contains_key(name))
        .collect();
    for (tool, calls) in calls_by_tool {
        // The cache enforces the limits on depth and memory.
        if let Some(definition) = definitions.get(tool).map(|item| item.parse_json())
            && let Some(schema) =
                OutputSchema::new(&definition, &SchemaCache::default(), reporter.revision)
        {
            (calls.iter()).for_each(|exchange| schema.validate_for_hosts(reporter, exchange));
        }
    }
}

fn validate_empty_results(reporter: &Reporter, transcript: &DecodedTranscript) {
    let answered = || (transcript.exchanges.iter()).filter(|exchange| exchange.result().is_some());
    let has_result_type = |exchange: &Exchange| get_result(exchange).get("resultType").is_some();
    if answered()
        .any(|exchange| exchange.sent.method() == method::PING && has_result_type(exchange))
    {
        return reporter.record_skip(&RESULT_TYPE, Skip::from_failed_rule(&PING));
    }
    for exchange in
        answered().filter(|exchange| EMPTY_RESULT_METHODS.contains(&exchange.sent.method()))
    {
        reporter.check_rule(&RESULT_TYPE, exchange).expect_that(
            !has_result_type(exchange),
            "an empty result",
            "a `resultType` member",
        );
    }
}

fn validate_images(reporter: &Reporter, tool: &str, exchange: &Exchange) {
    let blocks = get_elements(&get_result(exchange)["content"])
        .iter()
        .enumerate();
    for (index, block) in blocks.filter(|(_, block)| block["type"] == "image") {
        let (data, mime_type) = (get_text(&block["data"]), get_text(&block["mimeType"]));
        let declared = mime_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let prefix = &data.as_bytes()[..data.len().min(SIGNATURE_LENGTH)];
        // The `content` rules report malformed Base64 and MIME types.
        let (Ok(signature), true) = (BASE64_STANDARD.decode(prefix), declared.contains('/')) else {
            continue;
        };
        let detected =
            infer::get(&signature).filter(|kind| kind.matcher_type() == infer::MatcherType::Image);
        let format = detected.map_or(declared.as_str(), |kind| kind.mime_type());
        let check_rule = |rule| {
            let evidence = exchange.select_part(format!("/result/content/{index}/mimeType"));
            reporter.check_rule(rule, evidence)
        };
        let is_supported = check_rule(&IMAGE_FORMAT).expect_that(
            SUPPORTED_IMAGE_TYPES.contains(&format),
            "a PNG, JPEG, GIF or WebP image",
            format_args!("in the result of {tool:?}, {format} at /content/{index}"),
        );
        if is_supported && detected.is_some() {
            check_rule(&IMAGE_MIME_TYPE).expect_that(
                declared == format,
                "a `mimeType` that matches the image",
                format_args!("in the result of {tool:?}, {format} bytes declared as {declared} at /content/{index}"),
            );
        }
    }
}

impl OutputSchema {
    /// Checks what a host's validator rejects, although the specification allows it.
    pub(crate) fn validate_for_hosts(&self, reporter: &Reporter, exchange: &Exchange) {
        let (tool, schema) = (&self.tool, &self.schema);
        let Some(validator) = &self.validator else {
            return;
        };
        let result = get_result(exchange);
        let content = &result["structuredContent"];
        let check_rule = |rule, pointer: &str| {
            let evidence = exchange.select_part(format!("/result/structuredContent{pointer}"));
            reporter.check_rule(rule, evidence)
        };
        if result["isError"] == true {
            let error = (!content.is_null())
                .then(|| validate_value(validator, schema, content).err())
                .flatten();
            let violation = error.map(|error| {
                let reason = error.map_or_else(|| "no match".to_owned(), |error| error.masked().to_string());
                format!("in an error result of {tool:?}, `structuredContent` violates the `outputSchema`: {reason}")
            });
            check_rule(&ERROR_STRUCTURED_CONTENT, "")
                .expect_none(violation, "`structuredContent` that is absent or conforms");
        } else if validator.is_valid(content) {
            let failing = (self.get_format_validator())
                .filter(|validator| !validator.is_valid(content) && can_explain(schema, content));
            let mut errors = failing
                .into_iter()
                .flat_map(|validator| validator.iter_errors(content));
            match errors.find_map(|error| find_format_error(&error)) {
                Some((pointer, format, value)) => check_rule(&RESULT_FORMAT, &pointer)
                    .record_failure(
                        format_args!("a valid `{format}`"),
                        format_args!(
                            "in the result of {tool:?}, {value} at /structuredContent{pointer}"
                        ),
                    ),
                None => reporter.record_pass(&RESULT_FORMAT),
            }
        }
    }
}

/// Returns the pointer, format and value of a string in `error` that Ajv rejects too.
fn find_format_error(error: &ValidationError<'_>) -> Option<(String, String, String)> {
    match error.kind() {
        ValidationErrorKind::Format { format } if COMPARABLE_FORMATS.contains(&format.as_str()) => {
            let normalized = normalize_for_ajv(format, error.instance().as_str()?);
            let validator =
                try_compile_schema(&json!({"format": format}), FormatValidation::Enabled)?;
            let pointer = error.instance_path().to_string();
            (!validator.is_valid(&normalized.into()))
                .then(|| (pointer, format.clone(), format_json(error.instance())))
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().flatten().find_map(find_format_error)
        }
        _ => None,
    }
}

/// Rewrites the nonstandard forms that Ajv accepts: a UUID as a URN, a space before the time, and
/// an offset without a colon or minutes.
fn normalize_for_ajv(format: &str, text: &str) -> String {
    match format {
        "uuid" => text.strip_prefix("urn:uuid:").unwrap_or(text).to_owned(),
        "date-time" | "time" => {
            let mut text = text.replacen(' ', "T", 1);
            let offset = text.rsplit_once(['+', '-']).map(|(_, offset)| offset);
            match offset
                .filter(|offset| offset.bytes().all(|byte| byte.is_ascii_digit()))
                .map(str::len)
            {
                Some(2) => text += ":00",
                Some(4) => text.insert(text.len() - 2, ':'),
                _ => {}
            }
            text
        }
        _ => text.to_owned(),
    }
}
