"""Makes logs for the tests of `infill fleet`."""

import time

from harness import ROOT, CommandTest

DATA = ROOT / "test" / "data" / "fleet"
NOON = 1_783_080_000  # 2026-07-03 12:00:00 UTC.
H100 = "NVIDIA H100 80GB HBM3"
STATES = ("free_gpu_hours", "unused_gpu_hours", "held_idle_gpu_hours", "working_gpu_hours")


def series(metric, value, gpu=0, **labels):
    labels = {"gpu": gpu, "UUID": f"GPU-{gpu}", **labels}
    text = ",".join(f'{key}="{value}"' for key, value in labels.items() if value is not None)
    return f"DCGM_FI_{metric}{{{text}}} {value}\n"


def gpu_series(gpu, used, utilization, **labels):
    return series("DEV_FB_USED", used, gpu, **labels) + series(
        "DEV_GPU_UTIL", utilization, gpu, **labels
    )


def scrapes(minutes, scrape_at):
    return "".join(f"# time {NOON + 60 * minute}\n{scrape_at(minute)}" for minute in minutes)


def stamp(seconds, form="%Y/%m/%d %H:%M:%S"):
    return time.strftime(form, time.gmtime(NOON + seconds))


def query_gpu(*rows):
    lines = (f"{stamp(60 * minute)}.1, GPU-{gpu}, {used}\n" for minute, gpu, used in rows)
    return "timestamp, uuid, memory.used [MiB]\n" + "".join(lines)


class FleetTest(CommandTest):
    def fleet(self, text, *arguments):
        return self.document("fleet", self.write("log", text), *arguments)

    def assert_has(self, report, **expected):
        for key, value in expected.items():
            if isinstance(value, float) and report[key] is not None:
                self.assertAlmostEqual(report[key], value, msg=key)
            else:
                self.assertEqual(report[key], value, key)

    def assert_states(self, row, *hours):
        """Checks the hours that were free, unused, held idle and working."""
        self.assert_has(row, **{key: float(one) for key, one in zip(STATES, hours, strict=True)})

    def assert_warns(self, report, phrase):
        self.assertIn(phrase, "\n".join(report["warnings"]))

    def named(self, rows):
        return {row["name"]: row for row in rows}
