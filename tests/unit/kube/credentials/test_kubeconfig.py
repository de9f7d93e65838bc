import pytest

from schedbus.kube.credentials.kubeconfig import select
from schedbus.model.errors import InputError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("token: [hunter2", "not valid YAML at line [12]", id="broken YAML"),
        pytest.param("hunter2", "not a kubeconfig", id="another file"),
        pytest.param("", "no current-context", id="empty"),
        pytest.param("users: 3", "kubeconfig", id="the wrong shape"),
    ],
)
def test_a_bad_file_is_named_and_not_quoted(tmp_path, text, cause):
    (path := tmp_path / "config").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        select(str(path), None)
    assert str(path) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_context_is_not_passed_over_in_a_pod(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(InputError, match=r"no kubeconfig.*context 'prod'"):
        select(None, "prod")
