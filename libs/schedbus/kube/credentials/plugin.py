"""Runs an exec credential plugin."""

import asyncio
import base64
import os
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import msgspec

from schedbus.kube.credentials.kubeconfig import Origin
from schedbus.kube.credentials.schema import Cluster, Entry, Exec, convert, naming, parse
from schedbus.model.errors import InputError

UNATTENDED_SECONDS = 30.0
ATTENDED_SECONDS = 600.0
"""On a terminal, someone may be signing in."""

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(Entry, rename="camel", frozen=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _Answer(Entry, rename="camel", frozen=True):
    api_version: str
    status: Issued


def cluster_info(cluster: Cluster, authority: bytes | None) -> dict[str, Any]:
    """What `provideClusterInfo` tells a plugin."""
    optional = {
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority or b"").decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    extensions = {each.name: each.extension for each in cluster.extensions}
    given = {name: value for name, value in optional.items() if value}
    return {"server": cluster.server, **given, "config": extensions.get(_CLUSTER_EXTENSION)}


async def run_plugin(plugin: Exec, origin: Origin, cluster: dict[str, Any]) -> Issued:
    with naming(f"credential plugin {plugin.command}"):
        interactive = plugin.interactive_mode != "Never" and os.isatty(0)
        if plugin.interactive_mode == "Always" and not interactive:
            raise InputError("interactiveMode is Always, and standard input is not a terminal")
        spec = {"cluster": cluster} if plugin.provide_cluster_info else {}
        request = {
            "kind": "ExecCredential",
            "apiVersion": plugin.api_version,
            "spec": {**spec, "interactive": interactive},
        }
        env = os.environ | {each.name: each.value for each in plugin.env}
        env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
        return _issued(plugin, await _output(plugin, _program(plugin, origin), env, interactive))


def _program(plugin: Exec, origin: Origin) -> str:
    """A bare name is looked up on our own PATH, whatever PATH the plugin is given."""
    name = str(origin.locate(plugin.command)) if os.sep in plugin.command else plugin.command
    if found := shutil.which(name):
        return found
    raise InputError(f"not found, or not executable. {plugin.install_hint}".strip())


async def _output(plugin: Exec, program: str, env: dict[str, str], interactive: bool) -> bytes:
    """Its standard error is ours, so a sign-in code shows at once, and never in an error."""
    attended = os.isatty(0) or os.isatty(2)
    patience = ATTENDED_SECONDS if attended else UNATTENDED_SECONDS
    process = await asyncio.create_subprocess_exec(
        program,
        *plugin.args,
        env=env,
        stdin=None if interactive else DEVNULL,
        stdout=PIPE,
        # Its own session lets us end all that it starts, but would cut it off from a terminal.
        start_new_session=not attended,
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(), patience)
    except (TimeoutError, asyncio.CancelledError) as error:
        with suppress(ProcessLookupError):
            (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
        with suppress(TimeoutError):  # Something that it started may still hold the pipe.
            await asyncio.wait_for(process.wait(), 1)
        if isinstance(error, TimeoutError):
            raise InputError(f"timed out after {patience:g} s; it may want a sign-in") from None
        raise
    if process.returncode:
        raise InputError(f"failed with exit status {process.returncode}")
    return output


def _issued(plugin: Exec, output: bytes) -> Issued:
    with naming("its output is not an ExecCredential"):
        answer = convert(parse(output), _Answer)
    if answer.api_version != plugin.api_version:
        raise InputError(f"it must answer with apiVersion {plugin.api_version}")
    issued = answer.status
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise InputError("it gave a certificate or a key, and not both")
    if not (issued.token or issued.client_key_data):
        raise InputError("it gave neither a token nor a certificate")
    return issued
