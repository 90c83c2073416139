"""The table of docs/planning.md."""

from statistics import median

from reproduce.figures.common import Json, figure, load, named, table

MODES = (
    "mig",
    "mig-time-slicing",
    "mps-capped",
    "mps-sized",
    "time-slicing",
    "run",
    "mps",
    "infill",
    "dedicated",
)


def _label(mode: Json) -> str:
    label = f"`{mode['name']}`"
    if mode["gpus"] > 1:
        return f"{label}, on {mode['gpus']} cards"
    instances = mode["layouts"][0] if mode["layouts"] else []
    sizes = (f"{instances.count(size)} x `{size}`" for size in dict.fromkeys(instances))
    return ", ".join([label, *sizes])


def _latency(mode: Json, key: str) -> str:
    """Returns the latency of the median replica."""
    us = median(tenant[key] for tenant in mode["tenants"])
    return f"{us:.0f} us" if us < 1000 else f"{us / 1000:.1f} ms"


@figure
def replicas_table() -> str:
    small, matmul = (named(load(result)["modes"]) for result in ("replicas", "replicas-matmul"))
    rows = (
        (
            _label(small[name]),
            *(_latency(small[name], key) for key in ("p50_us", "p99_us")),
            *(f"{modes[name]['completed_per_s']:,.0f}" for modes in (small, matmul)),
        )
        for name in MODES
    )
    header = ("Mode", "p50", "p99", "Requests a second", "Requests a second, matrix product")
    return table(header, rows)
