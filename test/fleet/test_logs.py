"""Tests `infill fleet` on real logs, and on the gaps, odd values and bad input that logs have."""

import json

from fleet_logs import NOON, FleetTest, query_gpu, series
from harness import CORPUS, INFILL, needs_corpus, unsanitized


@needs_corpus
class RealLogs(FleetTest):
    def read(self, *names):
        return self.document("fleet", *(CORPUS / "fleet" / name for name in names))

    def test_each_file(self):
        # Each file has its GPU count, occupancy, utilisation, and whether occupancy is inferred.
        expected = {
            "dcgm_2xt4.prom": (2, 0.5, 0, True),
            "dcgm_a100_mig.prom": (1, 1, None, True),
            "h200_mig_idle_q.txt": (1, 0, None, False),
            "h200_mig_load_q.txt": (1, 1, None, False),
            "l40s_idle_q.txt": (1, 0, 1, False),
            "l40s_load_compute_apps.csv": (1, 1, None, False),
            "l40s_load_q.txt": (1, 1, 0.09, False),
            "v100s_query_gpu.csv": (1, 80 / 107, 0.036729, True),
        }
        for path in (CORPUS / "fleet").iterdir():
            report = self.read(path.name)
            utilization = report["utilization"] and round(report["utilization"], 6)
            found = (report["gpus"], report["occupancy"], utilization, bool(report["inferred"]))
            self.assertEqual(found, expected[path.name], path.name)
        self.assertEqual(self.read(*expected)["gpus"], 6)

    def test_hours_and_owners(self):
        self.assert_has(self.read("v100s_query_gpu.csv"), unoccupied_gpu_hours=27 / 3600)
        scrape = self.read("dcgm_2xt4.prom")
        self.assert_has(scrape, unoccupied_gpu_hours=None, assigned_occupancy=1)
        self.assertEqual([owner["name"] for owner in scrape["owners"]], ["namespace-2/pod-3"])
        self.assert_has(self.read("l40s_load_q.txt", "l40s_idle_q.txt"), gpus=1, occupancy=0.5)


class Logs(FleetTest):
    def test_a_gap_is_unknown_and_periods_compare(self):
        minutes = [*range(10), *range(40, 50)]
        rows = [
            (m, gpu, "900 MiB" if gpu == 0 or m >= 45 else "1 MiB")
            for m in minutes
            for gpu in (0, 1)
        ]
        report = self.fleet(query_gpu(*rows), "--price", "4", "--split", "2026-07-03T12:30:00")
        self.assert_has(
            report,
            gpus=2,
            occupancy=25 / 40,
            peak_occupancy=1,
            unoccupied_gpu_hours=0.25,
            unoccupied_cost=1,
            unknown_gpu_hours=1,
        )
        self.assertEqual([period["occupancy"] for period in report["periods"]], [0.5, 0.75])
        self.assert_has(self.fleet(query_gpu(*rows), "--from", "2026-07-03T12:45:00"), occupancy=1)

    def test_a_list_of_processes_joins_the_gpus_log(self):
        gpus = self.write(
            "gpus.csv", query_gpu(*((m, 0, "[N/A]" if m == 3 else 1) for m in range(5)))
        )
        rows = (f"2026/07/03 12:01:00.2, GPU-0, {pid}\n" for pid in (7, 8))
        apps = "timestamp, gpu_uuid, pid\n" + "".join(rows)
        self.assert_has(self.fleet(apps, gpus), gpus=1, occupancy=0.25)

    def test_a_gpu_that_repeats_for_three_pods_counts_once(self):
        scrape = "".join(
            series("DEV_FB_USED", 900, pod=pod) + series("DEV_GPU_UTIL", 60, pod=pod)
            for pod in "abc"
        )
        scrape += series("DEV_FB_USED", 0, 1, pod="idle") + series("DEV_GPU_UTIL", 0, 1, pod="idle")
        report = self.fleet(scrape)
        self.assert_has(report, gpus=2, occupancy=0.5, assigned_occupancy=0.5, utilization=0.3)
        self.assertEqual(
            [(o["name"], o["occupancy"]) for o in report["owners"]][:2], [("idle", 0), ("a", 1)]
        )

    def test_unknown_and_impossible_values(self):
        mig = {"GPU_I_ID": 1, "GPU_I_PROFILE": "1g.10gb"}
        scrape = series("DEV_GPU_UTIL", 0, 0, **mig) + series(
            "DEV_GPU_UTIL", 9223372036854775794, 1
        )
        self.assert_has(self.fleet(scrape), gpus=2, occupancy=None, utilization=None)
        scrape = series("PROF_SM_ACTIVE", 1.294) + series("PROF_SM_OCCUPANCY", 0.25)
        report = self.fleet(scrape + series("DEV_FB_USED", 900))
        self.assert_has(report, sm_activity=None, sm_occupancy=0.25, utilization=None, occupancy=1)
        self.assertIn("1.294", report["warnings"][0])
        hosts = [{"Hostname": "a"}, {"hostname": "a"}, {"hostname": "b"}]
        self.assert_has(
            self.fleet("".join(series("DEV_FB_USED", 0, UUID=None, **h) for h in hosts)), gpus=2
        )

    def test_owners_by_job_or_user_and_never_the_exporter(self):
        scrape = series("DEV_FB_USED", 0, 0, hpc_job=12, user="ada") + series(
            "DEV_FB_USED", 0, 1, pod="dcgm-exporter-x", job="gpus"
        )
        for by, owners in (("job", ["12"]), ("user", ["ada"]), ("pod", [])):
            self.assertEqual(
                [owner["name"] for owner in self.fleet(scrape, "--by", by)["owners"]], owners
            )

    def test_scrapes_one_after_another(self):
        values = (0, 900, 900, 900)
        self.assert_has(
            self.fleet("".join(series("DEV_FB_USED", v) for v in values)),
            occupancy=0.75,
            gpu_hours=None,
        )
        timed = "".join(
            f"# time {NOON + 900 * i}\n" + series("DEV_FB_USED", v) for i, v in enumerate(values)
        )
        self.assert_has(self.fleet(timed), occupancy=0.75, gpu_hours=1)

    def test_bad_input_names_the_file_the_line_and_the_cause(self):
        for text, *phrases in (
            (query_gpu((0, 0, 1), (1, 0, "lots")), "line 3", '"lots"'),
            (query_gpu((0, 0, 1)).replace("2026/07/03", "7/3/2026"), "line 2", "year first"),
            (query_gpu((0, 0, 1)).replace("07/03", "02/31"), "line 2", "does not exist"),
            ("timestamp, name\n", "memory.used"),
            ("# HELP\n" + series("DEV_FB_USED", 1)[:30] + "\n", "line 2", "cut off"),
            (series("DEV_FB_USED", "x"), "line 1", "not a value"),
            ("0, 1 MiB\n", "header"),
            ("", "empty"),
            ('{"traceEvents": []}', "no reply"),
            ('{"status": "success", "data": {"result": [{"metric": {', "byte"),
        ):
            self.assert_refused(["fleet", self.write("bad.log", text)], "bad.log", *phrases)

    def test_a_period_must_start_on_a_day_that_exists(self):
        log = self.write("log", query_gpu((0, 0, 1)))
        self.assert_refused(["fleet", log, "--from", "2026-02-29"], "--from", "does not exist")

    def test_without_files_it_asks_nvidia_smi(self):
        self.assert_refused(["fleet"], "no nvidia-smi", env={"PATH": str(self.folder)})
        log = "Attached GPUs : 2\nGPU 0:1\n    Processes : None\n"
        log += "GPU 0:2\n    Processes\n        Process ID : 7"
        self.write("nvidia-smi", f"#!/bin/sh\necho '{log}'\n").chmod(0o755)
        self.assert_has(
            self.document("fleet", env={"PATH": str(self.folder)}), gpus=2, occupancy=0.5
        )

    @unsanitized
    def test_memory_does_not_follow_the_size_of_the_log(self):
        # A week of 100 GPUs is 20 MB of text, and must be read in 16 MB of memory.
        values = ",".join(f'[{NOON + 60 * m},"{900 * (m % 4 == 0)}"]' for m in range(10080))
        result = (
            f'{{"metric":{{"__name__":"DCGM_FI_DEV_FB_USED","UUID":"GPU-{i}"}},"values":[{values}]}}'
            for i in range(100)
        )
        self.write("week.json", '{"status":"success","data":{"result":[' + ",".join(result) + "]}}")
        limited = self.run_program(
            "sh", "-c", 'ulimit -d 16000; "$0" fleet week.json --json', INFILL
        )
        self.assert_has(json.loads(limited.stdout), gpus=100, occupancy=0.25, gpu_hours=16800)
