"""Wait for a condition, never for a time."""

import ast
import asyncio
import functools
import inspect
import textwrap
import time
from collections.abc import Callable
from types import CodeType
from typing import Any


async def eventually(
    check: Callable[[], object], *, timeout: float = 60, interval: float = 0.05
) -> Any:
    """Call `check` until it passes, and return what it returned.

    `check` is sync or async. It either asserts, or returns a value that must be truthy. None is
    a pass only from a function with no `return <value>`: `lambda: found.get(key)` keeps waiting.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            source: object = check
            if inspect.isawaitable(result):
                source = result
                result = await result
            if result or (result is None and _only_asserts(source)):
                return result
            failure = AssertionError(f"{_describe(check)} returned {result!r}")
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still failing after {timeout} s: {failure}") from failure
        await asyncio.sleep(interval)


def _only_asserts(source: object) -> bool:
    code = _code(source)
    if code is None or code.co_name == "<lambda>":
        return False
    return not _returns_a_value(code)


def _code(source: object) -> CodeType | None:
    while isinstance(source, functools.partial):
        source = source.func
    return getattr(source, "cr_code", None) or getattr(source, "__code__", None)


@functools.cache
def _returns_a_value(code: CodeType) -> bool:
    function = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    pending = list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Return) and node.value is not None:
            return True
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            pending.extend(ast.iter_child_nodes(node))
    return False


def _describe(check: object) -> str:
    code = _code(check)
    return f"the check at {code.co_filename}:{code.co_firstlineno}" if code else repr(check)
