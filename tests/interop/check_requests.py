"""Judges HTTP requests against an OpenAPI document with openapi-core, offline.

Prints the reason for each request, or null where it is accepted.
"""

import json
import sys
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import yaml
from openapi_core import Config, OpenAPI
from openapi_core.datatypes import RequestParameters
from werkzeug.datastructures import Headers, ImmutableMultiDict


class Request:
    host_url = "http://localhost"

    def __init__(self, sent):
        url = urlsplit(sent["target"])
        headers = Headers(sent["headers"])
        query = ImmutableMultiDict(parse_qsl(url.query, keep_blank_values=True))
        self.path, self.method = unquote(url.path), sent["method"].lower()
        self.parameters = RequestParameters(query=query, header=headers)
        self.body = sent["body"].encode() or None
        self.content_type = headers.get("content-type", "")


def read(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)


def judge(document, sent):
    # Its search for a path is slow, so it is shown only the one that the request is meant for.
    item = document["paths"][sent["path"]]
    for operation in item.values():
        if isinstance(operation, dict):
            operation.pop("servers", None)
            operation.pop("security", None)
    part = {**document, "paths": {sent["path"]: item}, "servers": [{"url": "/"}], "security": []}
    api = OpenAPI.from_dict(part, config=Config(spec_validator_cls=None))
    try:
        error = next(iter(api.request_validator.iter_errors(Request(sent))), None)
    except Exception as crash:
        return f"it crashed: {crash!r}"
    return error and f"{error}: {error.__cause__}"


document, requests = (read(Path(path)) for path in sys.argv[1:])
json.dump([judge(document, sent) for sent in requests], sys.stdout)
