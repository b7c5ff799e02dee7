"""Tasks as JSON, JSON Lines, YAML, or one goal a line. Values keep their text: 1.10 does not become 1.1."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import orjson
import yaml
from yaml.constructor import SafeConstructor

from boundedrun.core.tasks import tables
from boundedrun.core.tasks.rows import InvalidTasks, Row, Skipped, is_known_heading
from boundedrun.core.yaml_syntax import NodeReader, explain

_LIST_KEYS = ("items", "tasks")
_MAX_YAML_VALUES, _MAX_YAML_CHARACTERS = 1_000_000, 64 * 2**20
_YAML_WORDS = {"<<": "merge", "~": "null", "null": "null", "": "null"}
_YAML_KINDS = {yaml.ScalarNode: "str", yaml.SequenceNode: "seq", yaml.MappingNode: "map"}
_JSON = json.JSONDecoder(parse_float=orjson.Fragment, parse_int=orjson.Fragment, strict=False)
_BETWEEN_JSON_VALUES = re.compile(r"(?:[\s,\ufeff]+|(?:#|//).*)*+")
_ENTRY = re.compile(
    r"^(?P<indent>[^\S\n]*+)(?P<mark>(?:[-*+•]|\d{1,5}[.)]) +(?:\[(?P<tick>[ xX])\] +)?)?"
    r"(?P<goal>\S.*(?(mark)(?:\n(?P=indent)[ \t]+\S.*)*))",
    re.MULTILINE,
)


def recognise(text: str) -> Callable[[str], Iterator[Row | Skipped]]:
    first = next(iter(re.findall(r"(?m)^(?!#|---)[ \t]*(\S.*)", text[:10_000])), "")
    if re.match(r'\{\s*("|$)|\[\s*([{"]|$)', first):
        return read_json
    key = re.match(r"(- +)?(\w+):(\s|$)", first)
    if key and (key[2] in _LIST_KEYS or (key[2].islower() and is_known_heading(key[2]))):
        return read_yaml
    header = tables.find_header(first)
    return tables.read if header and all(len(cell.split()) <= 3 for cell in header.cells) else read_lines


def read_lines(text: str) -> Iterator[Row | Skipped]:
    """Takes a Markdown list too, where the lines that are indented under an entry belong to it."""
    number, at = 1, 0
    for found in _ENTRY.finditer(text):
        number, at = number + text.count("\n", at, found.start()), found.start()
        if re.match(r"#+(\s|$)", found["goal"]) and not found["mark"]:
            yield Skipped(number, "a comment")
        elif found["tick"] in ("x", "X"):
            yield Skipped(number, "ticked off")
        else:
            yield Row(number, found["goal"])


def read_json(text: str) -> Iterator[Row]:
    """A list of tasks, or tasks one after another on however many lines each."""
    at, line = 0, 1
    while (gap := _BETWEEN_JSON_VALUES.match(text, at)) and gap.end() < len(text):
        line += gap[0].count("\n")
        try:
            value, at = _JSON.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InvalidTasks(f"not valid JSON: {error.msg}", error.lineno) from None
        except RecursionError:
            raise InvalidTasks("nested too deeply", line) from None
        yield from (Row(line, task) for task in _listed(value))
        line += text.count("\n", gap.end(), at)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return next((value[key] for key in _LIST_KEYS if isinstance(value.get(key), list)), [value])
    return value if isinstance(value, list) else [value]


class _TextLoader(NodeReader):
    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0] and value in _YAML_WORDS:
            return f"tag:yaml.org,2002:{_YAML_WORDS[value]}"
        return f"tag:yaml.org,2002:{_YAML_KINDS[kind]}"


def read_yaml(text: str) -> Iterator[Row]:
    loader, documents = _TextLoader(text), []
    try:
        while loader.check_node() and (node := loader.get_node()):
            documents.append(node)
        _check_expansion(documents)
        for node in (task for document in documents for task in _task_nodes(document)):
            if (value := SafeConstructor().construct_document(node)) is not None:
                yield _yaml_row(node.start_mark.line + 1, value)
    except yaml.MarkedYAMLError as error:
        line, cause = explain(error, text)
        raise InvalidTasks(cause, line) from None
    except yaml.reader.ReaderError as error:
        raise InvalidTasks(f"not valid YAML: {error.reason}") from None
    except RecursionError:
        raise InvalidTasks("nested too deeply") from None


def _task_nodes(document: yaml.Node) -> list[yaml.Node]:
    if isinstance(document, yaml.MappingNode):
        lists = (node for key, node in document.value if key.value in _LIST_KEYS)
        document = next((node for node in lists if isinstance(node, yaml.SequenceNode)), document)
    return document.value if isinstance(document, yaml.SequenceNode) else [document]


def _yaml_row(line: int, value: Any) -> Row:
    """YAML takes `- Fix this: it is broken` for a field, and a map of tasks by name for one task."""
    if isinstance(value, dict) and not any(is_known_heading(str(key)) or key == "env" for key in value):
        raise InvalidTasks(
            "this task has no name or goal. If it is a goal with a colon, put it in quotes", line
        )
    return Row(line, value)


def _check_expansion(nodes: list[yaml.Node]) -> None:
    """Aliases can make a small file stand for more text than there is memory."""
    waiting, values, characters = list(nodes), 0, 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        else:
            inner = [*chain(*node.value)] if isinstance(node, yaml.MappingNode) else node.value
            values += len(inner)
            waiting += inner
        if values > _MAX_YAML_VALUES or characters > _MAX_YAML_CHARACTERS:
            raise InvalidTasks("it is too large with its aliases written out, or an alias refers to itself")
