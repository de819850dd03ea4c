"""A minimal server on the Python SDK 2.x. Usage: python python2.py high|low MODE [PORT]"""

import sys
from typing import Any

import mcp_types as types
from event_store import MemoryEventStore
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.mcpserver import Context, MCPServer

api, mode, *port = sys.argv[1:]
READ_ONLY = types.ToolAnnotations(read_only_hint=True)
GREETING_URI = "note://peer_greeting"
RequestContext = ServerRequestContext[Any]
PageParams = types.PaginatedRequestParams | None


def add(a: float, b: float) -> float:
    """Add two numbers"""
    return a + b


async def add_and_log(a: float, b: float, context: Context[Any, Any]) -> float:
    """Add two numbers"""
    await context.info("peer_log")
    return add(a, b)


def read_greeting() -> str:
    """A greeting"""
    return "Hello"


def review(peer_code: str) -> str:
    """Review code"""
    return f"Review {peer_code}"


# The low-level handlers do everything that the specification asks of them.


def reject_cursor(params: PageParams) -> None:
    if params and params.cursor is not None:
        raise MCPError(types.INVALID_PARAMS, "peer_error: invalid cursor")


async def list_tools(_: RequestContext, params: PageParams) -> types.ListToolsResult:
    reject_cursor(params)
    addend = {"type": "number", "description": "An addend"}
    properties = {"a": addend, "b": addend}
    schema = {"type": "object", "properties": properties, "required": ["a", "b"]}
    tool = types.Tool(
        name="peer_add",
        description=add.__doc__,
        input_schema=schema,
        annotations=READ_ONLY,
    )
    return types.ListToolsResult(tools=[tool])


async def call_tool(
    _: RequestContext, params: types.CallToolRequestParams
) -> types.CallToolResult:
    if params.name != "peer_add":
        raise MCPError(types.INVALID_PARAMS, "peer_error: no such tool")
    addends: list[Any] = [(params.arguments or {}).get(name) for name in "ab"]
    is_valid = all(type(addend) in (int, float) for addend in addends)
    text = str(add(*addends)) if is_valid else "peer_error: a and b must be numbers"
    content = types.TextContent(text=text)
    return types.CallToolResult(content=[content], is_error=not is_valid)


async def list_resources(
    _: RequestContext, params: PageParams
) -> types.ListResourcesResult:
    reject_cursor(params)
    resource = types.Resource(name="greeting", uri=GREETING_URI)
    return types.ListResourcesResult(resources=[resource])


async def read_resource(
    context: RequestContext, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    if params.uri != GREETING_URI:
        is_stateless = context.protocol_version >= "2026-07-28"
        code = types.INVALID_PARAMS if is_stateless else -32002
        raise MCPError(code, "peer_error: no such resource", {"uri": params.uri})
    contents = types.TextResourceContents(uri=params.uri, text=read_greeting())
    return types.ReadResourceResult(contents=[contents])


async def list_prompts(
    _: RequestContext, params: PageParams
) -> types.ListPromptsResult:
    reject_cursor(params)
    code = types.PromptArgument(name="peer_code", required=True)
    prompt = types.Prompt(name="peer_review", arguments=[code])
    return types.ListPromptsResult(prompts=[prompt])


async def get_prompt(
    _: RequestContext, params: types.GetPromptRequestParams
) -> types.GetPromptResult:
    code = (params.arguments or {}).get("peer_code")
    if params.name != "peer_review" or code is None:
        raise MCPError(types.INVALID_PARAMS, "peer_error: invalid prompt")
    content = types.TextContent(text=review(code))
    message = types.PromptMessage(role="user", content=content)
    return types.GetPromptResult(messages=[message])


async def complete_argument(
    _: RequestContext, params: types.CompleteRequestParams
) -> types.CompleteResult:
    if getattr(params.ref, "name", None) != "peer_review":
        raise MCPError(types.INVALID_PARAMS, "peer_error: no such prompt")
    return types.CompleteResult(completion=types.Completion(values=["peer_value"]))


async def set_logging_level(
    _: RequestContext, __: types.SetLevelRequestParams
) -> types.EmptyResult:
    """This server sends no log messages."""
    return types.EmptyResult()


server = MCPServer("minimal", version="1.0.0", log_level="ERROR")
if api == "high":
    server.tool("peer_add", annotations=READ_ONLY)(add_and_log)
    server.resource(GREETING_URI)(read_greeting)
    server.prompt("peer_review")(review)
else:
    # Reuses the wiring of the transports, which a low-level server would copy.
    server._lowlevel_server = Server(
        "minimal",
        version="1.0.0",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_completion=complete_argument,
        on_set_logging_level=set_logging_level,
    )

if mode == "stdio":
    server.run("stdio")
elif mode == "sse":
    server.run("sse", port=int(port[0]), sse_path="/mcp")
else:
    server.run(
        "streamable-http",
        port=int(port[0]),
        stateless_http=mode == "stateless",
        json_response=mode == "stateless",
        event_store=MemoryEventStore() if mode == "stateful" else None,
    )
