"""One device, and what selectors make of it: True, False, or None for an error."""

from schedbus_sandbox.devices import DRIVER

ATTRIBUTES = {
    "model": "NVIDIA H100",
    "index": 3,
    "healthy": True,
    "cuda": {"version": "9.0.0"},
    "beta": {"version": "1.2.3-rc.2+build"},
    "resource.kubernetes.io/pcieRoot": "pci0",
}
CAPACITY = {"memory": "80Gi"}

VERDICTS = {
    "device.driver == 'gpu.example.com' && $A.healthy": True,
    "$A.model == 'NVIDIA H100'": True,
    "$A.model != 'NVIDIA H100'": False,
    "$A.model in ['A100', 'NVIDIA H100']": True,
    "$A.model.lowerAscii().matches('^.*h100.*$')": True,
    "$A.model.split(' ')[1].startsWith('A')": False,
    "$A.index < 3.5": True,
    "$A.index == '3'": False,
    "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0'": True,
    "$A.absent == 1": None,
    "$A.absent == 1 || true": True,
    "$A.absent == 1 && false": False,
    "has($A.absent)": False,
    "has($A.index)": True,
    "'index' in $A": True,
    "$A.?absent.orValue(1) == 1": True,
    "has(device.attributes['other.example.com'].index)": False,
    "'index' in device.attributes['other.example.com']": False,
    "device.attributes['other.example.com'].index == 3": None,
    "cel.bind(a, device.attributes['other.example.com'], has(a.index))": False,
    "$C.memory.compareTo(quantity('40Gi')) >= 0": True,
    "$C.memory == quantity('81920Mi')": True,
    "$C.memory.isGreaterThan(quantity('86G'))": False,
    "$C.memory.sub(quantity('79Gi')).asInteger() == 1073741824": True,
    "$A.cuda.isGreaterThan(semver('8.9.0'))": True,
    "$A.cuda == semver('9.0.0') && $A.cuda.major() == 9": True,
    "$A.beta.isLessThan(semver('1.2.3-rc.10'))": True,
    "$A.beta == semver('1.2.3-rc.2')": True,
    "$A.cuda == '9.0.0'": None,
    "$A.cuda > semver('8.0.0')": None,
    "$A.model.isGreaterThan(semver('8.0.0'))": None,
    "sets.contains([1, 2, 3], [$A.index])": True,
    "$A.model": None,
}


def spelled(expression, driver=DRIVER):
    """$A stands for the driver's attributes, and $C for its capacities."""
    attributes, capacity = (f"device.{each}['{driver}']" for each in ("attributes", "capacity"))
    return expression.replace("$A", attributes).replace("$C", capacity)
