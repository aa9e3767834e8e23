"""An OpenAPI 3 document as tools. FastMCP parses it, and builds each request."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpx2
from fastmcp.utilities.openapi import HTTPRoute, parse_openapi_to_http_routes
from fastmcp.utilities.openapi.director import RequestDirector
from jsonschema_path import SchemaPath

from preping import v1
from preping.config.file import parse_yaml
from preping.errors import ConfigError
from preping.text import shorten, to_json
from preping_solver.environments import MAX_TOOLS


@dataclass(frozen=True)
class Document:
    routes: dict[str, HTTPRoute]
    director: RequestDirector
    server: str

    def tools(self, supplied: set[str]) -> list[v1.Tool]:
        """Without the parameters that the configuration supplies."""
        return [_tool(name, route, supplied) for name, route in self.routes.items()]

    def request(self, tool: str, arguments: dict[str, Any], base_url: str) -> httpx2.Request:
        return self.director.build(self.routes[tool], arguments, base_url)


@lru_cache(maxsize=8)
def parse(text: str, source: str) -> Document:
    try:
        # The round trip turns YAML's dates and its numeric status codes into text.
        values = json.loads(
            text if text.lstrip().startswith("{") else json.dumps(parse_yaml(text, source), default=str)
        )
        if not isinstance(values, dict) or not str(values.get("openapi")).startswith("3"):
            raise ConfigError(f"{source} is not an OpenAPI 3 document. A Swagger 2 one has to be converted first.")
        routes = parse_openapi_to_http_routes(values)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source} cannot be read as OpenAPI: {shorten(str(error), 300)}") from None
    if len(routes) > MAX_TOOLS:
        raise ConfigError(f"{source} has more than the limit of {MAX_TOOLS:,} operations.")
    named: dict[str, HTTPRoute] = {}
    for route in routes:
        by_path = re.sub(r"\W+", "_", f"{route.method.lower()} {route.path}").strip("_")
        choices = (route.operation_id, by_path, f"{by_path}_{len(named)}")
        named[next(name for name in choices if name and name not in named)] = route
    return Document(named, RequestDirector(SchemaPath.from_dict(values)), _first_server(values))


def _first_server(values: dict[str, Any]) -> str:
    server: dict[str, Any] = next(iter(values.get("servers") or ()), {})
    defaults = {name: variable.get("default", "") for name, variable in server.get("variables", {}).items()}
    return re.sub(r"\{(\w+)\}", lambda match: str(defaults.get(match[1], "")), server.get("url", "/"))


def _tool(name: str, route: HTTPRoute, supplied: set[str]) -> v1.Tool:
    schema = route.flat_param_schema
    fields = {key: spec for key, spec in schema.get("properties", {}).items() if key.lower() not in supplied}
    required = [key for key in schema.get("required", ()) if key in fields]
    words = dict.fromkeys(filter(None, (route.summary, route.description)))
    return v1.Tool(
        name=name,
        description=" ".join([*words, f"({route.method} {route.path})"]),
        parameters_json=to_json(schema | {"type": "object", "properties": fields, "required": required}),
        read_only=route.method in ("GET", "HEAD"),
    )
