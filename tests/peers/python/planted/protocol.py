"""JSON-RPC, the lifecycle and dispatch: what both transports share."""

import json
from collections.abc import Callable

from . import catalog, tools
from .exchange import (
    CAPABILITIES,
    JUNE,
    LOG_LEVEL,
    NOVEMBER,
    REVISIONS,
    SERVER_INFO,
    STATELESS,
    SUBSCRIPTION,
    VERSION,
    Exchange,
    Json,
    RpcError,
    as_object,
)

IDENTITY = {"name": "library-catalogue", "version": "1.0.0"}
OFFERED: Json = {
    "tools": {"listChanged": True},
    "resources": {"subscribe": True, "listChanged": True},
    "prompts": {},
    "completions": {},
    "logging": {},
}
PAGE_SIZE = 3
Handler = Callable[[Exchange], Json]


def parse_message(exchange: Exchange, body: bytes) -> None:
    """Reads the message into the exchange, and decides whether it is stateless."""
    exchange.stateless = exchange.headers.get("mcp-protocol-version") == STATELESS
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        raise RpcError(-32700, "Parse error", 400) from None
    exchange.request = as_object(message)
    exchange.change.incoming(exchange)
    request = exchange.request
    if VERSION in exchange.meta:
        exchange.stateless |= exchange.meta[VERSION] not in (JUNE, NOVEMBER)
    elif CAPABILITIES in exchange.meta:
        exchange.stateless = True
    if "method" in request:
        valid = (
            isinstance(request["method"], str)
            and ("id" not in request or exchange.id is not None)
            and isinstance(request.get("params", {}), dict)
        )
    else:
        valid = "result" in request or "error" in request
    if not valid or request.get("jsonrpc") != "2.0":
        raise RpcError(-32600, "Invalid request", 400)


def is_request(exchange: Exchange) -> bool:
    return "method" in exchange.request and "id" in exchange.request


def handle_non_request(exchange: Exchange) -> None:
    """Handles a notification or a response."""
    session = exchange.session
    if "method" not in exchange.request and exchange.id in session.answers:
        session.answers.pop(exchange.id).put(exchange.request)
    elif exchange.method == "notifications/cancelled" and exchange.is_enabled(
        "cancellation"
    ):
        target = exchange.params.get("requestId")
        if isinstance(target, str | int) and (running := session.running.get(target)):
            running.cancelled.set()


def check_metadata(exchange: Exchange) -> None:
    meta = exchange.meta
    if not isinstance(meta.get(VERSION), str):
        raise RpcError(-32602, "Missing protocol version in _meta", 400)
    if not isinstance(meta.get(CAPABILITIES), dict):
        raise RpcError(-32602, "Missing client capabilities in _meta", 400)


def handle_request(exchange: Exchange) -> None:
    try:
        result = (
            run_stateless(exchange) if exchange.stateless else run_in_session(exchange)
        )
        exchange.send({"jsonrpc": "2.0", "id": exchange.id, "result": result})
    except RpcError as error:
        exchange.send_error(error)
    finally:
        exchange.session.running.pop(exchange.id, None)


def run_stateless(exchange: Exchange) -> Json:
    check_metadata(exchange)
    if exchange.meta[VERSION] != STATELESS and exchange.is_enabled("version support"):
        versions = {"supported": REVISIONS, "requested": exchange.meta[VERSION]}
        raise RpcError(-32022, "Unsupported protocol version", 400, versions)
    if exchange.meta.get(LOG_LEVEL, "info") not in tools.LEVELS:
        raise RpcError(-32602, "Unknown log level")
    handler = STATELESS_METHODS.get(exchange.method)
    if handler is None:
        raise RpcError(-32601, "Method not found", 404)
    result: Json = {"resultType": "complete"} | handler(exchange)
    if exchange.method.endswith(("/list", "/read", "/discover")):
        result |= {
            "ttlMs": 0 if "contents" in result else 60000,
            "cacheScope": "private",
        }
    return result | {"_meta": result.get("_meta", {}) | {SERVER_INFO: IDENTITY}}


def run_in_session(exchange: Exchange) -> Json:
    if not exchange.session.revision and exchange.method not in ("initialize", "ping"):
        raise RpcError(-32602, "Send initialize first, or the per-request _meta", 400)
    handler = LEGACY_METHODS.get(exchange.method)
    if handler is None:
        raise RpcError(-32601, "Method not found")
    return handler(exchange)


def initialize(exchange: Exchange) -> Json:
    asked = catalog.require_string(exchange.params, "protocolVersion")
    session = exchange.session
    session.revision = asked if asked in (JUNE, NOVEMBER) else NOVEMBER
    session.capabilities = as_object(exchange.params.get("capabilities"))
    return {
        "protocolVersion": session.revision,
        "capabilities": OFFERED,
        "serverInfo": IDENTITY,
    }


def build_page_handler(key: str, items: list[Json]) -> Handler:
    cursors = {f"{key}-{at}": at for at in range(PAGE_SIZE, len(items), PAGE_SIZE)}

    def page(exchange: Exchange) -> Json:
        start = 0
        if "cursor" in exchange.params:
            cursor = str(exchange.params["cursor"])
            if cursor not in cursors and exchange.is_enabled("cursor validation"):
                raise RpcError(-32602, "Invalid cursor")
            start = cursors.get(cursor, 0)
        end = start + PAGE_SIZE
        more = {"nextCursor": f"{key}-{end}"} if end < len(items) else {}
        return {key: items[start:end], **more}

    return page


def set_level(exchange: Exchange) -> Json:
    if exchange.params.get("level") not in tools.LEVELS:
        raise RpcError(-32602, "Unknown log level")
    exchange.session.log_level = exchange.params["level"]
    return {}


def subscribe(exchange: Exchange) -> Json:
    exchange.session.subscribed_uris.add(
        catalog.read_resource(exchange)["contents"][0]["uri"]
    )
    return {}


def unsubscribe(exchange: Exchange) -> Json:
    exchange.session.subscribed_uris.discard(
        catalog.require_string(exchange.params, "uri")
    )
    return {}


def relay_updates(
    exchange: Exchange, is_subscribed: Callable[[str], bool], tag: Json
) -> None:
    """Sends changes of resources until the exchange closes."""

    def send_update(uri: str) -> None:
        if is_subscribed(uri):
            exchange.notify("resources/updated", {"uri": uri} | tag)

    tools.watchers.append(send_update)
    exchange.wait_until_closed()
    tools.watchers.remove(send_update)


def listen(exchange: Exchange) -> Json:
    asked = exchange.params.get("notifications")
    uris = as_object(asked).get("resourceSubscriptions", [])
    if not isinstance(asked, dict) or not isinstance(uris, list):
        raise RpcError(-32602, "Expected a filter of notifications")
    supported = ("toolsListChanged", "resourcesListChanged", "resourceSubscriptions")
    honoured = {kind: asked[kind] for kind in supported if asked.get(kind)}
    tag = {"_meta": {SUBSCRIPTION: exchange.id}}
    exchange.notify("subscriptions/acknowledged", {"notifications": honoured} | tag)
    relay_updates(exchange, uris.__contains__, tag)
    return tag


SHARED_METHODS: dict[str, Handler] = {
    "tools/list": build_page_handler("tools", tools.TOOLS),
    "tools/call": tools.call_tool,
    "resources/list": build_page_handler("resources", catalog.RESOURCES),
    "resources/templates/list": build_page_handler(
        "resourceTemplates", catalog.TEMPLATES
    ),
    "resources/read": catalog.read_resource,
    "prompts/list": build_page_handler("prompts", catalog.PROMPTS),
    "prompts/get": catalog.get_prompt,
    "completion/complete": catalog.complete_argument,
}
LEGACY_METHODS: dict[str, Handler] = {
    **SHARED_METHODS,
    "initialize": initialize,
    "ping": lambda _: {},
    "logging/setLevel": set_level,
    "resources/subscribe": subscribe,
    "resources/unsubscribe": unsubscribe,
}
STATELESS_METHODS: dict[str, Handler] = {
    **SHARED_METHODS,
    "server/discover": lambda _: {
        "supportedVersions": REVISIONS,
        "capabilities": OFFERED,
    },
    "subscriptions/listen": listen,
}
