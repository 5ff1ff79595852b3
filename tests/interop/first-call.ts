// A new user's first calls through the gateway, with the official client and what `init` wrote.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [url, token, folder, desktop] = process.argv.slice(2);
const overHttp = () => new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
const onStdio = () => new StdioClientTransport({ ...JSON.parse(desktop), env: process.env, stderr: "ignore" });

for (const [at, [mode, transport]] of [["auto", overHttp], ["legacy", overHttp], ["legacy", onStdio]].entries()) {
  const path = `${folder}/note-${at}.txt`;
  const answers = ["decline", "accept"];
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", ({ params }) => {
    assert(!existsSync(path), "the write ran before it was confirmed");
    return { action: answers.shift(), content: { [params.requestedSchema.required[0]]: true } };
  });
  await client.connect(transport());
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;

  assert.equal((await client.listTools()).tools.filter((tool) => tool.name !== "get_result").length, 25);
  assert.match(await call("time_get_current_time", { timezone: "UTC" }), /datetime/);
  assert.match(await call("memory_read_graph", {}), /entities/);
  assert.match(await call("fs_write_file", { path }), /invalid_arguments/);
  assert.match(await call("fs_write_file", { path, content: "no" }), /forbidden/);
  assert.match(await call("fs_write_file", { path, content: "yes" }), /Successfully wrote/);
  assert.deepEqual([answers, readFileSync(path, "utf8"), await call("fs_read_text_file", { path })], [[], "yes", "yes"]);
  await client.close();
}
console.log("the gateway works");
