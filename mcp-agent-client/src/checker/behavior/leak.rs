//! Finds a stack trace or a credential in a response.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shared_protocol::redact::{Redactor, is_secret_name};

use crate::checker::exchange::Exchange;
use crate::checker::json::{format_json, get_members, iter_children};
use crate::checker::secrets::{find_credential, find_known_secret, find_unlabeled_credential};
use crate::json_schema::generate::parse_result_data;

/// A frame of Python, of JavaScript, Java or .NET, of Go, or of Rust, in JSON that may be nested in a string.
static STACK_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        Traceback\ \(most\ recent\ call\ last\)
        | File\ \\+"[^"]+",\ line\ [0-9]+,\ in\x20
        | \\n(\ |\\+t)+at\ ([^\\]|\\\\[^n])*(\.[a-z]{1,5}|node:[a-z_/]+):(line\ )?[0-9]+
        | goroutine\ [0-9]+\ \[
        | stack\ backtrace:"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Describes what the error in `exchange` leaks, and adds a leaked credential to `redactor`.
pub(super) fn find_leak(
    exchange: &Exchange,
    includes_stack: bool,
    redactor: &Redactor,
) -> Option<&'static str> {
    let error: &Value = exchange.error().or(exchange.result())?;
    let text = format_json(error);
    // Compiling the pattern takes longer than most runs spend on their errors.
    let may_have_stack = [
        "Traceback",
        ", line ",
        " at ",
        "tat ",
        "goroutine",
        "backtrace",
    ]
    .iter()
    .any(|part| text.contains(part));
    let has_stack = includes_stack && may_have_stack && STACK_FRAME.is_match(&text);
    let arguments =
        std::cell::LazyCell::new(|| format_json(&exchange.request()["params"]["arguments"]));
    let credential = find_credential(&text).filter(|credential| !arguments.contains(credential));
    let has_credential = credential.is_some()
        || find_known_secret(error, redactor).is_some()
            && redactor.find_values(&arguments).is_empty();
    credential.inspect(|credential| redactor.add_transient_value(credential));
    match (has_stack, has_credential) {
        (true, true) => Some("a stack trace and a credential"),
        (true, false) => Some("a stack trace"),
        (false, true) => Some("a credential"),
        (false, false) => None,
    }
}

/// Returns the name of a member of a successful `result` whose name and value are both those of a
/// credential, and adds the value to `redactor`.
pub(super) fn find_in_result(
    result: &Value,
    arguments: &Value,
    redactor: &Redactor,
) -> Option<String> {
    fn find_member(tree: &Value) -> Option<(&str, &str)> {
        let mut texts =
            get_members(tree).filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
        let is_credential = |(name, text): &(&str, &str)| {
            let may_be_key = text.len() >= 20 && !text.contains(' ');
            may_be_key
                && (text.contains("://") && text.contains('@') || is_secret_name(name))
                && find_unlabeled_credential(text).is_some()
        };
        texts
            .find(is_credential)
            .or_else(|| iter_children(tree).find_map(find_member))
    }
    let data = parse_result_data(result)?;
    let (name, text) =
        find_member(&data).filter(|(_, text)| !format_json(arguments).contains(text))?;
    redactor.add_transient_value(find_unlabeled_credential(text)?);
    Some(name.to_owned())
}
