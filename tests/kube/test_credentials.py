"""What kubectl cannot judge: renewal, running as a service, and what our errors say."""

import asyncio
import os
import sys

import pytest

from schedbus.kinds import POD
from schedbus.kube import Api, ApiError
from schedbus.kube.credentials import kubeconfig, loader
from schedbus.kube.credentials import plugin as plugins
from schedbus.model.errors import InputError, UnavailableError
from schedbus.model.resources import PODS
from tests.kube.kubeconfigs import credential, plugin, saved, whoami
from tests.support.objects import create, pod
from tests.support.waiting import eventually


async def test_a_context_can_be_chosen(config, tmp_path):
    path = saved(tmp_path / "config", config | {"current-context": "elsewhere"})
    assert await whoami(path, "sandbox") == "admin"
    with pytest.raises(InputError, match=r"no context named 'elsewhere'.*from: sandbox"):
        await whoami(path)


async def test_in_cluster_watches_and_writes_outlive_a_token(
    api, plane, proxy, pipeline, tmp_path, monkeypatch
):
    token = tmp_path / "token"
    token.write_text("first")
    proxy.tokens = {"first"}
    (tmp_path / "ca.crt").symlink_to(plane.apiserver.authority.cert)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", proxy.url.rpartition(":")[2])
    await pipeline.start(kinds=("pod", "node"), kubeconfig="")
    async with Api() as inside:
        await eventually(lambda: proxy.open_watches("/pods"))
        token.write_text("second")
        proxy.tokens = {"second"}
        for watch in proxy.open_watches():
            watch.reset()
        await create(inside, pod("after", node="n1"))
    await pipeline.cached(POD, "default/after")
    assert {request.token for request in proxy.requests} == {"first", "second"}


async def test_a_failing_plugin_is_an_error_and_not_anonymous_access(config, tmp_path, capfd):
    config["users"][0]["user"] = plugin("raise SystemExit('please log in')")
    with pytest.raises(InputError, match=r"credential plugin .*: failed with exit status 1"):
        await whoami(saved(tmp_path / "config", config))
    assert "please log in" in capfd.readouterr().err


WAITS = "import os, sys, time; print('enter code', os.getpid(), file=sys.stderr); time.sleep(200)"


async def test_a_sign_in_code_shows_while_its_plugin_waits(config, tmp_path, capfd):
    config["users"][0]["user"] = plugin(WAITS)
    asking, shown = asyncio.create_task(whoami(saved(tmp_path / "config", config))), []

    def shows():
        shown.append(capfd.readouterr().err)
        return "\n" in shown[-1]

    await eventually(shows)
    asking.cancel()
    await asyncio.wait([asking])
    with pytest.raises(ProcessLookupError):
        os.kill(int("".join(shown).removeprefix("enter code")), 0)


async def test_a_service_gives_up_on_a_plugin_and_says_so(config, pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "UNATTENDED_SECONDS", 0.2)
    config["users"][0]["user"] = plugin(WAITS)
    with pytest.raises(InputError, match=r"user 'sandbox': credential plugin .* timed out after"):
        await pipeline.run("watcher", kubeconfig=saved(tmp_path / "config", config)).task


async def test_a_plugin_may_ask_its_question_on_the_terminal(plane, config, tmp_path):
    user = credential(token=plane.token)
    user["exec"]["interactiveMode"] = "Always"
    user["exec"]["args"][-1] = f"assert input() == '123456'; {user['exec']['args'][-1]}"
    config["users"][0]["user"] = user
    program = (
        "import sys, uvloop; from schedbus.kube.credentials import load_credentials as load;"
        "uvloop.run(load(sys.argv[1], None))"
    )
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"123456\n")
        path = saved(tmp_path / "config", config)
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-c", program, path, stdin=stdin
        )
        assert await child.wait() == 0


@pytest.mark.parametrize("source", ["plugin", "tokenFile"])
async def test_what_expires_is_renewed_before_the_server_refuses_it(
    source, config, proxy, tmp_path, monkeypatch
):
    def issue(token):
        (tmp_path / "token").write_text(token)
        expired = credential(token=token, expirationTimestamp="2020-01-01T00:00:00Z")
        config["users"][0]["user"] = expired if source == "plugin" else {"tokenFile": "token"}
        return str(saved(tmp_path / "config", config))

    monkeypatch.setattr(loader, "TOKEN_FILE_SECONDS", 0)
    config["clusters"][0]["cluster"]["server"] = proxy.url
    proxy.tokens = {"first", "second"}
    async with Api(issue("first")) as api:
        issue("second")
        await api.cluster_uid()
    assert [request.token for request in proxy.requests] == ["second"]


async def test_calls_that_were_refused_together_share_one_failed_renewal(config, tmp_path):
    runs = tmp_path / "runs"
    config["users"][0]["user"] = {"token": "revoked"}
    async with Api(str(saved(tmp_path / "config", config))) as api:
        config["users"][0]["user"] = plugin(f"open({str(runs)!r}, 'a').write('x'); exit(1)")
        saved(tmp_path / "config", config)
        renewals = [api._renewer.renew(api.credentials) for _ in range(5)]
        failures = await asyncio.gather(*renewals, return_exceptions=True)
    assert [type(each) for each in failures] == [UnavailableError] * 5
    assert runs.read_text() == "x"


async def test_a_refusal_names_the_field_and_does_not_echo_its_value(api):
    with pytest.raises(ApiError) as raised:
        await api.create(PODS, pod("bad", hostname="Hunter2!"))
    assert (raised.value.status, raised.value.fields) == (422, ("spec.hostname",))
    assert "Hunter2" not in str(raised.value)
