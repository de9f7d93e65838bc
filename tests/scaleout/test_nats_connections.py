import codecs
from urllib.parse import quote

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.streams import Stream, check_replication, streams_of
from schedbus.model.errors import InputError, UnavailableError
from schedbus.runtime.settings import Settings
from schedbus_sandbox.brokers import NatsServer
from schedbus_sandbox.credentials import Authority
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.scaleout.accounts import operator
from tests.support.ensembles import RECENT_NATS

SECRET = "s3cr3t:/@,#?%"
WRITTEN = quote(SECRET, safe="")


def tls_block(authority, *more):
    pair = authority.issue("nats")
    files = f'cert_file: "{pair.cert}", key_file: "{pair.key}", ca_file: "{authority.cert}"'
    return f"tls {{ {', '.join((files, 'timeout: 30', *more))} }}"


async def streams_at(url, **settings):
    async with Bus(Settings(nats_url=url, **settings)) as bus:
        return await streams_of(bus)


async def refusal(url, **settings):
    with pytest.raises(UnavailableError) as caught:
        await streams_at(url, **settings)
    assert "s3cr3t" not in str(caught.value)
    return str(caught.value)


async def test_tls_with_a_client_certificate(works, authority, tmp_path):
    pair = authority.issue("client")
    files = {"nats_ca": str(authority.cert), "nats_cert": str(pair.cert), "nats_key": str(pair.key)}
    with NatsServer(tmp_path / "nats", config=tls_block(authority, "verify: true")) as server:
        await works(nats_url=server.url.replace("nats://", "tls://"), **files)

        assert "--nats-cert" in await refusal(server.url, nats_ca=files["nats_ca"])
        stranger = {"nats_ca": str(Authority(tmp_path / "other").cert)}
        assert "certificate verify failed" in await refusal(server.url, **files | stranger)
        assert "certificate verify failed" in await refusal(server.url)


async def test_asking_for_tls_never_falls_back_to_plain_text(nats_server, authority):
    assert "TLS" in await refusal(nats_server.url.replace("nats://", "tls://"))
    assert "TLS" in await refusal(nats_server.url, nats_ca=str(authority.cert))


@pytest.mark.parametrize(
    ("block", "login"),
    [
        pytest.param(f'user: me, password: "{SECRET}"', f"me:{WRITTEN}", id="user"),
        pytest.param(f'token: "{SECRET}"', WRITTEN, id="token"),
    ],
)
async def test_a_secret_in_the_url(block, login, tmp_path):
    with NatsServer(tmp_path, authorization=f"authorization {{ {block} }}") as server:
        address = f"{LOOPBACK}:{server.port}"
        assert await streams_at(f"nats://{login}@{address}") == {}
        assert "Authorization Violation" in await refusal(f"nats://{login}x@{address}")
        assert "Authorization Violation" in await refusal(address)


async def test_a_credentials_file_however_it_was_saved(works, tmp_path):
    config, creds = operator()
    file = tmp_path / "user.creds"
    with NatsServer(tmp_path / "nats", authorization=config) as server:
        file.write_text(creds)
        await works(nats_url=server.url, nats_creds=str(file))

        for saved in (
            codecs.BOM_UTF8 + creds.replace("\n", "\r\n").encode(),
            *map(creds.encode, ("utf-16", "utf-16-le", "utf-16-be", "utf-32")),
            f"# für René\n{creds}".encode("latin-1"),
        ):
            file.write_bytes(saved)
            assert await streams_at(server.url, nats_creds=str(file)) == {}
        file.write_text(operator()[1])
        assert "Authorization Violation" in await refusal(server.url, nats_creds=str(file))


async def test_files_in_mid_rotation_only_delay_a_connection(tmp_path):
    config, creds = operator()
    file = tmp_path / "user.creds"
    file.write_text(creds)
    with NatsServer(tmp_path / "nats", authorization=config) as server:
        async with Bus(Settings(nats_url=server.url, nats_creds=str(file))) as bus:
            file.unlink()
            with pytest.raises(UnavailableError, match="--nats-creds"):
                await bus.client()
            file.write_text(creds)
            assert await streams_of(bus) == {}


@pytest.mark.parametrize("setting", ["nats_creds", "nats_ca", "nats_cert"])
@pytest.mark.parametrize("content", ["", "s3cr3t", "-----BEGIN NATS USER JWT-----\ns3cr3t\n"])
def test_a_file_of_the_wrong_kind_is_named_but_not_quoted(setting, content, nats_server, tmp_path):
    (tmp_path / "file").write_text(content)
    with pytest.raises(InputError, match=setting.replace("_", "-")) as caught:
        Bus(Settings(nats_url=nats_server.url, **{setting: str(tmp_path / "file")}))
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://me:s3cr3t@host",
        "nats://me:s3cr3t@host:port",
        "nats://me:s3cr3t/x@host",
        "nats://s3cr3t#x@host",
        "nats://s3cr3t?x@host",
        "nats://s3cr3t,x@host",
        "nats://me:s3cr3t,x@host",
        "nats://me:s3cr3t@[host",
    ],
)
def test_a_bad_url_is_refused_but_not_quoted(url):
    with pytest.raises(InputError, match="--nats-url") as caught:
        Bus(Settings(nats_url=url))
    assert "s3cr3t" not in str(caught.value)


async def test_any_of_several_servers_will_do(nats_server):
    down = Port()
    login = f"{nats_server.user}:{nats_server.password}"
    urls = f"nats://{login}@{LOOPBACK}:{down.number}, {LOOPBACK}:{nats_server.port}"
    for _ in range(5):  # They are tried in random order.
        assert await streams_at(urls, cluster_name="nobody") == {}


async def test_a_server_without_jetstream_is_told_apart(tmp_path):
    with NatsServer(tmp_path, jetstream="enabled: false") as server:
        assert "JetStream" in await refusal(server.url)


async def test_a_lone_server_cannot_replicate(pipeline):
    """Debian's is too old as well, which is then the reason given."""
    done = await pipeline.command("watcher", "--stream-replicas", "3")
    assert done.code == 2
    assert "--stream-replicas" in done.err
    assert await streams_of(pipeline.bus) == {}


async def test_a_recent_lone_server_cannot_either(tmp_path):
    with NatsServer(tmp_path, program=RECENT_NATS) as server:
        async with Bus(Settings(nats_url=server.url)) as bus:
            with pytest.raises(InputError, match="not part of a cluster"):
                await Stream(bus, "pod").ensure("uid", 3)


def test_replication_needs_2_10_23():
    for version in ("2.10.23", "2.11.0-RC.1", "3.0.0"):
        check_replication(version)
    for version in ("2.9.25", "2.10.9", "2.10.22"):
        with pytest.raises(InputError, match=f"NATS {version} is too old.*can disagree"):
            check_replication(version)
