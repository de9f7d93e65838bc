"""From the bytes of a file to its documents, read as kubectl reads them."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from schedbus.model.errors import InputError

MIB = 2**20
MAX_BYTES = 32 * MIB
MAX_DEPTH = 100
MAX_ALIASED = 8 * MIB
"""How much the aliases of one file may stand for. Each value counts as its text plus 8."""

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_HINTS = {
    r"\{\{-? *(\.Values|\.Release|include )": "a Helm template? Pipe `helm template` to `-f -`",
    r"\{\{": "a template that has yet to be rendered?",
    r"^ *\t": "indent with spaces, not tabs",
    "\xa0": "it has a no-break space, as text from a web page may",
    r"^```": "remove the Markdown fence",
    r"^ *//": "`//` starts no comment in JSON or YAML",
}
_SPACE = re.compile(r"\s*")
_STRAY_BOM = re.compile("^\ufeff+", re.MULTILINE)
_WORDS = {
    spelling: value
    for words, value in (("~ null", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|[1-9][0-9_]{0,30}|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_documents(data: bytes) -> list[Any]:
    """Parse YAML or JSON. Keys are always text, and aliased values are shared, not copied."""
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES // MIB} MiB")
    # As in kubectl, a stray Latin-1 letter in a comment does no harm.
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = _STRAY_BOM.sub("", text)  # `cat` leaves one for each file that it joins.
    if "\0" in text:
        raise InputError("not a text file")
    if not text.lstrip().startswith(("{", "[")):
        return _read_yaml(text)
    try:
        return _read_json(text)
    except json.JSONDecodeError as error:
        try:
            return _read_yaml(text)  # Flow style, or JSON documents with `---` between them.
        except InputError:
            if text.lstrip().startswith("{{") or "\n---" in text:
                raise
            raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None


def _read_json(text: str) -> list[Any]:
    """One value, or several in a row as `jq` prints them."""
    decoder = json.JSONDecoder(parse_int=_scalar)
    documents, position = [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            document, position = decoder.raw_decode(text, space.end())
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        documents.append(document)
    level = documents
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for each in level
            if isinstance(each, dict | list)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if any(isinstance(each, dict | list) for each in level):
        raise InputError(_TOO_DEEP)
    return documents


def _read_yaml(text: str) -> list[Any]:
    builder, line = _Builder(), 0
    try:
        for event in yaml.parse(text, _Parser):
            line = event.start_mark.line if event.start_mark else line
            builder.feed(event)
    except InputError as error:
        raise InputError(f"line {line + 1}: {error}{_hint(text, line)}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text may quote the line, and that may be a Secret's.
        line = error.problem_mark.line if error.problem_mark else line
        if "nesting depth" in str(error.problem):  # Its look-ahead met its own, higher limit.
            raise InputError(f"line {line + 1}: {_TOO_DEEP}") from None
        problem = f"{error.problem}{_hint(text, line)}"
        raise InputError(f"line {line + 1}: not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise InputError(f"line {line + 1}: not valid YAML: {error.reason}") from None
    return builder.documents


def _hint(text: str, line: int) -> str:
    """The likely cause, from the lines up to the one at which the parser gave up."""
    near = "\n".join(text.split("\n", line + 1)[max(line - 2, 0) : line + 1])
    hints = (hint for sign, hint in _HINTS.items() if re.search(sign, near, re.MULTILINE))
    return next((f" ({hint})" for hint in hints), "")


@dataclass(slots=True)
class _Node:
    """A value, and how large and deep it would be with its aliases written out."""

    value: Any
    size: int = 8
    depth: int = 0
    anchor: str | None = None
    key: str | None = None
    """In a mapping under construction, the key that waits for its value."""


class _Builder:
    """Builds values from the parser's events, and stops at the first that passes a limit.

    PyYAML's own loader recurses in C without a bound, and refuses scalars that Kubernetes takes,
    such as the bare `=` in Prometheus' CRDs.
    """

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open = [_Node(self.documents)]
        self._anchors: dict[str, _Node] = {}
        self._aliased = 0

    def feed(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.ScalarEvent):
            parent = self._open[-1]
            is_key = isinstance(parent.value, dict) and parent.key is None
            is_text = is_key or event.style or event.tag == "tag:yaml.org,2002:str"
            value = event.value if is_text else _scalar(event.value)
            self._add(_Node(value, 8 + len(event.value), anchor=event.anchor))
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) > MAX_DEPTH:
                raise InputError(_TOO_DEEP)
            empty: object = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._open.append(_Node(empty, depth=1, anchor=event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._add(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._resolve(event.anchor or ""))

    def _resolve(self, anchor: str) -> _Node:
        if (node := self._anchors.get(anchor)) is None:
            raise InputError(f"the alias *{anchor[:40]} has no complete anchor before it")
        self._aliased += node.size
        if self._aliased > MAX_ALIASED:
            raise InputError(f"aliases expand to more than {MAX_ALIASED // MIB} MiB")
        if len(self._open) - 1 + node.depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        return node

    def _add(self, node: _Node) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        parent = self._open[-1]
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
        if isinstance(parent.value, list):
            parent.value.append(node.value)
        elif parent.key is None:
            if node.depth:
                raise InputError("a key must be text, not a mapping or a list")
            parent.key = str(node.value)
            if parent.key == "kind" and "kind" in parent.value and len(self._open) == 2:
                raise InputError("a second `kind` in one document: is a `---` missing above it?")
        else:
            _assign(parent.value, parent.key, node.value)
            parent.key = None


def _assign(mapping: dict[str, Any], key: str, value: object) -> None:
    """Of repeated keys the last holds, as in kubectl. `<<` merges in the keys that are lacking."""
    if key != "<<":
        mapping[key] = value
        return
    for merged in value if isinstance(value, list) else [value]:
        if not isinstance(merged, dict):
            raise InputError("`<<` takes a mapping or a list of them")
        for name, each in merged.items():
            mapping.setdefault(name, each)


def _scalar(text: str) -> object:
    """The value of unquoted text. Dates stay text, and so do numbers too long to be meant."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if len(text) > 40 or text[0] not in "0123456789+-.":
        return text
    if _INTEGER.fullmatch(text):
        digits = text.replace("_", "")
        return int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
    return float(text) if _FLOAT.fullmatch(text) else text
