"""The sandbox's two parts in docker-compose.yml: `credentials`, and then `agents`."""

import argparse
import json
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from schedbus.kube import Api
from schedbus.model.errors import UnavailableError
from schedbus.model.resources import BROADCASTJOBS, NODEMETRICS, NRTS, PODGROUPS
from schedbus.runtime.health import Health, TaskHealth
from schedbus.runtime.service import serve
from schedbus.runtime.settings import Settings
from schedbus_sandbox import sample
from schedbus_sandbox.agents import NodeAgents
from schedbus_sandbox.crds import minimal_crds
from schedbus_sandbox.credentials import Authority, write_kubeconfig, write_private
from schedbus_sandbox.kubernetes_servers import scheduler_configuration
from schedbus_sandbox.seeding import create, tolerating


def write_credentials(folder: Path, server: str) -> None:
    """Each `up` runs this again beside a running API server, so a whole set is kept."""
    kubeconfig, complete = folder / "kubeconfig", folder / ".complete"
    if complete.exists():
        return
    authority, token = Authority(folder), secrets.token_hex(16)
    authority.issue("kube-apiserver", hosts=[urlsplit(server).hostname or ""])
    authority.issue("service-accounts")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    write_kubeconfig(kubeconfig, server=server, ca=authority.cert, user={"token": token})
    (folder / "scheduler.json").write_text(json.dumps(scheduler_configuration(kubeconfig)))
    # The containers run as several users, and nothing else can reach their volume.
    for file in folder.iterdir():
        file.chmod(0o644)
    complete.touch()


def leave_for_host(kubeconfig: Path, copy: Path, server: str) -> None:
    """The copy is private to whoever owns its folder."""
    config = yaml.safe_load(kubeconfig.read_bytes())
    config["clusters"][0]["cluster"]["server"] = server
    write_private(copy, yaml.safe_dump(config))
    owner = copy.parent.stat()
    if copy.stat().st_uid != owner.st_uid:
        os.chown(copy, owner.st_uid, owner.st_gid)


async def play_agents(settings: Settings, health: Health) -> None:
    """Ready once the sample exists."""
    populated, task_health = False, TaskHealth("sample")
    health.ready["the sample cluster"] = lambda: populated
    async with Api(settings.kubeconfig) as api:
        while not populated:
            try:
                await _populate(api)
                populated = True
            except UnavailableError as error:  # The API server is still starting.
                await task_health.back_off(error)
        task_health.ok()
        await NodeAgents(api).run()


async def _populate(api: Api) -> None:
    # It takes writes sooner, but the controller manager gives up on a server that is not ready.
    async with api.stream("GET", "/readyz"):
        pass
    for crd in minimal_crds():
        with tolerating(409):
            await create(api, crd)
    # Served by the time that the controller manager starts, or it would not collect them.
    for resource in (PODGROUPS, NRTS, NODEMETRICS, BROADCASTJOBS):
        await api.list(resource)
    await sample.populate(api)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m schedbus_sandbox.compose")
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("agents")
    credentials = parts.add_parser("credentials")
    credentials.add_argument("--folder", type=Path, required=True)
    credentials.add_argument("--server", required=True)
    credentials.add_argument("--host-kubeconfig", type=Path, required=True)
    credentials.add_argument("--host-server", required=True)
    given = parser.parse_args()
    if given.part == "agents":
        serve("sandbox", play_agents, Settings.load())
    else:
        write_credentials(given.folder, given.server)
        leave_for_host(given.folder / "kubeconfig", given.host_kubeconfig, given.host_server)


if __name__ == "__main__":
    main()
