import pytest

from schedbus.bus.askers import DEFAULT_SECONDS, MAX_SECONDS, PRESENCE_HEADER, TIMEOUT_HEADER, Asker

NATS_PY = f"_INBOX.{'a' * 22}"


@pytest.mark.parametrize(
    ("timeout", "seconds"),
    [
        ("2.5", 2.5),
        ("86400", MAX_SECONDS),
        *((text, DEFAULT_SECONDS) for text in ("", "nan", "inf", "-1", "5s", "9" * 5000)),
    ],
    ids=lambda value: str(value)[:10],
)
def test_the_deadline(timeout, seconds):
    assert Asker.of("_INBOX.a", {TIMEOUT_HEADER: timeout}).seconds == seconds


@pytest.mark.parametrize(
    ("reply", "header", "presence"),
    [
        pytest.param("_INBOX.a.1", "_INBOX.b", "_INBOX.b", id="as the asker says"),
        pytest.param(f"{NATS_PY}.{'b' * 26}", "", f"{NATS_PY}.presence", id="any nats-py client"),
        pytest.param(f"{NATS_PY}.{'b' * 8}", "", None, id="another client"),
        pytest.param("_R_.a.b", "_INBOX.b", None, id="from another account"),
        pytest.param("_INBOX.a", "schedbus.c.pod.added.x", None, id="not an inbox"),
        pytest.param("_INBOX.a", "_INBOX.schedbus.x", None, id="a service's inbox"),
        pytest.param("_INBOX.a", "_INBOX.b c", None, id="not a subject"),
    ],
)
def test_where_to_look_for_the_asker(reply, header, presence):
    assert Asker.of(reply, {PRESENCE_HEADER: header}).presence == presence


def test_one_connection_is_one_asker():
    replies = ("_INBOX.a.1", "_INBOX.a.2", "_INBOX.b", "_INBOX.c")
    assert len({Asker.of(reply, {}).name for reply in replies}) == 3
