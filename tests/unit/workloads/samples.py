"""Manifests that the reader's tests start from."""

import yaml

from schedbus.model.ports import host_ports
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.scheduling.solve.estimate import estimate
from schedbus.workloads import read_workload
from tests.support.clusters import cluster_of

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 16
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector:
        pool: general
      containers:
        - name: main
          image: web:1
          env:
            - {name: TOKEN, value: hunter2}
          resources:
            requests:
              cpu: "0.5"
              memory: 1Gi
            limits:
              nvidia.com/gpu: "1"
"""
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n"


def read(content, **options):
    """Read bytes, text, or objects as the documents of one file."""
    if isinstance(content, dict | list):
        content = yaml.safe_dump_all(content if isinstance(content, list) else [content])
    data = content if isinstance(content, bytes) else content.encode()
    return read_workload(data, **options)


def template(**spec):
    return {"spec": {"containers": [{"name": "main", "image": "app:1"}], **spec}}


def manifest(api_version, kind, name="app", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def pod(name="app", **spec):
    return manifest("v1", "Pod", name, **template(**spec))


def sized(cpu="1", **spec):
    """A template whose one container asks for cpu."""
    main = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}
    return template(**{"containers": [main]} | spec)


def annotated(built, **metadata):
    return built | {"metadata": built.get("metadata", {}) | metadata}


def wanted(workload):
    """By role."""
    return {each.name.partition(":")[2]: each.replicas for each in workload.components}


def pod_of(workload, role):
    return next(each.template for each in workload.components if each.name.endswith(f":{role}"))


def request_of(workload, role):
    return spec_request(with_default_requests(pod_of(workload, role).spec))


def ports_of(workload, role):
    return [each.number for each in host_ports(pod_of(workload, role).spec)]


def answer_on(cluster, content, **options):
    return estimate(read(content, **options).query(), cluster_of(cluster))
