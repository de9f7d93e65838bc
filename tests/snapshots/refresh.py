"""Record what has been added: python -m tests.snapshots.refresh"""

import argparse
import asyncio

from schedbus.runtime import logs
from scripts import chart_kinds, schema
from tests.snapshots import sample
from tests.snapshots.surface import FOLDER, SURFACES, saved


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="let lines go or change too")
    parser.add_argument("--sample", action="store_true", help="save this version's state too")
    asked = parser.parse_args()
    current = {name: set(facts()) for name, facts in SURFACES.items()}
    lost = [f"{name}: {line}" for name in current for line in sorted(saved(name) - current[name])]
    if lost and not asked.unreleased:
        advice = "Bring these back, or pass --unreleased if no release has had them:"
        parser.exit(1, "\n  ".join([advice, *lost]) + "\n")
    if asked.sample and sample.CURRENT.exists() and not asked.unreleased:
        parser.exit(1, f"{sample.CURRENT.name} exists: raise the version, or pass --unreleased\n")
    for name, lines in current.items():
        print(f"{name}: {len(lines - saved(name))} added, {len(saved(name) - lines)} removed")
        (FOLDER / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
    for generated in (schema, chart_kinds):
        generated.FILE.write_text(generated.text())
    if asked.sample:
        logs.configure("error")
        asyncio.run(sample.save())
        print(f"saved {sample.CURRENT.name}")


if __name__ == "__main__":
    main()
