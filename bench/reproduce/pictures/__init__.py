"""Draws the pictures in docs/ from the results. The paper includes the same files."""

from collections.abc import Callable
from pathlib import Path

from reproduce.figures.common import load
from reproduce.files import ROOT, Failure, shown
from reproduce.pages import pages
from reproduce.pictures import gains, needs, svg


def _syntix() -> str:
    report, unseen = load("syntix"), load("syntix-unseen")
    shapes = (*needs.draw(report, 14, 26), *gains.draw(report, unseen, 526, 26))
    return svg.document(920, 392, "The Syntix experiment, predicted", shapes)


PICTURES: dict[Path, Callable[[], str]] = {ROOT / "docs" / "syntix.svg": _syntix}


def pictures() -> list[Path]:
    """Returns the pictures that some page shows."""
    text = "".join(page.read_text(encoding="utf-8", errors="replace") for page in pages())
    return [picture for picture in PICTURES if f"{picture.name})" in text]


def redrawn(picture: Path) -> str:
    """Returns the picture's text as bench/results/ gives it."""
    try:
        return PICTURES[picture]()
    except (ArithmeticError, Failure, LookupError, TypeError, ValueError) as error:
        raise Failure(f"cannot draw {shown(picture)}: {error!r}") from error
