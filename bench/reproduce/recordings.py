"""Brings other people's recordings into the folder where the scenarios look for them."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from reproduce.files import CORPUS, RECORDINGS, Failure, Missing, shown, write_whole
from reproduce.traces import TRACES, download, stripped


def _in_corpus(name: str) -> Path:
    return CORPUS / ("kineto" if name.endswith(".json.gz") else "nsys") / name


def _bring_trace(name: str) -> None:
    """Keeps a sound copy from an earlier run, or else takes the corpus's, or else downloads."""
    trace, copy, original = TRACES[name], RECORDINGS / name, _in_corpus(name)
    with suppress(FileNotFoundError, Failure):
        stripped(trace, copy.read_bytes(), shown(copy))
        return
    if original.exists():
        write_whole(copy, stripped(trace, original.read_bytes(), shown(original)))
        return
    print(f"downloading {trace.url}", file=sys.stderr)
    try:
        write_whole(copy, stripped(trace, download(trace.url), trace.url))
    except Failure as error:
        advice = "Set INFILL_TRACES_URL to another place that has it, or INFILL_CORPUS"
        raise Failure(f"{error}. {advice}") from error


@cache
def _try_to_bring(name: str) -> Failure | None:
    """Returns the failure, if any. It is remembered, so that a download is tried once in a run."""
    try:
        if name in TRACES:
            _bring_trace(name)
        else:
            write_whole(RECORDINGS / name, _in_corpus(name).read_bytes())
    except Failure as error:
        return error
    return None


def _origin(file: Path) -> Path | None:
    """Returns where the user must have put the file, or None if it can be downloaded."""
    if file.parent != RECORDINGS:
        return file
    return None if file.name in TRACES else _in_corpus(file.name)


def provide(files: Iterable[Path]) -> None:
    """Makes sure that the files exist. Those in `RECORDINGS` are brought there.

    Raises `Missing`, before any download, if one of them cannot be had.
    """
    origins = {file: _origin(file) for file in files}
    if absent := [shown(path) for path in origins.values() if path and not path.exists()]:
        raise Missing(f"missing {', '.join(absent)}")
    for file in origins:
        if file.parent == RECORDINGS and (failure := _try_to_bring(file.name)):
            raise failure
