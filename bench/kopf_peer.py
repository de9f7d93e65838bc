"""A kopf operator with one event handler. It says so when it has seen every pod."""

import os

import kopf

WANTED = int(os.environ["PODS"])
seen = set()


@kopf.on.event("pods")
async def note(uid, **_):
    seen.add(uid)
    if len(seen) == WANTED:
        print("seen every pod", flush=True)
