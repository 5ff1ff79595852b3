"""Lists and calls the shop's tools with the official client: two callers, transports and revisions."""

import asyncio
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

program, url, *tokens = sys.argv[1:]
CALLERS = [("alice", "refund", "A-1001", tokens[0]), ("bob", "nothing", "B-2002", tokens[1])]


async def check(server, mode, revision, may_refund, order):
    async with Client(server, mode=mode) as client:
        assert client.protocol_version == revision
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert ("refund" in names, len(names)) == (may_refund, 5 + may_refund), names

        refund = await client.call_tool("refund", {"order_id": order, "amount_cents": 5})
        if may_refund:
            assert refund.structured_content["refunded_cents"] == 5
        else:
            assert refund.is_error and "forbidden" in refund.content[0].text
        status = await client.call_tool("order_status", {"order_id": order})
        assert status.structured_content["item"] == ("kettle" if may_refund else "teapot")


async def main():
    count = 0
    for mode, revision in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
        for name, permission, order, token in CALLERS:
            flags = ["serve", "--stdio", "--as", name, "--permission", permission]
            async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
                stdio = StdioServerParameters(command=program, args=flags)
                for server in [stdio, streamable_http_client(url, http_client=http)]:
                    await check(server, mode, revision, permission == "refund", order)
                    count += 1
    print(f"{count} connections agree")


asyncio.run(main())
