"""What a step of a visit is, and what can become of one."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["ok", "FAILED", "TIMED OUT", "skipped"]


@dataclass(frozen=True)
class Step:
    """One process. Its paths are relative to the folder that becomes the archive."""

    name: str
    seconds: int
    """An estimate of its time on an H100, from which `Visit` works out when to stop it."""
    command: tuple[str, ...]
    output: str = ""
    """Where its standard output is kept, if that is a result."""
    needs: tuple[str, ...] = ()
    """The steps that also run when this one is asked for by name."""
    environment: dict[str, str] = field(default_factory=dict)
    modules: tuple[str, ...] = ()
    """The Python packages without which it is skipped."""
    proof: str = ""
    """The check of `infill doctor` without which it is skipped."""
    sanitizer: tuple[str, ...] = ()
    """The sanitizer that runs the command, with its options."""
    only_on_a_card: str = ""
    """Why the test driver cannot run it, if it cannot."""
    prediction: tuple[str, ...] = ()
    """The scenario and options with which `infill predict` repeats it on the model afterwards."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    seconds: float = 0
    detail: str = ""

    @property
    def has_failed(self) -> bool:
        return self.status in ("FAILED", "TIMED OUT")
