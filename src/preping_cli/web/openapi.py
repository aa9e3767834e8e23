"""The OpenAPI document of the routes in api.py."""

from functools import cache
from typing import Any

from preping import v1
from preping.playbook.selection import MAX_QUERY_CHARACTERS
from preping_cli.flags import MAX_INT32
from preping_cli.web.schemas import Schema, object_of, reference, schemas_of

PATH = "/openapi.json"
JSON = "application/json"
MARKDOWN = "text/markdown"
VERSION_HEADER = "X-Preping-Version"

_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0, "maximum": MAX_INT32, "default": 0}
_ETAG = {"ETag": {"description": "Send it back as If-None-Match.", "schema": _TEXT}}
_ERRORS = {
    400: "The query is too long, or a number is not one.",
    401: "The bearer token is missing or wrong.",
    403: "The caller may not make this request, or a server with no tokens was addressed by a foreign name.",
    404: "No playbook of this name is live, or it has no such version.",
    503: "The store cannot be reached. Try again.",
}


@cache
def document() -> dict[str, Any]:
    return {
        "openapi": "3.1.0",
        "info": {"title": "Preping", "version": "1", "description": "Playbooks, for an agent's prompt."},
        "security": [{"token": []}],
        "paths": {
            "/v1/playbooks": {"get": _list_playbooks()},
            "/v1/playbooks/{name}": {"get": _get_playbook()},
            PATH: {"get": _public("getDocument", "This document.", {"type": "object"})},
            "/healthz": {"get": _public("checkHealth", "The server is up.", object_of({"status": _TEXT}), 503)},
        },
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "Any role's, if the server has tokens."}
            },
        },
    }


def _list_playbooks() -> dict[str, Any]:
    return {
        "operationId": "listPlaybooks",
        "summary": "Lists the playbooks by name.",
        "parameters": [_if_none_match()],
        "responses": _conditional("Each playbook's versions.", {JSON: reference("ListPlaybooksResponse")}, _ETAG)
        | _errors(401, 403, 503),
    }


def _get_playbook() -> dict[str, Any]:
    headers = _ETAG | {VERSION_HEADER: {"description": "The playbook's version.", "schema": {"type": "integer"}}}
    forms = {MARKDOWN: _TEXT, JSON: reference("Playbook")}
    return {
        "operationId": "getPlaybook",
        "summary": "Reads a playbook, or the part of it that bears on a task.",
        "parameters": [
            _parameter("name", "The playbook's name.", _TEXT, "path"),
            _parameter(
                "query",
                "A task. Only the bullets that bear on it are sent.",
                _TEXT | {"maxLength": MAX_QUERY_CHARACTERS},
            ),
            _parameter(
                "tools",
                "The tools at hand, repeated or separated by commas. Bullets about others are left out.",
                {"type": "array", "items": _TEXT},
            ),
            _parameter("max_tokens", "A budget for the text; 0 for none.", _COUNT),
            _parameter("version", "0 for the live version.", _COUNT),
            _if_none_match(),
        ],
        "responses": _conditional("Markdown, unless Accept prefers JSON.", forms, headers) | _errors(*_ERRORS),
    }


def _public(name: str, summary: str, schema: Schema, *errors: int) -> dict[str, Any]:
    responses = {"200": _response(summary, {JSON: schema})} | _errors(403, *errors)
    return {"operationId": name, "summary": summary, "security": [], "responses": responses}


def _parameter(name: str, description: str, schema: Schema, place: str = "query") -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "description": description, "schema": schema}


def _if_none_match() -> dict[str, Any]:
    return _parameter("If-None-Match", "The ETag of a copy that the caller holds.", _TEXT, "header")


def _response(description: str, forms: dict[str, Schema]) -> dict[str, Any]:
    return {"description": description, "content": {form: {"schema": schema} for form, schema in forms.items()}}


def _conditional(description: str, forms: dict[str, Schema], headers: dict[str, Any]) -> dict[str, Any]:
    return {
        "200": _response(description, forms) | {"headers": headers},
        "304": {"description": "The caller's copy is current.", "headers": headers},
    }


def _errors(*statuses: int) -> dict[str, Any]:
    return {str(status): _response(_ERRORS[status], {JSON: reference("Error")}) for status in statuses}


def _schemas() -> dict[str, Schema]:
    schemas = schemas_of(v1.Playbook, v1.ListPlaybooksResponse)
    stand_ins = {"type": "object", "additionalProperties": _TEXT, "description": "What each, such as <workdir>, means."}
    return schemas | {
        "Playbook": object_of(schemas["Playbook"]["properties"] | {"stand_ins": stand_ins}),
        "Error": object_of({"error": _TEXT | {"description": "The cause."}}),
    }
