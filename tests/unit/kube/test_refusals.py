"""What an `ApiError` repeats of a refusal."""

import json

import pytest

from schedbus.kube import ApiError

SECRET = "hunter2"
WEBHOOK = 'admission webhook "guard.example" denied the request'
POLICY = "ValidatingAdmissionPolicy 'p' with binding 'b' denied request"
QUOTA = "exceeded quota: team, requested: cpu=2,pods=1, used: cpu=1500m,pods=3, limited: cpu=2"
RBAC = 'User "a@b.example" cannot list resource "pods" in API group "" at the cluster scope'
FORBIDDEN = 'pods "web" is forbidden: '


def refusal(status, message="", *, reason="", fields=()):
    causes = [{"field": each, "message": SECRET, "reason": SECRET} for each in fields]
    body = {"kind": "Status", "message": message, "reason": reason}
    body["details"] = {"name": SECRET, "causes": causes}
    return ApiError("POST /pods", json.dumps(body).encode(), status)


@pytest.mark.parametrize("status", [400, 403, 404, 409, 422, 429, 500])
@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (f"{WEBHOOK}: {SECRET}", WEBHOOK),
        (f"{WEBHOOK}: exceeded quota: {SECRET}", WEBHOOK),
        (f"{FORBIDDEN}{POLICY}: {SECRET}", POLICY),
        (f"{FORBIDDEN}policy 'p' denied request: {SECRET}", "policy 'p' denied request"),
        (f"{FORBIDDEN}{QUOTA}", QUOTA),
        (
            f"{FORBIDDEN}failed quota: q: must specify cpu for: {SECRET}",
            "failed quota: q: must specify cpu",
        ),
        (f"pods is forbidden: {RBAC}: {SECRET}", RBAC),
        (
            f'{FORBIDDEN}violates PodSecurity "baseline:latest": volume "{SECRET}"',
            'violates PodSecurity "baseline:latest"',
        ),
        (
            f'Internal error occurred: failed calling webhook "w": Post "https://{SECRET}"',
            'failed calling webhook "w"',
        ),
        ("etcdserver: request timed out", "etcdserver: request timed out"),
        (f"{FORBIDDEN}a plugin that we do not know dislikes {SECRET}", ""),
        (f'Invalid value: "exceeded quota: {SECRET}"', ""),
    ],
)
def test_only_a_known_opening_is_repeated(status, message, kept):
    error = refusal(status, message, reason="Forbidden")
    assert str(error) == f"POST /pods: {status} Forbidden: {kept}".removesuffix(": ")
    assert SECRET not in repr(error)
    assert error.message == message


def test_a_reason_that_a_webhook_made_up_gives_way_to_the_status():
    error = refusal(403, f"{WEBHOOK}: {SECRET}", reason=SECRET)
    assert (error.reason, str(error)) == ("Forbidden", f"POST /pods: 403 Forbidden: {WEBHOOK}")


@pytest.mark.parametrize(
    ("message", "field", "kept"),
    [
        ("", "spec.containers[0].env[12].name", ("spec.containers[0].env[12].name",)),
        ("", "spec.resources.limits[a.example/gpu]", ("spec.resources.limits[a.example/gpu]",)),
        ("", f"metadata.annotations[{SECRET}]", ("metadata.annotations[*]",)),
        ("", f"the value {SECRET}", ()),
        ("", "data", ("data",)),
        (WEBHOOK, "spec.queue", ("spec.queue",)),
        (WEBHOOK, SECRET, ()),
        (WEBHOOK, f"spec.env={SECRET}", ()),
        (
            'Pod in version "v1" cannot be handled as a Pod: json: cannot unmarshal number 7 '
            "into Go struct field EnvVar.spec.containers.env.value of type string",
            "",
            ("spec.containers.env.value",),
        ),
    ],
)
def test_only_paths_count_as_fields(message, field, kept):
    error = refusal(422, message, fields=[field])
    assert error.fields == kept
    assert str(error).endswith("".join(kept))
    assert SECRET not in str(error)


@pytest.mark.parametrize("body", [f"<html>{SECRET}", f'{{"message": "{SECRET}"}}', "[" * 50])
def test_a_gateways_page_is_not_repeated(body):
    assert str(ApiError("GET /pods", body.encode(), 502)) == "GET /pods: 502 Bad Gateway"


def test_only_a_429_from_before_the_handlers_is_throttling():
    assert ApiError("GET /pods", b"Too many requests, please try again later.", 429).throttled
    assert not refusal(429, f"{WEBHOOK}: Too many requests").throttled
    assert not refusal(429, "Cannot evict pod").throttled
    assert not ApiError("GET /pods", b"", 503).throttled
