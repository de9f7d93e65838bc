"""Renders and installs the chart, and stands in for the kubelet that would run its pods."""

import base64
import json
import os
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import quote

import yaml

from schedbus_sandbox.ports import LOOPBACK
from schedbus_sandbox.programs import find_program
from schedbus_sandbox.testing.wipe import wipe
from tests.deploy.containers import ROOT, Container
from tests.deploy.scraping import Listener
from tests.support import objects
from tests.support.waiting import eventually

CHART = ROOT / "deploy/schedbus"
NAMESPACE = "schedbus-system"
CONTROLLERS = ["podgroup", "batchresource", "broadcastjob"]

# In a pod they listen on every interface.
_ON_LOOPBACK = {"nats-server": ["--addr", LOOPBACK], "redis-server": ["--bind", LOOPBACK]}


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull, chart=CHART):
    given = [] if values is None else [chart, "--values=-"]
    done = subprocess.run(
        [find_program("helm"), *arguments, *given, f"--namespace={NAMESPACE}"],
        input=json.dumps(values),
        env=os.environ | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise HelmError(done.stderr)
    assert "warning" not in done.stderr.lower(), done.stderr
    return done.stdout


def render(**values):
    """The chart's objects by (kind, name)."""
    text = helm("template", "schedbus", values=values)
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def component_of(manifest):
    return manifest["metadata"]["labels"]["app.kubernetes.io/component"]


def _expanded(text, env):
    return re.sub(r"\$\((\w+)\)", lambda match: env.get(match[1], match[0]), text)


class Kubelet:
    """Runs the namespace's pods from their own specs, Secrets, ConfigMaps and Services."""

    def __init__(self, plane, folder, image=None):
        """With an `image`, our own containers run from it."""
        self._plane, self._folder, self._image = plane, folder, image
        self._hosts = {}
        self.containers = {}

    def get(self, path):
        return self._plane.apiserver.request("GET", f"/api/v1/namespaces/{NAMESPACE}/{path}")

    def secret(self, name):
        data = self.get(f"secrets/{name}")["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def address(self, service, port):
        return f"{LOOPBACK}:{self._hosts[f'{service}.{NAMESPACE}.svc', port]}"

    async def start(self, *components, selector=""):
        """Run a pod of each, and wait until ours are ready."""

        def one_of_each():
            pods = self.get(f"pods?labelSelector={quote(selector)}")["items"]
            assert sorted(map(component_of, pods)) == sorted(components)
            return pods

        self._run(await eventually(one_of_each))
        for container in self.containers.values():
            if port := container.named_ports.get("http"):
                await eventually(lambda port=port: Listener(port).says("/readyz", 200), timeout=120)

    def _run(self, pods):
        services = self.get("services")["items"]
        for pod in pods:
            [spec] = pod["spec"]["containers"]
            named = {each["name"]: each["containerPort"] for each in spec["ports"]}
            probed = spec["readinessProbe"].get("httpGet", {}).get("port")
            ports = {*named.values(), *([probed] if isinstance(probed, int) else [])}
            container = Container(self._folder / pod["metadata"]["name"], ports, self._hosts)
            container.named_ports = {name: container.ports[port] for name, port in named.items()}
            self.containers[component_of(pod)] = container
            for service in services:
                self._route(service, pod, container)
        for pod in pods:
            self._start(pod["spec"], self.containers[component_of(pod)])

    def kill(self):
        for container in self.containers.values():
            container.kill()

    def _route(self, service, pod, container):
        if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items():
            host = f"{service['metadata']['name']}.{NAMESPACE}.svc"
            for port in service["spec"]["ports"]:
                if local := container.named_ports.get(port["targetPort"]):
                    self._hosts[host, port["port"]] = local

    def _start(self, pod, container):
        [spec] = pod["containers"]
        volumes = {each["name"]: each for each in pod["volumes"]}
        for mount in spec["volumeMounts"]:
            folder = container.path(mount["mountPath"])
            folder.mkdir()
            for name, text in self._files(volumes[mount["name"]]).items():
                is_pem = text.startswith("-----")
                (folder / name).write_text(text if is_pem else container.localize(text))
        env = {}
        for variable in spec.get("env", ()):
            env[variable["name"]] = self._value(variable, env)
        if pod["automountServiceAccountToken"]:
            # The path of the mounted token is fixed, so it goes into a kubeconfig instead.
            token = self._plane.service_account_token(NAMESPACE, pod["serviceAccountName"])
            self._plane.apiserver.write_kubeconfig(container.path("/run/token"), {"token": token})
            env["KUBECONFIG"] = "/run/token"
        program, *_ = command = [_expanded(word, env) for word in spec["command"]]
        image = self._image if program == "schedbus" else None
        container.start(command, env, extra=_ON_LOOPBACK.get(program, ()), image=image)

    def _value(self, variable, earlier):
        if "value" in variable:
            return _expanded(variable["value"], earlier)
        source = variable["valueFrom"]["secretKeyRef"]
        return self.secret(source["name"])[source["key"]]

    def _files(self, volume):
        files = {}
        for source in volume.get("projected", {}).get("sources", [volume]):
            if secret := source.get("secret"):
                data = self.secret(secret.get("name") or secret["secretName"])
                chosen = {each["path"]: data[each["key"]] for each in secret.get("items", ())}
                files |= chosen or data
            elif config := source.get("configMap"):
                files |= self.get(f"configmaps/{config['name']}")["data"]
        return files


@contextmanager
def released(plane, folder, image=None):
    """A Kubelet on an emptied cluster that has the namespace. The release ends with the block."""
    wipe(plane.apiserver)
    restricted = {
        f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
    }
    path = f"/api/v1/namespaces/{NAMESPACE}?fieldManager=test"
    plane.apiserver.request("PATCH", path, objects.namespace(NAMESPACE, restricted))
    kubelet = Kubelet(plane, folder, image)
    try:
        yield kubelet
    finally:
        kubelet.kill()
        helm("uninstall", "schedbus", "--ignore-not-found", kubeconfig=plane.kubeconfig)
