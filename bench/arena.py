#!/usr/bin/env python3
"""Scores the `infill` policy against every baseline, on seeded random mixes of workloads.

A mix is winnable if some policy meets all its targets. Its score under a policy is the geometric
mean of the shares of the tenants that always have work. `infill` is compared with the best baseline
that meets the targets, chosen afresh for each mix. The result is one line of JSON.

Options that are not listed here, such as `--tune` or `--lanes off`, go to `infill predict`.
"""

import argparse
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# `equal` is left out, since it differs from `streams` only for elastic kernels.
BASELINES = ("serial", "streams", "priority", "partition", "orion", "reef", "xsched", "laxity")
FAMILIES = ("protect", "serve", "batch")
REQUESTS = 1000  # A mix lasts for this many requests of its slowest tenant with a target.
LONGEST_SERVED = 0.004  # A workload that takes more seconds than this is only ever batch work.


@dataclass(frozen=True)
class Workload:
    name: str
    seconds: float  # The time of a request alone.


@dataclass(frozen=True)
class Outcome:
    family: str
    winnable: bool
    met: bool
    ratio: float | None  # The score over the best baseline's, if both meet the targets.


def predict(infill: str, *arguments: str) -> dict[str, Any]:
    """Returns the report of each policy, by its name."""
    done = subprocess.run(
        [infill, "predict", *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return {policy["name"]: policy for policy in json.loads(done.stdout)["policies"]}


def load(infill: str, name: str) -> Workload:
    if not name.startswith("builtin:"):
        name = str(Path(name).resolve())
    alone = predict(infill, name, "--device", "h100", "--policy", "serial", "--duration", "500ms")
    return Workload(name, alone["serial"]["tenants"][0]["p50_us"] / 1e6)


def draw(family: str, workloads: list[Workload], rng: random.Random) -> str:
    """Returns a scenario: `protect` has one target, `serve` has several, and `batch` has none."""
    served, busy = {
        "protect": (1, rng.randint(1, 2)),
        "serve": (rng.randint(2, 4), 1),
        "batch": (0, rng.randint(2, 5)),
    }[family]
    load_each = rng.uniform(0.2, 0.6) / max(served, 1)
    factors = (1.2, 1.5, 2, 3, 5) if family == "protect" else (1.5, 2, 3, 5)
    tenants: list[dict[str, object]] = []
    seconds = 0.0
    for workload in rng.choices([w for w in workloads if w.seconds <= LONGEST_SERVED], k=served):
        rate = load_each / workload.seconds
        seconds = max(seconds, REQUESTS / rate)
        tenants.append(
            {
                "workload": workload.name,
                "rate": round(rate, 1),
                "p99": f"{rng.choice(factors)}x",
                "arrivals": rng.choice(("poisson", "poisson", "bursty")),
            }
        )
    for workload in rng.choices(workloads, k=busy):
        seconds = max(seconds, 20 * busy * workload.seconds)
        tenants.append({"workload": workload.name})
    lines = [
        'device = "h100"',
        f'duration = "{min(max(seconds, 0.3), 20):.3f}s"',
        f"seed = {rng.randrange(10**6)}",
    ]
    for index, tenant in enumerate(tenants):
        lines += ["[[tenant]]", f'name = "t{index}"']
        lines += [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in tenant.items()]
    return "\n".join(lines) + "\n"


def score(policy: dict[str, Any]) -> float:
    batch = [tenant for tenant in policy["tenants"] if tenant["target_us"] is None]
    return statistics.geometric_mean(max(tenant["share"], 1e-3) for tenant in batch)


def judge(family: str, subject: str, policies: dict[str, Any]) -> Outcome:
    rivals = [score(policies[name]) for name in BASELINES if policies[name]["verdict"] == "ok"]
    met = policies[subject]["verdict"] == "ok"
    ratio = score(policies[subject]) / max(rivals) if met and rivals else None
    return Outcome(family, met or bool(rivals), met, ratio)


def summarise(outcomes: list[Outcome]) -> dict[str, Any]:
    ratios = [outcome.ratio for outcome in outcomes if outcome.ratio]
    return {
        "winnable": sum(outcome.winnable for outcome in outcomes),
        "met": sum(outcome.met for outcome in outcomes),
        "mean_ratio": round(statistics.geometric_mean(ratios), 3) if ratios else None,
        "worst_ratio": round(min(ratios), 3) if ratios else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("infill", help="the program")
    parser.add_argument("workloads", nargs="+", help="recordings, profiles or builtin:NAME")
    parser.add_argument(
        "--mixes", type=int, default=30, help="the mixes of each seed (default: 30)"
    )
    parser.add_argument(
        "--seed", type=int, action="append", help="picks the mixes; repeat it to pool (default: 1)"
    )
    parser.add_argument(
        "--subjects", default="infill", help="the policies to score, like infill,infill:curves=0"
    )
    arguments, options = parser.parse_known_args()
    workloads = [load(arguments.infill, name) for name in arguments.workloads]
    if all(workload.seconds > LONGEST_SERVED for workload in workloads):
        parser.error("no workload is short enough to have a target. Add one of 4 ms or less")

    outcomes: dict[str, list[Outcome]] = {name: [] for name in arguments.subjects.split(",")}
    every = ",".join(dict.fromkeys([*BASELINES, *outcomes]))
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "mix.toml")
        for seed, index in itertools.product(arguments.seed or [1], range(arguments.mixes)):
            family = FAMILIES[index % len(FAMILIES)]
            text = draw(family, workloads, random.Random(f"{seed}/{index}"))
            scenario.write_text(text, encoding="utf-8")
            policies = predict(arguments.infill, str(scenario), "--policy", every, *options)
            for subject, its in outcomes.items():
                its.append(judge(family, subject, policies))
                print(f"{seed}/{index}", subject, its[-1], file=sys.stderr)
    summary = {
        subject: {
            **{f: summarise([one for one in its if one.family == f]) for f in FAMILIES},
            "all": summarise(its),
        }
        for subject, its in outcomes.items()
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
