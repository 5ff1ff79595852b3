// Lists and calls the shop's tools with the official client: two callers, transports and revisions.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, url, ...tokens] = process.argv.slice(2);
const callers = [
  ["alice", "refund", "A-1001", tokens[0]],
  ["bob", "nothing", "B-2002", tokens[1]],
];

async function check(transport, mode, revision, mayRefund, order) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual([names.includes("refund"), names.length], [mayRefund, mayRefund ? 6 : 5]);

  const refund = await client.callTool({ name: "refund", arguments: { order_id: order, amount_cents: 5 } });
  assert.equal(refund.isError, !mayRefund);
  assert.match(refund.content[0].text, mayRefund ? /"refunded_cents":5/ : /forbidden/);
  const status = await client.callTool({ name: "order_status", arguments: { order_id: order } });
  assert.equal(status.structuredContent.item, mayRefund ? "kettle" : "teapot");
  await client.close();
}

let count = 0;
for (const [mode, revision] of [["auto", "2026-07-28"], ["legacy", "2025-11-25"]]) {
  for (const [name, permission, order, token] of callers) {
    const args = ["serve", "--stdio", "--as", name, "--permission", permission];
    const requestInit = { headers: { Authorization: `Bearer ${token}` } };
    const stdio = new StdioClientTransport({ command, args });
    for (const transport of [stdio, new StreamableHTTPClientTransport(new URL(url), { requestInit })]) {
      await check(transport, mode, revision, permission === "refund", order);
      count += 1;
    }
  }
}
console.log(`${count} connections agree`);
