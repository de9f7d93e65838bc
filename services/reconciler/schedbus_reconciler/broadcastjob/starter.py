"""Creates a job's pods, and keeps its ledger true to whatever becomes of each request."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from schedbus.control import Context
from schedbus.control.recorder import Notice
from schedbus.control.slow_start import Progress, slow_start
from schedbus.kube import ApiError, Json, UnreachableError
from schedbus.model.errors import SchedbusError, describe
from schedbus.model.kruise import BroadcastJob
from schedbus.model.meta import object_key
from schedbus.model.pod import Pod
from schedbus.model.refusals import split_message
from schedbus.model.resources import PODS
from schedbus.model.salvage import from_live
from schedbus_reconciler.broadcastjob.ledger import Ledger
from schedbus_reconciler.broadcastjob.pods import belongs_to, build_pod, pod_name


class CreateError(SchedbusError):
    """A node got no pod, as far as we know."""

    def __init__(
        self, message: str, detail: str = "", *, certain: bool = True, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.notice = Notice("Warning", "FailedCreate", message, detail)
        self.certain = certain
        """If not, the pod may yet turn up."""
        self.retry_after = retry_after


@dataclass
class Starter:
    ctx: Context
    job: BroadcastJob
    template: Json
    ledger: Ledger
    created: list[str] = field(default_factory=list)
    """The names of the pods that this pass made."""

    async def start(self, nodes: Sequence[str], *, until: float) -> Progress[str]:
        intents = self.ledger.expected.intending(nodes, self.ctx.now())
        await self.ctx.memory.set(self.job.key, replace(self.ledger, expected=intents))
        return await slow_start(nodes, self._settle, until=until)

    async def _settle(self, node: str) -> None:
        try:
            uid = await self._create(node)
        except SchedbusError as error:
            failure = explain(error)
            if failure.certain:
                self.ledger.refused[node] = self.ctx.now()
            else:
                self.ledger.expected.doubt(node, self.ctx.now())
            raise failure from None
        if uid is not None:
            self.ledger.expected.confirm(node, uid, self.ctx.now())

    async def _create(self, node: str) -> str | None:
        """The UID of the node's pod, or None in a dry run."""
        by_scheduler = self.ctx.settings.assign_bcj_pods_by_scheduler
        pod = build_pod(self.job.metadata, self.template, node, by_scheduler=by_scheduler)
        try:
            stored = await self.ctx.api.create(PODS, pod, diff={"node": (None, node)})
        except ApiError as error:
            if error.reason == "AlreadyExists":
                return await self._existing(node)
            raise
        if stored is None:
            return None
        self.created.append(stored["metadata"]["name"])
        return str(stored["metadata"]["uid"])

    async def _existing(self, node: str) -> str:
        key = object_key(self.job.metadata.namespace, pod_name(self.job.metadata, node))
        live = await self.ctx.api.get(PODS, key)
        if live is None or not belongs_to(self.job.metadata, from_live(live, Pod)):
            raise CreateError(f"pod {key} is in the way: it lacks the job's labels or owner")
        return str(live["metadata"]["uid"])


def explain(error: SchedbusError) -> CreateError:
    """Why a create failed, in the job's terms and with none of its content."""
    if isinstance(error, CreateError):
        return error
    text = describe(error)
    if not isinstance(error, ApiError):
        return CreateError(text, certain=isinstance(error, UnreachableError) and error.refused)
    if error.status in (400, 422) and error.fields and not error.summary:
        fields = ", ".join(f"spec.template.{each}" for each in error.fields)
        return CreateError(f"the API server finds the pod invalid: {fields}")
    _, words = split_message(error.message)
    detail = f": {words.lstrip(':, ')}" if words else ""
    return CreateError(text, detail, certain=error.status < 500, retry_after=error.retry_after)
