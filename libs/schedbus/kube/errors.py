"""How a call to the API server fails."""

import re
from http import HTTPStatus

import msgspec

from schedbus.model.errors import UnavailableError
from schedbus.model.meta import Fields


class _Cause(Fields):
    field: str = ""
    reason: str = ""


class _Details(Fields):
    causes: tuple[_Cause, ...] = ()
    retry_after_seconds: int = 0


class _Status(Fields):
    code: int = 500
    reason: str = ""
    message: str = ""
    details: _Details | None = None


class UnreachableError(UnavailableError):
    """No complete answer came. A write may have been applied all the same."""

    def __init__(self, message: str, *, refused: bool = False) -> None:
        super().__init__(message)
        self.refused = refused
        """No connection was made, so the request was never sent."""


class ApiError(UnavailableError):
    """The API server answered with a failure."""

    def __init__(self, call: str, body: bytes, status: int = 0, retry_after: str = "") -> None:
        try:
            answer = msgspec.json.decode(body, type=_Status)
        except ValueError:
            answer = _Status()  # A proxy's error page, most likely.
        details = answer.details or _Details()
        self.status = status or answer.code
        self.reason = answer.reason or _PHRASES.get(self.status, "")
        fields = [cause.field for cause in details.causes if cause.field]
        self.fields = tuple(dict.fromkeys(fields or _MISTYPED.findall(answer.message)))
        self.retry_after = float(
            retry_after if retry_after.isdecimal() else details.retry_after_seconds
        )
        detail = ", ".join(self.fields) if _may_echo(self.status, answer) else answer.message[:300]
        super().__init__(f"{call}: {self.status} {self.reason}{': ' if detail else ''}{detail}")


# A value of the wrong JSON type is refused with no list of causes.
_MISTYPED = re.compile(r"cannot be handled as a .* Go struct field \w*\.([\w.]+) of type")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def _may_echo(status: int, answer: _Status) -> bool:
    """Validation and decoding errors quote what we sent, which may hold a pod's env."""
    return status == 422 or (status == 400 and not answer.message.startswith("admission webhook"))
