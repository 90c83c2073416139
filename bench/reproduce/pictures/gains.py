"""Draws each policy's gain over the `equal` baseline, with a dot for each random mix."""

import math
from collections.abc import Iterator

from reproduce.figures.common import Json, named, times
from reproduce.pictures import svg

WIDTH, ROW_STEP = 380, 44
LABELS = {
    "streams": "plain streams",
    "partition": "fixed split of SMs",
    "infill:right_sizing=0": "infill, no sizing",
    "infill:footprints=0": "infill, no footprints",
    "infill": "infill",
}
GOLDEN_RATIO = 0.618034  # Its multiples spread the dots evenly over a row's height.


def _gains(report: Json, policy: str) -> list[float]:
    mixes = (named(mix["policies"]) for mix in report["mixes"])
    return [m[policy]["geometric_mean_share"] / m["equal"]["geometric_mean_share"] for m in mixes]


def _row(report: Json, policy: str, x: svg.Axis, y: float) -> Iterator[str]:
    colour = svg.BLUE if policy == "infill" else svg.SOFT
    gains = enumerate(_gains(report, policy))
    spread = ((x(gain), y + 24 * (index * GOLDEN_RATIO % 1 - 0.5)) for index, gain in gains)
    mean = named(report["over_mixes"])[policy]["over_equal"]["mean"]
    yield svg.dots(spread, colour, 2.2, 0.5)
    yield svg.line([(x(mean), y - 16), (x(mean), y + 16)], svg.ORANGE, 2.5)
    yield svg.text((x.end + 50, y + 5), times(mean), "end", bold=policy == "infill")


def draw(report: Json, unseen: Json, left: float, top: float) -> Iterator[str]:
    rows = [(label, report, policy) for policy, label in LABELS.items()]
    rows.append((f"infill, {len(unseen['mixes'])} unseen", unseen, "infill"))
    gains = [gain for _, result, policy in rows for gain in _gains(result, policy)]
    x = svg.Axis(min(gains), max(gains), left + 132, left + WIDTH - 50, is_logarithmic=True)
    first = top + 40
    bottom = first + ROW_STEP * len(rows) + 12

    yield svg.text((left, top), "What profiles add to an equal split", bold=True)
    subtitle = f"Predicted for {len(report['mixes'])} random mixes; a dot is a mix"
    yield svg.text((left, top + 18), subtitle, colour=svg.SOFT)
    for power in range(math.ceil(math.log2(x.low)), math.floor(math.log2(x.high)) + 1):
        tick = x(2**power)
        yield svg.line([(tick, first), (tick, bottom)], svg.RULE if power else svg.INK)
        yield svg.text((tick, bottom + 15), f"{2**power:g}x", "middle", svg.SOFT)
    yield svg.text((left + WIDTH, first + 4), "mean", "end", svg.ORANGE)
    for index, (label, result, policy) in enumerate(rows):
        y = first + 6 + ROW_STEP * (index + 0.5)
        yield svg.text((left, y + 5), label, bold=policy == "infill")
        yield from _row(result, policy, x, y)
    label = "Mean share, over that of the equal split"
    yield svg.text((left + WIDTH, bottom + 35), label, "end", svg.SOFT)
