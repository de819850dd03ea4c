"""The library's books, as resources, prompts and completions."""

from .exchange import Exchange, Json, RpcError, as_object

COVER = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmM"
    "IQAAAABJRU5ErkJggg=="
)
BOOKS = {
    "emma": "Emma, by Jane Austen",
    "dracula": "Dracula, by Bram Stoker",
    "germinal": "Germinal, by Émile Zola",
}
GENRES = ["crime", "history", "poetry"]
RESERVATIONS = "library://reservations"
BOOK_TEMPLATE = "library://books/{book}"
reserved: set[str] = set()

RESOURCES: list[Json] = [
    {"uri": "library://rules", "name": "rules", "mimeType": "text/plain"},
    {"uri": "library://logo", "name": "logo", "mimeType": "image/png"},
    {"uri": RESERVATIONS, "name": "reservations", "mimeType": "text/plain"},
    *(
        {"uri": f"library://books/{book}", "name": book, "mimeType": "text/plain"}
        for book in BOOKS
    ),
]
TEMPLATES: list[Json] = [
    {"uriTemplate": BOOK_TEMPLATE, "name": "book", "mimeType": "text/plain"}
]
PROMPTS: list[Json] = [
    {"name": "welcome", "description": "Greet a new member."},
    {
        "name": "reading_list",
        "description": "Draw up a reading list.",
        "arguments": [{"name": "genre", "description": "A genre", "required": True}],
    },
    {"name": "explain_rules", "description": "Explain the lending rules."},
    {"name": "describe_logo", "description": "Describe the library's logo."},
]


def build_text_content(message_text: str) -> Json:
    return {"type": "text", "text": message_text}


def build_image_content() -> Json:
    return {"type": "image", "data": COVER, "mimeType": "image/png"}


def get_contents(uri: str) -> Json | None:
    if uri == "library://logo":
        return {"uri": uri, "mimeType": "image/png", "blob": COVER}
    texts = {f"library://books/{book}": title for book, title in BOOKS.items()}
    texts["library://rules"] = "Loans last three weeks."
    texts[RESERVATIONS] = f"Reserved: {sorted(reserved)}"
    if uri not in texts:
        return None
    return {"uri": uri, "mimeType": "text/plain", "text": texts[uri]}


def require_string(params: Json, key: str) -> str:
    value = params.get(key)
    if not isinstance(value, str):
        raise RpcError(-32602, f"Expected a string for {key}")
    return value


def find_item(items: list[Json], kind: str, params: Json) -> Json:
    name = require_string(params, "name")
    for item in items:
        if item["name"] == name:
            return item
    raise RpcError(-32602, f"Unknown {kind}")


def read_resource(exchange: Exchange) -> Json:
    uri = require_string(exchange.params, "uri")
    found = get_contents(uri)
    if found is None:
        code = -32602 if exchange.stateless else -32002
        raise RpcError(code, "Resource not found", data={"uri": uri})
    return {"contents": [found]}


def get_prompt(exchange: Exchange) -> Json:
    match find_item(PROMPTS, "prompt", exchange.params)["name"]:
        case "reading_list":
            arguments = as_object(exchange.params.get("arguments"))
            content = build_text_content(
                f"List five {require_string(arguments, 'genre')} books."
            )
        case "explain_rules":
            content = {"type": "resource", "resource": get_contents("library://rules")}
        case "describe_logo":
            content = build_image_content()
        case _:
            content = build_text_content("Welcome a new member to the library.")
    return {"messages": [{"role": "user", "content": content}]}


def complete_argument(exchange: Exchange) -> Json:
    reference = as_object(exchange.params.get("ref"))
    argument = as_object(exchange.params.get("argument"))
    name, start = (require_string(argument, key) for key in ("name", "value"))
    if reference.get("type") == "ref/prompt":
        find_item(PROMPTS, "prompt", reference)
    elif reference.get("type") != "ref/resource":
        raise RpcError(-32602, "Unknown kind of reference")
    elif (
        uri := require_string(reference, "uri")
    ) != BOOK_TEMPLATE and not get_contents(uri):
        raise RpcError(-32602, "Unknown template")
    choices = {"genre": GENRES, "book": list(BOOKS)}.get(name, [])
    values = [choice for choice in choices if choice.startswith(start)]
    return {"completion": {"values": values, "total": len(values), "hasMore": False}}
