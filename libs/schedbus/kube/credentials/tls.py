"""TLS settings that accept the servers that Go's do."""

import base64
import ssl
import tempfile
from pathlib import Path
from typing import Any

from schedbus.kube.credentials.kubeconfig import Origin
from schedbus.kube.credentials.schema import naming
from schedbus.model.errors import InputError


class ClientContext(ssl.SSLContext):
    """Holds `tls-server-name` itself, because aiohttp's own option is lost on a SOCKS proxy."""

    server_name = ""

    def wrap_bio(self, *buffers: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*buffers, **options)


def read_pem(origin: Origin, field: str, path: str, data: str) -> bytes | None:
    """What the file `field` holds, or `field`-data does. None if neither is set."""
    if data:
        try:
            return base64.b64decode(data)
        except ValueError:
            raise InputError(f"{field}-data is not base64") from None
    with naming(field):
        return origin.locate(path).read_bytes() if path else None


def client_context(
    authority: bytes | None, *, server_name: str = "", insecure: bool = False
) -> ClientContext:
    """Without an `authority`, the system's are trusted."""
    tls = ClientContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.server_name = server_name
    tls.hostname_checks_common_name = False
    # Any certificate that the user names is an anchor, not only a self-signed root.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure and authority is not None:
        raise InputError("insecure-skip-tls-verify and certificate-authority cannot both be set")
    if insecure:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif authority is None:
        tls.load_default_certs()
    else:
        try:
            tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError("the certificate authority is not valid PEM") from None
    return tls


def present(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module takes a key only from a file, which is private and gone in a moment.
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "client.pem")).write_bytes(certificate + b"\n" + key)
        try:
            tls.load_cert_chain(file, password="")  # Or OpenSSL would prompt for one.
        except ssl.SSLError as error:
            cause = error.reason or "unreadable or encrypted"
            raise InputError(
                f"the client certificate and key are not a valid PEM pair ({cause})"
            ) from None
