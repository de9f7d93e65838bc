"""Accounts with few rights."""

from tests.support.objects import manifest

RBAC = "rbac.authorization.k8s.io/v1"


def allow_reading(plane, account, *resources):
    """Returns the account's token."""
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]}]
    subject = {"kind": "ServiceAccount", "namespace": "default", "name": account}
    for kind, fields in {
        "ClusterRole": {"rules": rules},
        "ClusterRoleBinding": {
            "roleRef": {"kind": "ClusterRole", "name": account},
            "subjects": [subject],
        },
    }.items():
        path = f"/apis/{RBAC}/{kind.lower()}s/{account}?fieldManager=test"
        plane.apiserver.request("PATCH", path, manifest(RBAC, kind, account, **fields))
    return plane.service_account_token("default", account)
