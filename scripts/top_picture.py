"""Draw docs/top.svg from the demo's cluster: python -m scripts.top_picture"""

import asyncio
import re
from pathlib import Path

from schedbus import NODE, Client
from schedbus.runtime import logs
from schedbus_cli.top.app import Top
from schedbus_cli.top.feed import Feed
from schedbus_cli.top.fleet import Choice
from schedbus_sandbox import sample
from schedbus_sandbox.cluster import sandbox
from schedbus_sandbox.manifests import deployment
from schedbus_sandbox.polling import until
from schedbus_sandbox.seeding import create

FILE = Path(__file__).parent.parent / "docs" / "top.svg"
SIZE = (142, 22)


async def draw() -> str:
    async with sandbox("demo") as box, Client(box.settings) as client:
        await box.populate()
        feed = Feed(client)
        app = Top(feed, Choice(group_by=sample.POOL))
        async with app.run_test(size=SIZE) as pilot:
            await until("the nodes", lambda: feed.nodes)
            await box.api.patch(NODE.resource, "numa-2", {"spec": {"unschedulable": True}})
            pool = {sample.POOL: "cpu"}
            batch = deployment("report", replicas=2, cpu="5", memory="20Gi", nodeSelector=pool)
            await create(box.api, batch)

            def placed() -> bool:
                return all(feed.nodes[name].requested["cpu"] > 5000 for name in ("cpu-1", "cpu-2"))

            await until("the new pods", placed)
            app.redraw()
            await pilot.pause()
            return app.export_screenshot(title="schedbus top", simplify=True)


def self_contained(svg: str) -> str:
    """The reader's own monospace font will do, so the picture fetches none."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code, monospace", "DejaVu Sans Mono, Menlo, Consolas, monospace")


if __name__ == "__main__":
    logs.configure("error")
    FILE.write_text(self_contained(asyncio.run(draw())))
