"""Runs steps one after another, and keeps the archive up to date."""

import contextlib
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from . import figures
from .archive import Archive
from .process import last_line, running, shorten
from .step import Outcome, Step

FOLDERS = ("logs", "pages", "probes", "recordings", "results")

# A step's time limit is three times its estimate, but at least this many seconds.
LEAST_LIMIT_SECONDS = 20
# The first program on a fresh host also waits for the driver to start.
FIRST_LIMIT_SECONDS = 60


class Visit:
    """One run of `check-gpu`, which holds the deadline and the outcome of each step."""

    def __init__(
        self, bundle: Path, work: Path, archive: Archive, about: dict[str, Any], seconds: float
    ) -> None:
        """Starts a visit of `seconds`, which only `find_card` may exceed.

        `about` holds the first keys of the manifest, visit.json.
        """
        self.outcomes: dict[str, Outcome] = {}
        self.was_interrupted = False
        self._archive, self._about = archive, about
        self._deadline = time.monotonic() + seconds
        self._steps: dict[str, Step] = {}
        self._folder = work / "contents"
        for name in FOLDERS:
            (self._folder / name).mkdir(parents=True)
        shutil.copytree(Path(__file__).parent / "scenarios", self._folder / "scenarios")
        paths = [str(bundle / "python"), os.environ.get("PYTHONPATH", "")]
        self._environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "PYTHONUNBUFFERED": "1",
            "HF_HUB_OFFLINE": "1",
            "TMPDIR": str(work),  # A killed step's temporary files are deleted with `work`.
            # `infill doctor` caches the lane proof here, so only this visit's proof counts.
            "XDG_CACHE_HOME": str(work / "cache"),
            "INFILL_SOCKET": str(work / "socket"),  # The visit's tenants join no one else's daemon.
        }

    @property
    def on_test_driver(self) -> bool:
        return bool(self._about["source"] == "test-driver")

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def find_card(self, probe: Step) -> bool:
        """Runs the probe, however little time is left, and returns whether it named a device.

        The probe prints the device first, so a card is found even if the probe fails later.
        """
        self._run_within(probe, FIRST_LIMIT_SECONDS)
        with contextlib.suppress(OSError, ValueError):
            header = json.loads((self._folder / probe.output).read_text().partition("\n")[0])
            self._about |= {"source": header["source"], "device": header["device"]}
        self.save()
        return self._about["source"] is not None

    def preloading_pytorch(self) -> contextlib.AbstractContextManager[object]:
        """Imports PyTorch in the background to warm the file cache of a fresh host."""
        script = (
            "import torch, transformers; from transformers import BertModel, Qwen2Model, ViTModel; "
            "print('torch', torch.__version__, 'transformers', transformers.__version__)"
        )
        command = (sys.executable, "-c", script)
        return running(command, self._folder, self._environment, *self._logs("versions"))

    def expect(self, steps: list[Step]) -> None:
        """Marks the coming steps as skipped, so an interrupted visit lists what is left."""
        for step in steps:
            self._note(step, Outcome("skipped", detail="the visit ended before it"))

    def run(self, step: Step, reserved_seconds: float = 0) -> None:
        """Runs or skips the step, leaving `reserved_seconds` for the steps that follow."""
        available = self.seconds_left - reserved_seconds
        if reason := self._reason_to_skip(step, available):
            self._report(step, Outcome("skipped", detail=reason))
            return
        limit = math.inf if self._about["brief"] else max(3 * step.seconds, LEAST_LIMIT_SECONDS)
        self._run_within(step, min(limit, available), is_limited_by_deadline=available < limit)

    def save(self) -> OSError | None:
        """Rewrites the summary and the archive. Returns any error, as a later try may work."""
        steps = [
            {"name": name, **asdict(self.outcomes[name]), "step": asdict(step)}
            for name, step in self._steps.items()
        ]
        try:
            (self._folder / "visit.json").write_text(json.dumps(self._about | {"steps": steps}))
            (self._folder / "summary.txt").write_text(self.summary())
            self._archive.write(self._folder)
            self._archive.summary.write_text(self.summary())
        except OSError as error:
            return error
        return None

    def summary(self) -> str:
        rows = [_row(name, outcome) for name, outcome in self.outcomes.items()]
        return "\n".join([self._heading(), "", *rows, "", self.conclusion()]) + "\n"

    def conclusion(self) -> str:
        lines = [self._heading()]
        for name, step in self._steps.items():
            if step.prediction and self.outcomes[name].status == "ok":
                lines += [name, *figures.describe(self._read(step.output))]
        lines += [f"{name} was too large for the archive" for name in self._archive.left_out]
        failed = [name for name, outcome in self.outcomes.items() if outcome.has_failed]
        skipped = [name for name, outcome in self.outcomes.items() if outcome.status == "skipped"]
        passed = len(self.outcomes) - len(failed) - len(skipped)
        lines.append(f"Steps: {passed} ok, {len(failed)} failed, {len(skipped)} skipped.")
        has_card = self._about["source"] is not None
        if self.was_interrupted:
            lines.append("The visit was interrupted.")
        elif not has_card:
            lines.append("There is no usable GPU.")
        again = [name for name in failed + skipped if self._can_run_here(self._steps[name])]
        if has_card and again:
            option = " --brief" if self._about["brief"] else ""
            lines.append(f"To try those again: check-gpu DIR {' '.join(again)}{option}")
        return "\n".join(lines)

    def _heading(self) -> str:
        about = self._about
        source = {
            "measured": f"measured on {about['device']}",
            "test-driver": "NOT MEASURED: this is the test driver",
            None: "no card found",
        }[about["source"]]
        brief = "; a brief run, whose figures mean nothing" if about["brief"] else ""
        return f"infill at commit {about['commit']}, {about['started']}, {source}{brief}"

    def _read(self, name: str) -> Any:
        return json.loads((self._folder / name).read_text())

    def _logs(self, name: str) -> tuple[Path, Path]:
        return self._folder / "logs" / f"{name}.out", self._folder / "logs" / f"{name}.err"

    def _unproved(self) -> dict[str, str]:
        """Returns the checks that `infill doctor` failed, each with its reason."""
        checks = self._read("doctor.json")["checks"]
        return {check["name"]: check["detail"] for check in checks if not check["ok"]}

    def _has_proved(self, name: str) -> bool:
        if not (self._folder / "doctor.json").exists():
            return False
        checks = self._read("doctor.json")["checks"]
        return any(check["name"] == name and check["ok"] for check in checks)

    def _can_run_here(self, step: Step) -> bool:
        return not (self.on_test_driver and (step.only_on_a_card or step.sanitizer))

    def _reason_to_skip(self, step: Step, available: float) -> str:
        if self.on_test_driver and step.only_on_a_card:
            return step.only_on_a_card
        if missing := [name for name in step.modules if importlib.util.find_spec(name) is None]:
            return f"{sys.executable} lacks {' and '.join(missing)}"
        if step.sanitizer and not self.on_test_driver and not shutil.which(step.sanitizer[0]):
            return f"{step.sanitizer[0]} is not on the PATH"
        if step.proof and not self._has_proved(step.proof):
            return f"`infill doctor` has not proved {step.proof}"
        return "no time left" if available < (1 if self._about["brief"] else step.seconds) else ""

    def _note(self, step: Step, outcome: Outcome) -> None:
        self._steps[step.name], self.outcomes[step.name] = step, outcome

    def _report(self, step: Step, outcome: Outcome) -> None:
        self._note(step, outcome)
        print(_row(step.name, outcome), flush=True)

    def _run_within(
        self, step: Step, limit: float, *, is_limited_by_deadline: bool = False
    ) -> None:
        # This outcome stays in the archive if the visit is killed during the step.
        self._note(step, Outcome("FAILED", detail="the visit was cut short in this step"))
        began = time.monotonic()
        try:
            self.save()
            outcome = self._execute(step, limit)
        except OSError as error:
            outcome = Outcome("FAILED", detail=str(error))
        except KeyboardInterrupt:
            self._report(step, Outcome("FAILED", time.monotonic() - began, "it was interrupted"))
            raise
        if outcome.status == "TIMED OUT" and is_limited_by_deadline:
            outcome = replace(outcome, detail="the visit's time ran out. Give it more --seconds")
        self._report(step, outcome)

    def _execute(self, step: Step, limit: float) -> Outcome:
        command = step.command if self.on_test_driver else step.sanitizer + step.command
        environment = self._environment | step.environment
        out, err = self._logs(step.name)
        began = time.monotonic()
        code = None
        with (
            contextlib.suppress(subprocess.TimeoutExpired),
            running(command, self._folder, environment, out, err) as process,
        ):
            code = process.wait(limit)
        seconds = time.monotonic() - began

        # A probe prints each finding as a line, so those before a failure are worth keeping.
        if step.output and (code == 0 or step.output.endswith(".jsonl")):
            shutil.copy(out, self._folder / step.output)
        shorten(out)
        shorten(err)
        if code is None:
            return Outcome("TIMED OUT", seconds, last_line(err))
        if code != 0:
            return Outcome("FAILED", seconds, f"exit {code}: {last_line(err, out)}")
        return self._judge(step, seconds)

    def _judge(self, step: Step, seconds: float) -> Outcome:
        """Returns the outcome of a step that exited with 0."""
        if step.output.endswith(".json"):
            try:
                self._read(step.output)
            except ValueError:
                (self._folder / step.output).unlink()
                return Outcome("FAILED", seconds, "what it printed is not JSON")
        if step.sanitizer and self.on_test_driver:
            reason = f"{step.sanitizer[0]} needs a card, so the program ran without it"
            return Outcome("skipped", seconds, reason)
        if step.output == "doctor.json" and (unproved := self._unproved()):
            # The test driver cannot check what Thrust computes, which these two checks need.
            is_expected = self.on_test_driver and set(unproved) <= {"thrust", "green libraries"}
            detail = "; ".join(f"{name}: {why}" for name, why in unproved.items())
            return Outcome("ok" if is_expected else "FAILED", seconds, f"not proved: {detail}")
        return Outcome("ok", seconds)


def _row(name: str, outcome: Outcome) -> str:
    return f"{name:28} {outcome.status:10} {outcome.seconds:4.0f} s  {outcome.detail}".rstrip()
