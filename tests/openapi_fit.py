"""Checks a stand-in's traffic against the vendor's own API description."""

import json
import re
from functools import cache

from jsonschema import Draft4Validator, Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import extend

from tests.shared_data import DATA


def assert_fits(description_file_name, exchanges, *, path=lambda p: p, allow=()):
    """`path` maps a request's path to the description's, or to None to leave that exchange out.

    `allow` holds regular expressions for known misfits, searched for in lines such as
    `GET /issue/1: reply 200 $.author.emailAddress: None is not of type 'string'`.
    Replies that are sent in chunks have only their status checked. Formats are not checked.
    """
    description = _load(DATA / "openapi" / description_file_name)
    checked = [(request, reply, path(request.path)) for request, reply in exchanges if path(request.path)]
    assert checked, "There was no exchange to check."
    misfits = {
        f"{request.method} {described_path}: {misfit}"
        for request, reply, described_path in checked
        for misfit in description.misfits(request, reply, described_path)
    }
    unexpected = sorted(line for line in misfits if not any(re.search(known, line) for known in allow))
    assert not unexpected, "\n".join([f"These do not fit {description_file_name}:", *unexpected])


@cache
def _load(file):
    return _Description(json.loads(file.read_bytes(), object_hook=_admit_null))


def _admit_null(node):
    """JSON Schema does not know OpenAPI's `nullable`."""
    if node.get("nullable") is not True:
        return node
    return {"if": {"type": "null"}, "else": node}


class _Description:
    def __init__(self, document):
        self._document = document
        self._validator = _validator_class(document["openapi"])(document)

    def misfits(self, request, reply, path):
        operation = self._operation(request.method.lower(), path)
        if operation is None:
            yield "no such operation"
            return
        yield from self._query_misfits(operation, request.query)
        yield from self._request_misfits(operation, request)
        yield from self._reply_misfits(operation, reply)

    def _operation(self, method, path):
        for template, operations in self._document["paths"].items():
            # A git ref is the one parameter that holds slashes.
            pattern = re.sub(r"\{\w+\}", "[^/]+", template.replace("{ref}", ".+"))
            if method in operations and re.fullmatch(pattern, path):
                return operations[method]
        return None

    def _query_misfits(self, operation, query):
        parameters = map(self._resolve, operation.get("parameters", []))
        known = {parameter["name"]: parameter for parameter in parameters if parameter["in"] == "query"}
        for name in query.keys() - known.keys():
            yield f"unknown query parameter {name}"
        for name in known.keys() - query.keys():
            if known[name].get("required"):
                yield f"missing query parameter {name}"

    def _request_misfits(self, operation, request):
        body = self._resolve(operation.get("requestBody", {}))
        if not request.body:
            if body.get("required"):
                yield "missing request body"
        elif not body:
            yield "unexpected request body"
        else:
            yield from self._body_misfits("request", body, request.json)

    def _reply_misfits(self, operation, reply):
        response = operation["responses"].get(str(reply.status))
        if response is None:
            yield f"undocumented status {reply.status}"
        elif reply.json is not None:
            yield from self._body_misfits(f"reply {reply.status}", self._resolve(response), reply.json)

    def _body_misfits(self, side, described, body):
        schema = described.get("content", {}).get("application/json", {}).get("schema", {})
        for error in self._validator.evolve(schema=schema).iter_errors(body):
            cause = best_match([error])
            yield f"{side} {cause.json_path}: {cause.message[-300:]}"

    def _resolve(self, node):
        if "$ref" not in node:
            return node
        _, components, kind, name = node["$ref"].split("/")
        return self._document[components][kind][name]


def _validator_class(openapi_version):
    if openapi_version.startswith("3.1"):
        return Draft202012Validator
    return extend(Draft4Validator, {"if": Draft202012Validator.VALIDATORS["if"]})
