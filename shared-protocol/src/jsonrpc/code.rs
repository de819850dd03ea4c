//! The error codes of JSON-RPC, and
//! [those that MCP adds](https://modelcontextprotocol.io/specification/2026-07-28/basic/index#error-codes).

/// The message is not valid JSON.
pub const PARSE_ERROR: i64 = -32700;
/// The message is not a valid request.
pub const INVALID_REQUEST: i64 = -32600;
/// The method is unknown or unsupported.
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The parameters are invalid.
pub const INVALID_PARAMS: i64 = -32602;
/// The receiver failed internally.
pub const INTERNAL_ERROR: i64 = -32603;
/// The resource does not exist. Stateless revisions use [`INVALID_PARAMS`] instead.
pub const RESOURCE_NOT_FOUND: i64 = -32002;
/// A mirrored header is missing or does not match the body.
pub const HEADER_MISMATCH: i64 = -32020;
/// The request requires a capability that the client did not declare.
pub const MISSING_CLIENT_CAPABILITY: i64 = -32021;
/// The server does not support the request's protocol version.
pub const UNSUPPORTED_PROTOCOL_VERSION: i64 = -32022;
/// The request requires a URL mode elicitation to complete first.
pub const URL_ELICITATION_REQUIRED: i64 = -32042;
