"""The server's TLS files, which are read again when they are renewed."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc
import structlog

from schedbus.model.errors import InputError, describe
from schedbus.runtime.settings import Settings

log = structlog.get_logger()


def server_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    """None means plaintext. Half a TLS setup is refused, where Karmada would serve plaintext."""
    cert, key = settings.grpc_auth_cert_file, settings.grpc_auth_key_file
    if not (cert or key or settings.grpc_client_ca_file):
        return None
    if not (cert and key):
        raise InputError("TLS for --grpc needs both --grpc-auth-cert-file and --grpc-auth-key-file")
    ca = None if settings.insecure_skip_grpc_client_verify else settings.grpc_client_ca_file
    files = _Files(cert, key, ca)
    return grpc.dynamic_ssl_server_credentials(
        files.load(),
        files.renewed,  # type: ignore[arg-type]  # The stubs forget that None keeps the old one.
        require_client_authentication=ca is not None,
    )


@dataclass
class _Files:
    cert: str
    key: str
    ca: str | None
    _seen: tuple[bytes, ...] = ()

    def load(self) -> grpc.ServerCertificateConfiguration:
        # gRPC reports a bad file only as a port that it could not bind.
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        flags = "--grpc-auth-cert-file and --grpc-auth-key-file: not a PEM certificate and its key"
        self._seen = cert, key, ca = self._read()
        try:
            trial.load_cert_chain(self.cert, self.key, password="")
            flags = "--grpc-client-ca-file: not a PEM certificate"
            if self.ca:
                trial.load_verify_locations(self.ca)
        except OSError as error:
            raise InputError(f"{flags} ({describe(error)})") from None
        return grpc.ssl_server_certificate_configuration([(key, cert)], ca or None)

    def renewed(self) -> grpc.ServerCertificateConfiguration | None:
        """gRPC asks before each handshake. None keeps what it has."""
        try:
            return None if self._read() == self._seen else self.load()
        except InputError as error:
            log.warning("keeping the previous gRPC certificate", error=str(error))
            return None

    def _read(self) -> tuple[bytes, bytes, bytes]:
        try:
            ca = Path(self.ca).read_bytes() if self.ca else b""
            return Path(self.cert).read_bytes(), Path(self.key).read_bytes(), ca
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
