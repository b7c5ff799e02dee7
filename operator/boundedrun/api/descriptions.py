"""Gives each field of a JSON schema the docstring that follows it in the source.

Pydantic can do this as it defines a model, but every process would then parse our source as it starts.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class WithDescriptions(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        made, model = super().model_schema(schema), schema["cls"]
        for owner in reversed(model.__mro__):
            if owner.__module__.startswith(__package__):
                for name, text in _docstrings(owner.__module__).get(owner.__name__, {}).items():
                    made["properties"][model.model_fields[name].alias]["description"] = text
        return made


@cache
def _docstrings(module: str) -> dict[str, dict[str, str]]:
    """By class, and then by field."""
    source = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: _of_fields(node) for node in source.body if isinstance(node, ast.ClassDef)}


def _of_fields(model: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(model.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
