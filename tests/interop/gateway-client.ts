// Calls the official filesystem, memory and git servers through funccall, with the official client.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, mode, folder] = process.argv.slice(2);
const note = `${folder}/note.txt`;
const answers = [];

async function signIn(name) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
  client.setRequestHandler("elicitation/create", ({ params }) => {
    assert(!existsSync(note), "the write ran before it was approved");
    return { action: answers.shift(), content: { [params.requestedSchema.required[0]]: true } };
  });
  const requestInit = { headers: { Authorization: `Bearer ${name}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}

async function works(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert(!result.isError, JSON.stringify(result));
  return result;
}

async function fails(client, name, args, code) {
  const { error } = JSON.parse((await client.callTool({ name, arguments: args })).content[0].text);
  assert.equal(error.code, code, error.message);
  return error.message;
}

const [writer, reader] = [await signIn("writer"), await signIn("reader")];
assert.deepEqual([(await writer.listTools()).tools.length, (await reader.listTools()).tools.length], [35, 4]);

const entities = [{ name: "kettle", entityType: "item", observations: ["steel"] }];
await fails(reader, "fs_write_file", { path: note, content: "no" }, "forbidden");
await fails(reader, "memory_create_entities", { entities }, "forbidden");
await fails(reader, "git_reset", { repo_path: folder }, "forbidden");
await fails(writer, "fs_write_file", { path: note }, "invalid_arguments");
await fails(writer, "memory_create_entities", { entities: [{ ...entities[0], colour: "red" }] }, "invalid_arguments");
await fails(writer, "git_add", { repo_path: folder, files: [], force: true }, "invalid_arguments");

answers.push("decline", "accept");
await fails(writer, "fs_write_file", { path: note, content: "no" }, "forbidden");
await works(writer, "fs_write_file", { path: note, content: "yes" });
assert.deepEqual(answers, []);
assert.equal((await works(reader, "fs_read_text_file", { path: note })).structuredContent.content, "yes");
assert.match(await fails(reader, "fs_read_text_file", { path: `${folder}/absent` }, "failed"), /ENOENT/);

const png = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");
writeFileSync(`${folder}/dot.png`, png);
const image = await works(reader, "fs_read_media_file", { path: `${folder}/dot.png` });
assert.deepEqual(image.content, [{ type: "image", mimeType: "image/png", data: png.toString("base64") }]);

await works(writer, "memory_create_entities", { entities });
assert.deepEqual((await works(reader, "memory_read_graph", {})).structuredContent.entities, entities);

// A hook kills the git server in the middle of the first commit.
await works(writer, "git_add", { repo_path: folder, files: ["note.txt"] });
await fails(writer, "git_commit", { repo_path: folder, message: "cut short" }, "outcome_unknown");
await works(writer, "git_commit", { repo_path: folder, message: "again" });
assert.match((await works(reader, "git_log", { repo_path: folder })).content[0].text, /again/);

await Promise.all([writer.close(), reader.close()]);
console.log("the guards held");
