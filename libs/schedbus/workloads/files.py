"""Reads the objects of files, folders, standard input and a program's own values."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from schedbus.model.errors import InputError
from schedbus.workloads.documents import MAX_BYTES, read_documents
from schedbus.workloads.fields import within

Source = str | os.PathLike[str] | bytes | Mapping[str, Any]
"""The path of a file or a folder, `-` for standard input, a file's content, or one object."""

Documents = dict[str, list[Any]]
"""By the name that errors give their source."""

_SUFFIXES = (".yaml", ".yml", ".json")


def read_sources(sources: Sequence[Source]) -> Documents:
    found: Documents = {}
    for number, source in enumerate(sources, 1):
        if isinstance(source, bytes | Mapping):
            name = f"manifest {number}" if len(sources) > 1 else "manifest"
            with within(name):
                found[name] = read_documents(source if isinstance(source, bytes) else _json(source))
        elif source not in sources[: number - 1]:
            for name, data in _contents(os.fspath(source)):
                with within(name):
                    found[name] = read_documents(data)
    return found


def _json(manifest: Mapping[str, Any]) -> bytes:
    """A program's object is read as a file is, so it is copied and held to the same limits."""
    try:
        return json.dumps(dict(manifest), default=str).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot be written as JSON: {error}") from None


def _contents(name: str) -> Iterator[tuple[str, bytes]]:
    """Reads one byte past the size limit and no further, so that an endless pipe ends too."""
    try:
        if name == "-":
            yield "stdin", sys.stdin.buffer.read(MAX_BYTES + 1)
            return
        for path in _paths(name):
            with path.open("rb") as file:
                yield str(path), file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.filename or name}: {error.strerror}") from None


def _paths(name: str) -> list[Path]:
    if "\n" in name:
        raise InputError("a path has no line breaks; give a manifest's own text as bytes")
    if not name or "://" in name:
        raise InputError(f"{name!r} is not a path; to read from a pipe, use `-f -`")
    if not (path := Path(name)).is_dir():
        return [path]
    if found := [p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.is_file()]:
        return sorted(found)
    raise InputError(f"{name}: the folder has no .yaml, .yml or .json file")
