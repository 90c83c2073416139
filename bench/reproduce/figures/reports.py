"""Single figures from a report of `infill predict`, as in `<!--=saved demo infill-->`.

In place of a policy, a marker may name one of the report's `what_if` cases, or `best`. That is the
baseline that meets the targets and is highest in the figure.
"""

from collections.abc import Callable
from operator import itemgetter

from reproduce.figures.common import Json, figure, load, named, percent, times

MEASURES: dict[str, Callable[[Json], float]] = {
    "saved": itemgetter("saved_share"),
    "reclaimed": itemgetter("reclaimed_share"),
    "work_rate": itemgetter("work_rate"),
    "mean_share": itemgetter("geometric_mean_share"),
    "goodput": itemgetter("goodput"),
    # These are for a mix whose first tenant is a service, and whose last is batch work.
    "tail": lambda policy: policy["tenants"][0]["p99_us"] / policy["tenants"][0]["alone_p99_us"],
    "batch": lambda policy: policy["tenants"][-1]["share"],
}


def policies(result: str) -> dict[str, Json]:
    return named(load(result)["policies"])


def _best(result: str, measure: str) -> Json:
    baselines = [p for name, p in policies(result).items() if not name.startswith("infill")]
    # Goodput is found at a load of its own, so the verdict at the base load does not count.
    eligible = [p for p in baselines if p["verdict"] == "ok" or measure == "goodput"]
    return max(eligible, key=MEASURES[measure])


def value(result: str, policy: str, measure: str) -> float:
    if policy == "best":
        return MEASURES[measure](_best(result, measure))
    return MEASURES[measure]((policies(result) | (load(result)["what_if"] or {}))[policy])


@figure
def best_name(result: str, measure: str) -> str:
    return f"`{_best(result, measure)['name']}`"


@figure
def gain(result: str, measure: str, over: str = "best", policy: str = "infill") -> str:
    return times(value(result, policy, measure) / value(result, over, measure))


@figure
def saved(result: str, policy: str = "infill") -> str:
    return percent(value(result, policy, "saved"))


@figure
def reclaimed(result: str, policy: str = "infill") -> str:
    return percent(value(result, policy, "reclaimed"))


@figure
def work_rate(result: str, policy: str = "infill") -> str:
    return f"{value(result, policy, 'work_rate'):.2f}"


@figure
def goodput(result: str, policy: str = "infill") -> str:
    return f"{value(result, policy, 'goodput'):.2f}"


@figure
def tail(result: str, policy: str = "infill") -> str:
    return times(value(result, policy, "tail"))


@figure
def batch(result: str, policy: str = "infill") -> str:
    return f"{value(result, policy, 'batch'):.3f}"


@figure
def batch_percent(result: str, policy: str = "infill") -> str:
    return percent(value(result, policy, "batch"))
