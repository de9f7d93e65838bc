import pytest

from schedbus_reconciler.broadcastjob.validation import InvalidJobError, read_job
from tests.broadcastjob.values import requiring
from tests.support.objects import broadcastjob, container, pod_spec

POD = "spec.template.spec"
TERMS = f"{POD}.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
EXPRESSION = f"{TERMS}.nodeSelectorTerms[0].matchExpressions[0]"


def job(name="sweep", **spec):
    return broadcastjob(name, **spec)


def with_pod(**spec):
    return job(template=pod_spec(**spec))


def with_expression(operator, *values):
    return with_pod(affinity=requiring({"key": "k", "operator": operator, "values": values}))


def with_label(label):
    built = job()
    built["spec"]["template"]["metadata"] = {"labels": {label: "mine"}}
    return built


INVALID = [
    (job("a.b"), "metadata.name"),
    (job("j" * 64), "metadata.name"),
    (job(parallelism=-1), "spec.parallelism"),
    (job(parallelism="5"), "spec.parallelism"),
    (job(parallelism="-5%"), "spec.parallelism"),
    (job(parallelism=1.5), "spec.parallelism"),
    (job(failurePolicy={"type": "failfast"}), "spec.failurePolicy.type"),
    (job(failurePolicy={"restartLimit": -1}), "spec.failurePolicy.restartLimit"),
    (job(completionPolicy={"type": "Sometimes"}), "spec.completionPolicy.type"),
    *(
        (job(completionPolicy=policy), f"spec.completionPolicy.{timer}")
        for timer in ("activeDeadlineSeconds", "ttlSecondsAfterFinished")
        for policy in ({timer: -1}, {timer: 0, "type": "Never"})
    ),
    *(
        (with_label(label), f"spec.template.metadata.labels[{label}]")
        for label in ("broadcastjob-name", "broadcastjob-controller-uid")
    ),
    (with_pod(restartPolicy="Always"), f"{POD}.restartPolicy"),
    (with_pod(restartPolicy=None), f"{POD}.restartPolicy"),
    (with_pod(containers=[]), f"{POD}.containers"),
    (with_pod(containers={"name": "main"}), f"{POD}.containers"),
    (with_pod(cpu="lots"), f"{POD}.containers[0].resources.requests.cpu"),
    (with_pod(cpu="-1"), f"{POD}.containers[0].resources.requests.cpu"),
    (
        with_pod(initContainers=[container(resources={"limits": {"memory": "1GB"}})]),
        f"{POD}.initContainers[0].resources.limits.memory",
    ),
    (with_pod(nodeSelector={"gpu": True}), f"{POD}.nodeSelector[...]"),
    (with_pod(nodeSelector={"disk": "ssd, nvme"}), f"{POD}.nodeSelector.disk"),
    (with_pod(tolerations=[{"operator": "exists"}]), f"{POD}.tolerations[0].operator"),
    (with_pod(tolerations=[{"key": "k", "effect": "Noschedule"}]), f"{POD}.tolerations[0].effect"),
    (with_expression("Equals", "v"), f"{EXPRESSION}.operator"),
    (with_expression("In"), f"{EXPRESSION}.values"),
    (with_expression("NotIn", "not a label"), f"{EXPRESSION}.values"),
    (with_expression("Exists", "v"), f"{EXPRESSION}.values"),
    (with_expression("Gt", "four"), f"{EXPRESSION}.values"),
    (
        with_pod(affinity=requiring(fields=[{"key": "name", "operator": "In", "values": ["n"]}])),
        f"{TERMS}.nodeSelectorTerms[0].matchFields[0]",
    ),
]


@pytest.mark.parametrize(("live", "field"), INVALID, ids=[field[-40:] for _, field in INVALID])
def test_an_invalid_job_names_its_field(live, field):
    with pytest.raises(InvalidJobError) as raised:
        read_job(live)
    assert str(raised.value).partition(": ")[0] == field


def test_every_problem_is_named_at_once():
    with pytest.raises(InvalidJobError, match=r"^metadata\.name: .*; spec\.parallelism: "):
        read_job(job("a.b", parallelism=-1))


@pytest.mark.parametrize(
    "live",
    [
        pytest.param(job("j" * 63), id="the longest name"),
        pytest.param(job(parallelism="0%"), id="a percentage"),
        pytest.param(job(completionPolicy={"ttlSecondsAfterFinished": 0}), id="a TTL of zero"),
        pytest.param(with_pod(nodeSelector=None, tolerations=None), id="empty YAML fields"),
        pytest.param(with_pod(cpu=0.5, memory=1024), id="unquoted quantities"),
        pytest.param(with_pod(nodeSelector={"role": ""}), id="an empty label value"),
        pytest.param(with_expression("Gt", "4"), id="a comparison"),
    ],
)
def test_a_valid_job_is_read(live):
    assert read_job(live).metadata.name == live["metadata"]["name"]
