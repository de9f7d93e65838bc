"""Writes kubeconfigs, and asks who they make us."""

import base64
import json
import sys

import yaml

from schedbus.kube import Api

V1, V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
TOKEN = {"token": "<token>"}
CA = {"certificate-authority": "ca.crt"}


async def user_info(*source):
    async with Api(*(each and str(each) for each in source)) as api:
        review = await api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]


async def whoami(*source):
    return (await user_info(*source))["username"]


def saved(path, config, encoding="utf-8", newline="\n"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config), encoding, newline=newline)
    return path


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


def plugin(code, **fields):
    command = {"command": sys.executable, "args": ["-S", "-c", code]}
    return {"exec": {"apiVersion": V1, "interactiveMode": "Never", **command, **fields}}


def answer(version=V1, **status):
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


def credential(**status):
    return plugin(f"print({answer(**status)!r})")


def jwt(**claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).rstrip(b"=").decode()
    return f"e30.{payload}.signature"


def oidc(**config):
    issuer = {"idp-issuer-url": "https://issuer.invalid", "client-id": "kubectl"}
    return {"auth-provider": {"name": "oidc", "config": issuer | config}}
