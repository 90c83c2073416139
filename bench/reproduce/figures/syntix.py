"""The figures of the Syntix experiment, for docs/benchmarks.md and the README."""

import statistics
from collections.abc import Callable

from reproduce.figures.common import Json, figure, load, named, percent, table, times


def _within(value: float, margin: float, shown: Callable[[float], str]) -> str:
    return f"{shown(value)} ± {shown(margin).removesuffix('x')}"


def _mean(mean: Json, shown: Callable[[float], str]) -> str:
    return _within(mean["mean"], mean["ci95"], shown)


def _shape(point: Json) -> str:
    return f"{point['blocks']} x {point['threads']}"


@figure
def threads_saved(result: str) -> str:
    return percent(load(result)["threads_saved_share"])


@figure
def threads_saved_margin(result: str) -> str:
    return percent(load(result)["ci95"]["threads_saved_share"])


@figure
def syntix_claim() -> str:
    return percent(load("../cited")["syntix_reclaimed_share"])


@figure
def mixes_reclaimed(result: str, policy: str = "infill") -> str:
    return percent(named(load(result)["over_mixes"])[policy]["reclaimed_share"]["mean"])


@figure
def over(result: str, mixes: str, baseline: str, key: str = "mean") -> str:
    """Gives infill's `mean` or `least` gain over a baseline, in the `pairs` or the `mixes`."""
    return times(named(load(result)[f"over_{mixes}"])["infill"][f"over_{baseline}"][key])


@figure
def mixes_behind(result: str, baseline: str) -> str:
    """Counts the random mixes in which infill gets under 0.99 of a baseline's mean share."""
    shares = (named(mix["policies"]) for mix in load(result)["mixes"])
    key = "geometric_mean_share"
    return str(sum(each["infill"][key] < 0.99 * each[baseline][key] for each in shares))


def _verdict(value: float, margin: float) -> str:
    cited = load("../cited")["syntix_reclaimed_share"]
    doubt = ", but within the interval" if abs(value - cited) < margin else ""
    return ("Reached" if value >= cited else "Not reached") + doubt


@figure
def readings_table(result: str, unseen: str) -> str:
    report = load(result)
    saved = report["threads_saved_share"], report["ci95"]["threads_saved_share"]
    rows = [("Threads saved", _within(*saved, percent), "0%", _verdict(*saved))]

    cells = []
    for name in ("streams", "infill"):
        policy = named(report["policies"])[name]
        share = policy["reclaimed_share"], policy["ci95"]["reclaimed_share"]
        cells.append(
            f"{_within(*share, percent)} of a {percent(policy['reclaimable_share'])} waste"
        )
    rows.append(("Reclaimed share, all seven at once", cells[1], cells[0], _verdict(*share)))

    for mixes, label in (
        (report["over_pairs"], "pairs"),
        (report["over_mixes"], "random mixes"),
        (load(unseen)["over_mixes"], "mixes of an unseen seed"),
    ):
        ours, theirs = (named(mixes)[name]["reclaimed_share"] for name in ("infill", "streams"))
        reading = f"Reclaimed share, {ours['count']} {label}"
        rows.append(
            (
                reading,
                _mean(ours, percent),
                _mean(theirs, percent),
                _verdict(ours["mean"], ours["ci95"]),
            )
        )
    return table(("Reading", "`infill`", "`streams`", "Syntix's 80%"), rows)


@figure
def median_over(result: str, baseline: str) -> str:
    shares = (named(mix["policies"]) for mix in load(result)["mixes"])
    key = "geometric_mean_share"
    return times(statistics.median(each["infill"][key] / each[baseline][key] for each in shares))


@figure
def sizes_table(result: str) -> str:
    rows = (
        (
            f"`{kernel['tenant']}`",
            kernel["limited_by"].replace("_", " "),
            *(_shape(kernel["sizes"][size]) for size in ("asked", "resident", "needed", "granted")),
            times(kernel["sizes"]["slowdown"]),
            "no waste" if (saved := kernel["threads_saved_share"]) is None else percent(saved),
        )
        for kernel in load(result)["kernels"]
        if kernel["sizes"] and kernel["grid"][0] > 1
    )
    sizes = ("Asks for", "Resident", "Needs", "Granted")
    return table(("Kernel", "Limited by", *sizes, "Slowdown", "Threads saved"), rows)


@figure
def mixes_table(result: str) -> str:
    report = load(result)
    together, pairs = named(report["policies"]), named(report["over_pairs"])
    key = "geometric_mean_share"

    def gain(mean: Json) -> str:
        return f"{times(mean['mean'])} ({mean['least']:.2f})"

    rows = (
        (
            f"`{name}`",
            times(together[name][key] / together["streams"][key]),
            gain(pairs[name]["over_streams"]),
            gain(mixes["over_streams"]),
            gain(mixes["over_equal"]),
        )
        for name, mixes in named(report["over_mixes"]).items()
    )
    columns = ("Seven", "Pairs", "Mixes")
    return table(
        ("Policy", *(f"{c}, over `streams`" for c in columns), "Mixes, over `equal`"), rows
    )
