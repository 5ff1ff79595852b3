// OpenAI's own strict transform must find nothing to change in the schemas that we export.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { toStrictJsonSchema } from "openai/lib/transform";

const samples = JSON.parse(readFileSync(process.argv[2], "utf8"));
const schemas = [
  ...samples["openai-chat"].strict.flat().map((tool) => tool.function.parameters),
  ...samples["openai-responses"].strict.flat().map((tool) => tool.parameters),
];
const check = (schema) => assert.deepEqual(toStrictJsonSchema(structuredClone(schema)), schema);

schemas.forEach(check);
assert.throws(() => check({ ...schemas[0], required: [] }));
assert.throws(() => check({ ...schemas[0], additionalProperties: undefined }));
console.log(`${schemas.length} schemas are strict`);
