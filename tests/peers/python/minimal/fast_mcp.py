"""A minimal server on FastMCP 3 or 4. Usage: python fast_mcp.py fastmcp MODE [PORT]"""

import sys

import fastmcp
import uvicorn
from event_store import MemoryEventStore

_, mode, *port = sys.argv[1:]
fastmcp.settings.check_for_updates = "off"
server = fastmcp.FastMCP(
    "minimal", version="1.0.0", strict_input_validation=True, list_page_size=10
)


@server.tool(annotations={"readOnlyHint": True})
async def peer_add(a: float, b: float, context: fastmcp.Context) -> float:
    """Add two numbers"""
    await context.info("peer_log")
    return a + b


@server.resource("note://peer_greeting")
def peer_greeting() -> str:
    """A greeting"""
    return "Hello"


@server.prompt
def peer_review(peer_code: str) -> str:
    """Review code"""
    return f"Review {peer_code}"


if mode == "stdio":
    server.run("stdio", show_banner=False)
else:
    app = server.http_app(
        "/mcp",
        transport="sse" if mode == "sse" else "http",
        stateless_http=mode == "stateless",
        json_response=mode == "stateless",
        event_store=MemoryEventStore() if mode == "stateful" else None,
    )
    uvicorn.run(app, port=int(port[0]), log_level="error")
