"""Checks exported tools and result messages against the providers' own SDK types, offline.

Each oracle must accept every sample, and must refuse one that was broken on purpose.
"""

import copy
import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import anthropic
import botocore.session
import botocore.validate
import ollama
from google.genai import types as gemini
from mcp_types.methods import validate_server_result
from openai.types import chat, responses
from openai.types.responses.response_input_item_param import FunctionCallOutput
from pydantic import TypeAdapter


def walk(value):
    """Fields typed `Iterable` are validated only when they are read."""
    if isinstance(value, dict):
        value = value.values()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value:
            walk(item)


def typed(kind):
    adapter = TypeAdapter(kind)
    return lambda sample: walk(adapter.validate_python(sample, extra="forbid"))


def from_json(model):
    return lambda sample: model.model_validate_json(json.dumps(sample))


def without(schema, keywords):
    if isinstance(schema, list):
        return [without(item, keywords) for item in schema]
    if isinstance(schema, dict):
        return {k: without(v, keywords) for k, v in schema.items() if k not in keywords}
    return schema


def anthropic_strict(schema):
    # The transform rewrites these although the server takes them.
    schema = without(schema, {"pattern", "default"})
    transformed = anthropic.transform_schema(copy.deepcopy(schema))
    if without(transformed, {"type"}) != without(schema, {"type"}):
        raise ValueError(f"the SDK would send {transformed}")


CONVERSE = (
    botocore.session.get_session()
    .get_service_model("bedrock-runtime")
    .operation_model("Converse")
    .input_shape
)


def bedrock(request):
    botocore.validate.validate_parameters({"modelId": "model", **request}, CONVERSE)


def mcp(method, result):
    for version in ["2025-06-18", "2025-11-25", "2026-07-28"]:
        validate_server_result(method, version, result)


def oracles(samples):
    def tools(name):
        groups = [samples[name]["tools"], *samples[name]["strict"], *samples[name]["search"]]
        return [tool for group in groups for tool in group]

    def messages(name, part="results"):
        return [message for turn in samples[name]["turns"] for message in turn[part]]

    def both(name):
        return messages(name) + messages(name, "assistant")

    def listing(tool):
        return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "tools": [tool]}

    blocks = [block for message in messages("anthropic") for block in message["content"]]
    strict = [tool["input_schema"] for tool in tools("anthropic") if tool.get("strict")]
    # Each row: the oracle, our samples, and members that break the first of them.
    return [
        (typed(chat.ChatCompletionFunctionToolParam), tools("openai-chat"), {"name": "f"}),
        (typed(chat.ChatCompletionToolMessageParam), messages("openai-chat"), {"content": 1}),
        (
            typed(chat.ChatCompletionAssistantMessageParam),
            messages("openai-chat", "assistant"),
            {"tool_calls": [{"id": "c"}]},
        ),
        (typed(responses.FunctionToolParam), tools("openai-responses"), {"strict": []}),
        (typed(FunctionCallOutput), messages("openai-responses"), {"output": 1}),
        (typed(anthropic.types.ToolParam), tools("anthropic"), {"input_schema": None}),
        (typed(anthropic.types.ToolResultBlockParam), blocks, {"content": [{"type": "audio"}]}),
        (anthropic_strict, strict, {"additionalProperties": True}),
        (from_json(gemini.Tool), tools("gemini"), {"functionDeclarations": [{"schema": {}}]}),
        (from_json(gemini.Content), both("gemini"), {"parts": [{"functionResponse": {"response": 1}}]}),
        (
            bedrock,
            [{"toolConfig": {"tools": tools("bedrock")}, "messages": both("bedrock")}],
            {"messages": [{"role": "user", "content": [{"toolResult": {"content": []}}]}]},
        ),
        (from_json(ollama.Tool), tools("ollama"), {"function": []}),
        (from_json(ollama.Message), both("ollama"), {"content": {}}),
        (partial(mcp, "tools/list"), [listing(t) for t in tools("mcp")], {"tools": [{"name": "f"}]}),
        (partial(mcp, "tools/call"), [m["result"] for m in messages("mcp")], {"structuredContent": [1]}),
    ]


def native_search_oracles(samples):
    claude, gpt = samples["anthropic"], samples["openai-responses"]
    blocks = [block for message in claude["history"] for block in message["content"]]
    results = [block for block in blocks if block["type"] == "tool_result"]
    searches = [tool for tool in gpt["tools"] if tool["type"] != "function"]
    functions = [tool for tool in gpt["tools"] if tool["type"] == "function"]
    return [
        (typed(anthropic.types.ToolParam), claude["tools"], {"defer_loading": []}),
        (typed(anthropic.types.ToolResultBlockParam), results, {"content": [{"type": "tool_reference"}]}),
        (typed(responses.ToolSearchToolParam), searches, {"execution": "nobody"}),
        (typed(responses.FunctionToolParam), functions, {"defer_loading": []}),
        (typed(responses.ResponseInputItemParam), gpt["history"], {"execution": "nobody"}),
    ]


def main():
    rows_of = native_search_oracles if "--native-search" in sys.argv else oracles
    rows = rows_of(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    for check, samples, breakage in rows:
        for sample in samples:
            try:
                check(sample)
            except Exception as error:
                raise SystemExit(f"{json.dumps(sample)} is refused: {error}") from error
        try:
            check(samples[0] | breakage)
        except (ValueError, botocore.exceptions.ParamValidationError):
            continue
        raise SystemExit(f"{breakage} is accepted, so its oracle proves nothing")
    print(f"{len(rows)} oracles agree, on {sum(len(row[1]) for row in rows)} samples")


main()
