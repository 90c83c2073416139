"""Checks `infill fleet` on the made-up logs in test/data/fleet, whose answers are known."""

from fleet_logs import DATA, FleetTest


class KnownAnswers(FleetTest):
    def read(self, name, *arguments, **options):
        return self.document("fleet", DATA / name, *arguments, **options)

    def test_gpus_and_occupancy(self):
        for name, gpus, occupancy in (
            ("xorg.txt", 4, 0.25),
            ("mig-idle.prom", 1, 0.0),
            ("no-index.csv", 4, 0.25),
            ("ten-a-second.csv", 1, 0.1),
            ("table.log", 1, 0.25),
            ("dmon.log", 2, 0.5),
            ("query.xml", 2, 0.5),
            ("gpu-exporter.prom", 2, 0.5),
            ("two-spellings.csv", 1, 1.0),
        ):
            with self.subTest(name):
                self.assert_has(self.read(name), gpus=gpus, occupancy=occupancy)

    def test_a_hidden_process_list_is_warned_of(self):
        report = self.read("container.txt")
        self.assert_has(report, occupancy=1)
        self.assert_warns(report, "process list is hidden")

    def test_mig_has_engine_activity_and_free_instances(self):
        self.assert_has(self.read("mig-engine.prom"), engine_activity=0.8, utilization=None)
        free = {row["profile"]: row["free"] for row in self.read("mig-idle.prom")["mig"]}
        self.assertEqual(free, {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1})

    def test_the_pods_series_are_parts_of_the_devices(self):
        self.assert_has(self.read("shared-gpu.prom"), utilization=0.9)

    def test_a_renamed_exporter_owns_nothing(self):
        report = self.read("renamed-exporter.json")
        self.assert_has(report, assigned_occupancy=1, unused_gpu_hours=0)
        self.assertEqual(list(self.named(report["owners"])), ["ml/train-0"])

    def test_a_cut_row_is_dropped_with_a_warning(self):
        report = self.read("cut-row.csv")
        self.assert_has(report, gpus=2, occupancy=0.5)
        self.assert_warns(report, "line 22 is cut off")

    def test_owners_divide_the_cost_of_a_shared_gpu(self):
        report = self.read("quarters.prom", "--price", "2.5", "--by", "pod")
        self.assert_has(report, wasted_cost=2.5, unoccupied_cost=2.5)
        for key in ("wasted_cost", "unoccupied_cost"):
            self.assertEqual([owner[key] for owner in report["owners"]], [0.625] * 4)

    def test_local_time_beside_utc_needs_the_zone(self):
        logs = ("fleet", DATA / "local-time.csv", DATA / "utc.prom")
        for zone in ("America/Los_Angeles", "UTC"):
            self.assert_refused(logs, "--zone", "local time", env={"TZ": zone})
        for zone in ("local", "America/Los_Angeles"):
            report = self.document(*logs, "--zone", zone, env={"TZ": "America/Los_Angeles"})
            self.assert_has(report, gpu_hours=16, occupancy=0.5, warnings=[])
        self.assert_warns(self.document(*logs, "--zone", "Asia/Dubai"), "disagree")

    def test_csv_without_a_header_needs_its_columns(self):
        log = ("fleet", DATA / "no-header.csv")
        self.assert_refused(log, "no-header.csv", "--columns")
        self.assert_refused([*log, "--columns", "timestamp,memory.used"], "4 cells", "--columns")
        report = self.document(*log, "--columns", "timestamp,uuid,utilization.gpu,memory.used")
        self.assert_has(report, gpus=2, occupancy=0.5)
