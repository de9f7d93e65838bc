"""A NATS operator with one account and one user, as `nsc` would make them."""

import base64
import json
import os

import nkeys

UNLIMITED = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)


class _Key:
    def __init__(self, prefix):
        self.seed = nkeys.encode_seed(os.urandom(32), prefix).decode()
        self._pair = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public = self._pair.public_key.decode()

    def vouch_for(self, other, kind, **claims):
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        nats = {"type": kind, "version": 2, **claims}
        body = {"iss": self.public, "sub": other.public, "name": kind, "iat": 1, "nats": nats}
        signed = b".".join(_encode(json.dumps(part).encode()) for part in (header, body))
        return (signed + b"." + _encode(self._pair.sign(signed))).decode()


def _encode(raw):
    return base64.urlsafe_b64encode(raw).rstrip(b"=")


def operator(**limits):
    """A server's configuration, and the text of a credentials file that it accepts.

    `limits` replace the account's unlimited JetStream.
    """
    root, user = _Key(nkeys.PREFIX_BYTE_OPERATOR), _Key(nkeys.PREFIX_BYTE_USER)
    system, account = _Key(nkeys.PREFIX_BYTE_ACCOUNT), _Key(nkeys.PREFIX_BYTE_ACCOUNT)
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    granted = free | {"conn": -1} | (limits or UNLIMITED)
    config = f"""
        operator: "{root.vouch_for(root, "operator")}"
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: "{root.vouch_for(system, "account")}"
            {account.public}: "{root.vouch_for(account, "account", limits=granted)}"
        }}
    """
    creds = (
        "-----BEGIN NATS USER JWT-----\n"
        f"{account.vouch_for(user, 'user', **free)}\n"
        "------END NATS USER JWT------\n\n"
        "-----BEGIN USER NKEY SEED-----\n"
        f"{user.seed}\n"
        "------END USER NKEY SEED------\n"
    )
    return config, creds
