"""Imports check-gpu's archives into the project: results with predictions, probes and profiles."""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import Any

from .archive import unpack
from .predictions import add_predictions

PROJECT = Path(__file__).resolve().parents[2]
MEASURED = Path("bench/results/measured")
PROFILES = Path("kernels/profiles")
BUILTIN_SMS = 132

# These steps time their workloads on fewer and fewer SMs, which gives the best profiles. If two
# have profiled the same workload, the later one in this list wins.
SWEEPS = ("syntix-lanes-off", "suite", "syntix")


class Refusal(Exception):
    """An archive cannot be imported. The message says why."""

    pass


def require_measured(name: str, document: dict[str, Any]) -> None:
    if (source := document["source"]) != "measured":
        why = f"its source is {source}" if source else "it found no card"
        raise Refusal(f"{name} is not measured: {why}")


class Importer:
    """Collects one archive's files in memory, so that a `Refusal` leaves the project unchanged."""

    def __init__(self, contents: Path, infill: Path) -> None:
        self.files: dict[Path, str] = {}
        self._contents, self._infill = contents, infill
        if not (contents / "visit.json").exists():
            raise ValueError("it has no visit.json")
        self._manifest = self._read("visit.json")
        require_measured("the visit", self._manifest)
        if self._manifest["brief"]:
            raise Refusal("it is from a brief run, whose figures mean nothing")

    @property
    def started(self) -> str:
        """The visit's start time. It becomes a file name, so any folders in it are dropped."""
        return Path(self._manifest["started"]).name

    def import_all(self) -> None:
        steps = {entry["name"]: entry for entry in self._manifest["steps"]}
        device = self._import_calibration()
        for name, entry in steps.items():
            output = entry["step"]["output"]
            if not (self._contents / output).is_file():
                continue
            if entry["step"]["prediction"]:
                self._import_result(name, entry["step"], device)
            elif output.startswith("probes/"):
                self._import_probe(output)
        for name in SWEEPS:
            if name in steps and steps[name]["status"] == "ok":
                self._import_profiles(name)
        summary = (self._contents / "summary.txt").read_text()
        self.files[MEASURED / "visits" / f"{self.started}.txt"] = summary

    def _read(self, name: str) -> dict[str, Any]:
        document: dict[str, Any] = json.loads((self._contents / name).read_text())
        return document

    def _keep(self, name: str, document: dict[str, Any]) -> None:
        text = json.dumps(document | {"commit": self._manifest["commit"]}, separators=(",", ":"))
        self.files[MEASURED / f"{Path(name).name}.json"] = text + "\n"

    def _run(self, *arguments: str) -> dict[str, Any] | None:
        """Runs an `infill` command and returns its JSON, or prints a warning and returns None."""
        command = [str(self._infill), *arguments, "--json"]
        done = subprocess.run(command, cwd=self._contents, capture_output=True, check=False)
        if done.returncode != 0:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            print(f"take-results: warning: `{arguments[0]}` failed: {why}", file=sys.stderr)
            return None
        document: dict[str, Any] = json.loads(done.stdout)
        return document

    def _import_calibration(self) -> list[str]:
        """Fits the simulator to the card, and returns the `predict` options that use the fit."""
        if not (self._contents / "calibration.json").exists():
            return []
        require_measured("calibration.json", self._read("calibration.json"))
        device = self._run("calibrate", "--fit=calibration.json", "--output=device.json")
        if device is None:
            return []
        self._keep("device", device)
        return ["--device=./device.json"]

    def _import_result(self, name: str, step: dict[str, Any], device: list[str]) -> None:
        report = self._read(step["output"])
        require_measured(step["output"], report)
        prediction = self._run(
            "predict",
            *step["prediction"],
            *device,
            f"--profiles=profiles/{name}",
            f"--policy={','.join(policy['ran_as'] for policy in report['policies'])}",
            f"--duration={report['duration_us']}us",
            *(f"--{key}={report[key]}" for key in ("seed", "seeds", "lanes")),
        )
        if prediction is not None:
            add_predictions(report, prediction)
        self._keep(name, report)

    def _import_probe(self, output: str) -> None:
        text = (self._contents / output).read_text()
        if output.endswith(".jsonl") and text:
            require_measured(output, json.loads(text.partition("\n")[0]))
        if text:
            self.files[MEASURED / "probes" / Path(output).name] = text

    def _import_profiles(self, step: str) -> None:
        for path in sorted((self._contents / "profiles" / step).glob("*.json")):
            profile = json.loads(path.read_text())
            require_measured(f"profiles/{step}/{path.name}", profile)
            # The built-in profiles all come from one type of card, and the simulator estimates from
            # them for other cards. So only a profile from that type may stand for one.
            if "H100" in profile["device"]["name"] and profile["device"]["sms"] == BUILTIN_SMS:
                self.files[PROFILES / path.name] = path.read_text()


def import_archive(archive: Path, infill: Path) -> Importer:
    if not archive.is_file():
        raise Refusal(f"{archive} is a folder" if archive.is_dir() else f"{archive} does not exist")
    try:
        with tempfile.TemporaryDirectory() as contents:
            unpack(archive, Path(contents))
            importer = Importer(Path(contents), infill)
            importer.import_all()
            return importer
    except Refusal as refusal:
        raise Refusal(f"{archive}: {refusal}") from None
    except tarfile.ReadError:
        why = "it is cut short, or is not a .tar.gz file"
    except (OSError, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        why = str(error)
    raise Refusal(f"{archive}: it is not a whole archive of check-gpu: {why}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="take-results", description=__doc__)
    parser.add_argument(
        "archives", type=Path, nargs="+", metavar="ARCHIVE", help="as check-gpu left it"
    )
    parser.add_argument(
        "--into", type=Path, default=PROJECT, metavar="DIR", help="default: this checkout"
    )
    options = parser.parse_args()
    infill = Path(os.environ.get("INFILL_BIN", PROJECT / "build" / "bin"), "infill").absolute()
    try:
        if not infill.exists():
            raise Refusal(f"predicting needs {infill}. Run `make build`")
        importers = [import_archive(archive, infill) for archive in options.archives]
        importers.sort(key=lambda importer: importer.started)  # The latest visit's files win.
        files = {name: text for importer in importers for name, text in importer.files.items()}
        for name, text in sorted(files.items()):
            (options.into / name).parent.mkdir(parents=True, exist_ok=True)
            (options.into / name).write_text(text)
            print(name)
    except (Refusal, OSError) as error:
        print(f"take-results: error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
