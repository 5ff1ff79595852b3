"""FastMCP's side of `benches/openapi.rs`: imports a document, and lists its tools once.

Prints the tools, the seconds on the clock and of the processor, and the peak of memory in MiB.
"""

import asyncio
import json
import resource
import sys
import time
from pathlib import Path

import fastmcp.server.providers.openapi  # Loaded before the clock starts.
import httpx2
import yaml


async def main(path, has_output_schemas):
    start = time.perf_counter(), time.process_time()
    text = path.read_text(encoding="utf-8")
    document = json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)
    del text
    client = httpx2.AsyncClient(base_url="https://127.0.0.1:1")
    server = fastmcp.FastMCP.from_openapi(document, client, validate_output=has_output_schemas)
    listing = [tool.to_mcp_tool().model_dump_json(exclude_none=True) for tool in await server.list_tools()]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(len(listing), time.perf_counter() - start[0], time.process_time() - start[1], peak)


asyncio.run(main(Path(sys.argv[1]), sys.argv[2] == "with"))
