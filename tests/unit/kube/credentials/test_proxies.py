import pytest
from yarl import URL

from schedbus.kube.credentials.proxies import choose_proxy


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.corp.example", "", True),
        ("api.corp.example", "*", False),
        ("api.corp.example", "other, CORP.example", False),
        ("api.corp.example", "rp.example,", True),
        ("api.corp.example", "*.corp.example", False),
        ("corp.example", ".corp.example", True),
        ("corp.example:6443", "corp.example:6443", False),
        ("corp.example:6443", "corp.example:443", True),
        ("10.96.0.1", "10.0.0.0/8", False),
        ("10.96.0.1", "10.0.0.0/16", True),
        ("10.96.0.1", "10.96.0.1:443", False),
        ("[fd00::1]", "fd00::/8", False),
        ("[fd00::1]", "[fd00::1]:443", False),
        ("127.0.0.2", "", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy(server, no_proxy, proxied):
    environment = {"https_proxy": "proxy.example:3128", "NO_PROXY": no_proxy}
    chosen = choose_proxy(URL(f"https://{server}"), "", environment)
    assert chosen == (URL("http://proxy.example:3128") if proxied else None)


def test_proxy_url_holds_whatever_the_environment_says():
    environment = {"HTTPS_PROXY": "http://other.example", "NO_PROXY": "*"}
    chosen = choose_proxy(URL("https://localhost"), "socks5://proxy.example", environment)
    assert chosen == URL("socks5://proxy.example")
