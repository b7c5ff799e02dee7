"""YAML as kubectl reads it. PyYAML alone differs on `y`, `1e6`, `0o17`, `1:30`, dates and keys."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.cyaml import CSafeDumper

from boundedrun.cli.errors import Failure
from boundedrun.cli.files.text import read_text
from boundedrun.core.yaml_syntax import NodeReader, explain

Place = tuple[str | int, ...]

MAX_VALUES = 500_000  # in one document, with aliases expanded; the API server takes 3 MB

_STRING, _MERGE, _PLAIN = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge", "plain"
_WORDS: dict[str, bool | None] = {
    form: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for form in (word, word.title(), word.upper())
} | {"": None}
_SURROGATE_PAIR = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,18})")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


@dataclass
class Document:
    path: str
    value: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line(self, place: Place) -> int:
        """The line of that field, or of the nearest enclosing field that the file has."""
        return next(self.lines[place[:n]] for n in range(len(place), -1, -1) if place[:n] in self.lines)


def read(path: str) -> list[Document]:
    """The documents that are not empty."""
    text = read_text(path)
    if text.lstrip().startswith("{"):  # JSON spells an emoji as two escapes, which YAML refuses
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    loader = _Loader(text)
    documents = []
    try:
        while loader.check_node():
            document, node = Document(path), loader.get_node()
            assert node
            document.value = _value(node, (), node.start_mark.line + 1, document.lines)
            documents.append(document)
    except yaml.MarkedYAMLError as error:
        line, cause = explain(error, text)
        raise Failure(f"{path}:{line}: {cause}") from error
    except yaml.reader.ReaderError as error:
        raise Failure(f"{path}: not valid YAML: {error.reason} (at byte {error.position})") from error
    except RecursionError as error:
        raise Failure(f"{path}: nested too deeply, or an alias refers to itself.") from error
    return [document for document in documents if document.value is not None]


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=2**20)


class _Loader(NodeReader):
    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0]:
            return _MERGE if value == "<<" else _PLAIN
        return _STRING


def _value(node: yaml.Node, place: Place, line: int, lines: dict[Place, int]) -> Any:
    lines[place] = line
    if len(lines) > MAX_VALUES:
        raise _refusal(node, f"the document has more than {MAX_VALUES:,} values")
    if isinstance(node, yaml.SequenceNode):
        return [
            _value(item, (*place, n), item.start_mark.line + 1, lines) for n, item in enumerate(node.value)
        ]
    if isinstance(node, yaml.MappingNode):
        fields = _fields(node)
        return {name: _value(item, (*place, name), at, lines) for name, (at, item) in fields.items()}
    if node.tag == _PLAIN and _NOT_FINITE.fullmatch(node.value):
        raise _refusal(node, f"{node.value} is not a number that Kubernetes can store")
    return node.value if node.tag == _STRING else _plain(node.value)


def _fields(node: yaml.MappingNode) -> dict[str, tuple[int, yaml.Node]]:
    """Merges `<<` keys in. If a key is repeated, the last one wins."""
    SafeConstructor().flatten_mapping(node)
    fields = {}
    for key, item in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal(key, "a key must be a word; is this a template that is not yet filled in?")
        name = key.value if key.tag == _STRING else _plain(key.value)
        fields[name if isinstance(name, str) else json.dumps(name)] = key.start_mark.line + 1, item
    return fields


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    number: float
    if _OCTAL.fullmatch(digits):
        number = int(digits, 8)
    elif _INTEGER.fullmatch(digits):
        number = int(digits, 0)
    elif not (_FLOAT.fullmatch(digits) and math.isfinite(number := float(digits))):
        return text
    # JSON does not tell 3.0 from 3, and the API server's integers have 64 bits.
    return int(number) if number == int(number) and abs(number) < 2**63 else float(number)


def _refusal(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _Dumper(CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if _plain(data) != data else "|" if "\n" in data else None
        return self.represent_scalar(_STRING, data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
