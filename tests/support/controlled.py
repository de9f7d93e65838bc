"""One controller at work, with the permissions that its page in docs/ lists and no more."""

import asyncio
import contextlib
import re
from pathlib import Path

from schedbus.kinds import BUILTIN
from schedbus_reconciler.service import CONTROLLERS
from tests.support.objects import create, locate
from tests.support.waiting import eventually

_DOCS = Path(__file__).parents[2] / "docs"
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_KINDS = {kind.resource.kind: kind for kind in reversed(BUILTIN.values())}
"""Of two kinds with one resource, such as `pod` and `pendingpod`, the first."""


def documented_rules(controller):
    """The table under "Permissions", as a role's rules."""
    section = (_DOCS / f"{controller}.md").read_text().partition("## Permissions")[2]
    section, rules = section.partition("\n## ")[0], []
    for group, resources, verbs in re.findall(r"^\|(.*)\|(.*`.*)\|(.*)\|$", section, re.MULTILINE):
        plurals, _, names = resources.partition("only")
        parts = {"resources": plurals, "resourceNames": names, "verbs": verbs}
        rule = {field: re.findall("`(.*?)`", text) for field, text in parts.items()}
        rules.append(rule | {"apiGroups": [group.strip(" `").replace("core", "")]})
    return rules


def documented_token(plane, page):
    """The token of an account with the permissions that a page in docs/ lists."""
    token = plane.service_account_token("default", page)
    role = {"kind": "ClusterRole", "name": f"documented-{page}"}
    account = {"kind": "ServiceAccount", "namespace": "default", "name": page}
    for kind, fields in {
        "ClusterRole": {"rules": documented_rules(page)},
        "ClusterRoleBinding": {"roleRef": role, "subjects": [account]},
    }.items():
        body = {"apiVersion": _RBAC.removeprefix("/apis/"), "kind": kind, **fields}
        body["metadata"] = {"name": role["name"]}
        path = f"{_RBAC}/{kind.lower()}s/{role['name']}?fieldManager=test"
        plane.apiserver.request("PATCH", path, body)
    return token


class Controlled:
    """The reconciler goes through `proxy`. The watcher does too if started with `laggable`."""

    def __init__(self, controller, plane, api, proxy, pipeline):
        self.controller = controller
        self.api, self.proxy, self.pipeline = api, proxy, pipeline
        self._token = documented_token(plane, controller)
        self.kubeconfig = proxy.write_kubeconfig(
            pipeline.folder / f"{controller}.kubeconfig", {"token": self._token}
        )

    async def start(self, *, laggable=False, **settings):
        through = {"kubeconfig": self.proxy.kubeconfig} if laggable else {}
        # Every kind costs a watch, a stream and a reader in each test.
        kinds = {"pod", "node", *(kind.name for kind in CONTROLLERS[self.controller].kinds)}
        await self.pipeline.start(**{"kinds": tuple(sorted(kinds)), **through, **settings})
        return self.run(**settings)

    def run(self, **settings):
        return self.pipeline.run(
            "reconciler", self.controller, kubeconfig=self.kubeconfig, **settings
        )

    async def create(self, *manifests):
        """Returns the last, as stored."""
        return [await create(self.api, manifest) for manifest in manifests][-1]

    async def get(self, obj):
        return await self.api.get(*locate(obj))

    async def edit(self, obj, patch, subresource=""):
        """A merge patch by someone else."""
        resource, key = locate(obj)
        return await self.api.call(
            "PATCH",
            resource.path(key, subresource),
            patch,
            params={"fieldManager": "kubectl"},
            body_type="application/merge-patch+json",
        )

    async def delete(self, obj):
        await self.api.delete(*locate(obj), gracePeriodSeconds=0)

    async def cached(self, *objects):
        """Wait until the cache has these versions."""
        for obj in objects:
            version = int(obj["metadata"]["resourceVersion"])
            await self.pipeline.cached(
                _KINDS[obj["kind"]],
                locate(obj)[1],
                lambda found, least=version: (
                    found and int(found.metadata.resource_version) >= least
                ),
            )

    @contextlib.asynccontextmanager
    async def lagging(self, plural):
        """Meanwhile, the watcher hears nothing about this resource."""
        rule = self.proxy.add("GET", f"/{plural}$", watch=True, gate=asyncio.Event())

        def reconnecting():
            for watch in self.proxy.open_watches(rule.path):
                watch.reset()
            return rule.hits

        await eventually(reconnecting)
        yield
        rule.gate.set()

    async def a_pass(self, key, *, dry_run=False):
        """Have a key reconciled from what the cache holds now, and return the outcome."""
        await self.pipeline.idle(self.controller, dry_run)
        earlier = len(self.outcomes(key))
        await self.pipeline.queue(self.controller, dry_run).add([key])
        await self.pipeline.idle(self.controller, dry_run)
        return (await eventually(lambda: self.outcomes(key)[earlier:]))[-1]

    def outcomes(self, key=None, result=None):
        return [
            each
            for each in self.pipeline.outcomes
            if key in (None, each.key) and result in (None, each.result)
        ]

    def actions(self, verb=None, kind=None):
        found = (action for outcome in self.pipeline.outcomes for action in outcome.actions)
        return [each for each in found if verb in (None, each.verb) and kind in (None, each.kind)]

    def calls(self, method=None, path=""):
        """The reconciler's requests, but for its look at which cluster this is."""
        return [
            each
            for each in self.proxy.seen(method, path)
            if each.token == self._token and not each.path.endswith("/kube-system")
        ]

    async def failing(self):
        status = await self.pipeline.queue(self.controller).status()
        return {each.key: each.error for each in status.failing}
