"""The library's tools."""

import json
import queue
import secrets
from collections.abc import Callable

from .catalog import (
    BOOKS,
    GENRES,
    RESERVATIONS,
    build_image_content,
    build_text_content,
    find_item,
    reserved,
)
from .exchange import CAPABILITIES, JUNE, LOG_LEVEL, Exchange, Json, RpcError, as_object

LEVELS = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
]
HOURS = {"central": "9:00 to 20:00", "harbour": "10:00 to 16:00"}
# Callbacks that receive the URI of a changed resource.
watchers: list[Callable[[str], None]] = []


def build_object_schema(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def build_enum_schema(*choices: str) -> Json:
    return {"type": "string", "enum": list(choices)}


def tool(
    name: str, description: str, input_schema: Json, output_schema: Json | None = None
) -> Json:
    return {
        "name": name,
        "description": description,
        "inputSchema": input_schema,
        "annotations": {"readOnlyHint": name != "reserve_book"},
    } | ({"outputSchema": output_schema} if output_schema else {})


TOOLS = [
    tool(
        "search_books",
        "Find books by title or author.",
        build_object_schema(query={"type": "string"}),
        build_object_schema(titles={"type": "array", "items": {"type": "string"}}),
    ),
    tool(
        "count_books",
        "Count the books.",
        build_object_schema(),
        build_object_schema(count={"type": "integer"}),
    ),
    tool(
        "opening_hours",
        "Give a branch's opening hours.",
        build_object_schema(
            branch=build_enum_schema(*HOURS) | {"x-mcp-header": "Branch"}
        ),
    ),
    tool(
        "book_cover",
        "Show a book's cover.",
        build_object_schema(book=build_enum_schema(*BOOKS)),
    ),
    tool(
        "check_shelves", "Check that every book is on its shelf.", build_object_schema()
    ),
    tool(
        "recommend_book",
        "Ask for the reader's taste and suggest a book.",
        build_object_schema(),
    ),
    tool(
        "reserve_book",
        "Reserve a book.",
        build_object_schema(book=build_enum_schema(*BOOKS)),
    ),
]
QUESTION: Json = {
    "method": "elicitation/create",
    "params": {
        "message": "Which genre do you like?",
        "requestedSchema": build_object_schema(genre=build_enum_schema(*GENRES)),
    },
}
# The state holds no data, so a constant is enough to tell whether it was altered.
STATE = "awaiting-genre"


def build_text_result(message_text: str) -> Json:
    return {"content": [build_text_content(message_text)]}


def build_error_result(message_text: str) -> Json:
    return build_text_result(message_text) | {"isError": True}


def build_structured_result(value: Json) -> Json:
    return build_text_result(json.dumps(value)) | {"structuredContent": value}


def call_tool(exchange: Exchange) -> Json:
    definition = find_item(TOOLS, "tool", exchange.params)
    arguments = exchange.params.get("arguments", {})
    if not isinstance(arguments, dict):
        raise RpcError(-32602, "Arguments must be an object")
    for name, schema in definition["inputSchema"]["properties"].items():
        value = arguments.get(name)
        if not isinstance(value, str) or value not in schema.get("enum", [value]):
            if exchange.revision == JUNE:
                raise RpcError(-32602, f"Invalid argument: {name}")
            return build_error_result(f"Invalid argument: {name}")
    match definition["name"]:
        case "search_books":
            query = arguments["query"].lower()
            titles = [title for title in BOOKS.values() if query in title.lower()]
            return build_structured_result({"titles": titles})
        case "count_books":
            return build_structured_result({"count": len(BOOKS)})
        case "opening_hours":
            return build_text_result(HOURS[arguments["branch"]])
        case "book_cover":
            return {"content": [build_image_content()]}
        case "check_shelves":
            return check_shelves(exchange)
        case "recommend_book":
            return recommend_book(exchange)
        case _:
            reserved.add(arguments["book"])
            for send_update in watchers:
                send_update(RESERVATIONS)
            return build_text_result("Reserved.")


def send_log(exchange: Exchange, level: str, message_text: str) -> None:
    least = exchange.session.log_level
    if exchange.stateless:
        least = exchange.meta.get(
            LOG_LEVEL, "" if exchange.is_enabled("log opt-in") else "info"
        )
    if least and (
        LEVELS.index(level) >= LEVELS.index(least)
        or not exchange.is_enabled("log filter")
    ):
        exchange.notify(
            "message", {"level": level, "logger": "shelves", "data": message_text}
        )


def check_shelves(exchange: Exchange) -> Json:
    token = exchange.meta.get("progressToken")
    send_log(exchange, "info", "Checking the shelves")
    for done, book in enumerate(BOOKS, 1):
        send_log(exchange, "debug", f"Looking for {book}")
        if token is not None:
            progress = {"progressToken": token, "progress": done, "total": len(BOOKS)}
            exchange.notify("progress", progress)
        if exchange.cancelled.wait(0.1):
            break
    return build_text_result("Every book is in its place.")


def recommend_book(exchange: Exchange) -> Json:
    declared = exchange.session.capabilities
    if exchange.stateless:
        declared = as_object(exchange.meta.get(CAPABILITIES))
    modes = declared.get("elicitation")
    has_forms = modes == {} or "form" in as_object(modes)
    if not has_forms and exchange.is_enabled("client capability"):
        if not exchange.stateless:
            return build_error_result("This tool needs a client that can show a form.")
        needed: Json = {"requiredCapabilities": {"elicitation": {"form": {}}}}
        raise RpcError(-32021, "This tool needs elicitation", 400, needed)
    answer = (
        read_input_response(exchange) if exchange.stateless else request_input(exchange)
    )
    if answer is None:
        return {
            "resultType": "input_required",
            "inputRequests": {"taste": QUESTION},
            "requestState": STATE,
        }
    if answer.get("action") != "accept":
        return build_text_result("Without a genre, try Emma.")
    genre = as_object(answer.get("content")).get("genre")
    if genre not in GENRES:
        return build_error_result("That is not one of the genres.")
    return build_text_result(
        f"For {genre}, try {list(BOOKS.values())[GENRES.index(genre)]}."
    )


def read_input_response(exchange: Exchange) -> Json | None:
    if exchange.params.get("requestState", STATE) != STATE:
        raise RpcError(-32602, "Invalid requestState")
    answers = exchange.params.get("inputResponses", {})
    if not isinstance(answers, dict) or not all(
        isinstance(answer, dict) for answer in answers.values()
    ):
        raise RpcError(-32602, "Invalid inputResponses")
    return answers.get("taste")


def request_input(exchange: Exchange) -> Json:
    question_id = secrets.token_hex(4)
    answers = exchange.session.answers[question_id] = queue.Queue()
    exchange.send({"jsonrpc": "2.0", "id": question_id} | QUESTION)
    while not exchange.is_closed:
        try:
            return as_object(answers.get(timeout=0.2).get("result"))
        except queue.Empty:
            continue
    return {}
