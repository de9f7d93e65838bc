"""From settings to an open NATS connection. No error here quotes a URL: it may hold a password."""

import asyncio
import json
import random
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from nats.aio.client import Client, RawCredentials
from nats.errors import Error as NatsError
from nats.errors import NoServersError, SecureConnWantedError

from schedbus.bus.protocol import SturdyClient
from schedbus.bus.subjects import INBOX
from schedbus.model.errors import InputError, UnavailableError, describe

_CONNECT_SECONDS = 3
_SECTIONS = (("NATS USER JWT", r"[\w=-]+\.[\w=-]+\.[\w=-]+"), ("USER NKEY SEED", "SU[A-Z2-7]{56}"))


class DialSettings(Protocol):
    """The part of `Settings` that says how to reach NATS."""

    @property
    def nats_url(self) -> str: ...
    @property
    def nats_creds(self) -> str | None: ...
    @property
    def nats_ca(self) -> str | None: ...
    @property
    def nats_cert(self) -> str | None: ...
    @property
    def nats_key(self) -> str | None: ...


@dataclass(frozen=True)
class _Server:
    url: str
    secrets: dict[str, str] = field(repr=False)


class Dialer:
    """Raises InputError at once for a setting that cannot work."""

    def __init__(self, settings: DialSettings, inbox: str = INBOX) -> None:
        self._inbox = inbox
        self._servers = [
            _parse(url.strip(), at) for at, url in enumerate(settings.nats_url.split(","))
        ]
        self._settings = settings
        self._tls()
        self._credentials()

    async def dial(self, on_error: Callable[[Exception], Awaitable[None]]) -> SturdyClient:
        causes = []
        for server in random.sample(self._servers, len(self._servers)):
            try:
                return await self._open(server, on_error)
            except UnavailableError as error:
                causes.append(str(error))
        raise UnavailableError(f"NATS at {'; '.join(sorted(causes))}")

    async def _open(
        self, server: _Server, on_error: Callable[[Exception], Awaitable[None]]
    ) -> SturdyClient:
        client = SturdyClient()
        # The first URL with credentials gives them to those that have none.
        shared = next((each.secrets for each in self._servers if each.secrets), {})
        options: dict[str, Any] = server.secrets or shared
        try:
            await client.connect(
                server.url,
                name="schedbus",
                inbox_prefix=self._inbox,
                tls=self._tls(),
                user_credentials=self._credentials(),
                error_cb=on_error,
                # We reconnect by ourselves. nats-py would replay buffered publishes to a server
                # that may have lost its state, and it gives up for good on most protocol errors.
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=_CONNECT_SECONDS,
                flush_timeout=5,
                ping_interval=3,
                max_outstanding_pings=3,
                skip_subject_validation=True,
                **options,
            )
            await client.flush(_CONNECT_SECONDS)  # The account's limits arrive before its answer.
        except BaseException as error:
            cause = client.last_error if isinstance(error, NoServersError) else error
            await hang_up(client)
            if not isinstance(error, Exception):
                raise
            reason = "cannot connect" if isinstance(cause, NoServersError) else _explain(cause)
            if _may_want_certificate(cause) and self._settings.nats_ca:
                reason += "; if it wants a client certificate, check --nats-cert"
            raise UnavailableError(f"{urlsplit(server.url).netloc}: {reason}") from None
        return client

    def _credentials(self) -> RawCredentials | None:
        """nats-py's own reader never returns from a file of another kind, and fails on CRLF."""
        if not (path := self._settings.nats_creds):
            return None
        try:
            raw = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"--nats-creds: {describe(error)}") from None
        text, plain = raw.decode(json.detect_encoding(raw), errors="ignore"), ""
        for title, form in _SECTIONS:
            if not (found := re.search(rf"BEGIN {title}-+\s+({form})", text)):
                raise InputError(f"--nats-creds: {path} holds no {title}")
            plain += f"BEGIN {title}\n{found[1]}\n"
        return RawCredentials(plain)

    def _tls(self) -> ssl.SSLContext | None:
        """Read for each connection, so that renewed certificates are picked up."""
        settings = self._settings
        if settings.nats_key and not settings.nats_cert:
            raise InputError("--nats-key needs --nats-cert")
        if not (settings.nats_ca or settings.nats_cert):
            return None
        flag = "--nats-ca"
        try:
            tls = ssl.create_default_context(cafile=settings.nats_ca)
            flag = "--nats-cert or --nats-key"
            if settings.nats_cert:
                tls.load_cert_chain(settings.nats_cert, settings.nats_key)
        except OSError as error:
            raise InputError(f"{flag}: not usable as PEM: {describe(error)}") from None
        return tls


async def hang_up(client: Client) -> None:
    """Closing flushes, which a frozen server would hold up for ever."""
    with suppress(Exception):
        async with asyncio.timeout(1):
            await client.close()


def _parse(text: str, position: int) -> _Server:
    try:
        url = urlsplit(text if "://" in text else f"nats://{text}")
        port = url.port or 4222
        rest = url.path.strip("/") + url.query + url.fragment
        # A comma in a secret splits it, and its first half would be shown as a host.
        split = position > 0 and "@" in text and "://" not in text
        if url.scheme not in ("nats", "tls") or not url.hostname or rest or split:
            raise ValueError
    except ValueError:
        raise InputError(
            "--nats-url: expected nats:// or tls://, then [USER:PASSWORD@ or TOKEN@]HOST[:PORT], "
            "with any odd character in a password written as %XX"
        ) from None
    host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    secrets = {"token": unquote(url.username)} if url.username else {}
    if url.password is not None:
        secrets = {"user": unquote(url.username or ""), "password": unquote(url.password)}
    return _Server(f"{url.scheme}://{host}:{port}", secrets)


def _may_want_certificate(error: BaseException | None) -> bool:
    """Under TLS 1.3 the server judges ours after the handshake, and may then just hang up."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return False
    return isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError)


def _explain(error: BaseException | None) -> str:
    if isinstance(error, SecureConnWantedError):
        return "it does not offer TLS"
    if error is None or isinstance(error, TimeoutError):
        return "no answer"
    return str(error).removeprefix("nats: ") if isinstance(error, NatsError) else describe(error)
