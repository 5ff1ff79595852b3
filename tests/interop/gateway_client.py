"""Uses the gateway example with the official client, as a caller who may write and one who may not."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

url, folder, writer, reader = sys.argv[1:]
note = Path(folder) / "note.txt"
questions = []


async def confirm(_context, params):
    questions.append((params.message, note.exists()))
    return ElicitResult(action="accept", content={params.requested_schema["required"][0]: True})


@asynccontextmanager
async def signed_in(token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), elicitation_callback=confirm) as client,
    ):
        yield client


async def main():
    async with httpx2.AsyncClient() as stranger:
        assert (await stranger.post(url, json={})).status_code == 401
    write = {"path": str(note), "content": "Hello."}
    async with signed_in(reader) as client:
        assert len((await client.list_tools()).tools) == 6
        assert "forbidden" in (await client.call_tool("fs_write_file", write)).content[0].text
        assert (await client.call_tool("memory_read_graph", {})).structured_content["entities"] == []
    async with signed_in(writer) as client:
        assert len((await client.list_tools()).tools) == 23
        assert not (await client.call_tool("fs_write_file", write)).is_error
        assert (await client.call_tool("fs_read_text_file", {"path": str(note)})).content[0].text == "Hello."
    [(question, was_written)] = questions
    assert "fs_write_file" in question and not was_written
    print("the gateway works")


asyncio.run(main())
