"""Tools that return documents and images."""

import base64
import csv
import io
import json
import re
import sys
from typing import Annotated, Literal
from xml.sax.saxutils import escape

from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import EmbeddedResource, ImageContent, TextContent, TextResourceContents
from pydantic import Field

from library import store
from library.bugs import has_bug
from library.models import BookId, Genre

COLUMNS = ("book_id", "isbn", "title", "genre", "year", "available_copies")
INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def validate_columns(columns: list[str]) -> None:
    for column in columns:
        if column not in COLUMNS:
            message = f"Unknown column {column!r}; choose from {', '.join(COLUMNS)}."
            if has_bug("export_exits_process"):
                sys.exit(message)
            raise ToolError(message)


def format_json(rows: list[dict[str, object]]) -> str:
    if has_bug("export_invalid_json"):
        return str(rows).replace("'", '"')
    return json.dumps(rows, ensure_ascii=False)


def format_csv(rows: list[dict[str, object]], columns: list[str]) -> str:
    output = io.StringIO()
    writer = csv.DictWriter(output, columns)
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


async def export_catalog(
    output_format: Literal["csv", "json"] = "csv",
    genre: Genre | None = None,
    columns: Annotated[
        list[Annotated[str, Field(max_length=40)]] | None,
        Field(
            min_length=1,
            max_length=10,
            description=f"Subset of {', '.join(COLUMNS)}; defaults to all.",
            examples=[["book_id", "title"]],
        ),
    ] = None,
) -> EmbeddedResource:
    """Export the catalog as an embedded document."""
    columns = list(dict.fromkeys(columns or COLUMNS))
    validate_columns(columns)
    rows = [
        book.model_dump(mode="json", include=set(columns))
        for book in store.books.values()
        if genre in (None, book.genre)
    ]
    is_json = output_format == "json"
    return EmbeddedResource(
        resource=TextResourceContents(
            uri=f"library://exports/catalog.{output_format}",
            mime_type="application/json" if is_json else "text/csv",
            text=format_json(rows) if is_json else format_csv(rows, columns),
        )
    )


async def render_shelf_label(
    book_id: BookId,
    caption: Annotated[
        str | None, Field(max_length=80, description="Defaults to the title.")
    ] = None,
    width_mm: Annotated[float, Field(ge=20, le=120, allow_inf_nan=False)] = 60,
) -> list[TextContent | ImageContent]:
    """Render a shelf label as an SVG image."""
    try:
        book = store.require_book(book_id)
    except ToolError as error:
        if has_bug("label_error_as_success"):
            return [TextContent(text=f"Error: {error}")]
        raise
    text = INVALID_XML_CHARACTERS.sub(" ", caption or book.title)
    if not has_bug("label_unescaped_xml"):
        text = escape(text)
    document = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width_mm}mm" height="20mm">'
        f'<text x="4" y="24">{book_id}</text><text x="4" y="48">{text}</text></svg>'
    )
    data = base64.b64encode(document.encode()).decode()
    if has_bug("label_data_uri"):
        data = f"data:image/svg+xml;base64,{data}"
    return [
        TextContent(text=f"Shelf label for {book_id}."),
        ImageContent(data=data, mime_type="image/svg+xml"),
    ]
