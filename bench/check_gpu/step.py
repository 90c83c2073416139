"""The types that describe a step of `check-gpu` and its outcome."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "FAILED", "TIMED OUT", "skipped"]


@dataclass(frozen=True)
class Step:
    """One process to run. Its paths are relative to the folder that becomes the archive."""

    name: str
    seconds: int
    """The estimated time on an H100, from which `Visit` derives the step's time limit."""
    command: tuple[str, ...]
    output: str = ""
    """The file that keeps the step's standard output, or empty if that output is not a result."""
    needs: tuple[str, ...] = ()
    """The steps that also run when this one is asked for by name."""
    environment: dict[str, str] = field(default_factory=dict)
    modules: tuple[str, ...] = ()
    """The Python packages that the step requires. If one is missing, the step is skipped."""
    proof: str = ""
    """The check of `infill doctor` that must have passed, or else the step is skipped."""
    sanitizer: tuple[str, ...] = ()
    """The sanitizer that runs the command, with its options."""
    only_on_a_card: str = ""
    """The reason why the test driver cannot run the step, or empty if it can."""
    prediction: tuple[str, ...] = ()
    """The scenario and options with which `take-results` has `infill predict` simulate the step."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    seconds: float = 0
    detail: str = ""

    @property
    def has_failed(self) -> bool:
        return self.status in ("FAILED", "TIMED OUT")
