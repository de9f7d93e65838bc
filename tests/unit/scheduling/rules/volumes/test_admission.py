import pytest

from tests.support.clusters import limit_range
from tests.support.objects import resourcequota
from tests.support.storage import claim, ephemeral, mounting
from tests.unit.scheduling.rules.volumes.asking import ask, database, taken, using

OF_DISK = "disk.storageclass.storage.k8s.io"
OWN = using(ephemeral("v", "2Gi", "disk"))


def quota(line, hard, **options):
    return resourcequota("team", {line: hard}, used={line: "0"}, **options)


@pytest.mark.parametrize(
    ("objects", "files", "expected"),
    [
        ([quota("persistentvolumeclaims", "3")], [OWN], 3),
        ([quota("count/persistentvolumeclaims", "3")], [OWN], 3),
        ([quota("requests.storage", "5Gi")], [OWN], 2),
        ([quota(f"{OF_DISK}/requests.storage", "5Gi")], [OWN], 2),
        ([quota(f"{OF_DISK}/persistentvolumeclaims", "0")], [database("now")], 12),
        ([quota("persistentvolumeclaims", "0", namespace="other")], [OWN], 12),
        ([quota("persistentvolumeclaims", "0"), *taken("data")], [using(mounting("data"))], 12),
        ([quota("persistentvolumeclaims", "1")], [using(mounting("x")), claim("x", of="disk")], 12),
        ([quota("persistentvolumeclaims", "0")], [using(mounting("x")), claim("x", of="disk")], 0),
        ([quota("persistentvolumeclaims", "1"), *taken("data-db-1")], [database()], 2),
        ([resourcequota("team", {"requests.storage": "1Ti"}, used={})], [OWN], 0),
    ],
)
def test_only_new_claims_are_charged(objects, files, expected):
    assert ask(objects, *files).replicas == expected


@pytest.mark.parametrize(
    ("bound", "size", "complaint"),
    [("max", "1Gi", "the maximum is 1Gi"), ("min", "3Gi", "the minimum is 3Gi")],
)
def test_a_limit_range_refuses_a_new_claim(bound, size, complaint):
    bounds = limit_range({"type": "PersistentVolumeClaim", bound: {"storage": size}})
    answer = ask([bounds], OWN)
    assert answer.replicas == 0
    assert answer.refusal.reason == f"claim <pod>-v asks for 2Gi, and {complaint}"
    assert ask([bounds, *taken("data-db-0")], database(size="2Gi")).replicas == 1
