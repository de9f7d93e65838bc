"""`docker compose up`, with local processes for containers."""

import asyncio
import json
import os
import subprocess

from schedbus_sandbox.ports import LOOPBACK
from schedbus_sandbox.programs import PROGRAMS, find_program
from tests.deploy.containers import ROOT, Container
from tests.support.waiting import eventually

OWN_CLUSTER = "deploy/compose/own-cluster.yml"


def read_config(*overrides, folder=ROOT, **env):
    """The project as docker-compose validates and merges it."""
    files = [f"--file={ROOT / name}" for name in ("docker-compose.yml", *overrides)]
    command = [find_program("docker-compose"), *files, f"--project-directory={folder}", "config"]
    env["PATH"] = os.environ["PATH"]
    done = subprocess.run([*command, "--format=json"], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)


class Project:
    def __init__(self, config, folder, image=None, **scale):
        self._image = image
        self._config, self._services, self._folder = config, config["services"], folder
        self._hosts = {}
        self.containers = {
            name: [
                Container(folder / f"{name}-{n}", service.get("expose", ()), self._hosts)
                for n in range(scale.get(name, 1))
            ]
            for name, service in self._services.items()
        }
        for name, service in self._services.items():
            ports = self.containers[name][0].ports
            self._hosts |= {(name, number): local for number, local in ports.items()}
            for each in service.get("ports", ()):
                self._hosts[each["host_ip"], int(each["published"])] = ports[each["target"]]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replicas in self.containers.values():
            for container in replicas:
                container.kill()

    def published(self, port):
        return f"{LOOPBACK}:{self._hosts[LOOPBACK, port]}"

    async def up(self):
        """Return once every service is healthy, has completed, or (with no check) has started."""
        self._started = {name: asyncio.Event() for name in self._services}
        self._settled = {name: asyncio.Event() for name in self._services}
        async with asyncio.TaskGroup() as tasks:
            for name in self._services:
                tasks.create_task(self._up(name))

    async def _up(self, name):
        service = self._services[name]
        for other, need in service.get("depends_on", {}).items():
            events = self._started if need["condition"] == "service_started" else self._settled
            await events[other].wait()
        command = [*(service["entrypoint"] or ()), *(service["command"] or ())]
        for container in self.containers[name]:
            self._mount(container, service)
            image, user = self._image if "build" in service else None, service.get("user")
            container.start(command, service.get("environment", {}), image=image, user=user)
        self._started[name].set()
        for container in self.containers[name]:
            if "healthcheck" in service:
                await _healthy(container, service["healthcheck"]["test"])
            elif self._is_one_shot(name):
                status = await asyncio.to_thread(container.process.wait, 120)
                assert status == 0, container.process.output()
        self._settled[name].set()

    def _is_one_shot(self, name):
        needs = (each.get("depends_on", {}).get(name, {}) for each in self._services.values())
        return any(need.get("condition") == "service_completed_successfully" for need in needs)

    def _mount(self, container, service):
        for volume in service.get("volumes", ()):
            source = self._folder / volume["source"]  # A bind mount's is absolute.
            source.mkdir(parents=True, exist_ok=True)
            container.path(volume["target"]).symlink_to(source)
        for config in service.get("configs", ()):
            text = self._config["configs"][config["source"]]["content"]
            container.path(config["target"]).write_text(text)


async def _healthy(container, test):
    assert test[0] == "CMD"
    command = [*container.runner, *map(container.localize, test[1:])]
    if test[1] in PROGRAMS:
        command[0] = await asyncio.to_thread(find_program, test[1])

    async def passes():
        if not container.process.running:
            raise RuntimeError(f"{container.root.name} ended: {container.process.output()}")
        done = await asyncio.to_thread(
            subprocess.run, command, env=container.env, capture_output=True
        )
        assert done.returncode == 0, (done.stderr[-300:], container.process.output()[-1000:])

    await eventually(passes, timeout=180, interval=0.5)
