"""FastMCP's proxy at its quickest: all calls share one client, which is already connected."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(program: str, port: int) -> None:
    async with Client(StdioTransport(program, ["upstream"])) as client:
        proxy = create_proxy(client)
        await proxy.run_http_async(show_banner=False, host="127.0.0.1", port=port, log_level="warning")


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
