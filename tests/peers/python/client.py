"""Evaluates 10 + 50 * 25 with the official Python SDK and prints the answer.

Usage: python client.py [--legacy | --oauth] URL|COMMAND...
"""

import asyncio
import sys
from contextlib import suppress

from mcp import Client, SessionNotFoundError, StdioServerParameters
from mcp.client.oauth import BrowserAuth
from mcp_types import TextContent


async def main(arguments: list[str]) -> None:
    legacy = arguments[0] == "--legacy"
    auth = BrowserAuth("peer-python") if arguments[0] == "--oauth" else None
    target, *rest = arguments[1:] if legacy or auth else arguments
    server = (
        target
        if target.startswith("http://")
        else StdioServerParameters(command=target, args=rest)
    )
    for _ in range(2):
        connection = Client(server, mode="legacy" if legacy else "auto", auth=auth)
        async with connection as client:
            # The SDK documents that connecting again is the application's job.
            with suppress(SessionNotFoundError):
                print(f"{await solve(client):g}")
                return
    sys.exit("the server keeps ending the session")


async def solve(client: Client) -> float:
    tools = await tool_names(client)

    async def call(name: str, number1: float, number2: float) -> float:
        if name not in tools:
            raise LookupError(f"the server lists no {name}")
        operands = {"number1": number1, "number2": number2}
        result = await client.call_tool(name, operands)
        if result.is_error:
            raise RuntimeError(f"{name} failed: {result}")
        texts = [b.text for b in result.content if isinstance(b, TextContent)]
        return float(texts[0])

    product = await call("wf_arithmetic_multiply", 50, 25)
    return await call("wf_arithmetic_add", 10, product)


async def tool_names(client: Client) -> set[str]:
    names: set[str] = set()
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        names.update(tool.name for tool in page.tools)
        cursor = page.next_cursor
        if cursor is None:
            return names


asyncio.run(main(sys.argv[1:]))
