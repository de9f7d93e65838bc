"""What the chart renders. test_release.py installs and runs it."""

import json
import re

import pytest
import yaml

from schedbus.kinds import BUILTIN
from schedbus.runtime.settings import SPECS, Settings
from schedbus.runtime.version import VERSION
from schedbus.scheduling import registry
from schedbus_reconciler.service import CONTROLLERS as BUILT
from scripts import chart_kinds
from tests.deploy.charting import CHART, CONTROLLERS, HelmError, component_of, helm, render

READS = {"get", "list", "watch"}
KARMADA = {"enabled": True, "tlsSecret": "estimator"}


def of_kind(objects, *kinds):
    return [each for (kind, _), each in objects.items() if kind in kinds]


def grants(objects, service=None):
    """Each (resource, verb) that roles give, with the resource's name if they name one."""
    return {
        (resource, verb, *rule.get("resourceNames", ()))
        for role in of_kind(objects, "Role", "ClusterRole")
        if service in (None, component_of(role))
        for rule in role["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def pod_of(objects, service):
    return objects["Deployment", f"schedbus-{service}"]["spec"]["template"]["spec"]


def env_of(objects, service):
    env = pod_of(objects, service)["containers"][0]["env"]
    return {each["name"]: each.get("value") or each["valueFrom"]["secretKeyRef"] for each in env}


def test_the_chart_knows_what_the_code_does():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    access = yaml.safe_load((CHART / "files/access.yaml").read_text())
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]

    assert chart["appVersion"] == VERSION
    assert chart_kinds.FILE.read_text() == chart_kinds.text(), "run tests.snapshots.refresh"
    assert {name: set(each["kinds"]) for name, each in access["controllers"].items()} == {
        name: {kind.name for kind in (*each.kinds, *each.optional)} for name, each in BUILT.items()
    }
    has_a_value = re.compile(
        r"cluster_name|kinds|controllers|dry_run|http|kubeconfig|nats|redis|grpc"
    )
    free = {name.replace("_", "-") for name in SPECS if not has_a_value.match(name)}
    assert set(schema["settings"]["propertyNames"]["enum"]) == free


def test_the_watcher_may_read_every_kind_that_a_rule_declares():
    objects = render(kinds=["estimates", "volcanoconfig"])
    watched = env_of(objects, "watcher")["SCHEDBUS_KINDS"].split(",")
    for kind in registry.DEFAULT.kinds:
        assert kind.name in watched
        granted = {
            grant[1] for grant in grants(objects, "watcher") if grant[0] == kind.resource.plural
        }
        assert granted >= {"list", "watch"}, kind.name


def test_it_passes_lint():
    assert "0 chart(s) failed" in helm("lint", "--strict", values={"controllers": CONTROLLERS})


@pytest.mark.parametrize(
    "values",
    [
        pytest.param({}, id="by default"),
        pytest.param({"karmada": KARMADA}, id="for Karmada"),
        pytest.param(
            {"controllers": CONTROLLERS, "dryRun": True, "rbac": {"ownerFinalizers": True}},
            id="in a dry run",
        ),
    ],
)
def test_it_is_read_only(values):
    assert {grant[1] for grant in grants(render(**values))} == READS


def test_it_grants_only_what_the_chosen_kinds_and_controllers_need():
    objects = render(kinds=["node"], controllers=["broadcastjob"])

    identity = ("namespaces", "get", "kube-system")
    watched = {(r, verb) for r in ("nodes", "pods", "broadcastjobs") for verb in ("list", "watch")}
    assert grants(objects, "watcher") == {identity, *watched}
    assert grants(objects, "cache") == set()
    assert pod_of(objects, "cache")["automountServiceAccountToken"] is False
    assert {grant for grant in grants(objects, "reconciler") if grant[1] not in READS} == {
        ("broadcastjobs", "delete"),
        ("broadcastjobs/status", "patch"),
        ("pods", "create"),
        ("pods", "delete"),
        ("events", "create"),
    }


def test_no_choice_grants_a_wildcard_a_secret_or_any_other_configmap():
    objects = render(
        kinds=list(BUILTIN),
        controllers=CONTROLLERS,
        karmada=KARMADA,
        rbac={"ownerFinalizers": True},
    )

    assert "*" not in json.dumps(of_kind(objects, "Role", "ClusterRole"))
    assert "secrets" not in {grant[0] for grant in grants(objects)}
    assert "configmaps" not in json.dumps(of_kind(objects, "ClusterRole"))
    roles = of_kind(objects, "Role")
    assert {each["metadata"]["namespace"] for each in roles} == {
        "koordinator-system",
        "volcano-system",
    }
    names = {grant[2:] for grant in grants(objects) if grant[0] == "configmaps"}
    assert names == {("slo-controller-config",), ("volcano-scheduler-configmap",)}


def test_the_roles_follow_koordinators_configmap_to_where_it_is():
    objects = render(controllers=["batchresource"], settings={"colocation-config": "123/ack.slo"})

    assert {each["metadata"]["namespace"] for each in of_kind(objects, "Role")} == {"123"}
    for service, verb in (("watcher", "watch"), ("reconciler", "get")):
        assert ("configmaps", verb, "ack.slo") in grants(objects, service)
        assert env_of(objects, service)["SCHEDBUS_COLOCATION_CONFIG"] == "123/ack.slo"
    assert "slo-controller-config" not in json.dumps(list(objects.values()))
    with pytest.raises(HelmError, match="colocation-config"):
        render(settings={"colocation-config": "no-namespace"})


def test_volcanos_configmap_gets_a_role_only_when_it_is_asked_for():
    assert not of_kind(render(), "Role")
    objects = render(kinds=["estimates", "volcanoconfig"], settings={"volcano-config": "batch/vc"})
    [role] = of_kind(objects, "Role")
    assert (role["metadata"]["namespace"], role["rules"][0]["resourceNames"]) == ("batch", ["vc"])


def test_servers_of_your_own_replace_the_trial():
    objects = render(
        controllers=["podgroup"],
        nats={"urlSecret": "bus", "credsSecret": "creds", "tlsSecret": "tls"},
        redis={"url": "redis://store:6379"},
        kubeconfigSecret="member",
    )

    assert set(map(component_of, of_kind(objects, "Deployment"))) == {
        "watcher",
        "cache",
        "reconciler",
    }
    assert not of_kind(objects, "Secret", "Role", "ClusterRole")
    assert "SCHEDBUS_REDIS_URL" not in env_of(objects, "watcher")
    env, pod = env_of(objects, "reconciler"), pod_of(objects, "reconciler")
    assert env["SCHEDBUS_NATS_URL"] == {"name": "bus", "key": "reconciler"}
    assert env["SCHEDBUS_REDIS_URL"] == "redis://store:6379"
    mounts = {each["mountPath"]: each["name"] for each in pod["containers"][0]["volumeMounts"]}
    secrets = {each["name"]: each.get("secret") for each in pod["volumes"]}

    def mounted(flag):
        return secrets[mounts[env[f"SCHEDBUS_{flag}"].rpartition("/")[0]]]

    assert mounted("NATS_CREDS")["items"] == [{"key": "reconciler", "path": "creds"}]
    assert mounted("NATS_CA") == {"secretName": "tls"}
    assert mounted("KUBECONFIG") == {"secretName": "member"}


def test_settings_reach_the_services(monkeypatch):
    given = {
        "scheduler-name": ["volcano", "batch"],
        "tombstone-ttl": 2_000_000,
        "kube-api-qps": 0,
        "inherit-owner-annotations": False,
        "resync": "1h",
    }
    servers = {"nats": {"url": "nats://bus:4222"}, "redis": {"url": "redis://store"}}
    objects = render(controllers=["podgroup"], dryRun=True, settings=given, **servers)
    for name, text in env_of(objects, "reconciler").items():
        monkeypatch.setenv(name, text)

    loaded = Settings.load()

    assert (loaded.controllers, loaded.dry_run) == (("podgroup",), True)
    assert loaded.scheduler_name == ("volcano", "batch")
    assert (loaded.tombstone_ttl, loaded.kube_api_qps, loaded.resync) == (2_000_000, 0, 3600)
    assert loaded.inherit_owner_annotations is False


def test_a_kind_and_a_controller_of_your_own():
    widgets = {"apiGroup": "acme.example", "resource": "widgets"}
    objects = render(
        customKinds=[{"name": "widget", "import": "acme:WIDGET", **widgets}],
        controllers=["acme:CONTROLLER"],
        rbac={"reconcilerRules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]}]},
    )

    assert env_of(objects, "watcher")["SCHEDBUS_KINDS"].endswith(",acme:WIDGET")
    assert ("widgets", "watch") in grants(objects, "watcher")
    assert grants(objects, "reconciler") == {
        ("pods", "patch"),
        ("namespaces", "get", "kube-system"),
    }
    permissions = objects["ConfigMap", "schedbus-nats-permissions"]["data"]
    assert '"$JS.API.STREAM.CREATE.schedbus-v1-default-widget"' in permissions["watcher.conf"]


def test_a_managed_nats_gets_its_settings_and_permissions():
    objects = render(
        nats={"url": "nats://leaf", "domain": "hub"},
        settings={"stream-max-bytes": ["16Mi", "pod=1Gi"]},
    )
    [watcher] = objects["Deployment", "schedbus-watcher"]["spec"]["template"]["spec"]["containers"]
    env = {each["name"]: each.get("value") for each in watcher["env"]}
    assert (env["SCHEDBUS_NATS_DOMAIN"], env["SCHEDBUS_STREAM_MAX_BYTES"]) == (
        "hub",
        "16Mi,pod=1Gi",
    )
    permissions = "".join(objects["ConfigMap", "schedbus-nats-permissions"]["data"].values())
    local = re.findall(r'"\$JS\.API\.(.*)"', permissions)
    assert "STREAM.LIST" in local
    assert re.findall(r'"\$JS\.hub\.API\.(.*)"', permissions) == local


def test_network_policies_cover_every_pod_and_never_admit_everyone():
    objects = render(controllers=["podgroup"], karmada=KARMADA, networkPolicy={"metricsFrom": []})
    policies = {component_of(each): each["spec"] for each in of_kind(objects, "NetworkPolicy")}

    for deployment in of_kind(objects, "Deployment"):
        assert policies[component_of(deployment)]["podSelector"] == deployment["spec"]["selector"]
    assert policies["watcher"]["ingress"] == []
    assert [rule["ports"] for rule in policies["cache"]["ingress"]] == [[{"port": 10352}]]
    [to_redis] = policies["redis"]["ingress"]
    clients = [policies[name]["podSelector"] for name in ("cache", "reconciler")]
    assert [peer["podSelector"] for peer in to_redis["from"]] == clients
    assert "6379" not in json.dumps(policies["watcher"]["egress"])


def test_every_service_may_reach_the_dns_pods_of_kubernetes_and_of_openshift():
    policies = {component_of(each): each["spec"] for each in of_kind(render(), "NetworkPolicy")}
    for service in ("watcher", "cache"):
        rules = [rule for rule in policies[service]["egress"] if "to" not in rule]
        ports = {(each["port"], each.get("protocol")) for rule in rules for each in rule["ports"]}
        assert ports >= {(53, "UDP"), (53, "TCP"), (5353, "UDP"), (5353, "TCP")}


def test_the_chart_and_compose_pin_one_redis_that_is_past_cve_2025_49844():
    files = CHART / "values.yaml", CHART.parents[1] / "docker-compose.yml"
    [pinned] = {re.search(r"image: redis:([\d.]+)", each.read_text())[1] for each in files}
    assert tuple(map(int, pinned.split("."))) >= (7, 4, 6)


def test_monitoring_objects_select_the_services_and_carry_the_files():
    wanted = {"serviceMonitor": True, "prometheusRule": True, "dashboard": True}
    objects = render(monitoring=wanted | {"labels": {"release": "prometheus"}})

    monitor = objects["ServiceMonitor", "schedbus-metrics"]
    selected = [
        each["metadata"]["name"]
        for each in of_kind(objects, "Service")
        if monitor["spec"]["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
    ]
    assert selected == ["schedbus-metrics"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert objects["PrometheusRule", "schedbus-alerts"]["spec"] == rules
    shipped = objects["ConfigMap", "schedbus-dashboard"]["data"]["schedbus.json"]
    assert json.loads(shipped) == json.loads((CHART / "files/dashboard.json").read_text())


DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({}, f"schedbus:{VERSION}"),
        ({"digest": DIGEST}, f"schedbus@{DIGEST}"),
        ({"digest": DIGEST, "tag": "1"}, f"schedbus:1@{DIGEST}"),
    ],
)
def test_an_image_by_its_digest(image, reference):
    assert pod_of(render(image=image), "cache")["containers"][0]["image"] == reference


def test_common_labels_are_on_everything_and_in_no_selector():
    monitoring = dict.fromkeys(("serviceMonitor", "prometheusRule", "dashboard"), True)
    objects = render(
        commonLabels={"cost-centre": "42", "app.kubernetes.io/name": "mine"},
        serviceAccount={"annotations": {"example.com/role": "a: b"}},
        controllers=CONTROLLERS,
        karmada=KARMADA,
        monitoring=monitoring,
    )

    pods = [each["spec"]["template"] for each in of_kind(objects, "Deployment")]
    for each in (*objects.values(), *pods):
        assert each["metadata"]["labels"]["cost-centre"] == "42"
        assert each["metadata"]["labels"]["app.kubernetes.io/name"] == "schedbus"
    assert "cost" not in str([each.get("spec", {}).get("selector") for each in objects.values()])
    accounts = [each["metadata"]["annotations"] for each in of_kind(objects, "ServiceAccount")]
    assert accounts == [{"example.com/role": "a: b"}] * 3


def test_each_service_has_its_own_extras_and_scheduling():
    tolerant = [{"operator": "Exists"}]
    objects = render(
        pods={"nodeSelector": {"pool": "system"}, "tolerations": tolerant},
        extraEnv=[{"name": "HTTPS_PROXY", "value": "http://proxy"}],
        extraVolumes=[{"name": "ca", "configMap": {"name": "ca"}}],
        extraVolumeMounts=[{"name": "ca", "mountPath": "/etc/ca"}],
        cache={
            "nodeSelector": {"pool": "memory"},
            "tolerations": [],
            "topologySpreadConstraints": [],
            "extraEnv": [{"name": "TZ", "value": "UTC"}],
        },
        trial={"redis": {"priorityClassName": "high"}},
    )

    watcher, cache, redis = (pod_of(objects, name) for name in ("watcher", "cache", "redis"))
    assert (watcher["nodeSelector"], watcher["tolerations"]) == ({"pool": "system"}, tolerant)
    assert len(watcher["topologySpreadConstraints"]) == 2
    assert cache["nodeSelector"] == {"pool": "memory"}
    assert not cache.keys() & {"tolerations", "topologySpreadConstraints", "priorityClassName"}
    assert (redis["priorityClassName"], redis["nodeSelector"]) == ("high", {"pool": "system"})
    assert list(env_of(objects, "cache"))[-2:] == ["HTTPS_PROXY", "TZ"]
    assert list(env_of(objects, "watcher"))[-1] == "HTTPS_PROXY"
    assert watcher["volumes"][-1]["name"] == watcher["containers"][0]["volumeMounts"][-1]["name"]
    assert watcher["volumes"][-1]["name"] == "ca"


def test_with_an_existing_secret_no_password_is_drawn():
    assert render() != render()
    assert render(trial={"existingSecret": "mine"}) == render(trial={"existingSecret": "mine"})


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"controlers": ["podgroup"]}, "controlers"),
        ({"controllers": ["podgroups"]}, "podgroups"),
        ({"image": {"digest": "latest"}}, "digest"),
        ({"trial": {"existingSecret": "schedbus-trial"}}, "copy it to another"),
        ({"kinds": ["secret"]}, "kinds"),
        ({"clusterName": "Prod.1"}, "clusterName"),
        ({"settings": {"dry-run": False}}, "dry-run"),
        ({"settings": {"stream-replicas": 3}}, "needs a NATS cluster"),
        ({"nats": {"url": "nats://me:hunter2@bus"}}, "nats.urlSecret"),
        ({"redis": {"tlsSecret": "tls"}}, "set redis.url or"),
        ({"karmada": {"enabled": True}}, "karmada.tlsSecret or karmada.plaintext"),
    ],
)
def test_a_wrong_value_is_named(values, cause):
    with pytest.raises(HelmError, match=cause) as raised:
        render(**values)
    assert "hunter2" not in str(raised.value)
