//! Tells an unhandled exception from a deliberate error, by the text that SDKs and runtimes produce.

use serde_json::Value;

use super::{ToolOracle, quotes_argument};
use crate::checker::json::iter_children;

pub(crate) enum Exception {
    /// The SDK has replaced the exception's text with a fixed one.
    Masked,
    /// The SDK has rejected the tool's result.
    InvalidOutput,
    /// The part of a runtime's message that identifies the kind of exception.
    Runtime(&'static str),
}

/// Parts of messages that only a programming error produces, wherever they occur.
#[rustfmt::skip]
const PROGRAMMING_ERRORS: &[&str] = &[
    // JavaScript
    "Cannot read properties of", "Cannot set properties of", "Cannot destructure", "Cannot use 'in' operator",
    "Cannot convert undefined or null", " is not a function", " is not iterable", " is not a constructor",
    "Reduce of empty array", "Maximum call stack size", "Assignment to constant variable",
    "before initialization", "Converting circular structure", "Do not know how to serialize",
    "Cannot mix BigInt", "Cannot assign to read only", "undefined is not an object", "ReferenceError",
    // Python
    "'NoneType'", "' object has no attribute", "' object is not ", "' object cannot be interpreted",
    "list index out of range", "string index out of range", "tuple index out of range", "assignment index out of range",
    "unsupported operand type", "not supported between instances",
    "referenced before assignment", "cannot access local variable", "is not JSON serializable",
    "Unable to serialize unknown type", "offset-naive and offset-aware", "values to unpack",
    "arg is an empty sequence", "iterable argument is empty", "maximum recursion depth",
    "indices must be integers", "can only concatenate", "unhashable type", "changed size during iteration",
    "required positional argument", "unexpected keyword argument", "expected str instance",
    "with no initial value", "cannot unpack non-iterable",
    // Go, Java, .NET and Rust
    "runtime error: ", "panic recovered in ", "interface conversion: ", "NullPointerException",
    "IndexOutOfBoundsException", "ClassCastException", "\" is null", "out of bounds for length",
    "Object reference not set", "Sequence contains no ", "called `Option::unwrap()`", "called `Result::unwrap()`",
];

/// The beginnings of a library's messages about a value. An author who catches one adds context.
/// The messages in one group come from the same operation.
#[rustfmt::skip]
const UNCAUGHT_ERRORS: &[&[&str]] = &[
    // Dates
    &["Invalid time value", "Invalid isoformat string", "time data '", "unconverted data remains",
      "day is out of range for month", "month must be in 1..12"],
    &["date value out of range", "Python int too large"],
    // Regular expressions
    &["Invalid regular expression: /", "missing ), unterminated subpattern", "unterminated character set",
      "unbalanced parenthesis at", "nothing to repeat at", "multiple repeat at", "bad escape "],
    // Parsing and encoding
    &["Unexpected end of JSON input", "Unexpected token '", "Expecting value: line"],
    &["invalid literal for int()", "could not convert string to float", "badly formed hexadecimal UUID"],
    &["URI malformed", "Invalid code point", "Cannot convert argument to a ByteString", "'ascii' codec can't",
      "'utf-8' codec can't", "'latin-1' codec can't", "'charmap' codec can't"],
    // Formatting
    &["Invalid time zone specified", "Invalid currency code :", "Incorrect locale information"],
    &["Single '{' encountered", "Single '}' encountered", "unsupported format character", "Replacement index "],
    // Numbers and sizes
    &["toFixed() digits", "toPrecision() argument", "The number NaN cannot", "cannot convert float",
      "math domain error", "math range error", "[<class 'decimal."],
    &["Invalid array length", "Invalid count value", "Invalid string length", "range() arg 3",
      "Stop argument for islice()", "Indices for islice()", "Sample larger than population"],
    // Empty and missing items
    &["pop from empty", "mean requires at least", "no median for empty", "Cannot choose from an empty"],
    &["list.remove(x)", "substring not found"],
    // SQLite, if text is pasted into a statement
    &["unrecognized token: ", "near \"", "fts5: syntax error", "SQLITE_ERROR"],
];
const DIVISION_ERRORS: [&str; 4] = [
    "division by zero",
    "float division by zero",
    "integer division or modulo by zero",
    "integer modulo by zero",
];
/// The messages of a handler that catches every exception.
const GENERIC_ERRORS: [&str; 4] = [
    "internal server error",
    "internal error",
    "unexpected error",
    "an unexpected error occurred",
];

/// Returns the exception that the error `message` of `tool` reveals.
pub(super) fn find_exception(
    tool: &ToolOracle,
    message: &str,
    arguments: &Value,
) -> Option<Exception> {
    let name = &tool.name;
    // The Python SDK, FastMCP and the C# SDK name the tool.
    let prefixes = [
        format!("Error executing tool {name}"),
        format!("Error calling tool '{name}'"),
        format!("An error occurred invoking '{name}'"),
    ];
    let unwrapped = prefixes
        .iter()
        .find_map(|prefix| message.strip_prefix(prefix));
    let text = strip_error_labels(
        unwrapped
            .map_or(message, |rest| rest.trim_start_matches([':', '.']))
            .trim(),
    );
    let first_line = text.lines().next().unwrap_or_default();
    let model = first_line
        .split_once(" validation error")
        .and_then(|(count, rest)| count.parse::<u32>().ok().and(rest.split_once(" for ")));
    if unwrapped.is_some() && text.is_empty()
        || GENERIC_ERRORS
            .iter()
            .any(|generic| text.trim_end_matches('.').eq_ignore_ascii_case(generic))
    {
        return Some(Exception::Masked);
    } else if text.starts_with("Output validation error")
        || text.starts_with("validating tool output")
        || text.starts_with("Invalid tools/call result")
        || text.starts_with("Invalid structured content for tool")
    {
        return Some(Exception::InvalidOutput);
    } else if let Some((_, model)) = model {
        // pydantic also validates the arguments, and runs the author's validators.
        let is_deliberate = model.ends_with("Arguments")
            || model.starts_with("call[")
            || text.contains("Value error, ")
            || tool.is_masking_exceptions;
        return match model.ends_with("Output") {
            true => Some(Exception::InvalidOutput),
            false => (!is_deliberate).then_some(Exception::Runtime("validation error")),
        };
    } else if tool.is_evaluator {
        return None;
    }
    // JavaScript's subject is an expression of the program. A quotation or an argument is the author's.
    let is_deliberate = |part: &str| {
        let subject = first_line.split(part).next().unwrap_or_default();
        let is_argument = |value: &Value| {
            value.as_str().is_some_and(|text| {
                subject == text.trim() || subject.ends_with(&format!(" {text}"))
            })
        };
        part.starts_with(" is not ")
            && (subject.ends_with(['\'', '"', '`']) && !subject.contains("name '")
                || iter_children(arguments).any(is_argument))
    };
    let find_uncaught = || {
        let division = DIVISION_ERRORS
            .into_iter()
            .find(|error| text == *error && !tool.is_division);
        // Python's text for a `KeyError` is the quoted key, and that of a `NameError` ends like JavaScript's.
        let key = text
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            .filter(|key| !key.contains([' ', '\'']));
        let name = text
            .strip_suffix(" is not defined")
            .filter(|name| !name.trim_start_matches("name ").contains(' '));
        UNCAUGHT_ERRORS
            .iter()
            .find(|group| group.iter().any(|start| text.starts_with(start)))
            .map(|group| group[0])
            .or(division)
            .or(key.map(|_| "KeyError"))
            .or(name
                .map(|_| " is not defined")
                .filter(|part| !is_deliberate(part)))
    };
    let signature = PROGRAMMING_ERRORS
        .iter()
        .copied()
        .find(|part| first_line.contains(part) && !is_deliberate(part));
    let signature = signature.or_else(|| find_uncaught().filter(|_| !tool.is_masking_exceptions));
    signature.map(Exception::Runtime)
}

/// Returns the member whose access has thrown, unless it is one of the `arguments`.
pub(super) fn find_accessed_member<'a>(message: &'a str, arguments: &Value) -> Option<&'a str> {
    let mut markers = ["(reading '", "has no attribute '"].into_iter();
    let (_, rest) = markers.find_map(|marker| message.split_once(marker))?;
    let (name, _) = rest.split_once('\'')?;
    (name.starts_with(char::is_alphabetic) && !quotes_argument(name, arguments)).then_some(name)
}

/// Removes labels such as `MCP error -32603: ` and `RangeError: `.
fn strip_error_labels(mut text: &str) -> &str {
    while let Some((label, rest)) = text.split_once(": ")
        && (label.starts_with("MCP error ") || label.ends_with("Error") && !label.contains(' '))
    {
        text = rest;
    }
    text
}

/// An exception on a server's stderr.
#[derive(Debug, PartialEq)]
pub(crate) struct LoggedException<'a> {
    pub text: &'a str,
    /// The innermost Python frame outside of the libraries, as `FILE:LINE`.
    pub location: Option<String>,
}

/// Returns the last exception that a server logged in `stderr`, other than the SDK's wrapper.
pub(crate) fn find_logged_exception(stderr: &str) -> Option<LoggedException<'_>> {
    let is_exception = |line: &&str| {
        let name = line.split([':', ' ']).next().unwrap_or_default();
        let is_class = [
            "Error",
            "Exception",
            ".error",
            "StopIteration",
            "InvalidOperation",
        ]
        .iter()
        .any(|suffix| name.ends_with(suffix));
        is_class
            && !name.ends_with("ToolError")
            && (name.len() == line.len() || line[name.len()..].starts_with(':'))
    };
    let parse_frame = |line: &str| {
        let (path, rest) = line.strip_prefix("File \"")?.split_once("\", line ")?;
        let is_library = ["site-packages", "/lib/python", "\\Lib\\", "<"]
            .iter()
            .any(|part| path.contains(part));
        let (file, number) = (path.rsplit(['/', '\\']).next()?, rest.split(',').next()?);
        (!is_library).then(|| format!("{file}:{number}"))
    };
    let mut lines = stderr.lines().rev().map(str::trim);
    let text = lines.find(is_exception)?;
    let location = lines
        .take_while(|line| !line.starts_with("Traceback"))
        .find_map(parse_frame);
    Some(LoggedException { text, location })
}
