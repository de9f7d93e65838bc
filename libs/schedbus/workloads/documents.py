"""From the bytes of a file to its documents, read as kubectl reads them."""

import json
import re
import sys
from dataclasses import dataclass
from typing import Any

import yaml

from schedbus.model.errors import InputError

MIB = 2**20
MAX_BYTES = 32 * MIB
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
"""In memory a value can take a hundred times its text. An anchor counts as two more."""
MAX_ALIASED = 8 * MIB
"""How much the aliases of one file may stand for. Each value counts as its text plus 8."""

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_INVALID = "not valid YAML or JSON"
_HINTS = {
    r"\{\{-? *(\.Values|\.Release|include )": "a Helm template? Pipe `helm template` to `-f -`",
    r"\{\{": "a template that has yet to be rendered?",
    r"^ *\t": "indent with spaces, not tabs",
    "\xa0": "it has a no-break space, as text from a web page may",
    r"^```": "remove the Markdown fence",
    r"^ *//": "`//` starts no comment in JSON or YAML",
}
# `cat` leaves one for each file that it joins.
_STRAY_BOM = re.compile("^\ufeff+", re.MULTILINE)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
# As `jq` prints them. No JSON string can hold either a line break or the quote that opens a key.
_NEXT_JSON_VALUE = re.compile(r'([}\]])(?:\s*\n(?=[{\[])|\s*+(?=[\[\s]*+\{\s*+"\w))')
_LONE_NULL = re.compile(r"^null\r?$", re.MULTILINE)
_WORDS = {
    spelling: value
    for words, value in (("~ null", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|[1-9][0-9_]{0,30}|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")


def read_documents(data: bytes) -> list[Any]:
    """Parse YAML, and JSON as YAML. Keys are always text, and aliased values are shared."""
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES // MIB} MiB")
    # As in kubectl, a stray Latin-1 letter in a comment does no harm.
    text = _as_yaml(data.decode(json.detect_encoding(data), errors="replace"))
    builder, line = _Builder(), 0
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            line = event.start_mark.line if event.start_mark else line
            builder.feed(event)
    except InputError as error:
        raise InputError(f"line {line + 1}: {error}{_hint(text, line)}") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text may quote the line, and that may be a Secret's.
        line = error.problem_mark.line if error.problem_mark else line
        raise InputError(
            f"line {line + 1}: {_INVALID}: {error.problem}{_hint(text, line)}"
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise InputError(f"line {line + 1}: {_INVALID}: {error.reason}") from None
    return builder.documents


def _as_yaml(text: str) -> str:
    """Respell the little that kubectl takes and YAML's grammar does not."""
    text = _STRAY_BOM.sub("", text)
    # No scheduling fact has such characters, so nothing is lost with them.
    text = _UNPRINTABLE.sub("\ufffd", _SURROGATE_ESCAPE.sub(r"\\ufffd", text))
    if text.lstrip().startswith(("{", "[")):
        text = _LONE_NULL.sub("", text.replace("\t", " "), count=MAX_VALUES)
        return _NEXT_JSON_VALUE.sub(r"\1\n--- ", text, count=MAX_VALUES)
    return text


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
    merges: bool = False
    """That key is a bare `<<`."""


class _Builder:
    """Builds values from the parser's events, and stops at the first that passes a limit.

    PyYAML's own loader recurses in C without a bound, and refuses scalars that Kubernetes takes,
    such as the bare `=` in Prometheus' CRDs.
    """

    def __init__(self) -> None:
        self.documents: list[Any] = []
        self._open = [_Node(self.documents)]
        self._anchors: dict[str, _Node] = {}
        self._aliased = self._values = 0

    def feed(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.ScalarEvent):
            parent = self._open[-1]
            is_key = isinstance(parent.value, dict) and parent.key is None
            is_text = is_key or event.style or event.tag == "tag:yaml.org,2002:str"
            value = event.value if is_text else _scalar(event.value)
            if is_key:
                parent.merges = value == "<<" and not event.style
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
        is_key = isinstance(parent.value, dict) and parent.key is None
        self._values += (0 if is_key else 1) + (2 if node.anchor else 0)
        if self._values > MAX_VALUES:
            raise InputError(f"more than {MAX_VALUES:,} values")
        if isinstance(parent.value, list):
            parent.value.append(node.value)
        elif parent.key is None:
            if node.depth:
                raise InputError("a key must be text, not a mapping or a list")
            parent.key = sys.intern(str(node.value))
            if parent.key == "kind" and "kind" in parent.value and len(self._open) == 2:
                raise InputError("a second `kind` in one document: is a `---` missing above it?")
        else:
            if parent.merges:
                _merge(parent.value, node.value)
            else:
                parent.value[parent.key] = node.value  # As in kubectl, the last of repeats holds.
            parent.key, parent.merges = None, False


def _merge(mapping: dict[str, Any], value: object) -> None:
    """Add the keys that it lacks."""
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
