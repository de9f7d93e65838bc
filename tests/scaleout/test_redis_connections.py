from urllib.parse import quote

import pytest
from structlog.testing import capture_logs

from schedbus.model.errors import InputError, UnavailableError
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Script, Store
from schedbus_sandbox.brokers import RedisServer
from schedbus_sandbox.credentials import Authority
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.support.ensembles import RedisCluster, RedisSentinel, tell
from tests.support.waiting import eventually

SECRET = "s3cr3t:/@,#?%"
ACL = "~schedbus:v1:* +@all -@dangerous -@pubsub +info"
"""As in docs/scaling.md."""

_COUNT = Script("return redis.call('INCR', KEYS[1])")


async def count(store):
    try:
        return await store.run(_COUNT, [store.key("count")])
    except UnavailableError as error:
        raise AssertionError(error) from None


async def refusal(url):
    async with Store(Settings(redis_url=url)) as store:
        with pytest.raises(UnavailableError) as caught:
            await store.check_eviction()
    assert "s3cr3t" not in str(caught.value)
    return str(caught.value)


def tls_config(authority, port):
    pair = authority.issue("redis")
    return (
        f'tls-port {port.number}\ntls-cert-file "{pair.cert}"\ntls-key-file "{pair.key}"\n'
        f'tls-ca-cert-file "{authority.cert}"\n'
    )


def tls_options(authority):
    pair = authority.issue("client")
    return f"ssl_ca_certs={authority.cert}&ssl_certfile={pair.cert}&ssl_keyfile={pair.key}"


async def test_valkey(works, tmp_path):
    with RedisServer(tmp_path / "valkey", program="valkey-server") as server:
        await works(redis_url=f"{server.url}/3")


async def test_a_unix_socket(tmp_path):
    with RedisServer(tmp_path, config="unixsocket redis.sock") as server:
        (socket,) = tmp_path.rglob("redis.sock")
        async with Store(Settings(redis_url=f"unix://:{server.password}@{socket}")) as store:
            assert await count(store) == 1


async def test_tls_with_a_client_certificate(works, authority, tmp_path):
    port = Port()
    with RedisServer(tmp_path / "redis", config=tls_config(authority, port)) as server:
        url = f"rediss://:{server.password}@{LOOPBACK}:{port.number}"
        await works(redis_url=f"{url}?{tls_options(authority)}")

        assert "certificate verify failed" in await refusal(url)
        stranger = tls_options(Authority(tmp_path / "other"))
        assert "certificate verify failed" in await refusal(f"{url}?{stranger}")


async def test_an_acl_user_who_may_touch_only_our_keys(works, tmp_path):
    with RedisServer(tmp_path / "redis", config=f'user me on ">{SECRET}" {ACL}') as server:
        address = f"{LOOPBACK}:{server.port}"
        await works(redis_url=f"redis://me:{quote(SECRET, safe='')}@{address}")
        assert tell(server, "ACL", "LOG") == []

        assert "invalid username-password" in await refusal(f"redis://me:s3cr3t@{address}")
        assert "Authentication" in await refusal(f"redis://{address}")


async def test_a_redis_cluster(works, tmp_path):
    with RedisCluster(tmp_path) as cluster:
        await works(redis_url=cluster.url)
        assert "password" in await refusal(cluster.url.replace(cluster.password, "s3cr3t"))


async def test_a_slot_is_followed_to_its_new_node(tmp_path):
    with RedisCluster(tmp_path) as cluster:
        async with Store(Settings(redis_url=cluster.url)) as store:
            assert await count(store) == 1
            key = store.key("count")
            slot = tell(cluster.servers[0], "CLUSTER", "KEYSLOT", key)
            new, _, old = sorted(cluster.servers, key=lambda server: tell(server, "DBSIZE"))
            old_id, new_id = (tell(server, "CLUSTER", "MYID") for server in (old, new))
            tell(new, "CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
            tell(old, "CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
            tell(old, "MIGRATE", LOOPBACK, new.port, key, 0, 30_000, "AUTH", cluster.password)
            for server in (new, old):
                tell(server, "CLUSTER", "SETSLOT", slot, "NODE", new_id)
            assert await count(store) == 2


async def test_a_deposed_primary_is_left_although_it_still_takes_writes(tmp_path):
    with RedisSentinel(tmp_path) as redis:
        async with Store(Settings(redis_url=redis.url)) as store:
            await eventually(lambda: count(store))
            redis.cut_replication()
            tell(redis.sentinel, "SENTINEL", "SET", "main", "down-after-milliseconds", 600_000)
            # Or the sentinel would soon make it a replica, which a partition does not allow.
            tell(redis.primary, "ACL", "SETUSER", "default", "-slaveof", "-replicaof")
            redis.fail_over()
            tell(redis.primary, "SET", store.key("count"), 10**6)

            async def on_the_new_primary():
                assert await count(store) > 10**6

            await eventually(on_the_new_primary)

        for secret in (redis.password, redis.sentinel.password):
            assert "password" in await refusal(redis.url.replace(secret, "s3cr3t"))
        assert "other" in await refusal(redis.url.replace("/main", "/other"))


async def test_a_sentinel_over_tls(authority, tmp_path):
    ports = Port(), Port()
    with RedisServer(tmp_path / "redis", config=tls_config(authority, ports[0])) as server:
        config = (
            f"{tls_config(authority, ports[1])}tls-replication yes\n"
            f"sentinel monitor main {LOOPBACK} {ports[0].number} 1\n"
            f"sentinel auth-pass main {server.password}"
        )
        with RedisServer(tmp_path / "sentinel", config=config, args=["--sentinel"]) as sentinel:
            url = (
                f"rediss+sentinel://:{server.password}@{LOOPBACK}:{ports[1].number}/main/2"
                f"?sentinel_password={sentinel.password}&{tls_options(authority)}"
            )
            async with Store(Settings(redis_url=url)) as store:
                await eventually(lambda: count(store))
        assert list(tell(server, "INFO", "keyspace")) == ["db2"]


@pytest.mark.parametrize(
    ("config", "login"),
    [
        pytest.param("user me on >pw ~* +@all -@dangerous", "me:pw", id="an ACL without INFO"),
        pytest.param('rename-command INFO ""', ":pw", id="INFO is renamed"),
    ],
)
async def test_a_server_that_hides_its_policy_is_used_with_one_warning(config, login, tmp_path):
    with RedisServer(tmp_path, config=config, password="pw") as server:
        async with Store(Settings(redis_url=f"redis://{login}@{LOOPBACK}:{server.port}")) as store:
            with capture_logs() as logs:
                await store.check_eviction()
                await store.check_eviction()
            assert await count(store) == 1
    assert ["maxmemory-policy" in each["event"] for each in logs] == [True]


async def test_every_service_works_without_the_dangerous_commands(works, tmp_path):
    with RedisServer(tmp_path / "redis", config="user me on >pw ~* +@all -@dangerous") as server:
        await works(redis_url=f"redis://me:pw@{LOOPBACK}:{server.port}")


async def test_a_refusal_within_a_script_is_told_whole(tmp_path):
    with RedisServer(tmp_path, config="user me on >pw ~* +@all -incr") as server:
        async with Store(Settings(redis_url=f"redis://me:pw@{LOOPBACK}:{server.port}")) as store:
            with pytest.raises(UnavailableError, match="no permissions to run the 'incr' command"):
                await store.run(_COUNT, [store.key("count")])


async def test_a_policy_that_would_evict_our_keys_ends_a_running_cache(pipeline, tmp_path):
    config = "maxmemory 1gb\nmaxmemory-policy volatile-lru"
    with RedisServer(tmp_path / "redis", config=config) as server:
        pipeline.run("watcher", kinds=("pod", "node"))
        cache = pipeline.run("cache", redis_url=server.url, stale_after=3)
        await eventually(lambda: tell(server, "HLEN", pipeline.store.key("state")) == 2)

        tell(server, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        await eventually(cache.task.done)
        with pytest.raises(InputError, match=r"allkeys-lru.*set it to noeviction"):
            cache.task.result()


@pytest.mark.parametrize(
    "url",
    [
        "",
        "host:6379",
        "http://:s3cr3t@host",
        "redis://:s3cr3t@host:port",
        "redis://:s3cr3t/x@host",
        "redis://:s3cr3t#x@host",
        "redis://:s3cr3t?x@host",
        "redis://:s3cr3t@host/first",
        "redis://:s3cr3t@host?no_such_option=1",
        "redis://:s3cr3t@host?ssl_ca_certs=ca.crt",
        "rediss://:s3cr3t@host?ssl_ca_certs=no-such-file",
        "redis+sentinel://:s3cr3t@host",
        "redis+sentinel://:s3cr3t@host/main?no_such_option=1",
        "redis+cluster://:s3cr3t@host,",
        "redis+cluster://:s3cr3t@host/1",
        "redis+ring://:s3cr3t@host",
    ],
)
def test_a_bad_url_is_refused_but_not_quoted(url):
    with pytest.raises(InputError, match="--redis-url") as caught:
        Store(Settings(redis_url=url))
    assert "s3cr3t" not in str(caught.value)
