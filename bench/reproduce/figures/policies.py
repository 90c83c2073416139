"""The tables of docs/policies.md, and the arena's figures."""

from reproduce.figures.common import Json, figure, load, table, times
from reproduce.figures.reports import batch, goodput, policies, reclaimed, saved, tail, work_rate


def _arena(result: str, subject: str = "infill") -> Json:
    summary: Json = load(result)[subject]["all"]
    return summary


@figure
def arena_count(result: str, key: str) -> str:
    """Counts the mixes that are `winnable`, or whose targets infill has `met`."""
    return str(_arena(result)[key])


@figure
def arena_mean(result: str) -> str:
    return times(_arena(result)["mean_ratio"])


@figure
def arena_worst(result: str) -> str:
    return times(_arena(result)["worst_ratio"])


@figure
def arena_table() -> str:
    runs = {
        "Default": _arena("arena"),
        "With `--lanes off`, for all policies": _arena("arena-lanes-off"),
        "As `infill:footprints=0:curves=0`": _arena("arena", "infill:footprints=0:curves=0"),
        "Other recordings, with steps of up to 35 ms": _arena("arena-others"),
    }
    rows = (
        (run, f"{a['met']} of {a['winnable']}", times(a["mean_ratio"]), times(a["worst_ratio"]))
        for run, a in runs.items()
    )
    return table(("Run", "Targets met", "Mean", "Worst"), rows)


def _tail_and_batch(result: str, policy: str = "infill") -> str:
    verdict = policies(result)[policy]["verdict"]
    if verdict == "overloaded":
        return "overloaded"
    return (
        f"{tail(result, policy)}, {batch(result, policy)}{'' if verdict == 'ok' else ' (missed)'}"
    )


@figure
def protect_table() -> str:
    results = ("traces-protect", "traces-protect-bursty")
    rows = ((f"`{p}`", *(_tail_and_batch(r, p) for r in results)) for p in policies(results[0]))
    return table(("Policy", "BERT at 1,000/s", "ViT in bursts at 150/s"), rows)


@figure
def goodput_table(result: str) -> str:
    cells = {
        f"`{name}`": f"{goodput(result, name)} ± {policy['ci95']['goodput']:.2f}"
        for name, policy in policies(result).items()
    }
    return table(list(cells), [list(cells.values())])


@figure
def reclaim_table() -> str:
    results = ("traces-reclaim-small", "traces-reclaim-heavy")
    cells = {
        name: [f"{saved(result, name)}, {reclaimed(result, name)}" for result in results]
        for name in policies(results[0])
    }
    rows = (
        (f"`{name}`" + (", and every baseline not shown" if name == "streams" else ""), *its)
        for name, its in cells.items()
        if name in ("streams", "infill") or its != cells["streams"]
    )
    return table(("Policy", "4 BERT and 4 ViT", "Three models in large batches"), rows)


@figure
def ablation_table() -> str:
    parts = {
        "slack": "no sharing beside a request",
        "footprints": "all work has a crowding of 1",
        "curves": "all work needs every SM",
        "right_sizing": "no lanes, and no shrinking",
        "learning": "the first guess at slowing stays",
    }
    labels = {"infill": "None"} | {f"infill:{p}=0": f"`{p}`: {does}" for p, does in parts.items()}
    columns = {"traces-ablation": batch, "ablation": work_rate, "syntix": work_rate}
    rows = (
        (label, *(cell(r, policy) if policy in policies(r) else "" for r, cell in columns.items()))
        for policy, label in labels.items()
    )
    rates = (f"Work rate of `builtin:{mix}`" for mix in ("demo", "syntix"))
    return table(("Part turned off", "Qwen's share beside BERT", *rates), rows)


@figure
def misinformed_table() -> str:
    wrong = "True times and curves are 20% {} the profile, and interference is doubled"
    ours, theirs = (_tail_and_batch("traces-late", policy) for policy in ("infill", "xsched"))
    rows = (
        (wrong.format("above"), _tail_and_batch("traces-slower")),
        (wrong.format("below"), _tail_and_batch("traces-faster")),
        ("Completions are noticed 60 us late", f"{ours}; untuned `xsched` has {theirs}"),
    )
    return table(("What if", "BERT's p99 over its p99 alone, and Qwen's share"), rows)
