"""Compares the CPU time of `make demo` in clean clones of two commits, with an empty ccache."""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_demo(commit: str) -> float:
    """Prints the times of the commit's demo, and returns its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder) / "infill"
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        # A newcomer has no CI variable, which changes how the first release builds.
        env = {name: value for name, value in os.environ.items() if name != "CI"}
        env["CCACHE_DIR"] = str(Path(folder) / "ccache")
        cpu_before, start = cpu_seconds_of_children(), time.monotonic()
        subprocess.run(["make", "demo"], cwd=clone, env=env, check=True, capture_output=True)
        cpu = cpu_seconds_of_children() - cpu_before
        print(f"{commit}: {cpu:.0f} s of CPU, {time.monotonic() - start:.0f} s elapsed", flush=True)
        return cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default="e9c67c0", help="default: the first release")
    parser.add_argument("--commit", default="HEAD")
    arguments = parser.parse_args()
    baseline = time_demo(arguments.baseline)
    print(f"ratio of CPU times: {time_demo(arguments.commit) / baseline:.2f}")


if __name__ == "__main__":
    main()
