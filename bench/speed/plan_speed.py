"""Times `infill plan` for a day of traffic over four cards, and for ten times the tenants.

The services are made from three recordings of inference, and the trainers from one of training.
Each service has its own day of requests, with its peak at its own hour and one short spike.
"""

import argparse
import math
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from import_speed import run

DAY = 86_400
CARDS = ("--device=l4,a10g,a100-80gb,h100", "--price=l4=0.8,a10g=1,a100-80gb=2.2,h100=3.5")
# For each kind of service: its recording, its mean requests a second, its target in ms, its GiB.
KINDS = (
    ("h100_bert_small_infer.json.gz", 40, 30, 2),
    ("h100_vit_infer.json.gz", 15, 80, 3),
    ("h100_qwen05b.json.gz", 2, 1500, 8),
)
TRAINER = "v100_resnet50_train_2021.json.gz"


def rates(mean: float, rng: random.Random) -> list[float]:
    """Returns the requests a second for each minute of a day."""
    peak, spike = rng.uniform(0.4, 0.8), rng.randrange(1440)
    daily = (1 + 0.8 * math.cos(2 * math.pi * (minute / 1440 - peak)) for minute in range(1440))
    return [mean * (3 if minute == spike else level) for minute, level in enumerate(daily)]


def log_lines(by_minute: list[float], rng: random.Random) -> Iterator[str]:
    yield "timestamp,tokens\n"
    time = 0.0
    while (time := time + rng.expovariate(by_minute[int(time // 60)])) < DAY:
        hours, minutes, seconds = int(time // 3600), int(time // 60 % 60), time % 60
        yield f"2026-07-01 {hours:02}:{minutes:02}:{min(seconds, 59.9999):07.4f},100\n"


def write_scenario(folder: Path, recordings: Path, services: int, as_logs: bool) -> Path:
    rng = random.Random(1)
    text = 'device = "h100"\n'
    for number in range(services):
        recording, mean, target, memory = KINDS[number % len(KINDS)]
        by_minute = rates(mean * rng.uniform(0.3, 1.7), rng)
        traffic = folder / f"service-{number}.csv"
        with traffic.open("w") as out:
            if as_logs:
                out.writelines(log_lines(by_minute, rng))
            else:
                out.write("time,rate\n")
                out.writelines(f"{60 * i},{rate:.3f}\n" for i, rate in enumerate(by_minute))
        text += (
            f'[[tenant]]\nname = "service-{number}"\nworkload = "{recordings / recording}"\n'
            f'arrivals = "{traffic.name}"\np99 = "{target * rng.uniform(1, 2):.0f}ms"\n'
            f'memory = "{memory}Gi"\n'
        )
    for number in range(services // 6):
        text += (
            f'[[tenant]]\nname = "trainer-{number}"\nworkload = "{recordings / TRAINER}"\n'
            f'memory = "{10 + number % 8}Gi"\n'
        )
    scenario = folder / "day.toml"
    scenario.write_text(text)
    return scenario


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder with the four recordings")
    parser.add_argument("--infill", default="build/bin/infill")
    options = parser.parse_args()

    def measure(case: str, services: int, as_logs: bool, *more: str) -> float:
        with tempfile.TemporaryDirectory() as folder:
            scenario = write_scenario(Path(folder), options.recordings.resolve(), services, as_logs)
            result, _ = run([options.infill, "plan", str(scenario), *more], keep_output=False)
        print(f"{case:44}{result.seconds:7.1f} s{result.peak_mb:6.0f} MB", flush=True)
        return result.seconds

    measure("14 tenants, logs of a day, four cards", 12, True, *CARDS)
    few = measure("14 tenants, rates of a day, one card", 12, False)
    many = measure("140 tenants, rates of a day, one card", 120, False)
    print(f"ten times the tenants take {many / few:.1f} times as long")


if __name__ == "__main__":
    main()
