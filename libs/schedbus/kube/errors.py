"""How a call to the API server fails."""

import msgspec

from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.meta import Fields
from schedbus.model.refusals import field_paths, known_reason, split_message


class _Cause(Fields):
    field: str = ""


class _Details(Fields):
    causes: tuple[_Cause, ...] = ()
    retry_after_seconds: int = 0


class _Status(Fields):
    kind: str = ""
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
    """The API server answered with a failure.

    Its text holds no value from the object, so it is fit for a log or the bus. `message` is not.
    """

    def __init__(self, call: str, body: bytes, status: int = 0, retry_after: str = "") -> None:
        try:
            answer = msgspec.json.decode(body, type=_Status)
        except UNREADABLE:
            answer = _Status()  # A proxy's error page, most likely.
        details = answer.details or _Details()
        self.status = status or answer.code
        self.reason = known_reason(self.status, answer.reason)
        self.fields = field_paths((cause.field for cause in details.causes), answer.message)
        self.retry_after = float(
            retry_after if retry_after.isdecimal() else details.retry_after_seconds
        )
        self.message = answer.message
        """The server's words, whole. They may quote the object, its env included."""
        self.summary, _ = split_message(answer.message)
        """Who or what refused, such as a webhook or a quota, if the server said."""
        self.is_status = answer.kind == "Status"
        """The body was a Kubernetes Status, not plain text or a proxy's page."""
        parts = (call, f"{self.status} {self.reason}", self.summary, ", ".join(self.fields))
        super().__init__(": ".join(filter(None, parts)))

    @property
    def throttled(self) -> bool:
        """Whether the server turned the caller away, whatever it was asking for.

        Priority and Fairness does so in plain text, before any handler runs. A 429 with a Status
        is about one request: a webhook's verdict, say, or a disruption budget's.
        """
        return self.status == 429 and not self.is_status
