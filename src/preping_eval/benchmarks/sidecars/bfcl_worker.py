"""BFCL's classes, data and checker."""

import ast
import copy
import inspect
import json
import uuid
from collections.abc import Callable
from importlib import import_module, resources
from typing import Any

from bfcl_eval.constants import executable_backend_config as backend
from bfcl_eval.constants.default_prompts import DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC
from bfcl_eval.eval_checker.multi_turn_eval import multi_turn_utils
from bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker import multi_turn_checker

Call = tuple[str, dict[str, Any]]


class Worker:
    def __init__(self) -> None:
        self._methods: dict[str, Callable[..., Any]] = {}

    def open(self, states: dict[str, Any], long_context: bool = False) -> list[Any]:
        """Starts each class in its state, and returns the docs of their functions."""
        self._methods = {}
        for name, state in states.items():
            instance = getattr(import_module(backend.CLASS_FILE_PATH_MAPPING[name]), name)()
            if name not in backend.STATELESS_CLASSES:
                instance._load_scenario(copy.deepcopy(state), long_context=long_context)
            self._methods |= {
                key: value for key, value in inspect.getmembers(instance, inspect.ismethod) if key[0] != "_"
            }
        return [
            doc
            for name in states
            for doc in _lines(f"multi_turn_func_doc/{backend.MULTI_TURN_FUNC_DOC_FILE_MAPPING[name]}")
        ]

    def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        try:
            result = self._methods[name](**arguments)
        except Exception as error:
            return f"{type(error).__name__}: {error}", True
        failed = isinstance(result, dict) and "error" in result
        return result if isinstance(result, str) else json.dumps(result, default=str), failed

    def entries(self, category: str) -> list[dict[str, Any]]:
        file, more_functions = f"BFCL_v4_multi_turn_{category}.json", DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC
        answers = {line["id"]: line["ground_truth"] for line in _lines(f"possible_answer/{file}")}
        return [
            entry
            | {
                "turns": [turn[0]["content"] if turn else more_functions for turn in entry["question"]],
                "truth": answers[entry["id"]],
            }
            for entry in _lines(file)
        ]

    def truth(self, entry: dict[str, Any]) -> list[list[Call]]:
        """The ground truth, with every argument named. The entry's classes must be open."""
        return [[self._parsed(call) for call in turn] for turn in entry["truth"]]

    def check(self, entry: dict[str, Any], turns: list[list[Call]]) -> str:
        """Why the turns so far fail, or nothing."""
        made = [[[self._source(*call)] for call in turn] for turn in turns]
        truth = [[self._source(*call) for call in turn] for turn in self.truth(entry)[: len(turns)]]
        # The checker keeps its instances in module globals, under this name.
        name = f"check{uuid.uuid4().hex}"
        verdict = multi_turn_checker(made, truth, entry, "", name)
        for key in [key for key in vars(multi_turn_utils) if key.startswith(name)]:
            delattr(multi_turn_utils, key)
        return "" if verdict["valid"] else str(verdict["error_message"])

    def _source(self, name: str, arguments: dict[str, Any]) -> str:
        """The checker runs this with `eval`, so it is a known name and one literal. It also rewrites whatever in a
        string looks like a call, so brackets are escaped."""
        literal = ascii(json.loads(json.dumps(arguments), parse_constant=str)).replace("(", r"\x28")
        if name not in self._methods:
            raise KeyError(name)
        return f"{name}(**{literal})"

    def _parsed(self, source: str) -> Call:
        call: Any = ast.parse(source, mode="eval").body
        names = inspect.signature(self._methods[call.func.id]).parameters
        given = [*zip(names, call.args, strict=False), *((keyword.arg, keyword.value) for keyword in call.keywords)]
        return call.func.id, {name: ast.literal_eval(value) for name, value in given}


def _lines(name: str) -> list[Any]:
    return [json.loads(line) for line in (resources.files("bfcl_eval") / "data" / name).read_bytes().splitlines()]
