"""Kubernetes Events, for the people who `kubectl describe` an object."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import structlog
import xxhash

from schedbus.control.context import Context
from schedbus.control.writer import diff
from schedbus.kube import ApiError, Json
from schedbus.model.errors import UnavailableError, describe
from schedbus.model.meta import ObjectMeta, object_key
from schedbus.model.resources import EVENTS, Resource

log = structlog.get_logger()


@dataclass(frozen=True)
class Notice:
    type: Literal["Normal", "Warning"]
    reason: str
    message: str
    """It also goes on the bus and, for a warning, in the log."""
    detail: str = ""
    """Follows the message in the Event alone, so it may quote the object."""


@dataclass(frozen=True)
class Recorder:
    source: str
    resource: Resource

    async def record(
        self, ctx: Context, about: ObjectMeta, notice: Notice, *, occasion: str = ""
    ) -> None:
        """Make one Event for each notice and `occasion`, however many replicas report it.

        An Event is a courtesy, so a failure to write one is logged and fails nothing.
        """
        event = self._event(about, notice, occasion, ctx.now())
        told = {"type": notice.type, "reason": notice.reason, "message": notice.message}
        try:
            await ctx.api.create(EVENTS, event, diff=diff({}, told))
        except UnavailableError as error:
            if isinstance(error, ApiError) and error.status == 409:
                return
            log.warning("could not record an Event", reason=notice.reason, error=describe(error))
        if notice.type == "Warning":
            key = object_key(about.namespace, about.name)
            log.warning(notice.message, reason=notice.reason, kind=self.resource.kind, key=key)

    def _event(self, about: ObjectMeta, notice: Notice, occasion: str, now: datetime) -> Json:
        identity = "\n".join((about.uid, notice.reason, notice.message, occasion))
        name = f"{about.name[:236].rstrip('.-')}.{xxhash.xxh3_64_hexdigest(identity.encode())}"
        time = now.replace(microsecond=0)
        return {
            "metadata": {"name": name, "namespace": about.namespace or "default"},
            "involvedObject": {
                "apiVersion": self.resource.api_version,
                "kind": self.resource.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": about.uid,
            },
            "type": notice.type,
            "reason": notice.reason,
            "message": (notice.message + notice.detail)[:1024],
            "source": {"component": self.source},
            "reportingComponent": self.source,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }
