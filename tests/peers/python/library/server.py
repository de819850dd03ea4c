"""Registration of the tools and resources."""

import json

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ResourceNotFoundError
from mcp_types import ToolAnnotations

from library import catalog, circulation, exports, members, reports, store

READ_ONLY_TOOLS = (
    catalog.search_books,
    catalog.get_book,
    members.get_member,
    circulation.list_loans,
    circulation.calculate_fine,
    reports.get_circulation_report,
    reports.list_pickup_slots,
    exports.export_catalog,
    exports.render_shelf_label,
)
ADDITIVE_TOOLS = (catalog.add_book,)
NON_IDEMPOTENT_TOOLS = (circulation.checkout_books,)
IDEMPOTENT_TOOLS = (
    catalog.remove_book,
    members.update_member,
    members.set_hold,
    circulation.return_book,
)


async def read_policy() -> str:
    """Lending rules."""
    return (
        f"# Lending policy\n\nBusiness date: {store.TODAY}.\n\n"
        f"Overdue fine: {store.DAILY_FINE_CENTS} cents per day.\n"
    )


async def read_members() -> str:
    """Member ids and names."""
    return json.dumps(
        [
            member.model_dump(include={"member_id", "name"})
            for member in store.members.values()
        ]
    )


async def read_book(book_id: str) -> str:
    """One catalog record."""
    if book_id not in store.books:
        raise ResourceNotFoundError(f"Unknown book_id {book_id!r}.")
    return store.books[book_id].model_dump_json()


def create_server() -> MCPServer:
    """Load the seed data and return the configured server."""
    store.load_seed_data()
    server = MCPServer(
        "library",
        version="1.0.0",
        instructions="Manage a lending library's catalog, members, loans and holds.",
    )
    for tools, read_only, idempotent, destructive in (
        (READ_ONLY_TOOLS, True, True, False),
        (ADDITIVE_TOOLS, False, False, False),
        (NON_IDEMPOTENT_TOOLS, False, False, True),
        (IDEMPOTENT_TOOLS, False, True, True),
    ):
        annotations = ToolAnnotations(
            read_only_hint=read_only,
            idempotent_hint=idempotent,
            destructive_hint=destructive,
            open_world_hint=False,
        )
        for tool in tools:
            server.add_tool(tool, annotations=annotations)
    server.resource("library://policy", mime_type="text/markdown")(read_policy)
    server.resource("library://members", mime_type="application/json")(read_members)
    server.resource("library://books/{book_id}", mime_type="application/json")(
        read_book
    )
    return server
