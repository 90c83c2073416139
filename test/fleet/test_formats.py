"""Tests that `infill fleet` gives one answer from every format, also if cut or rotated."""

import gzip

import smi_logs
from fleet_logs import H100, NOON, FleetTest, gpu_series, stamp
from smi_logs import Gpu, Process

XORG = Process(9, "G", "/usr/lib/xorg/Xorg", 300)
MPS = Process(8, "C", "nvidia-cuda-mps-server", 130)
# One GPU works, one is held idle, and one is free.
PLAIN = (
    Gpu(30000, 90, (Process(100, "C", "/opt/bin/python", 30000),)),
    Gpu(0, 0),
    Gpu(9000, 0, (Process(101, "C", "jupyter", 9000),)),
)


def scrape(seconds, gpus):
    lines = (gpu_series(index, gpu.used, gpu.utilization) for index, gpu in enumerate(gpus))
    return f"# time {NOON + seconds}\n" + "".join(lines)


def gpu_exporter(seconds, gpus):
    text = f"# time {NOON + seconds}\n"
    for index, gpu in enumerate(gpus):
        text += f'nvidia_smi_compute_apps{{uuid="{index}"}} {len(gpu.processes)}\n'
        text += f'nvidia_smi_gpu_info{{name="{H100}",uuid="{index}"}} 1\n'
        text += f'nvidia_smi_memory_used_bytes{{uuid="{index}"}} {gpu.used * 2**20:e}\n'
        text += f'nvidia_smi_utilization_gpu_ratio{{uuid="{index}"}} {gpu.utilization / 100}\n'
        for pid, kind, name, *_ in gpu.processes:
            labels = f'pid="{pid}",process_name="{name}",uuid="{index}"'
            text += f"nvidia_smi_compute_app_info{{{labels}}} 1\n" * ("G" not in kind)
    return text


WITH_MIG = (smi_logs.text, smi_logs.xml, smi_logs.table)
WITH_PROCESSES = (*WITH_MIG, smi_logs.old_table, smi_logs.pmon, gpu_exporter)
FORMATS = (*WITH_PROCESSES, smi_logs.dmon, smi_logs.table_of_values, scrape)


TWO_HOURS = range(0, 120, 10)


def log_of(form, gpus, minutes=TWO_HOURS):
    return "".join(form(60 * minute, gpus) for minute in minutes)


class Formats(FleetTest):
    def test_all_give_the_same_states(self):
        for form in FORMATS:
            for ending in ("\n", "\r\n"):
                with self.subTest(form.__name__, ending=ending):
                    report = self.fleet(log_of(form, PLAIN).replace("\n", ending))
                    self.assert_states(report, 2, 0, 2, 2)
                    self.assert_has(report, utilization=0.3, warnings=[], to=NOON + 7200)
                    if form in WITH_PROCESSES:
                        self.assertRegex(report["owners"][0]["name"], r"^jupyter \(pid 101 in log")
                        self.assert_has(report["owners"][0], action="give back")

    def test_presence_is_not_use(self):
        gpus = (
            Gpu(450, 0, (XORG, Process(7, "G", "firefox", 100), Process(6, "C+G", "nautilus", 40))),
            Gpu(130, 0, (MPS,)),
            Gpu(600, 0),  # The driver's own memory.
            Gpu(9130, 50, (MPS, Process(100, "M+C", "server", 9000))),
            Gpu(8300, 70, (XORG, Process(101, "G", "blender", 8000))),
        )
        for form in WITH_PROCESSES:
            with self.subTest(form.__name__):
                devices = self.fleet(log_of(form, gpus))["devices"]
                self.assertEqual([gpu["occupancy"] for gpu in devices], [0, 0, 0, 1, 1])

    def test_mig_instances_are_counted(self):
        instances = (("2", 60, 9107, 40320), ("3", 32, 71, 20096), ("9", 16, 36, 9984))
        gpus = (
            Gpu(9214, None, (Process(100, "C", "python", 9000, "2"),), instances),
            Gpu(249, None, (), (("0", 132, 249, 81008),)),
        )
        for form in WITH_MIG:
            with self.subTest(form.__name__):
                report = self.fleet(log_of(form, gpus))
                self.assert_has(report, occupancy=0.5, unjudged_gpu_hours=6 / 7, warnings=[])
                free = {row["profile"]: row["free"] for row in report["mig"]}
                self.assertEqual(free, {"1g.10gb": 1, "2g.20gb": 1, "3g.40gb": 0, "7g.80gb": 1})

    def test_csv_with_other_columns(self):
        for header, busy, free in (
            ("memory.total [MiB], memory.free [MiB]", "81559, 50000", "81559, 81008"),
            ("utilization.memory [%], power.draw [W]", "30 %, 400.5 W", "0 %, [N/A]"),
            ("utilization.gpu [%], memory.used [MiB]", "[N/A], 9000", "[N/A], 249"),
        ):
            with self.subTest(header):
                log = f"hostname, index, {header}\na, 0, {busy}\nb, 0, {free}\n"
                self.assert_has(self.fleet(log), gpus=2, occupancy=0.5)

    def test_csv_as_a_spreadsheet_saves_it(self):
        log = log_of(smi_logs.table_of_values, PLAIN)
        for saved in (log.replace("\n", ",\n"), "\ufeff" + log.replace(", ", ";")):
            self.assert_states(self.fleet(saved), 2, 0, 2, 2)
        self.assert_refused(["fleet", self.write("log", log.replace("GPU-1", ""))], "which GPU")

    def test_a_new_header_may_change_the_columns(self):
        log = "timestamp, uuid, memory.used, utilization.gpu\n"
        log += f"{stamp(0)}, GPU-0, 9000, 0\ntimestamp, uuid, utilization.gpu, memory.used\n"
        self.assert_has(self.fleet(f"{log}{stamp(60)}, GPU-0, 0, 9000\n"), occupancy=1)

    def test_dmon_without_dates_has_hours_if_its_interval_is_known(self):
        rows = [f"0 {90 * (second < 1800)} 9000\n" for second in range(0, 7200, 10)]
        self.assert_has(self.fleet("# gpu sm fb\n" + "".join(rows)), occupancy=1, gpu_hours=None)
        self.assert_states(
            self.fleet("# gpu sm fb\n" + "".join(rows), "--interval=10s"), 0, 0, 1.5, 0.5
        )
        timed = (f"{stamp(10 * i, '%H:%M:%S')} {row}" for i, row in enumerate(rows))
        self.assert_has(self.fleet("#Time gpu sm fb\n" + "".join(timed)), gpu_hours=2, to=None)

    def test_pmon_that_measures_nothing_calls_nothing_idle(self):
        report = self.fleet(log_of(smi_logs.pmon, PLAIN[2:]))
        self.assert_has(report, occupancy=1, held_idle_gpu_hours=None)

    def test_the_processes_of_a_program_that_keeps_restarting_are_rolled_up(self):
        gpus = [(Gpu(9000, 0, (Process(100 + i // 3, "C", "python", 9000),)),) for i in range(12)]
        report = self.fleet("".join(smi_logs.text(600 * i, gpu) for i, gpu in enumerate(gpus)))
        (row,) = report["workloads"]
        self.assert_has(row, name="python on GPU-0", held_idle_gpu_hours=2, action="give back")

    def test_a_process_on_several_gpus_is_one_owner(self):
        trainer = (Process(100, "C", "python", 9000),)
        gpus = [Gpu(9000, utilization, trainer) for utilization in (0, 90, 0, 0)]
        for form in WITH_PROCESSES:
            with self.subTest(form.__name__):
                (row,) = self.fleet(log_of(form, gpus))["workloads"]
                self.assert_has(row, advice="ask for fewer: uses 1 of 4")

    def test_programs_in_different_folders_are_different_owners(self):
        idle = Gpu(9000, 0, (Process(100, "C", "/a/bin/python", 9000),))
        busy = Gpu(9000, 90, (Process(200, "C", "/b/bin/python", 9000),))
        log = log_of(smi_logs.text, [idle]) + log_of(smi_logs.text, [busy], range(120, 240, 10))
        actions = {row["name"]: row["action"] for row in self.fleet(log)["workloads"]}
        self.assertEqual(
            actions, {"/a/bin/python on GPU-0": "give back", "/b/bin/python on GPU-0": None}
        )

    def test_an_idle_process_is_not_hidden_by_a_busy_one_of_its_name(self):
        both = (Process(7, "C", "python", 9000), Process(8, "C", "python", 9000))
        log = log_of(smi_logs.pmon, [Gpu(18000, 90, both)]).replace("8  C  90", "8  C  -")
        idle, busy = self.fleet(log)["workloads"]
        self.assertRegex(idle["name"], r"^python \(pid 8 ")
        self.assert_has(idle, wasted_gpu_hours=1, advice="give back: idle for 2 h")
        self.assert_has(busy, working_gpu_hours=1, action=None)

    def test_a_listed_desktop_is_no_process_in_a_second_log_either(self):
        for used in (450, 1300):
            gpus = [Gpu(used, 3, (XORG._replace(used=used - 400),))]
            for listed, other in (
                (("pmon.log", smi_logs.pmon), ("dmon.log", smi_logs.dmon)),
                (("q.xml", smi_logs.xml), ("gpu.csv", smi_logs.table_of_values)),
                (("q.txt", smi_logs.text), ("dcgm.prom", scrape)),
                (("q.txt", smi_logs.text), ("exporter.prom", gpu_exporter)),
            ):
                with self.subTest(used=used, other=other[0]):
                    logs = (self.write(name, log_of(form, gpus)) for name, form in (listed, other))
                    report = self.document("fleet", *logs, env={"TZ": "UTC"})
                    self.assert_states(report, 2, 0, 0, 0)
                    self.assertNotRegex("".join(report["warnings"]), "hidden|disagree")

    def test_a_desktop_does_not_hide_that_two_logs_disagree(self):
        desktop = self.write("q.txt", log_of(smi_logs.text, [Gpu(450, 0, (XORG,))]))
        busy = self.write("dcgm.prom", log_of(scrape, PLAIN[:1]))
        self.assert_refused(["fleet", desktop, busy], "disagree", "--zone", env={"TZ": "UTC"})

    def test_the_work_of_an_mps_server_is_that_of_its_clients(self):
        log = log_of(smi_logs.pmon, (Gpu(9130, 90, (MPS, Process(100, "M+C", "client", 9000))),))
        report = self.fleet(log.replace("M+C  90", "M+C  -"))
        self.assert_has(report, utilization=0.9)
        self.assert_states(report["owners"][0], 0, 0, 0, 2)

    def test_the_time_of_a_gpu_that_reports_an_error_is_unknown(self):
        for form, value, error in (
            (smi_logs.table, "77%", "ERR!"),
            (smi_logs.text, "77 %", "GPU requires reset"),
            (smi_logs.xml, "77 %", "GPU is lost"),
            (smi_logs.table_of_values, "77", "[GPU requires reset]"),
        ):
            with self.subTest(form.__name__):
                broken = log_of(form, [PLAIN[0], Gpu(0, 77)], range(120, 240, 10))
                report = self.fleet(log_of(form, PLAIN[:2]) + broken.replace(value, error))
                self.assert_states(report, 2, 0, 0, 4)
                self.assert_has(report, unknown_gpu_hours=2)
                self.assert_warns(report, "shows an error")

    def test_a_gpu_without_any_figure_is_counted_and_named(self):
        gpus = [PLAIN[0], Gpu("[Insufficient Permissions]", "[N/A]")]
        report = self.fleet(log_of(smi_logs.table_of_values, gpus))
        self.assert_has(report, gpus=2, gpu_hours=2, unknown_gpu_hours=2)
        self.assert_warns(report, "GPU-1 shows neither memory nor activity")

    def test_the_hour_that_repeats_when_summer_time_ends_needs_the_zone(self):
        times = (f"{hour}:{minute}0" for hour in (1, 2, 2, 3) for minute in range(6))
        log = "timestamp, uuid, memory.used\n"
        log += "".join(f"2026/10/25 0{time}:00, GPU-0, 9000\n" for time in times)
        self.assert_warns(self.fleet(log), "summer time")
        self.assert_has(self.fleet(log, "--zone=Europe/Paris"), gpu_hours=4, warnings=[])

    def test_a_busy_desktop_hides_no_idle_process_from_pmon(self):
        log = log_of(smi_logs.pmon, (Gpu(9300, 0, (XORG, *PLAIN[2].processes)),))
        self.assert_states(self.fleet(log.replace("G  -", "G  2")), 0, 0, 2, 0)

    def test_a_logger_may_be_started_again_with_a_longer_interval(self):
        log = log_of(smi_logs.table_of_values, PLAIN, [*range(60), *range(60, 600, 5)])
        self.assert_states(self.fleet(log), 10, 0, 10, 10)

    def test_xml_loads_no_outside_entity(self):
        secret = self.write("secret", "classified")
        log = smi_logs.xml(0, PLAIN).replace(H100, "&x;")
        log = log.replace('.dtd">', f'.dtd" [<!ENTITY x SYSTEM "{secret.as_uri()}">]>')
        self.assertEqual([gpu["model"] for gpu in self.fleet(log)["devices"]], [None] * 3)


class CutLogs(FleetTest):
    """The last GPU is occupied throughout, so any part of its row that is misread shows."""

    def read_cuts(self, form, ending=""):
        """Returns the devices of logs that are cut at each byte of their last snapshot."""
        whole = log_of(form, PLAIN, range(3))
        last = form(180, PLAIN)
        cuts = range(1, len(last), max(1, len(last) // 250))
        logs = [
            self.write(
                f"cut-{cut}",
                (whole + last[:cut] + ending)
                .replace("GPU-", f"GPU-{cut}-")
                .replace('uuid="', f'uuid="{cut}-'),
            )
            for cut in cuts
        ]
        # --from refuses any sample that has lost its time.
        report = self.document("fleet", *logs, "--from=2026-01-01")
        self.assertEqual(report["gpus"], 3 * len(cuts))
        self.assert_warns(report, "dropped")
        programs = {owner["name"].split(" in ")[0] for owner in report["owners"]}
        self.assertLessEqual(programs, {"python (pid 100", "jupyter (pid 101"})
        return report["devices"]

    def assert_unharmed(self, devices):
        found = {(gpu["occupancy"], round(gpu["utilization"], 6)) for gpu in devices}
        self.assertEqual(found, {(1, 0.9), (0, 0), (1, 0)})

    def test_a_log_may_end_anywhere(self):
        for form in FORMATS:
            with self.subTest(form.__name__):
                self.assert_unharmed(self.read_cuts(form))

    def test_a_new_logger_may_continue_it(self):
        for form in FORMATS:
            with self.subTest(form.__name__):
                self.assert_unharmed(self.read_cuts(form, form(600, PLAIN)))

    def test_a_whole_last_row_needs_no_line_end(self):
        csv = f"timestamp, uuid, memory.used [MiB]\n{stamp(0)}, GPU-0, 9000 MiB"
        for log in (csv, *(form(0, PLAIN[:1])[:-1] for form in WITH_MIG)):
            self.assert_has(self.fleet(log), occupancy=1, warnings=[])


class RotatedLogs(FleetTest):
    def day(self, number, step=600):
        """Returns rows without UUIDs, of a GPU that idles 40 minutes either side of midnight."""
        seconds = range(86400 * number - 43200, 86400 * number + 43200, step)
        idle = (abs(second % 86400 - 43200 + 1) < 2400 for second in seconds)
        return "".join(
            f"{stamp(second)}, 0, 9000, {50 * (not is_idle)}\n"
            for second, is_idle in zip(seconds, idle, strict=True)
        )

    def test_they_are_one_machine_and_a_stretch_spans_them(self):
        header = "timestamp, index, memory.used, utilization.gpu\n"
        for names in (
            ("gpu-2026-07-03.csv", "gpu-2026-07-04.csv"),
            ("node1_20260703.log", "node1_20260704.log"),
            ("gpu.log.2.gz", "gpu.log.1"),
        ):
            with self.subTest(names):
                first = self.write(names[0], gzip.compress((header + self.day(0)).encode()))
                second = self.write(names[1], self.day(1, step=1200))
                report = self.document("fleet", second, first, self.write("today", ""))
                self.assert_has(report, gpus=1, gpu_hours=48, held_idle_gpu_hours=4 / 3)

    def test_other_names_are_other_machines(self):
        header = "timestamp, index, memory.used, utilization.gpu\n"
        logs = [self.write(f"node{day}.csv", header + self.day(day)) for day in (0, 1)]
        report = self.document("fleet", *logs)
        self.assert_has(report, gpus=2)
        self.assert_warns(report, "a machine of its own")
