"""Draws each elastic kernel's time against its resident threads, with its need and its grant."""

from collections.abc import Iterator

from reproduce.figures.common import Json, percent
from reproduce.pictures import svg

COLUMNS = 4
WIDTH, HEIGHT = 98, 68  # The size of one kernel's chart.
COLUMN_STEP, ROW_STEP = 112, 98
SLOWEST = 1.5  # The top of each chart, as a multiple of the kernel's time as launched.


def _place(kernel: Json, size: Json) -> svg.Point:
    """Returns the size's resident threads and its time, over those of the kernel as launched."""
    whole = kernel["sizes"]["resident"]
    threads = size["blocks"] * size["threads"] / (whole["blocks"] * whole["threads"])
    return min(threads, 1), size["duration_us"] / whole["duration_us"]


def _curve(kernel: Json) -> list[svg.Point]:
    """Returns the best time with at most so many threads, up to the top of the chart."""
    sweep = kernel["elastic"]
    curve: list[svg.Point] = []
    for point in sorted(_place(kernel, size) for size in sweep["exhaustive"] or sweep["points"]):
        if not curve or point[1] < curve[-1][1]:
            curve.append(point)
    curve.append((1, curve[-1][1]))
    shown = [point for point in curve if point[1] <= SLOWEST]
    if above := curve[: -len(shown)]:
        (x0, y0), (x1, y1) = above[-1], shown[0]
        shown.insert(0, (svg.Axis(y0, y1, x0, x1)(SLOWEST), SLOWEST))
    return shown


def _chart(kernel: Json, x: svg.Axis, y: svg.Axis) -> Iterator[str]:
    need = x(_place(kernel, kernel["sizes"]["needed"])[0])
    threads, time = _place(kernel, kernel["sizes"]["granted"])
    yield svg.text((x.start, y.end - 6), kernel["tenant"])
    yield svg.box((need, y.end), (x.end, y.start), svg.TINT)
    yield svg.line([(x.start, y.end), (x.start, y.start), (x.end, y.start)], svg.GREY)
    yield svg.line([(need, y.end), (need, y.start)], svg.BLUE, 1.5)
    yield svg.line(((x(a), y(max(b, y.low))) for a, b in _curve(kernel)), svg.INK, 1.5)
    yield svg.dots([(x(threads), y(min(max(time, y.low), y.high)))], svg.ORANGE, 4)


def _legend(left: float, top: float) -> Iterator[str]:
    yield svg.line([(left + 15, top + 12), (left + 15, top + 26)], svg.BLUE, 1.5)
    yield svg.box((left + 8, top + 31), (left + 22, top + 45), svg.TINT)
    yield svg.dots([(left + 15, top + 57)], svg.ORANGE, 4)
    for row, label in enumerate(("needed", "wasted", "granted")):
        yield svg.text((left + 30, top + 23 + 19 * row), label)


def draw(report: Json, left: float, top: float) -> Iterator[str]:
    kernels = [k for k in report["kernels"] if k["sizes"] and k["grid"][0] > 1]
    sources = " or ".join(sorted({kernel["elastic"]["source"] for kernel in kernels}))
    yield svg.text((left, top), "Most kernels need only part of their threads", bold=True)
    subtitle = f"Time alone over that as launched, from {sources} sweeps"
    yield svg.text((left, top + 18), subtitle, colour=svg.SOFT)

    def corner(index: int) -> svg.Point:
        row, column = divmod(index, COLUMNS)
        return left + 36 + column * COLUMN_STEP, top + 52 + row * ROW_STEP

    for index, kernel in enumerate(kernels):
        start, end = corner(index)
        x = svg.Axis(0, 1, start, start + WIDTH)
        y = svg.Axis(0.94, SLOWEST, end + HEIGHT, end)
        yield from _chart(kernel, x, y)
        for tick in (1, SLOWEST) if index % COLUMNS == 0 else ():
            yield svg.text((start - 5, y(tick) + 5), f"{tick:g}x", "end", svg.SOFT)
        if index // COLUMNS == (len(kernels) - 1) // COLUMNS:
            yield svg.text((x.start, y.start + 15), "0", colour=svg.SOFT)
            yield svg.text((x.end, y.start + 15), percent(1), "end", svg.SOFT)
    yield from _legend(*corner(len(kernels)))
    label = "Resident threads, over those as launched"
    at = (left + 29 + COLUMNS * COLUMN_STEP / 2, corner(len(kernels))[1] + HEIGHT + 35)
    yield svg.text(at, label, "middle", svg.SOFT)
