"""A minimal server on the Python SDK 1.x. Usage: python python1.py high|low MODE [PORT]"""

import sys
from collections.abc import Iterable
from typing import Any, Literal

from event_store import MemoryEventStore
from mcp import McpError, types
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.lowlevel import Server
from mcp.server.lowlevel.helper_types import ReadResourceContents
from pydantic import AnyUrl

api, mode, *port = sys.argv[1:]
READ_ONLY = types.ToolAnnotations(readOnlyHint=True)
GREETING_URI = "note://peer_greeting"


def add(a: float, b: float) -> float:
    """Add two numbers"""
    return a + b


async def add_and_log(a: float, b: float, context: Context[Any, Any, Any]) -> float:
    """Add two numbers"""
    await context.info("peer_log")
    return add(a, b)


def read_greeting() -> str:
    """A greeting"""
    return "Hello"


def review(peer_code: str) -> str:
    """Review code"""
    return f"Review {peer_code}"


def build_error(code: int, message: str, data: object = None) -> McpError:
    return McpError(types.ErrorData(code=code, message=message, data=data))


def reject_cursor(request: types.PaginatedRequest[Any] | None) -> None:
    if request and request.params and request.params.cursor is not None:
        raise build_error(types.INVALID_PARAMS, "peer_error: invalid cursor")


async def complete_argument(reference: object, *_: object) -> types.Completion:
    if getattr(reference, "name", None) != "peer_review":
        raise build_error(types.INVALID_PARAMS, "peer_error: no such prompt")
    return types.Completion(values=["peer_value"])


def build_low_level_server() -> Server[Any, Any]:
    """The handlers do everything that the specification asks and the API permits."""
    server: Server[Any, Any] = Server("minimal", version="1.0.0")

    async def list_tools(request: types.ListToolsRequest) -> types.ListToolsResult:
        reject_cursor(request)
        addend = {"type": "number", "description": "An addend"}
        properties = {"a": addend, "b": addend}
        schema = {"type": "object", "properties": properties, "required": ["a", "b"]}
        tool = types.Tool(
            name="peer_add",
            description=add.__doc__,
            inputSchema=schema,
            annotations=READ_ONLY,
        )
        return types.ListToolsResult(tools=[tool])

    async def call_tool(name: str, arguments: Any) -> list[types.TextContent]:
        if name != "peer_add":
            raise build_error(types.INVALID_PARAMS, "peer_error: no such tool")
        text = str(add(arguments["a"], arguments["b"]))
        return [types.TextContent(type="text", text=text)]

    async def list_resources(
        request: types.ListResourcesRequest,
    ) -> types.ListResourcesResult:
        reject_cursor(request)
        resource = types.Resource(name="greeting", uri=AnyUrl(GREETING_URI))
        return types.ListResourcesResult(resources=[resource])

    async def read_resource(uri: AnyUrl) -> Iterable[ReadResourceContents]:
        if str(uri) != GREETING_URI:
            raise build_error(-32002, "peer_error: no such resource", {"uri": str(uri)})
        return [ReadResourceContents(read_greeting(), "text/plain")]

    async def list_prompts(
        request: types.ListPromptsRequest,
    ) -> types.ListPromptsResult:
        reject_cursor(request)
        code = types.PromptArgument(name="peer_code", required=True)
        prompt = types.Prompt(name="peer_review", arguments=[code])
        return types.ListPromptsResult(prompts=[prompt])

    async def get_prompt(name: str, arguments: Any) -> types.GetPromptResult:
        if name != "peer_review" or "peer_code" not in (arguments or {}):
            raise build_error(types.INVALID_PARAMS, "peer_error: invalid prompt")
        content = types.TextContent(type="text", text=review(arguments["peer_code"]))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(messages=[message])

    async def set_logging_level(_: types.LoggingLevel) -> None:
        """This server sends no log messages."""

    server.set_logging_level()(set_logging_level)  # type: ignore[no-untyped-call]
    server.completion()(complete_argument)  # type: ignore[no-untyped-call]
    handlers = [list_tools, call_tool, list_resources, read_resource]
    for handler in [*handlers, list_prompts, get_prompt]:
        getattr(server, handler.__name__)()(handler)
    return server


server = FastMCP(
    "minimal",
    log_level="ERROR",
    port=int(port[0]) if port else 0,
    sse_path="/mcp",
    event_store=MemoryEventStore() if mode == "stateful" else None,
    stateless_http=mode == "stateless",
    json_response=mode == "stateless",
)
if api == "high":
    server.tool("peer_add", annotations=READ_ONLY)(add_and_log)
    server.resource(GREETING_URI)(read_greeting)
    server.prompt("peer_review")(review)
    server.completion()(complete_argument)  # type: ignore[no-untyped-call]
else:
    # Reuses the wiring of the transports, which a low-level server would copy.
    server._mcp_server = build_low_level_server()

TRANSPORTS: dict[str, Literal["stdio", "sse"]] = {"stdio": "stdio", "sse": "sse"}
server.run(TRANSPORTS.get(mode) or "streamable-http")
