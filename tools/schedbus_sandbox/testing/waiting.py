"""Wait for a condition, never for a time."""

import asyncio
import dis
import functools
import inspect
import itertools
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
            callee: object = check
            if inspect.isawaitable(result):
                callee = result
                result = await result
            if result or (result is None and _only_asserts(callee)):
                return result
            failure = AssertionError(f"{_describe(check)} returned {result!r}")
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still failing after {timeout} s: {failure}") from failure
        await asyncio.sleep(interval)


def _only_asserts(callee: object) -> bool:
    code = _code(callee)
    return code is not None and code.co_name != "<lambda>" and not _returns_a_value(code)


def _code(callee: object) -> CodeType | None:
    while isinstance(callee, functools.partial):
        callee = callee.func
    return getattr(callee, "cr_code", None) or getattr(callee, "__code__", None)


@functools.cache
def _returns_a_value(code: CodeType) -> bool:
    """Whether any way out of the compiled function can give something other than a plain None."""
    for before, step in itertools.pairwise(dis.get_instructions(code)):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return True
        after_none = before.opname == "LOAD_CONST" and before.argval is None
        if step.opname == "RETURN_VALUE" and (step.is_jump_target or not after_none):
            return True
    return False


def _describe(check: object) -> str:
    code = _code(check)
    return f"the check at {code.co_filename}:{code.co_firstlineno}" if code else repr(check)
