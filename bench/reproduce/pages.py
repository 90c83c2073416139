"""Rewrites the figures in the Markdown pages.

A marker is an HTML comment, such as `<!--=saved demo infill-->`, which calls the figure `saved`
with the other words as arguments. Directly after a word, it sets that word. On a line of its own,
it sets the table below it. Markers in fenced code are left alone.
"""

import re
from pathlib import Path

from reproduce.figures import FIGURES
from reproduce.files import ROOT, Failure, shown

# GitHub takes a line that starts with a comment for raw HTML. That is why a marker follows its
# word, and does not enclose it.
WORD = r"[^\s(\[*|<>]+"
MARKED = re.compile(
    r"(?P<code>^[ ]*```(?s:.*?)^[ ]*```)"
    r"|^<!--=(?P<table>[^>\n]*)-->$(?:\n\|.*)*"
    rf"|(?P<old>{WORD})?<!--=(?:(?P<word>[^>\n]*)-->)?",
    re.MULTILINE,
)


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def _evaluate(call: str) -> str:
    name, *arguments = call.split() or [""]
    if name not in FIGURES:
        raise Failure(f"there is no figure `{name}`. Choose from: {', '.join(sorted(FIGURES))}")
    try:
        return FIGURES[name](*arguments)
    except (LookupError, TypeError, ValueError) as error:
        raise Failure(f"cannot compute `{call}`: {error!r}") from error


def _replacement(match: re.Match[str]) -> str:
    if match["code"]:
        return match[0]
    if (call := match["table"]) is not None:
        if not (table := _evaluate(call)).startswith("|"):
            raise Failure(f"`{call}` is not a table, so its marker must directly follow a word")
        return f"<!--={call}-->\n{table}"
    if (call := match["word"]) is None or not match["old"]:
        raise Failure("a marker must fit on one line, and directly follow a word or stand alone")
    if not re.fullmatch(WORD, word := _evaluate(call)):
        raise Failure(f"`{call}` is not one word. A table's marker needs a line of its own")
    return f"{word}<!--={call}-->"


def up_to_date(page: Path) -> str:
    """Returns the page's text with the figures that bench/results/ gives."""
    text = page.read_text(encoding="utf-8")

    def replace(match: re.Match[str]) -> str:
        try:
            return _replacement(match)
        except Failure as error:
            line = text.count("\n", 0, match.start()) + 1
            raise Failure(f"{shown(page)}:{line}: {error}") from error

    return MARKED.sub(replace, text)
