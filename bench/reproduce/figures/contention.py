"""The model's errors on kernels that were timed in pairs, for docs/model.md.

A `series` is `slowdowns`, for which the model has each kernel's counters, or `without_counters`.
"""

from statistics import mean

from reproduce.figures.common import Json, figure, load, percent, table


def _error(pair: Json) -> float:
    return float(pair["predicted"] / pair["measured"] - 1)


def _hits(pairs: list[Json]) -> int:
    tolerance = load("contention")["tolerance"]
    return sum(abs(_error(pair)) <= tolerance for pair in pairs)


def _mean_error(pairs: list[Json]) -> float:
    return mean(abs(_error(pair)) for pair in pairs)


@figure
def pair_count() -> str:
    return str(len(load("contention")["slowdowns"]))


@figure
def pair_hits(series: str) -> str:
    return str(_hits(load("contention")[series]))


@figure
def pair_error(series: str, digits: str = "0") -> str:
    return percent(_mean_error(load("contention")[series]), int(digits))


@figure
def pair_hits_of_range() -> str:
    """Counts the measurements that are near the range which infill gives without counters."""
    fit = load("contention")
    ends = zip(fit["without_counters_waiting"], fit["without_counters"], strict=True)
    return str(sum(max(_error(low), -_error(high)) <= fit["tolerance"] for low, high in ends))


@figure
def slowdown_table() -> str:
    fit = load("contention")
    rows = []
    for kernel, left_out in fit["left_out"].items():
        row = [kernel]
        for pair in fit["slowdowns"]:
            if pair["kernel"] == kernel:
                cell = f"{pair['predicted']:.2f} / {pair['measured']:.2f}"
                row.append(cell if _hits([pair]) else f"**{cell}**")
        hits = f"{_hits(left_out)} within {percent(fit['tolerance'])}"
        rows.append([*row, f"{hits}; mean {percent(_mean_error(left_out), 1)}"])
    return table(("Kernel", *fit["left_out"], "Left out"), rows)


@figure
def pair_time_table() -> str:
    rows = (
        (
            pair["kernel"],
            pair["beside"].replace("the same", "itself"),
            f"{pair['measured']:.1f}",
            f"{pair['predicted']:.1f}",
            percent(_error(pair), signed=True),
        )
        for pair in load("contention")["pairs"]
    )
    return table(("Kernel", "Beside", "Measured until both end, ms", "Predicted", "Error"), rows)
