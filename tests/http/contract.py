"""Holds a real reply to api/openapi.json: its status, headers, media type and JSON."""

import json
import re

from jsonschema import Draft202012Validator

from tests.support.daemon import ROOT

PATH = ROOT / "api" / "openapi.json"
DESCRIPTION = json.loads(PATH.read_text())
RESPONSES = DESCRIPTION["components"]["responses"]


def resolve(item):
    if "$ref" not in item:
        return item
    _, _, kind, name = item["$ref"].split("/")
    return DESCRIPTION["components"][kind][name]


def validate(value, schema):
    Draft202012Validator({**schema, "components": DESCRIPTION["components"]}).validate(value)


def described_responses(method, target):
    path = target.partition("?")[0]
    for template, operations in DESCRIPTION["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template.replace("{path}", ".+")), path):
            operation = operations.get(method.lower())
            return operation["responses"] if operation else {"405": RESPONSES["MethodNotAllowed"]}
    return {"404": RESPONSES["NotFound"]}


def check(method, target, reply):
    responses = described_responses("GET" if method == "HEAD" else method, target)
    assert str(reply.status) in responses, f"{method} {target} is not described to give {reply}"
    response = resolve(responses[str(reply.status)])
    for name, header in response["headers"].items():
        assert name in reply.headers, f"{method} {target} gave {reply.status} without {name}"
        validate(reply.headers[name], resolve(header)["schema"])
    if method == "HEAD" or "content" not in response:
        assert reply.body == b""
        return
    schema = response["content"][reply.headers.get_content_type()].get("schema")
    if schema:
        validate(reply.json(), schema)
