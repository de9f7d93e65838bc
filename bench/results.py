"""What a benchmark found, and the table and the chart that show it."""

import math
from dataclasses import dataclass
from xml.sax.saxutils import escape


@dataclass
class Row:
    work: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    required: float | None = None
    aim: float | None = None
    more_is_better: bool = False

    @property
    def margin(self):
        """Above 1 if the required figure is met."""
        return self.ratio / self.required if self.more_is_better else self.required / self.ratio


def table(rows):
    lines = [
        "| Work | schedbus | Peer | Ratio | Required | Aim |",
        "|---|--:|---|--:|--:|--:|",
    ]
    for row in rows:
        sign = "≥" if row.more_is_better else "≤"
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
        if row.required and row.margin < 1:
            ratio = f"**{ratio}, missed**"
        goals = [f"{sign} {each:g}x" if each else "" for each in (row.required, row.aim)]
        lines.append(f"| {' | '.join([row.work, row.ours, row.peer, ratio, *goals])} |")
    return "\n".join(lines)


def chart(rows):
    """An SVG with a bar for each required figure, on a log scale around "just met"."""
    rows = [row for row in rows if row.required]
    middle, step, height = 640, 64, 26 * len(rows) + 70
    parts = [f'<rect width="900" height="{height}" fill="#fff"/>']
    for power in range(-2, 4):
        x, name = middle + power * step, f"{2 ** abs(power)}x {'better' if power > 0 else 'short'}"
        colour = "#ddd" if power else "#333"
        parts.append(f'<path d="M{x} 30V{height - 30}" stroke="{colour}"/>')
        parts.append(_text(x, height - 14, name if power else "required", "middle", size=11))
    for index, row in enumerate(rows):
        y, length = 36 + 26 * index, step * min(max(math.log2(row.margin), -2), 3)
        colour = "#2a7ab0" if row.margin >= 1 else "#d1603d"
        left, label = middle + min(length, 0), f"{row.ratio:.2f}x"
        parts.append(
            f'<rect x="{left:.0f}" y="{y}" width="{abs(length):.0f}" height="18" fill="{colour}"/>'
        )
        parts.append(_text(middle - 2 * step - 12, y + 14, row.work, "end"))
        parts.append(_text(middle + max(length, 0) + 6, y + 14, label, "start"))
    parts.append(_text(450, 18, "Each measured ratio, against the one required of it", "middle"))
    frame = f'viewBox="0 0 900 {height}" font-family="sans-serif" fill="#222"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def _text(x, y, words, anchor, size=13):
    place = f'x="{x:.0f}" y="{y}" text-anchor="{anchor}" font-size="{size}"'
    return f"<text {place}>{escape(words)}</text>"
