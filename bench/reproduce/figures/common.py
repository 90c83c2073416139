"""What every figure uses: the decorator that names it, the results, and Markdown tables."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from reproduce.files import PREDICTED, Failure

Json = dict[str, Any]
Figure = TypeVar("Figure", bound=Callable[..., str])

FIGURES: dict[str, Callable[..., str]] = {}


def figure(function: Figure) -> Figure:
    """Lets markers call the function, which takes strings and returns one word or a table."""
    if FIGURES.setdefault(function.__name__, function) is not function:
        raise ValueError(f"two figures are named {function.__name__}")
    return function


def load(result: str) -> Json:
    try:
        document: Json = json.loads((PREDICTED / f"{result}.json").read_bytes())
    except FileNotFoundError as error:
        raise Failure(f"bench/results/predicted/ has no {result}.json") from error
    return document


def named(entries: Iterable[Json]) -> dict[str, Json]:
    """Returns policies, modes or tenants by their names."""
    return {entry["name"]: entry for entry in entries}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def percent(part: float, digits: int = 0, *, signed: bool = False) -> str:
    """Formats 0.123 as 12%. A figure that rounds to zero gets no sign."""
    if round(100 * part, digits) == 0:
        return f"{0:.{digits}%}"
    return f"{part:{'+' if signed else ''}.{digits}%}"


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"
