"""Runs and stops a step's process, even one that is stuck on a hung GPU, and reads its logs."""

import contextlib
import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

GRACE_SECONDS = 2
PR_SET_PDEATHSIG = 1


def _prepare_child() -> None:
    os.setpgrp()
    # If `check-gpu` is killed outright, Linux kills the step too, so that the GPU is released.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


@contextlib.contextmanager
def running(
    command: Sequence[str], folder: Path, environment: dict[str, str], out: Path, err: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts the command in its own process group, and kills that group when the block ends."""
    with out.open("wb") as stdout, err.open("wb") as stderr:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            preexec_fn=_prepare_child,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # No signal ends a process that is stuck in the driver, so it is abandoned after a wait.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)


def last_line(*logs: Path) -> str:
    """Returns the last line of the first non-empty log, which is where an error tends to be."""
    for log in logs:
        if lines := log.read_text(errors="replace").strip().splitlines():
            return lines[-1][:200]
    return ""


def shorten(log: Path, most_bytes: int = 256 << 10) -> None:
    """Cuts the middle out of a long log."""
    text = log.read_bytes()
    if len(text) > most_bytes:
        half = most_bytes // 2
        log.write_bytes(text[:half] + b"\n[The middle of this log was cut.]\n" + text[-half:])
