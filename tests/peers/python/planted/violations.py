"""The violations. Each is planted alone, and shows without changing the server's data.

A page is a path in the revision's specification; `schema` is its schema.ts, whose types
bind like a MUST, and `JSON-RPC` is JSON-RPC 2.0, which every message MUST follow.
"""

import json
from typing import Literal, NamedTuple

from . import changes as c
from .changes import (
    DROP,
    disable_behavior,
    match_error_text,
    match_item_name,
    match_method,
    match_notification,
    replace_error_code,
    replace_with_error,
    replace_with_result,
    set_member,
)
from .exchange import (
    CAPABILITIES,
    JUNE,
    LOG_LEVEL,
    NOVEMBER,
    SERVER_INFO,
    STATELESS,
    SUBSCRIPTION,
    VERSION,
    Change,
    build_notification,
)
from .tools import LEVELS, QUESTION, build_error_result, build_text_result


class Violation(NamedTuple):
    name: str
    level: Literal["MUST", "SHOULD"]
    revision: str
    page: str
    transport: Literal["http", "token", "stdio"]
    change: Change


V = Violation
HTTP = "basic/transports/streamable-http"
SEARCH = "result tools search_books"
TASTE = "result inputRequests taste"

# fmt: off
TABLE = [
    # The envelope
    V("error-lacks-jsonrpc", "MUST", NOVEMBER, "JSON-RPC", "http", set_member("jsonrpc", DROP, c.is_error)),
    V("notification-lacks-jsonrpc", "MUST", JUNE, "JSON-RPC", "stdio", set_member("jsonrpc", DROP, match_notification("progress"))),
    V("integer-id-comes-back-as-string", "MUST", JUNE, "basic/index", "http", set_member("id", str, match_method("ping"))),
    V("digit-string-id-comes-back-as-integer", "MUST", STATELESS, "basic/index", "http", set_member("id", lambda id: int(id) if str(id).isdigit() else id)),
    V("string-id-comes-back-as-zero", "MUST", NOVEMBER, "basic/index", "stdio", set_member("id", lambda id: 0 if isinstance(id, str) else id, lambda _, sent: "method" not in sent)),
    V("large-id-wraps-at-32-bits", "MUST", STATELESS, "basic/index", "stdio", set_member("id", lambda id: (id + 2**31) % 2**32 - 2**31 if isinstance(id, int) else id)),
    V("id-zero-gets-no-response", "MUST", NOVEMBER, "JSON-RPC", "http", Change(incoming=c.treat_falsy_id_as_notification)),
    V("null-id-is-served", "MUST", NOVEMBER, "basic/index", "stdio", Change(incoming=c.serve_null_id)),
    V("error-loses-id", "MUST", STATELESS, "basic/index", "http", set_member("id", DROP, match_error_text("Method not found"))),
    V("null-error-beside-result", "MUST", JUNE, "JSON-RPC", "http", set_member("error", None, lambda _, sent: "result" in sent)),
    V("error-code-is-string", "MUST", NOVEMBER, "basic/index", "stdio", replace_error_code("Unknown prompt", "-32602")),
    V("error-lacks-message", "MUST", STATELESS, "basic/index", "stdio", set_member("error message", DROP, match_error_text("Resource not found"))),
    V("unknown-method-is-internal-error", "MUST", JUNE, "JSON-RPC", "stdio", replace_error_code("Method not found", -32603)),
    V("parse-error-has-wrong-code", "MUST", NOVEMBER, "JSON-RPC", "http", replace_error_code("Parse error", -32603)),
    V("wrong-jsonrpc-version-is-served", "MUST", NOVEMBER, "JSON-RPC", "http", Change(incoming=lambda e: e.request.update(jsonrpc="2.0"))),
    V("unknown-notification-is-answered", "MUST", NOVEMBER, "basic/index", "stdio", c.answer_notification(lambda method: method not in ("notifications/initialized", "notifications/cancelled"))),
    V("notification-has-null-id", "MUST", STATELESS, "basic/index", "http", set_member("id", None, match_notification("progress"))),
    V("response-is-sent-twice", "MUST", JUNE, "JSON-RPC", "stdio", c.rewrite_messages(match_method("prompts/list"), lambda _, sent: [sent, sent])),
    V("empty-result-is-null", "MUST", NOVEMBER, "schema", "http", set_member("result", lambda _: None, match_method("logging/setLevel"))),
    V("meta-key-is-malformed", "MUST", NOVEMBER, "basic/index", "http", set_member("result _meta", {"_served by": "catalogue"}, match_method("tools/list"))),
    V("undefined-reserved-error-code", "MUST", STATELESS, "basic/index", "http", replace_error_code("Unknown tool", -32050)),
    # The lifecycle
    V("initialize-echoes-any-version", "MUST", NOVEMBER, "basic/lifecycle", "http", c.rewrite_messages(match_method("initialize"), c.echo_version)),
    V("initialize-refuses-unknown-version", "MUST", NOVEMBER, "basic/lifecycle", "stdio", replace_with_error(lambda e, _: e.method == "initialize" and e.params.get("protocolVersion") != e.revision, -32603, "Cannot negotiate")),
    V("initialize-offers-older-version", "SHOULD", NOVEMBER, "basic/lifecycle", "http", set_member("result protocolVersion", JUNE, lambda e, _: e.method == "initialize" and e.params.get("protocolVersion") != e.revision)),
    V("server-info-lacks-version", "MUST", JUNE, "schema", "stdio", set_member("result serverInfo version", DROP)),
    V("request-before-initialized", "SHOULD", NOVEMBER, "basic/lifecycle", "stdio", c.rewrite_messages(match_method("initialize"), lambda _, sent: [sent, {"jsonrpc": "2.0", "id": "early", "method": "roots/list"}])),
    V("ping-is-unknown", "MUST", JUNE, "basic/utilities/ping", "http", replace_with_error(match_method("ping"), -32601, "Method not found")),
    V("ping-result-is-not-empty", "MUST", NOVEMBER, "basic/utilities/ping", "stdio", set_member("result status", "ok", match_method("ping"))),
    # stdio
    V("banner-on-stdout", "MUST", NOVEMBER, "basic/transports", "stdio", c.edit_frames(b"^", b"Catalogue ready\n", "initialize")),
    V("json-log-on-stdout", "MUST", STATELESS, "basic/transports/stdio", "stdio", c.edit_frames(b"^", b'{"level": 30, "msg": "read"}\n', "resources/read")),
    V("newline-inside-message", "MUST", JUNE, "basic/transports", "stdio", c.edit_frames(b', "result"', b',\n"result"', "prompts/get")),
    V("latin-1-output", "MUST", NOVEMBER, "basic/transports", "stdio", Change(encode=lambda sent: json.dumps(sent, ensure_ascii=False).encode("latin-1", "replace"))),
    V("stays-after-end-of-input", "SHOULD", STATELESS, "basic/transports/stdio", "stdio", disable_behavior("exit at end of input")),
    V("exits-on-malformed-line", "MUST", NOVEMBER, "JSON-RPC", "stdio", disable_behavior("survive bad input")),
    # HTTP and SSE
    V("origin-is-ignored", "MUST", STATELESS, HTTP, "http", c.ignore_header("origin")),
    V("origin-is-ignored-on-get", "MUST", NOVEMBER, "basic/transports", "http", c.ignore_header("origin", lambda e: e.http_method == "GET")),
    V("origin-is-checked-only-at-initialize", "MUST", JUNE, "basic/transports", "http", c.ignore_header("origin", lambda e: "mcp-session-id" in e.headers)),
    V("origin-is-matched-by-prefix", "MUST", STATELESS, HTTP, "http", c.ignore_header("origin", lambda e: e.headers.get("origin", "").startswith(("http://localhost", "http://127.0.0.1")))),
    V("bad-origin-gets-400", "MUST", NOVEMBER, "basic/transports", "http", c.replace_status(403, 400)),
    V("notification-gets-204", "MUST", JUNE, "basic/transports", "http", c.replace_status(202, 204)),
    V("acceptance-has-body", "MUST", NOVEMBER, "basic/transports", "http", disable_behavior("empty acceptance")),
    V("json-is-sent-as-text", "MUST", STATELESS, HTTP, "http", c.edit_header("Content-Type", "application/json", "text/plain")),
    V("get-is-a-web-page", "MUST", JUNE, "basic/transports", "http", Change(head=c.serve_html_on_get)),
    V("response-on-get-stream", "MUST", NOVEMBER, "basic/transports", "http", Change(frame=c.copy_response_to_get_stream)),
    V("bad-version-header-is-served", "MUST", JUNE, "basic/transports", "http", c.ignore_header("mcp-protocol-version", lambda e: "mcp-session-id" in e.headers)),
    V("event-ids-restart-in-each-stream", "MUST", NOVEMBER, "basic/transports", "http", c.edit_frames(rb"^id: \w+-", b"id: ")),
    V("stream-is-not-primed", "SHOULD", NOVEMBER, "basic/transports", "http", disable_behavior("priming event")),
    V("stream-outlives-response", "SHOULD", STATELESS, HTTP, "http", disable_behavior("stream end")),
    V("last-event-is-unterminated", "MUST", JUNE, "basic/transports", "http", c.edit_frames(rb'("result".*)\n\n', rb"\1\n")),
    V("stream-allows-proxy-buffering", "SHOULD", STATELESS, HTTP, "http", c.edit_header("X-Accel-Buffering", "no", "")),
    # Sessions
    V("session-id-has-space", "MUST", NOVEMBER, "basic/transports", "http", disable_behavior("visible session id")),
    V("session-ids-are-sequential", "SHOULD", JUNE, "basic/transports", "http", disable_behavior("random session id")),
    V("missing-session-gets-500", "SHOULD", NOVEMBER, "basic/transports", "http", c.replace_error_status("Missing Mcp-Session-Id", 500)),
    V("ended-session-gets-400", "MUST", JUNE, "basic/transports", "http", c.replace_error_status("Unknown session", 400)),
    V("ended-session-is-served", "MUST", NOVEMBER, "basic/transports", "http", disable_behavior("session end")),
    # Stateless metadata and headers
    V("result-type-is-missing-in-completion", "MUST", STATELESS, "basic/index", "http", set_member("result resultType", DROP, match_method("completion/complete"))),
    V("result-type-is-missing-in-tool-error", "MUST", STATELESS, "basic/index", "stdio", set_member("result resultType", DROP, match_error_text("isError"))),
    V("result-type-is-unknown", "MUST", STATELESS, "basic/index", "stdio", set_member("result resultType", "success", match_method("prompts/get"))),
    V("server-info-only-in-discovery", "SHOULD", STATELESS, "basic/index", "http", set_member(f"result _meta {SERVER_INFO}", DROP, lambda e, _: e.method != "server/discover")),
    V("client-capabilities-are-optional", "MUST", STATELESS, "basic/index", "stdio", Change(incoming=lambda e: VERSION in e.meta and e.meta.setdefault(CAPABILITIES, {}))),
    V("client-info-is-required", "MUST", STATELESS, "basic/index", "http", replace_with_error(lambda e, _: e.stateless and e.id is not None and "io.modelcontextprotocol/clientInfo" not in e.meta, -32602, "Missing client information")),
    V("missing-metadata-gets-200", "MUST", STATELESS, "basic/index", "http", c.replace_error_status(" in _meta", 200)),
    V("unsupported-version-is-served", "MUST", STATELESS, "basic/versioning", "stdio", disable_behavior("version support")),
    V("unsupported-version-lists-none", "MUST", STATELESS, "basic/versioning", "http", set_member("error data supported", DROP)),
    V("unsupported-version-gets-200", "MUST", STATELESS, HTTP, "http", c.replace_error_status("Unsupported protocol version", 200)),
    V("unknown-method-gets-200", "MUST", STATELESS, HTTP, "http", c.replace_error_status("Method not found", 200)),
    V("discovery-lacks-versions", "MUST", STATELESS, "server/discover", "stdio", set_member("result supportedVersions", DROP)),
    V("extension-lacks-prefix", "MUST", STATELESS, "basic/versioning", "http", set_member("result capabilities extensions", {"lending": {}}, match_method("server/discover"))),
    V("version-header-may-differ", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-protocol-version matches")),
    V("method-header-may-be-absent", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-method present")),
    V("method-header-may-differ", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-method matches")),
    V("name-header-may-be-absent", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-name present")),
    V("name-header-may-differ-for-prompts", "MUST", STATELESS, HTTP, "http", Change(incoming=lambda e: e.method == "prompts/get" and "mcp-name" in e.headers and e.headers.update({"mcp-name": e.params.get("name", "")}))),
    V("name-header-is-not-decoded", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-name decoded")),
    V("parameter-header-may-differ", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-param-branch matches")),
    V("parameter-header-may-be-absent", "MUST", STATELESS, HTTP, "http", disable_behavior("mcp-param-branch present")),
    V("header-mismatch-has-wrong-code", "MUST", STATELESS, HTTP, "http", replace_error_code("Header mismatch", -32600)),
    # Caching
    V("templates-lack-ttl", "MUST", STATELESS, "server/utilities/caching", "http", set_member("result ttlMs", DROP, match_method("resources/templates/list"))),
    V("later-pages-lack-ttl", "MUST", STATELESS, "server/utilities/caching", "stdio", set_member("result ttlMs", DROP, c.is_later_page)),
    V("read-has-negative-ttl", "MUST", STATELESS, "server/utilities/caching", "http", set_member("result ttlMs", -1, match_method("resources/read"))),
    V("discovery-has-unknown-cache-scope", "MUST", STATELESS, "server/utilities/caching", "stdio", set_member("result cacheScope", "shared", match_method("server/discover"))),
    V("cache-scope-differs-between-pages", "MUST", STATELESS, "server/utilities/caching", "http", set_member("result cacheScope", "public", c.is_later_page)),
    # Capabilities
    V("prompts-are-undeclared", "MUST", NOVEMBER, "server/prompts", "http", set_member("result capabilities prompts", DROP)),
    V("logging-is-undeclared", "MUST", STATELESS, "server/utilities/logging", "stdio", set_member("result capabilities logging", DROP)),
    V("completions-are-undeclared", "MUST", JUNE, "server/utilities/completion", "stdio", set_member("result capabilities completions", DROP)),
    V("capability-is-boolean", "MUST", JUNE, "schema", "http", set_member("result capabilities logging", True)),
    V("declared-prompts-are-not-listed", "MUST", STATELESS, "server/prompts", "stdio", replace_with_error(match_method("prompts/list"), -32601, "Method not found")),
    V("declared-subscribe-is-unknown", "MUST", NOVEMBER, "server/resources", "http", replace_with_error(match_method("resources/subscribe"), -32601, "Method not found")),
    V("elicits-from-incapable-client", "MUST", NOVEMBER, "basic/lifecycle", "stdio", disable_behavior("client capability")),
    # Pagination
    V("invalid-cursor-is-served", "SHOULD", NOVEMBER, "server/utilities/pagination", "http", disable_behavior("cursor validation")),
    V("invalid-prompt-cursor-is-internal-error", "SHOULD", STATELESS, "server/utilities/pagination", "stdio", set_member("error code", -32603, match_method("prompts/list"))),
    V("last-page-has-null-cursor", "MUST", JUNE, "schema", "http", set_member("result nextCursor", None, lambda e, sent: "cursor" in e.params and "nextCursor" not in sent.get("result", {}))),
    V("cursor-is-ignored", "SHOULD", NOVEMBER, "server/utilities/pagination", "stdio", Change(incoming=lambda e: e.params.get("cursor") == "resources-3" and e.params.pop("cursor"))),
    # Tools
    V("tool-order-varies", "SHOULD", STATELESS, "server/tools", "http", c.vary_member("result tools", lambda tools, turn: tools[::-1] if turn // 3 % 2 else tools)),
    V("tool-name-repeats-across-pages", "SHOULD", NOVEMBER, "server/tools", "stdio", set_member("result tools reserve_book name", "search_books")),
    V("tool-name-has-space", "SHOULD", STATELESS, "server/tools", "stdio", set_member("result tools reserve_book name", "reserve book")),
    V("input-schema-is-null-on-last-page", "MUST", NOVEMBER, "server/tools", "http", set_member("result tools reserve_book inputSchema", None)),
    V("input-schema-lacks-type", "MUST", JUNE, "schema", "stdio", set_member("result tools check_shelves inputSchema", {})),
    V("input-schema-has-unknown-type", "MUST", STATELESS, "basic/index", "http", set_member("result tools reserve_book inputSchema properties book type", "str")),
    V("input-schema-has-draft-3-required", "MUST", NOVEMBER, "basic/index", "http", set_member(f"{SEARCH} inputSchema properties query required", True)),
    V("output-schema-has-dangling-reference", "MUST", STATELESS, "basic/index", "stdio", set_member(f"{SEARCH} outputSchema properties titles items", {"$ref": "#/$defs/Title"})),
    V("tool-description-is-null", "MUST", JUNE, "schema", "http", set_member("result tools book_cover description", None)),
    V("header-annotation-has-space", "MUST", STATELESS, "server/tools", "http", set_member("result tools reserve_book inputSchema properties book x-mcp-header", "Book Id")),
    V("header-annotation-is-on-number", "MUST", STATELESS, "server/tools", "http", set_member("result tools reserve_book inputSchema properties deposit", {"type": "number", "x-mcp-header": "Deposit"})),
    V("structured-content-breaks-schema", "MUST", NOVEMBER, "server/tools", "http", replace_with_result(match_item_name("count_books"), build_text_result('{"count": "3"}') | {"structuredContent": {"count": "3"}})),
    V("structured-content-is-missing", "MUST", STATELESS, "server/tools", "stdio", set_member("result structuredContent", DROP, match_item_name("search_books"))),
    V("structured-content-lacks-text", "SHOULD", JUNE, "server/tools", "stdio", set_member("result content", [], match_item_name("count_books"))),
    V("tool-image-lacks-mime-type", "MUST", NOVEMBER, "schema", "stdio", set_member("result content 0 mimeType", DROP, match_item_name("book_cover"))),
    V("tool-image-is-data-url", "MUST", STATELESS, "schema", "http", set_member("result content 0 data", "data:image/png;base64,{}".format, match_item_name("book_cover"))),
    V("unknown-tool-is-tool-error", "SHOULD", NOVEMBER, "schema", "http", replace_with_result(match_error_text("Unknown tool"), build_error_result("No such tool"))),
    V("tool-input-is-not-validated", "MUST", JUNE, "server/tools", "http", Change(incoming=c.coerce_query)),
    V("invalid-input-is-protocol-error", "SHOULD", STATELESS, "server/tools", "stdio", replace_with_error(match_error_text("Invalid argument:"), -32602, "Invalid arguments")),
    # Resources
    V("resource-lacks-name-on-second-page", "MUST", JUNE, "schema", "stdio", set_member("result resources dracula name", DROP)),
    V("resource-uri-lacks-scheme", "MUST", NOVEMBER, "server/resources", "http", set_member("result resources germinal uri", "books/germinal")),
    V("resource-priority-is-out-of-range", "MUST", STATELESS, "schema", "stdio", set_member("result resources emma annotations", {"priority": 5})),
    V("template-is-malformed", "MUST", NOVEMBER, "schema", "stdio", set_member("result resourceTemplates book uriTemplate", "library://books/{book")),
    V("blob-is-not-base64", "MUST", JUNE, "server/resources", "http", set_member("result contents 0 blob", "b'{}'".format)),
    V("one-resource-lacks-uri-in-contents", "MUST", STATELESS, "schema", "http", set_member("result contents 0 uri", DROP, match_item_name("library://books/germinal"))),
    V("missing-resource-is-empty", "MUST", STATELESS, "server/resources", "stdio", replace_with_result(match_error_text("Resource not found"), {"contents": []})),
    V("missing-resource-has-retired-code", "MUST", STATELESS, "server/resources", "http", replace_error_code("Resource not found", -32002)),
    V("missing-resource-is-internal-error", "SHOULD", NOVEMBER, "server/resources", "stdio", replace_error_code("Resource not found", -32603)),
    # Prompts and completion
    V("prompt-has-system-role", "MUST", NOVEMBER, "server/prompts", "http", set_member("result messages 0 role", "system", match_item_name("reading_list"))),
    V("prompt-content-is-list", "MUST", JUNE, "schema", "stdio", set_member("result messages 0 content", lambda content: [content], match_item_name("welcome"))),
    V("prompt-image-has-bad-mime-type", "MUST", STATELESS, "server/prompts", "http", set_member("result messages 0 content mimeType", "png", match_item_name("describe_logo"))),
    V("embedded-resource-lacks-mime-type", "MUST", NOVEMBER, "server/prompts", "stdio", set_member("result messages 0 content resource mimeType", DROP)),
    V("unknown-prompt-has-wrong-code", "SHOULD", JUNE, "server/prompts", "http", set_member("error code", -32603, lambda e, sent: e.method == "prompts/get" and "Unknown" in str(sent))),
    V("missing-prompt-argument-is-served", "SHOULD", STATELESS, "server/prompts", "stdio", Change(incoming=lambda e: e.params.get("name") == "reading_list" and e.params.update(arguments={"genre": "None"} | e.params.get("arguments", {})))),
    V("completion-exceeds-100-values", "MUST", NOVEMBER, "server/utilities/completion", "http", set_member("result completion", lambda _: {"values": [f"shelf-{n}" for n in range(150)]})),
    V("template-completion-has-objects", "MUST", STATELESS, "schema", "stdio", set_member("result completion values", lambda values: [{"value": value} for value in values], lambda e, _: "ref/resource" in str(e.params))),
    V("completion-serves-unknown-prompt", "SHOULD", JUNE, "server/utilities/completion", "stdio", replace_with_result(lambda e, sent: e.method == "completion/complete" and "Unknown prompt" in str(sent), {"completion": {"values": []}})),
    # Logging
    V("unknown-log-level-is-set", "SHOULD", NOVEMBER, "server/utilities/logging", "stdio", replace_with_result(match_method("logging/setLevel"), {})),
    V("unknown-request-log-level-is-served", "SHOULD", STATELESS, "server/utilities/logging", "http", Change(incoming=lambda e: e.meta.get(LOG_LEVEL) not in LEVELS and e.meta.pop(LOG_LEVEL, None))),
    V("logs-without-opt-in", "MUST", STATELESS, "server/utilities/logging", "http", disable_behavior("log opt-in")),
    V("logs-below-requested-level", "MUST", STATELESS, "server/utilities/logging", "stdio", disable_behavior("log filter")),
    V("log-level-is-upper-case", "MUST", JUNE, "schema", "http", set_member("params level", str.upper)),
    V("log-holds-token", "MUST", NOVEMBER, "server/utilities/logging", "token", c.rewrite_messages(match_notification("notifications/message"), c.log_token)),
    # Progress and cancellation
    V("progress-stalls", "MUST", NOVEMBER, "basic/utilities/progress", "http", set_member("params progress", lambda done: min(done, 2))),
    V("progress-without-token", "MUST", STATELESS, "basic/patterns/progress", "stdio", Change(incoming=c.send_unrequested_progress)),
    V("integer-progress-token-becomes-string", "MUST", JUNE, "basic/utilities/progress", "http", set_member("params progressToken", str)),
    V("progress-after-result", "MUST", NOVEMBER, "basic/utilities/progress", "stdio", c.rewrite_messages(match_item_name("check_shelves"), c.send_progress_after_result)),
    V("cancellation-is-ignored", "MUST", STATELESS, "basic/transports/stdio", "stdio", disable_behavior("cancellation")),
    V("cancellation-is-answered", "MUST", JUNE, "basic/utilities/cancellation", "stdio", c.answer_notification("notifications/cancelled".__eq__)),
    # Subscriptions
    V("subscription-is-not-acknowledged", "MUST", STATELESS, "basic/patterns/subscriptions", "stdio", c.rewrite_messages(match_notification("acknowledged"), lambda _, __: [])),
    V("notification-precedes-acknowledgment", "MUST", STATELESS, "basic/patterns/subscriptions", "http", c.rewrite_messages(match_notification("acknowledged"), lambda e, sent: [build_notification("tools/list_changed", {"_meta": {SUBSCRIPTION: e.id}}), sent])),
    V("subscription-id-is-servers-own", "MUST", STATELESS, "basic/patterns/subscriptions", "http", set_member(f"params _meta {SUBSCRIPTION}", "sub-1")),
    V("acknowledges-more-than-asked", "MUST", STATELESS, "basic/patterns/subscriptions", "stdio", set_member("params notifications", lambda kinds: kinds | {"toolsListChanged": True, "resourcesListChanged": True})),
    V("unrequested-notification", "MUST", STATELESS, "basic/patterns/subscriptions", "http", c.send_after_acknowledgment("resources/updated", {"uri": "library://notices"})),
    V("log-on-subscription", "MUST", STATELESS, "server/utilities/logging", "http", c.send_after_acknowledgment("message", {"level": "info", "data": "Listening"})),
    # Multi round-trip results
    V("input-result-asks-nothing", "MUST", STATELESS, "basic/patterns/mrtr", "http", replace_with_result(c.is_input_required, {"resultType": "input_required"})),
    V("input-requests-are-list", "MUST", STATELESS, "schema", "stdio", set_member("result inputRequests", lambda requests: list(requests.values()))),
    V("input-request-has-unknown-method", "MUST", STATELESS, "basic/patterns/mrtr", "http", set_member(f"{TASTE} method", "elicitation/request")),
    V("form-has-nested-object", "MUST", STATELESS, "client/elicitation", "stdio", set_member(f"{TASTE} params requestedSchema properties reader", {"type": "object", "properties": {"age": {"type": "integer"}}})),
    V("input-request-to-incapable-client", "MUST", STATELESS, "basic/patterns/mrtr", "http", disable_behavior("client capability")),
    V("capabilities-are-remembered", "MUST", STATELESS, "basic/index", "stdio", Change(incoming=c.remember_capabilities)),
    V("missing-capability-is-unnamed", "MUST", STATELESS, "basic/index", "stdio", set_member("error data", DROP, match_error_text("needs elicitation"))),
    V("missing-capability-gets-200", "MUST", STATELESS, "basic/index", "http", c.replace_error_status("needs elicitation", 200)),
    V("server-request-on-stream", "MUST", STATELESS, HTTP, "http", c.rewrite_messages(c.is_input_required, lambda _, sent: [{"jsonrpc": "2.0", "id": "ask"} | QUESTION, sent])),
    V("missing-answer-is-error", "SHOULD", STATELESS, "basic/patterns/mrtr", "stdio", replace_with_error(lambda e, sent: c.is_input_required(e, sent) and bool(e.params.keys() & {"requestState", "inputResponses"}), -32602, "No answer")),
    # Authorization
    V("any-token-is-accepted", "MUST", STATELESS, "basic/authorization/index", "token", c.bypass_authorization(lambda e: "authorization" in e.headers)),
    V("session-stands-in-for-token", "MUST", NOVEMBER, "basic/authorization", "token", c.bypass_authorization(lambda e: bool(e.session.revision))),
    V("get-needs-no-token", "MUST", JUNE, "basic/authorization", "token", c.bypass_authorization(lambda e: e.http_method == "GET")),
    V("invalid-token-gets-403", "MUST", NOVEMBER, "basic/authorization", "token", Change(head=c.forbid_invalid_token)),
    V("refusal-lacks-challenge", "MUST", JUNE, "basic/authorization", "token", c.edit_header("WWW-Authenticate", ".+", "")),
    V("challenge-lacks-scope", "SHOULD", STATELESS, "basic/authorization/index", "token", c.edit_header("WWW-Authenticate", ', scope="catalogue"', "")),
    V("metadata-has-no-authorization-server", "MUST", NOVEMBER, "basic/authorization", "token", set_member("authorization_servers", lambda _: [])),
    V("metadata-names-another-resource", "MUST", STATELESS, "basic/authorization/index", "token", set_member("resource", lambda url: url.replace("/mcp", "/other"))),
    V("metadata-offers-offline-access", "SHOULD", STATELESS, "basic/authorization/index", "token", set_member("scopes_supported", lambda scopes: [*scopes, "offline_access"])),
]
# fmt: on

VIOLATIONS = {violation.name: violation for violation in TABLE}
