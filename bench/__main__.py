"""Runs the benchmarks, prints their table and draws docs/benchmarks.svg.

Each benchmark's last result is kept in .bench/, so that one can be run again alone. The chart is
drawn once all have one.
"""

import argparse
import sys
import traceback
from importlib import import_module
from pathlib import Path

import msgspec
import uvloop

from bench.results import Row, chart, table
from schedbus.runtime import logs

BENCHMARKS = (
    "startup",
    "latency",
    "replay",
    "podgroups",
    "replicas",
    "owners",
    "broadcastjob",
    "scale",
    "deletes",
    "clusters",
    "estimate",
    "release",
    "peers",
    "devices",
    "waiting",
    "whatif",
    "footprint",
    "idle",
    "commands",
    "top",
)
ROOT = Path(__file__).parent.parent


def run(name, options, kept):
    """One that fails loses its last result, and does not end the others."""
    print(f"\n== {name}", flush=True)
    (result := kept / f"{name}.json").unlink(missing_ok=True)
    try:
        rows = uvloop.run(import_module(f"bench.{name}").measure(options))
    except Exception:
        traceback.print_exc()
        return False
    result.write_bytes(msgspec.json.encode(rows))
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=30_000)
    parser.add_argument("--largest", type=int, default=150_000, help="pods, on 1/30 as many nodes")
    parser.add_argument("--seconds", type=int, default=20, help="of `latency` and `clusters`")
    parser.add_argument("--no-kopf", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.only) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {unknown.pop()}")

    logs.configure("error")
    (kept := ROOT / ".bench").mkdir(exist_ok=True)
    failed = [name for name in options.only or BENCHMARKS if not run(name, options, kept)]
    files = [path for name in BENCHMARKS if (path := kept / f"{name}.json").exists()]
    rows = [row for path in files for row in msgspec.json.decode(path.read_bytes(), type=list[Row])]
    print(f"\n{table(rows)}")
    if len(files) == len(BENCHMARKS):
        (ROOT / "docs/benchmarks.svg").write_text(chart(rows))
    if failed:
        sys.exit(f"failed, and left out of the table: {', '.join(failed)}")


if __name__ == "__main__":
    main()
