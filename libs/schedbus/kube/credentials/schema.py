"""The fields of a kubeconfig, and which of them may stand together.

As in kubectl, a null is an absent field, and a field that Kubernetes does not define means nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

import msgspec
import yaml
from msgspec import field

from schedbus.model.errors import InputError

T = TypeVar("T")


class Entry(msgspec.Struct, rename="kebab", frozen=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # Most hold a secret.

    def refuse_both(self, *pairs: tuple[str, str]) -> None:
        for pair in pairs:
            if all(getattr(self, name.replace("-", "_")) for name in pair):
                raise InputError(f"{pair[0]} and {pair[1]} cannot both be set")


class Extension(Entry, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(Entry, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    """Only passed on to a plugin, since we never ask for compression."""
    extensions: tuple[Extension, ...] = ()

    def __post_init__(self) -> None:
        self.refuse_both(("certificate-authority", "certificate-authority-data"))


class Variable(Entry, frozen=True):
    name: str
    value: str = ""


class Exec(Entry, rename="camel", frozen=True):
    command: str
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = "IfAvailable"


class AuthProvider(Entry, frozen=True):
    name: str = ""
    config: dict[str, Any] = field(default_factory=dict)


class User(Entry, frozen=True):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = field(default_factory=dict)
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None

    def __post_init__(self) -> None:
        self.refuse_both(("exec", "auth-provider"))
        if (self.token or self.token_file) and (self.username or self.password):
            raise InputError("a token cannot be set beside username and password")
        if self.client_certificate or self.client_certificate_data:
            self.refuse_both(
                ("client-certificate", "client-certificate-data"), ("client-key", "client-key-data")
            )
            if not (self.client_key or self.client_key_data):
                raise InputError("a client certificate needs client-key or client-key-data")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise InputError("as-uid, as-groups and as-user-extra need `as`")


class Context(Entry, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say where a fault of the block lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        file = f"{error.filename}: " if error.filename and error.filename not in place else ""
        raise InputError(f"{place}: {file}{error.strerror or error}") from None


def parse(text: bytes) -> Any:
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        # Its own text quotes the line, which may hold a token.
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from None


def convert(document: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(_without_nulls(document), shape)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(str(error)) from None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: each if key == "extension" else _without_nulls(each)
        for key, each in value.items()
        if each is not None
    }
