"""Says where the inputs and outputs are, and writes files safely."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("INFILL_BIN") or ROOT / "build" / "bin").absolute()
CORPUS = Path(os.environ.get("INFILL_CORPUS") or ROOT.parent / "shared" / "corpus").absolute()
MEASUREMENTS = CORPUS.parent / "measurements"

PREDICTED = ROOT / "bench" / "results" / "predicted"
SCENARIOS = ROOT / "bench" / "scenario"
# The scenarios read their recordings from this folder, which git ignores.
RECORDINGS = SCENARIOS / "traces" / "recordings"


class Failure(Exception):
    """Something went wrong, and the message tells the user what."""


class Missing(Failure):
    """A file is absent that is neither in the repository nor downloaded."""


def shown(path: Path) -> str:
    """Returns the path from the root of the repository if it is inside, and otherwise whole."""
    return str(path.relative_to(ROOT) if path.is_relative_to(ROOT) else path)


def write_whole(path: Path, content: bytes) -> None:
    """Replaces the file in one step, so that an interrupted run leaves the old one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
