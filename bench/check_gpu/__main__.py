"""The command line of `check-gpu`, which runs from the share/ folder that `make bundle` builds."""

import argparse
import contextlib
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from .archive import Archive
from .plan import Plan, choose
from .visit import Visit

BUNDLE = Path(__file__).absolute().parents[2]

# A visit should fit in 8.5 minutes. The default leaves a few seconds of those to kill a step that
# hangs and to write the last archive.
DEFAULT_SECONDS = 504


def parse_arguments() -> argparse.Namespace:
    plan = Plan(BUNDLE)
    first, groups = plan.first(), plan.groups()
    listing = (
        f"{group}, about {sum(step.seconds for step in steps)} s:\n"
        + "".join(f"  {step.name:28} {step.seconds:3} s\n" for step in steps)
        for group, steps in groups.items()
    )
    parser = argparse.ArgumentParser(
        prog="check-gpu",
        description="Measures infill on this host's GPU, and leaves a summary and an archive.",
        epilog="\n".join([f"{first.name} always runs first, and finds the card.\n", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", metavar="DIR", help="where to leave the two files")
    parser.add_argument(
        "steps", nargs="*", default=[], metavar="STEP", help="a step or a group (default: all)"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=DEFAULT_SECONDS,
        metavar="N",
        help="run no step beyond this time (default: just under 8.5 minutes)",
    )
    parser.add_argument(
        "--brief", action="store_true", help="tiny workloads, to show only that each step works"
    )
    options = parser.parse_intermixed_args()
    known = {first.name, *groups, *(step.name for step in choose(groups, []))}
    if (name := options.folder) in known:
        parser.error(f"DIR comes first, and {name!r} is a step. For such a folder, write ./{name}")
    for name in set(options.steps) - known:
        parser.error(f"unknown step {name!r}. --help lists them")
    if not 0 < options.seconds < 1e6:
        parser.error("--seconds must be a positive number")
    return options


def run_visit(visit: Visit, plan: Plan, names: list[str]) -> int:
    """Finds the GPU, runs the named steps (all if `names` is empty), and returns the exit code."""
    if not visit.find_card(plan.first()):
        return 3
    if visit.on_test_driver and not plan.is_brief:
        print("check-gpu: the test driver is too slow for full sizes. Add --brief", file=sys.stderr)
        return 2
    groups = replace(plan, on_test_driver=visit.on_test_driver).groups()
    others = [name for name in names if name != plan.first().name]
    steps = choose(groups, others) if others or not names else []
    # The "extras" group runs before "hangers", and must leave that group enough time.
    hangers = [step for step in groups["hangers"] if step in steps and not plan.is_brief]
    reserved = 1.5 * sum(step.seconds for step in hangers)
    visit.expect(steps)
    with contextlib.ExitStack() as stack:
        if any("transformers" in step.modules for step in steps):
            stack.enter_context(visit.preloading_pytorch())
        for step in steps:
            visit.run(step, reserved if step in groups["extras"] else 0)
    return int(any(outcome.has_failed for outcome in visit.outcomes.values()))


def main() -> int:
    options = parse_arguments()
    commit = (BUNDLE / "share" / "commit.txt").read_text().strip()
    started = datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%SZ")
    try:
        archive = Archive(Path(options.folder).absolute(), f"check-gpu-{commit}-{started}")
    except OSError as error:
        print(f"check-gpu: error: {error}. Choose a writable folder", file=sys.stderr)
        return 2
    about = {"format": 1, "commit": commit, "started": started, "brief": options.brief}
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)

    work = Path(tempfile.mkdtemp(prefix="check-gpu-"))
    visit = Visit(BUNDLE, work, archive, about | {"source": None, "device": None}, options.seconds)
    try:
        code = run_visit(visit, Plan(BUNDLE, options.brief), options.steps)
    except KeyboardInterrupt:
        visit.was_interrupted, code = True, 1
    failure = visit.save()
    print(f"\n{visit.conclusion()}")
    if failure:
        kept = f"What the visit gathered is in {work}"
        print(
            f"check-gpu: error: the archive is not up to date: {failure}. {kept}", file=sys.stderr
        )
        return 1
    print(f"The archive is {archive.path}")
    shutil.rmtree(work, ignore_errors=True)
    return code


if __name__ == "__main__":
    sys.exit(main())
