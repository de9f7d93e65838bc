"""Every setting, declared once. Flags, environment variables and their docs follow from this."""

import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any, Self, TypeVar

from schedbus.kinds import BUILTIN, COLOCATION, Filters, Kind, check_name
from schedbus.kinds.queues import VOLCANO_CONFIG
from schedbus.model import volcano_config
from schedbus.model.errors import InputError, describe
from schedbus.model.koordinator import CONFIG_KEY
from schedbus.model.meta import split_key
from schedbus.model.relevance import INFORMER_MODES
from schedbus.runtime import local, values

T = TypeVar("T")

_YEAR = 365 * 86400


@dataclass(frozen=True)
class Spec:
    group: str
    metavar: str
    help: str
    read: Callable[[str], object]


def _setting(
    default: Any, group: str, metavar: str, about: str, read: Callable[[str], object] = str
) -> Any:
    spec = Spec(group, metavar, about, read)
    return field(default=default, metadata={"spec": spec}, repr=metavar != "URL")


def _cluster_names(text: str) -> str:
    return ",".join(check_name("the name", each) for each in values.words(text) or [text])


def _namespaced_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}/[a-z0-9][a-z0-9.-]{0,252}", text):
        raise InputError(f"{text[:80]!r} is not a NAMESPACE/NAME such as {CONFIG_KEY}")
    return text


def _age(text: str) -> float:
    return values.duration(text) and values.within(values.duration, (1, _YEAR))(text)


@dataclass(frozen=True, kw_only=True)
class Settings:
    cluster_name: str = _setting(
        "default", "bus", "NAME", "This cluster's name on the bus.", _cluster_names
    )
    nats_url: str = _setting(
        "nats://127.0.0.1:4222", "bus", "URL", "NATS; several servers are separated by commas."
    )
    nats_creds: str | None = _setting(
        None, "bus", "FILE", "A NATS credentials file.", values.existing_file
    )
    nats_ca: str | None = _setting(
        None, "bus", "FILE", "Require TLS to NATS, and trust this CA.", values.existing_file
    )
    nats_cert: str | None = _setting(
        None, "bus", "FILE", "A client certificate for NATS.", values.existing_file
    )
    nats_key: str | None = _setting(
        None, "bus", "FILE", "The key of that certificate.", values.existing_file
    )
    nats_domain: str | None = _setting(
        None, "bus", "NAME", "The JetStream domain, from behind a leaf node.", values.subject_token
    )
    redis_url: str = _setting(
        "redis://127.0.0.1:6379", "store", "URL", "Redis, Valkey, a Sentinel or a Cluster."
    )
    stale_after: float = _setting(
        60.0,
        "store",
        "DURATION",
        "How long a kind may go unconfirmed.",
        values.within(values.duration, (3, 3600)),
    )
    kubeconfig: str | None = _setting(
        None, "kube", "FILE", "Else KUBECONFIG, ~/.kube/config, or in-cluster."
    )
    context: str | None = _setting(None, "kube", "NAME", "The kubeconfig's context.")
    kinds: tuple[str, ...] = _setting(
        tuple(BUILTIN), "service", "KINDS", "Kinds by name, `all`, or module:KIND.", values.words
    )
    http: tuple[str, int] | None = _setting(
        None, "service", "ADDRESS", "Serve metrics and probes here.", values.address
    )
    log_level: str = _setting(
        "info",
        "service",
        "LEVEL",
        "debug, info, warning or error.",
        values.one_of("debug", "info", "warning", "error"),
    )
    scheduler_name: tuple[str, ...] = _setting(
        ("volcano",), "filter", "NAME", "Schedulers whose pods get PodGroups.", values.words
    )
    informer_mode: str = _setting(
        "shared",
        "filter",
        "MODE",
        "Which pods a fingerprint covers: shared or dedicated.",
        values.one_of(*INFORMER_MODES),
    )
    keep_annotation: tuple[str, ...] = _setting(
        (), "filter", "NAME", "More annotations to publish; `*` ends a prefix.", values.words
    )
    colocation_config: str = _setting(
        CONFIG_KEY, "filter", "NAMESPACE/NAME", "Koordinator's ConfigMap.", _namespaced_name
    )
    volcano_config: str = _setting(
        volcano_config.CONFIG_KEY,
        "filter",
        "NAMESPACE/NAME",
        "The ConfigMap of Volcano's scheduler.",
        _namespaced_name,
    )
    stream_replicas: int = _setting(
        1, "watcher", "N", "Copies of each stream.", values.within(values.whole, (1, 5))
    )
    stream_max_bytes: tuple[tuple[str, int], ...] = _setting(
        (), "watcher", "SIZES", "Each stream's limit, such as 16Mi,pod=1Gi.", values.sizes_by_name
    )
    tombstone_ttl: float = _setting(
        86400.0,
        "watcher",
        "DURATION",
        "How long a stream remembers a delete.",
        values.within(values.duration, (1, _YEAR)),
    )
    tombstone_limit: int = _setting(
        20_000,
        "watcher",
        "N",
        "How many deletes each kind's stream remembers.",
        values.within(values.whole, (1, 100_000_000)),
    )
    history: float = _setting(
        0.0, "watcher", "DURATION", "Keep the live subjects this long, for `tail --since`.", _age
    )
    history_max_bytes: int = _setting(
        256 * 2**20, "watcher", "SIZE", "The most of them to keep.", values.size
    )
    grpc: tuple[str, int] | None = _setting(
        None, "karmada", "ADDRESS", "Serve Karmada's Estimator here.", values.address
    )
    grpc_auth_cert_file: str | None = _setting(
        None, "karmada", "FILE", "Serve it over TLS, with this certificate.", values.existing_file
    )
    grpc_auth_key_file: str | None = _setting(
        None, "karmada", "FILE", "The key of that certificate.", values.existing_file
    )
    grpc_client_ca_file: str | None = _setting(
        None, "karmada", "FILE", "Require client certificates from this CA.", values.existing_file
    )
    insecure_skip_grpc_client_verify: bool = _setting(
        False, "karmada", "", "Require none, although a CA is given.", values.boolean
    )
    controllers: tuple[str, ...] = _setting(
        ("podgroup", "batchresource"),
        "reconciler",
        "NAMES",
        "podgroup, batchresource, broadcastjob or module:CONTROLLER.",
        values.words,
    )
    dry_run: bool = _setting(
        False, "reconciler", "", "Report writes as diffs, and make none.", values.boolean
    )
    workers: int = _setting(
        5,
        "reconciler",
        "N",
        "Keys that a replica works on at once, for each controller.",
        values.within(values.whole, (1, 500)),
    )
    kube_api_qps: float = _setting(
        50.0,
        "reconciler",
        "N",
        "API calls a second, over all replicas; 0 lifts the limit.",
        values.within(values.number, (0, 100_000)),
    )
    kube_api_burst: int = _setting(
        100,
        "reconciler",
        "N",
        "API calls that may go at once after a quiet spell.",
        values.within(values.whole, (1, 100_000)),
    )
    inherit_owner_annotations: bool = _setting(
        True, "reconciler", "", "Give a PodGroup its owner's annotations.", values.boolean
    )
    assign_bcj_pods_by_scheduler: bool = _setting(
        True, "reconciler", "", "Leave binding a job's pods to the scheduler.", values.boolean
    )
    key_lease: float = _setting(
        10.0,
        "reconciler",
        "DURATION",
        "How soon a dead worker's keys go to another.",
        values.within(values.duration, (0.5, 600)),
    )
    resync: float = _setting(
        300.0,
        "reconciler",
        "DURATION",
        "How often every key is woken at low priority.",
        values.within(values.duration, (1, _YEAR)),
    )

    @classmethod
    def load(cls, flags: Mapping[str, str] | None = None) -> Self:
        """Flags by field name, else `SCHEDBUS_<FLAG>`, else the running sandbox, else defaults."""
        given = read_given(flags or {})
        given = local.defaults(given) | given
        return cls(**given)

    @property
    def filters(self) -> Filters:
        names, annotations = sorted(self.scheduler_name), sorted(self.keep_annotation)
        return Filters(tuple(names), self.informer_mode, tuple(annotations))

    @property
    def marker_interval(self) -> float:
        return min(2.0, self.stale_after / 10)

    def chosen_kinds(self) -> dict[str, Kind[Any]]:
        names = [each for name in self.kinds for each in (BUILTIN if name == "all" else [name])]
        if not names:
            raise InputError("--kinds: name at least one kind")
        config_maps: dict[Kind[Any], str] = {
            COLOCATION: self.colocation_config,
            VOLCANO_CONFIG: self.volcano_config,
        }
        known = BUILTIN | {kind.name: _one_object(kind, key) for kind, key in config_maps.items()}
        kinds = (resolve("--kinds", name, known, Kind) for name in names)
        return {kind.name: kind for kind in kinds}

    def each_cluster(self) -> list[Self]:
        """A cache may be given several names."""
        return [replace(self, cluster_name=name) for name in self.cluster_name.split(",")]


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Settings)}


def _one_object(kind: Kind[Any], key: str) -> Kind[Any]:
    namespace, name = split_key(key)
    return replace(kind, namespace=namespace, field_selector=f"metadata.name={name}")


def read_given(flags: Mapping[str, str]) -> dict[str, Any]:
    """The settings that the user chose, by a flag or in the environment."""
    given: dict[str, Any] = {}
    for name, spec in SPECS.items():
        source, text = flag(name), flags.get(name)
        if text is None:
            source = variable(name)
            text = os.environ.get(source) or None
        try:
            if text is not None:
                given[name] = spec.read(text.strip())
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    return given


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return "SCHEDBUS_" + name.upper()


def resolve(setting: str, name: str, known: Mapping[str, T], expected: type[T]) -> T:
    """One of ours by its name, or a user's own by `module:ATTRIBUTE`."""
    if name in known:
        return known[name]
    module, colon, attribute = name.partition(":")
    if not colon:
        raise InputError(f"{setting}: {name[:80]!r} is not one of {', '.join(known)}")
    if "" not in sys.path:
        sys.path.append("")  # The current folder comes last, so that it can shadow nothing.
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:  # Importing runs the user's code.
        raise InputError(f"{setting}: cannot load {name}: {describe(error)}") from None
    if not isinstance(found, expected):
        raise InputError(f"{setting}: {name} is not a {expected.__name__}")
    return found
