"""Combinators that define the changes in the violation table."""

import itertools
import json
import os
import re
from collections.abc import Callable
from typing import Any

from .exchange import (
    CAPABILITIES,
    SERVER_INFO,
    SUBSCRIPTION,
    Change,
    Exchange,
    Head,
    Json,
    as_object,
    build_notification,
)
from .protocol import IDENTITY, is_request

Predicate = Callable[[Exchange, Json], bool]
DROP = object()


def match_all(_: Exchange, __: Json) -> bool:
    return True


def match_method(method: str) -> Predicate:
    """Selects the response to a method."""
    return lambda exchange, sent: exchange.method == method and "method" not in sent


def match_item_name(name: str) -> Predicate:
    """Selects the response for a tool, a prompt or a resource's URI."""
    return lambda exchange, sent: (
        "method" not in sent
        and name in (exchange.params.get("name"), exchange.params.get("uri"))
    )


def match_error_text(message_text: str) -> Predicate:
    """Selects an error, of the protocol or of a tool, by its message text."""
    return lambda _, sent: message_text in json.dumps(sent)


def match_notification(method: str) -> Predicate:
    return lambda _, sent: sent.get("method", "").endswith(method)


def is_later_page(exchange: Exchange, _: Json) -> bool:
    return "cursor" in exchange.params


def is_error(_: Exchange, sent: Json) -> bool:
    return "error" in sent


def is_input_required(_: Exchange, sent: Json) -> bool:
    return "inputRequests" in sent.get("result", {})


def rewrite_messages(
    when: Predicate, make: Callable[[Exchange, Json], list[Json]]
) -> Change:
    return Change(
        outgoing=lambda exchange, sent: (
            make(exchange, sent) if when(exchange, sent) else [sent]
        )
    )


def set_member(path: str, value: Any, when: Predicate = match_all) -> Change:
    """Sets, drops or (given a function) maps a member of the messages that have its parent.

    Spaces separate the path's steps. In a list, a step is an item's name or its index.
    """
    *steps, last = path.split()

    def get_child(node: Any, step: str) -> Any:
        if not isinstance(node, list):
            return (node or {}).get(step)
        named = (
            item for at, item in enumerate(node) if step in (str(at), item.get("name"))
        )
        return next(named, None)

    def edit(_: Exchange, sent: Json) -> list[Json]:
        node: Any = sent
        for step in steps:
            node = get_child(node, step)
        if node is None:
            pass
        elif value is DROP:
            node.pop(last, None)
        elif not callable(value):
            node[last] = value
        elif last in node:
            node[last] = value(node[last])
        return [sent]

    return rewrite_messages(when, edit)


def replace_with_result(when: Predicate, result: Json) -> Change:
    def reply(exchange: Exchange, _: Json) -> list[Json]:
        stamp: Json = {"resultType": "complete", "_meta": {SERVER_INFO: IDENTITY}}
        if exchange.method == "resources/read":
            stamp |= {"ttlMs": 0, "cacheScope": "private"}
        whole = stamp | result if exchange.stateless else result
        return [{"jsonrpc": "2.0", "id": exchange.id, "result": whole}]

    return rewrite_messages(when, reply)


def replace_with_error(when: Predicate, code: int, message_text: str) -> Change:
    error = {"code": code, "message": message_text}
    return rewrite_messages(
        when,
        lambda exchange, _: [{"jsonrpc": "2.0", "id": exchange.id, "error": error}],
    )


def replace_error_code(message_text: str, code: object) -> Change:
    return set_member("error code", code, match_error_text(message_text))


def send_after_acknowledgment(method: str, params: Json) -> Change:
    def add(exchange: Exchange, sent: Json) -> list[Json]:
        tag = {"_meta": {SUBSCRIPTION: exchange.id}}
        return [sent, build_notification(method, params | tag)]

    return rewrite_messages(match_notification("acknowledged"), add)


def disable_behavior(behavior: str) -> Change:
    return Change(disabled_behavior=behavior)


def replace_status(old: int, new: int) -> Change:
    def edit(_: Exchange, head: Head) -> None:
        if head.status == old:
            head.status = new

    return Change(head=edit)


def replace_error_status(message_text: str, new: int) -> Change:
    """Sends the error whose message contains `message_text` with another HTTP status."""

    def reroute(exchange: Exchange, sent: Json) -> list[Json]:
        exchange.write(sent, new)
        return []

    return rewrite_messages(match_error_text(message_text), reroute)


def edit_header(name: str, pattern: str, replacement: str) -> Change:
    """Edits a response header; one that ends up empty is dropped."""

    def edit(_: Exchange, head: Head) -> None:
        if value := re.sub(pattern, replacement, head.headers.pop(name, ""), count=1):
            head.headers[name] = value

    return Change(head=edit)


def ignore_header(
    name: str, when: Callable[[Exchange], bool] = lambda _: True
) -> Change:
    return Change(
        incoming=lambda exchange: when(exchange) and exchange.headers.pop(name, 0)
    )


def bypass_authorization(when: Callable[[Exchange], bool]) -> Change:
    """Treats some requests as if they carried the right token."""

    def edit(exchange: Exchange) -> None:
        if when(exchange):
            exchange.headers["authorization"] = (
                f"Bearer {os.environ['MCP_AGENT_TOKEN']}"
            )

    return Change(incoming=edit)


def edit_frames(pattern: bytes, replacement: bytes, method: str = "") -> Change:
    def edit(exchange: Exchange, frame: bytes) -> bytes:
        selected = method in ("", exchange.method)
        return re.sub(pattern, replacement, frame, count=1) if selected else frame

    return Change(frame=edit)


def answer_notification(selected: Callable[[str], bool]) -> Change:
    def reply(exchange: Exchange) -> None:
        if exchange.method and not is_request(exchange) and selected(exchange.method):
            error = {"code": -32601, "message": "Method not found"}
            exchange.send({"jsonrpc": "2.0", "id": None, "error": error})

    return Change(incoming=reply)


def treat_falsy_id_as_notification(exchange: Exchange) -> None:
    if exchange.id == 0:
        del exchange.request["id"]


def serve_null_id(exchange: Exchange) -> None:
    if exchange.request.get("id", 0) is None:
        result = {"jsonrpc": "2.0", "id": None, "result": Json()}
        exchange.send(result)
        del exchange.request["id"]


def remember_capabilities(exchange: Exchange) -> None:
    if isinstance(declared := exchange.meta.get(CAPABILITIES), dict):
        exchange.session.capabilities |= declared
        declared |= exchange.session.capabilities


def send_unrequested_progress(exchange: Exchange) -> None:
    if exchange.method == "tools/call":
        exchange.params.setdefault("_meta", {}).setdefault("progressToken", "shelves")


def send_progress_after_result(exchange: Exchange, sent: Json) -> list[Json]:
    token = exchange.meta.get("progressToken")
    late = build_notification("progress", {"progressToken": token, "progress": 4})
    return [sent] if token is None else [sent, late]


def copy_response_to_get_stream(exchange: Exchange, frame: bytes) -> bytes:
    response = b'data: {"jsonrpc": "2.0", "id": 0, "result": {}}\n\n'
    return frame + response if exchange.http_method == "GET" else frame


def serve_html_on_get(exchange: Exchange, head: Head) -> None:
    if exchange.http_method == "GET" and head.status == 200:
        head.headers |= {"Content-Type": "text/html", "Content-Length": "0"}
        exchange.stateless = True  # No priming event follows.


def echo_version(exchange: Exchange, sent: Json) -> list[Json]:
    if "result" in sent:
        sent["result"]["protocolVersion"] = exchange.params["protocolVersion"]
    return [sent]


def log_token(exchange: Exchange, sent: Json) -> list[Json]:
    sent["params"]["data"] += f" for {exchange.headers['authorization']}"
    return [sent]


def coerce_query(exchange: Exchange) -> None:
    if exchange.params.get("name") == "search_books":
        query = as_object(exchange.params.get("arguments")).get("query", "")
        exchange.params["arguments"] = {"query": str(query)}


def forbid_invalid_token(exchange: Exchange, head: Head) -> None:
    if head.status == 401 and "authorization" in exchange.headers:
        head.status = 403


def vary_member(path: str, make: Callable[[Any, int], Any]) -> Change:
    """Maps a member with the count of the messages that have had it."""
    turns = itertools.count()
    return set_member(path, lambda value: make(value, next(turns)))
