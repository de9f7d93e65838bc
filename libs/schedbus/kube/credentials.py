"""Finds the API server and its credentials, in the order that kubectl does."""

import logging
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml

from schedbus.model.errors import InputError, describe


@dataclass(frozen=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    authorization: str | None = field(repr=False)
    server_name: str | None
    proxy: str | None = field(repr=False)
    context: str | None


async def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """Read everything afresh, running any exec plugin. No file is written back."""
    # Imported here because it takes a fifth of a second, which most commands can save.
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.config import incluster_config

    paths = _kubeconfig_paths(kubeconfig)
    source = f"kubeconfig {os.pathsep.join(map(str, paths))}" if paths else "in-cluster config"
    config = Configuration()
    try:
        if paths:
            context = await _load_files(paths, context, config)
        else:
            incluster_config.load_incluster_config(config, try_refresh_token=False)
        return Credentials(
            server=_checked_server(config.host),
            tls=_tls_context(config),
            authorization=(config.api_key.get("BearerToken") or "").strip() or None,
            server_name=config.tls_server_name,
            proxy=config.proxy or _proxy_from_environment(config.host),
            context=context,
        )
    except Exception as error:  # The loader fails in many ways on a file of the wrong shape.
        raise InputError(f"{source}: {_explain(error)}") from None


def _kubeconfig_paths(flag: str | None) -> list[Path]:
    named = flag or os.environ.get("KUBECONFIG")
    paths = [
        Path(each).expanduser() for each in (named or "~/.kube/config").split(os.pathsep) if each
    ]
    found = [path for path in paths if path.exists()]
    if not found and named:
        raise InputError(f"kubeconfig {named}: no such file")
    if not found and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise InputError("no kubeconfig: set KUBECONFIG or --kubeconfig, or run in a cluster")
    return found


async def _load_files(paths: list[Path], context: str | None, config: Any) -> str:
    """Returns the context that it used."""
    from kubernetes.aio.config import kube_config

    merged = _merge(paths)
    context = context or merged["current-context"]
    known = [entry["name"] for entry in merged["contexts"]]
    if context not in known:
        problem = f"no context named {context!r}" if context else "no current-context"
        raise InputError(f"{problem}; choose with --context from: {', '.join(known) or 'none'}")

    # The loader only logs a failed exec plugin, and would carry on without credentials.
    failures: list[str] = []

    def catch(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            failures.append(record.getMessage())
        return False

    kube_config.logger.addFilter(catch)
    try:
        await kube_config.load_kube_config_from_dict(merged, context, config)
    finally:
        kube_config.logger.removeFilter(catch)
    if failures:
        raise InputError(f"credential plugin failed: {failures[0]}")
    return str(context)


def _merge(paths: list[Path]) -> dict[str, Any]:
    """The first file to set a name wins. The client's own merge takes the last current-context."""
    current = ""
    sections: dict[str, dict[str, Any]] = {"cluster": {}, "context": {}, "user": {}}
    for path in paths:
        document = yaml.safe_load(path.read_bytes()) or {}
        if not isinstance(document, dict):
            raise InputError("not a kubeconfig")
        current = current or document.get("current-context") or ""
        for section, entries in sections.items():
            for entry in document.get(f"{section}s") or []:
                _anchor_paths(entry.get(section) or {}, path.absolute().parent)
                entries.setdefault(entry["name"], entry)
    merged = {f"{section}s": list(entries.values()) for section, entries in sections.items()}
    return {**merged, "current-context": current}


def _anchor_paths(entry: dict[str, Any], folder: Path) -> None:
    """A relative path is relative to the file that holds it."""
    for name in ("certificate-authority", "client-certificate", "client-key", "tokenFile"):
        if entry.get(name):
            entry[name] = str(folder / entry[name])
    plugin = entry.get("exec") or {}
    if "/" in plugin.get("command", ""):
        plugin["command"] = str(folder / plugin["command"])


def _checked_server(server: str) -> str:
    if not server.startswith(("https://", "http://")):
        raise InputError("the cluster's server must start with https:// or http://")
    return server


def _proxy_from_environment(server: str) -> str | None:
    url = urlsplit(server)
    host = url.hostname or ""
    if host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host):
        return None
    return getproxies().get(url.scheme)


def _tls_context(config: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not config.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif config.ssl_ca_cert:
        tls.load_verify_locations(config.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if config.cert_file:
        tls.load_cert_chain(config.cert_file, config.key_file)
    return tls


def _explain(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # Its own text quotes the line, which may hold a token.
        return f"not valid YAML at line {error.problem_mark.line + 1}"
    if isinstance(error, ssl.SSLError):
        return f"a certificate or key is not valid PEM ({error.reason or 'unreadable'})"
    return describe(error).removeprefix("ConfigException: ")
