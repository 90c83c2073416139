"""The figures of the Syntix experiment, for docs/benchmarks.md and the README."""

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


@figure
def readings_table(result: str) -> str:
    report = load(result)
    together = named(report["policies"])
    ours, theirs = (
        _within(
            together[name]["reclaimed_share"], together[name]["ci95"]["reclaimed_share"], percent
        )
        for name in ("infill", "streams")
    )
    saved = report["threads_saved_share"]
    waste = percent(together["infill"]["reclaimable_share"])
    rows = [
        (
            "Threads saved",
            saved,
            _within(saved, report["ci95"]["threads_saved_share"], percent),
            "0%",
        ),
        (
            f"Reclaimed share of a {waste} waste, all seven at once",
            together["infill"]["reclaimed_share"],
            ours,
            theirs,
        ),
    ]
    for mixes, label in (("pairs", "pairs"), ("mixes", "random mixes")):
        means = {name: p["reclaimed_share"] for name, p in named(report[f"over_{mixes}"]).items()}
        ours, theirs = (_mean(means[name], percent) for name in ("infill", "streams"))
        count = means["infill"]["count"]
        rows.append((f"Reclaimed share, {count} {label}", means["infill"]["mean"], ours, theirs))
    cited = load("../cited")["syntix_reclaimed_share"]
    cells = (
        (label, *shown, "Reached" if value >= cited else "Not reached")
        for label, value, *shown in rows
    )
    return table(("Reading", "`infill`", "`streams`", f"Syntix's {percent(cited)}"), cells)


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
