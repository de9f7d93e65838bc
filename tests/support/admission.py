"""Admission that the real API server applies to one namespace: a webhook of ours, or a policy."""

import ssl
from contextlib import asynccontextmanager

from aiohttp import web

from schedbus.kube import ApiError
from schedbus.model.resources import PODS, Resource
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.support.objects import create, pod
from tests.support.waiting import eventually

_GROUP = "admissionregistration.k8s.io/v1"
WEBHOOKS, POLICIES, BINDINGS = (
    Resource(_GROUP, kind, plural, namespaced=False)
    for kind, plural in (
        ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    )
)
NAME = "guard.example.com"
_CANARY = "admission-canary"


@asynccontextmanager
async def refusing_webhook(plane, api, namespace, verdict, resource="podgroups"):
    """Refuses each create of `resource` with the Status that `await verdict(object)` gives."""

    async def review(request):
        asked = (await request.json())["request"]
        status = {} if asked.get("name") == _CANARY else await verdict(asked["object"])
        response = {"uid": asked["uid"], "allowed": False, "status": status}
        answer = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(answer | {"response": response})

    server, port = plane.apiserver, Port()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.identity.cert, server.identity.key)
    runner = web.ServerRunner(web.Server(review, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port.number, ssl_context=tls).start()
    wanted = f"request.resource.resource == '{resource}' || request.name == '{_CANARY}'"
    webhook = {
        "name": NAME,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {
            "url": f"https://{LOOPBACK}:{port.number}/",
            "caBundle": server.authority.cert.read_bytes(),
        },
        "rules": _creates("pods", resource),
        "namespaceSelector": _only(namespace),
        "matchConditions": [{"name": "wanted", "expression": wanted}],
    }
    try:
        async with _in_force(api, namespace, {WEBHOOKS: {"webhooks": [webhook]}}):
            yield
    finally:
        await runner.cleanup()


def refusing_policy(api, namespace, message, resource="pods"):
    """Refuses each create of `resource` with a 403. `message` is an expression in CEL."""
    allowed = f"request.resource.resource != '{resource}' && request.name != '{_CANARY}'"
    rules = {"resourceRules": _creates("pods", resource), "namespaceSelector": _only(namespace)}
    validation = {"expression": allowed, "messageExpression": message, "reason": "Forbidden"}
    policy = {"matchConstraints": rules, "validations": [validation]}
    binding = {"policyName": NAME, "validationActions": ["Deny"]}
    return _in_force(api, namespace, {POLICIES: {"spec": policy}, BINDINGS: {"spec": binding}})


@asynccontextmanager
async def _in_force(api, namespace, configuration):
    """The API server takes up a change to admission a little later, which a canary shows."""
    canary = pod(_CANARY, namespace=namespace)
    await create(api, canary)  # For its namespace.
    await api.delete(PODS, f"{namespace}/{_CANARY}")

    async def canary_is(refused):
        try:
            await api.call("POST", PODS.collection(namespace), canary, params={"dryRun": "All"})
        except ApiError as error:
            return refused and NAME in error.message
        return not refused

    for resource, fields in configuration.items():
        await api.create(resource, {"metadata": {"name": NAME}, **fields})
    try:
        await eventually(lambda: canary_is(refused=True))
        yield
    finally:
        for resource in configuration:
            await api.delete(resource, NAME)
        await eventually(lambda: canary_is(refused=False))


def _creates(*resources):
    anything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    return [anything | {"resources": sorted(set(resources))}]


def _only(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
