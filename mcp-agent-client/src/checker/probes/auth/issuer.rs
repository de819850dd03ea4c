//! Checks the metadata of an authorization server.

use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::auth::*;
use url::Url;

use super::documents::{Document, Publisher, fetch_first_document};
use crate::auth::metadata::build_issuer_metadata_urls;
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;
use crate::transport::is_loopback;

const ENDPOINT_MEMBERS: [&str; 5] = [
    "authorization_endpoint",
    "token_endpoint",
    "registration_endpoint",
    "revocation_endpoint",
    "jwks_uri",
];
const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
const SIGNING_ALGORITHMS: &str = "token_endpoint_auth_signing_alg_values_supported";
const PKCE_METHODS: &str = "code_challenge_methods_supported";
const GRANT_TYPES: &str = "grant_types_supported";
const RESPONSE_TYPES: &str = "response_types_supported";
const LIST_MEMBERS: [&str; 6] = [
    AUTH_METHODS,
    SIGNING_ALGORITHMS,
    PKCE_METHODS,
    GRANT_TYPES,
    RESPONSE_TYPES,
    "scopes_supported",
];

/// Checks an entry of `authorization_servers`.
pub(super) async fn check_listed_issuer(cx: &ProbeContext, issuer: &str) -> ProbeResult {
    let url = Url::parse(issuer).map_err(Skip::new)?;
    let document = match fetch_issuer_metadata(cx, &url).await? {
        Ok(document) => document,
        Err(evidence) => {
            let actual = format!("no metadata at any well-known URL of {issuer}");
            cx.check_rule(&ISSUER_METADATA, evidence)
                .record_failure("a JSON object with issuer", actual);
            return Err(Skip::from_failed_rule(&ISSUER_METADATA));
        }
    };
    let content_type = document.get_content_type().unwrap_or("no Content-Type");
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    cx.check_rule(&ISSUER_METADATA, &document.evidence)
        .expect_that(
            media_type.eq_ignore_ascii_case(headers::JSON),
            headers::JSON,
            content_type,
        );
    cx.check_rule(&ISSUER, &document.evidence).expect_that(
        document.json["issuer"] == issuer,
        format!("{}, as in authorization_servers", json!(issuer)),
        format_json(&document.json["issuer"]),
    );
    check_document(cx, &document);
    Ok(())
}

/// Checks the metadata at the origin of a server without resource metadata, as in 2025-03-26.
pub(super) async fn check_origin_issuer(cx: &ProbeContext) {
    let mut origin = get_endpoint_url(cx).clone();
    origin.set_path("");
    if let Ok(Ok(document)) = fetch_issuer_metadata(cx, &origin).await {
        check_document(cx, &document);
    }
}

pub(super) fn check_https<'a>(
    cx: &ProbeContext,
    evidence: &Evidence,
    mut urls: impl Iterator<Item = &'a str>,
) {
    let is_insecure = |url: Url| url.scheme() != "https" && !is_loopback(&url);
    let insecure = urls.find(|url| Url::parse(url).is_ok_and(is_insecure));
    if !cx.reporter().has_failed(&SERVER_HTTPS) {
        cx.check_rule(&SERVER_HTTPS, evidence)
            .expect_none(insecure, "an https URL");
    }
}

async fn fetch_issuer_metadata(
    cx: &ProbeContext,
    issuer: &Url,
) -> Result<Result<Document, Evidence>, Skip> {
    let urls = build_issuer_metadata_urls(issuer);
    fetch_first_document(cx, Publisher::Issuer, urls, &["issuer", "token_endpoint"]).await
}

fn check_document(cx: &ProbeContext, document: &Document) {
    let Document { evidence, json, .. } = document;
    let endpoints = ENDPOINT_MEMBERS
        .iter()
        .map(|member| get_text(&json[member]));
    check_https(cx, evidence, endpoints);
    cx.check_rule(&ISSUER_MEMBERS, evidence)
        .expect_none(find_invalid_member(json), "the members of RFC 8414");
    check_signing_algorithms(cx, document);
    if !has_code_grant(json) {
        for rule in [&PKCE, &CLIENT_REGISTRATION, &ISS_PARAMETER] {
            let reason = "the authorization server has no authorization code grant";
            cx.reporter().record_skip(rule, reason);
        }
        return;
    }
    cx.check_rule(&PKCE, evidence).expect_that(
        is_listed(&json[PKCE_METHODS], "S256"),
        format!("S256 in {PKCE_METHODS}"),
        describe_member(json, PKCE_METHODS),
    );
    cx.check_rule(&CLIENT_REGISTRATION, evidence).expect_that(
        json["client_id_metadata_document_supported"] == true
            || !get_text(&json["registration_endpoint"]).is_empty(),
        "client_id_metadata_document_supported or registration_endpoint",
        "neither",
    );
    let member = "authorization_response_iss_parameter_supported";
    cx.check_rule(&ISS_PARAMETER, evidence).expect_that(
        json[member] == true,
        format!("{member}: true"),
        describe_member(json, member),
    );
}

fn check_signing_algorithms(cx: &ProbeContext, Document { evidence, json, .. }: &Document) {
    let methods = ["private_key_jwt", "client_secret_jwt"];
    let has_jwt_method = methods
        .iter()
        .any(|method| is_listed(&json[AUTH_METHODS], method));
    let algorithms = &json[SIGNING_ALGORITHMS];
    if !has_jwt_method && algorithms.is_null() {
        let reason = "the authorization server accepts no JWT client assertion";
        return cx.reporter().record_skip(&SIGNING_ALGORITHM_LIST, reason);
    }
    let is_missing = has_jwt_method && get_elements(algorithms).is_empty();
    cx.check_rule(&SIGNING_ALGORITHM_LIST, evidence)
        .expect_that(
            !is_missing && !is_listed(algorithms, "none"),
            "a list of algorithms other than none",
            describe_member(json, SIGNING_ALGORITHMS),
        );
}

/// Describes the first member that is required but absent, or has the wrong type.
fn find_invalid_member(json: &Value) -> Option<String> {
    let parse_url = |member: &str| Url::parse(json[member].as_str()?).ok();
    let is_valid = |member: &&str| match (*member, &json[member]) {
        ("issuer", _) => {
            parse_url(member).is_some_and(|url| url.query().is_none() && url.fragment().is_none())
        }
        ("authorization_endpoint", Value::Null) => !has_code_grant(json),
        ("token_endpoint", Value::Null) => json[GRANT_TYPES] == json!(["implicit"]),
        (RESPONSE_TYPES, Value::Null) => false,
        (_, Value::Null) => true,
        (_, value) if LIST_MEMBERS.contains(member) => {
            (value.as_array()).is_some_and(|list| list.iter().all(Value::is_string))
        }
        _ => parse_url(member).is_some(),
    };
    let mut members = ["issuer"]
        .into_iter()
        .chain(ENDPOINT_MEMBERS)
        .chain(LIST_MEMBERS);
    let member = members.find(|member| !is_valid(member))?;
    Some(describe_member(json, member))
}

/// An absent `grant_types_supported` includes the authorization code grant.
fn has_code_grant(json: &Value) -> bool {
    !json[GRANT_TYPES].is_array() || is_listed(&json[GRANT_TYPES], "authorization_code")
}

fn is_listed(list: &Value, item: &str) -> bool {
    get_elements(list).iter().any(|element| element == item)
}

fn describe_member(json: &Value, member: &str) -> String {
    match json.get(member) {
        Some(value) => format!("{member}: {}", format_json(value)),
        None => format!("no {member}"),
    }
}
