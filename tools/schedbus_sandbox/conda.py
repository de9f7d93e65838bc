"""Install a conda-forge package: `python -m schedbus_sandbox.conda SPEC PREFIX SCRATCH`."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(spec: str, prefix: Path, scratch: Path) -> None:
    client = rattler.Client([rattler.networking.RetryMiddleware(3)])
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=scratch / "packages", client=client, show_progress=False
    )


def main() -> int:
    spec, prefix, scratch = sys.argv[1:]
    try:
        asyncio.run(install(spec, Path(prefix), Path(scratch)))
    except Exception as error:  # py-rattler's errors share no base class.
        print(" ".join(str(error).split()), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # py-rattler's threads may still call into Python while the interpreter shuts down.
    os._exit(main())
