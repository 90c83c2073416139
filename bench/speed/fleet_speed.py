"""Times `infill fleet` on a month of one-minute samples for 1,000 GPUs, and takes its peak memory.

With --before, another build of infill reads the same logs, and the ratios are shown.
This needs GNU time, and 4 GB of space for temporary files.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

START = 1_782_864_000  # 2026-07-01 00:00:00 UTC.
MINUTES = 30 * 1440
METRICS = {"DCGM_FI_DEV_FB_USED": 40_000, "DCGM_FI_DEV_GPU_UTIL": 60}


def uuid(gpu: int) -> str:
    return f"GPU-{gpu:08x}-aaaa-bbbb-cccc-dddddddddddd"


def reply(gpus: int, change_every: int, pod_minutes: int) -> Iterator[str]:
    """Yields a reply of Prometheus. Each GPU gets a new pod every `pod_minutes`."""
    yield '{"status":"success","data":{"resultType":"matrix","result":['
    comma = ""
    for name, level in METRICS.items():
        samples = [
            f'[{START + 60 * minute},"{level * (minute // change_every % 2)}"]'
            for minute in range(MINUTES)
        ]
        for first in range(0, MINUTES, pod_minutes):
            values = ",".join(samples[first : first + pod_minutes])
            for gpu in range(gpus):
                labels = {
                    "__name__": name,
                    "UUID": uuid(gpu),
                    "gpu": str(gpu % 8),
                    "modelName": "NVIDIA H100 80GB HBM3",
                    "Hostname": f"node-{gpu // 8}",
                    "namespace": f"team-{gpu % 20}",
                    "pod": f"job{first}x{gpu // 8}-worker-{gpu % 8}",
                }
                yield f'{comma}{{"metric":{json.dumps(labels)},"values":[{values}]}}'
                comma = ","
    yield "]}}"


def table(gpus: int, change_every: int) -> Iterator[str]:
    """Yields the CSV of nvidia-smi --query-gpu."""
    yield "timestamp, uuid, name, memory.used [MiB], utilization.gpu [%]\n"
    rows = [
        [f", {uuid(gpu)}, NVIDIA H100, {40_000 * on} MiB, {60 * on} %\n" for gpu in range(gpus)]
        for on in (0, 1)
    ]
    for minute in range(MINUTES):
        stamp = time.strftime("%Y/%m/%d %H:%M:%S.120", time.gmtime(START + 60 * minute))
        yield stamp + stamp.join(rows[minute // change_every % 2])


def measure(infill: Path, log: Path) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes. A child of Python would inherit Python's peak."""
    command = ["time", "--format=%e %M", str(infill), "fleet", str(log), "--price=2.5", "--json"]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    seconds, kibibytes = done.stderr.split()[-2:]
    return float(seconds), float(kibibytes) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("infill", type=Path)
    parser.add_argument("--before", type=Path, help="another build, to compare with")
    parser.add_argument("--gpus", type=int, default=1000)
    options = parser.parse_args()
    logs = {
        "reply, a change every 100 minutes": reply(options.gpus, 100, MINUTES),
        "reply, a change at every sample": reply(options.gpus, 1, MINUTES),
        "reply, new pods every day": reply(options.gpus, 100, 1440),
        "CSV, a change every 100 minutes": table(options.gpus, 100),
    }
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        for name, parts in logs.items():
            with log.open("w") as out:
                out.writelines(parts)
            seconds, megabytes = measure(options.infill, log)
            line = f"{name}: {seconds:.1f} s, {megabytes:.0f} MB"
            if options.before:
                before = measure(options.before, log)
                line += f"; {seconds / before[0]:.2f}x the time"
                line += f", {megabytes / before[1]:.2f}x the memory"
            print(line, flush=True)


if __name__ == "__main__":
    main()
