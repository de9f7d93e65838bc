"""What one pass over a job leaves for the next. Losing it costs one live list."""

from datetime import datetime

import msgspec

from schedbus.control.expectations import Expectations


class Ledger(msgspec.Struct, omit_defaults=True):
    job_uid: str
    expected: Expectations = msgspec.field(default_factory=Expectations)
    """Its slots are nodes."""
    refused: dict[str, datetime] = msgspec.field(default_factory=dict)
    """When each node's pod was last refused."""
    warned: frozenset[str] = frozenset()
    """The reasons of the warnings that were given, and still hold."""
