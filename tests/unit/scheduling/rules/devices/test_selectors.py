import msgspec
import pytest

from schedbus.model.devices import Device
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices import cel_library, selectors
from schedbus_sandbox.devices import DRIVER, demand, device
from tests.support.selectors import ATTRIBUTES, CAPACITY, VERDICTS, spelled
from tests.unit.scheduling.rules.devices.asking import ask_for, gpus, template


@pytest.mark.parametrize(("expression", "expected"), VERDICTS.items())
def test_verdicts(expression, expected):
    gpu = msgspec.convert(device("gpu", ATTRIBUTES, CAPACITY), Device)
    verdict = selectors.verdict_of([spelled(expression)], DRIVER, gpu, Budget())
    assert (verdict if isinstance(verdict, bool) else None) == expected, verdict


@pytest.mark.parametrize(
    "expression",
    [
        "$A.index == 3",
        "device.attributes[device.driver].index == 3",
        "cel.bind(a, $A, a.index == 3)",
        "cel.bind(d, device, d.attributes['gpu.example.com'].index == 3)",
        "$A['in' + 'dex'] == 3",
        "$A.exists(k, k == 'index' && $A[k] == 3)",
        "device['attributes']['gpu.example.com'].index == 3 // device.driver",
    ],
)
def test_devices_are_told_apart_however_an_attribute_is_reached(expression):
    answer = ask_for([gpus("a")], template(demand(1, spelled(expression))))
    assert (answer.replicas, answer.exact, answer.ignored) == (1, True, [])


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("'aaaaaaaaaa'" + ".replace('a', 'aaaaaaaaaa')" * 7 + " == ''", "may cost too much"),
        ("cel.bind(s, 'ab', " + "cel.bind(s, s + s + s + s, " * 14 + "s == ''" + ")" * 15, "cost"),
        ("lists.range(1000000000).size() > 0", "may cost too much"),
        ("url('https://example.com').getHost() == ''", "does not compile here"),
        ("device.driver ==", "does not compile here"),
    ],
)
def test_a_selector_that_we_cannot_run_is_not_taken_for_false(expression, why):
    answer = ask_for([gpus("a")], template(demand(1, expression)), cpu="4")
    assert answer.replicas == 12
    assert why in answer.ignored[0]


def test_without_the_library_only_claims_are_not_modelled(monkeypatch):
    monkeypatch.setattr(cel_library, "environment", lambda: None)
    monkeypatch.setattr(selectors, "_compiled", {})
    answer = ask_for([gpus("a")], template(demand()), cpu="4")
    assert answer.replicas == 12
    assert answer.ignored == ["DRA claims: CEL selectors, as cel-expr-python is not installed"]
