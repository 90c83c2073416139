"""Tests the states and the list of `infill fleet`, on fleets whose culprits are known."""

import csv

from fleet_logs import H100, NOON, STATES, FleetTest, gpu_series, scrapes, series

WEEK = range(0, 7 * 1440, 10)
DAY = 1440


def week_scrape(minute):
    """Returns a scrape of 16 GPUs: four culprits, three innocents, four light servers, two free."""

    def pod(gpu, name, used, utilization, space="ml", model=H100):
        labels = {"pod": name, "namespace": space, "modelName": model}
        return gpu_series(gpu, used, utilization, Hostname=f"node-{gpu // 8}", **labels)

    # The light servers get new pods every day.
    release = "5d9f8b6c" + "bcdfghj"[minute // DAY]
    return "".join(
        [
            *(pod(gpu, "notebook-0", 30000, 0, "lab") for gpu in (0, 1)),
            pod(2, "hung-7d9f8b6c5-x7k2p", 50000, 60 * (minute < DAY)),
            pod(3, "forgotten", 0, 0, "lab", "NVIDIA L4"),
            *(pod(4 + i, f"train-worker-{i}", 70000 * (i == 0), 95 * (i == 0)) for i in range(3)),
            pod(7, "quiet-server", 60000, 3 * (minute % 50 == 0)),
            *(pod(gpu, "pretrain", 78000, 99) for gpu in (8, 9)),
            *(pod(10 + i, f"embed-{release}-x7k2{'bcdf'[i]}", 9000, 10) for i in range(4)),
            *(pod(gpu, "", 0, 0) for gpu in (14, 15)),
        ]
    )


class Week(FleetTest):
    def setUp(self):
        super().setUp()
        self.log = self.write("week.prom", scrapes(WEEK, week_scrape))

    def test_every_culprit_is_found_and_nobody_else(self):
        report = self.document("fleet", self.log, "--price", "h100=2.5,l4=0.5")
        self.assert_states(report, 2 * 168, 3 * 168, 480, 8 * 168 + 24)
        self.assert_has(report, occupancy=11 / 16, wasted_cost=1200 + 840 + 84.0, warnings=[])
        self.assertEqual(
            [(row["name"], row["wasted_cost"], row["action"]) for row in report["workloads"]],
            [
                ("ml/train", 840, "ask for fewer"),
                ("lab/notebook", 840, "give back"),
                ("ml/hung", 360, "give back"),
                ("lab/forgotten", 84, "give back"),
                ("ml/embed", 0, "share"),
                ("ml/pretrain", 0, None),
                ("ml/quiet-server", 0, None),
            ],
        )
        rows = self.named(report["workloads"])
        self.assert_has(rows["ml/hung"], last_activity=NOON + 86400, hosts=["node-0"], cards=[H100])
        self.assert_has(rows["ml/hung"], advice="give back: idle for 6 days")
        self.assert_has(rows["lab/notebook"], last_activity=None, gpus=2)
        self.assert_has(rows["ml/train"], advice="ask for fewer: uses 1 of 3")
        self.assertEqual(len(rows["ml/embed"]["members"]), 28)
        self.assertEqual(report["sharing"], [{"model": H100, "gpus": 4, "fit_on": 1}])
        self.assert_has(self.named(report["namespaces"])["lab"], wasted_gpu_hours=3 * 168)
        for rows in ("owners", "workloads", "namespaces", "devices"):
            self.assertAlmostEqual(sum(row["wasted_cost"] for row in report[rows]), 2124)
            for row in report[rows]:
                self.assertAlmostEqual(sum(row[state] for state in STATES), row["gpu_hours"])

    def test_the_list_comes_first_and_is_exported(self):
        text = self.infill("fleet", self.log, "--price=2.5", "--csv=list.csv", "--top=3").stdout
        self.assertIn("984.0 GPU-hours were held and not used, at a cost of 2460.00.", text)
        self.assertLess(text.index("ml/train (3 pods)"), text.index("occupancy"))
        self.assertIn("2026-07-04 12:00", self.infill("fleet", self.log, "--csv=list.csv").stdout)
        for phrase in ("and 4 more", f"4 x {H100} might fit on 1", "infill plan"):
            self.assertIn(phrase, text)
        with (self.folder / "list.csv").open() as file:
            rows = {row["owner"]: row for row in csv.DictReader(file)}
        self.assertEqual(len(rows), 7)
        self.assert_has(
            rows["ml/hung"],
            wasted_gpu_hours="144.0000",
            wasted_cost="",
            last_activity="2026-07-04 12:00:00",
            members="ml/hung-7d9f8b6c5-x7k2p",
        )
        self.assert_refused(["fleet", self.log, "--csv", self.log], "would be lost")

    def test_periods_add_up_to_the_whole(self):
        # The split comes half an hour after the server hangs, which is idle from then on.
        report = self.document("fleet", self.log, "--split", "2026-07-04T12:30:00")
        for state in STATES:
            self.assertAlmostEqual(sum(part[state] for part in report["periods"]), report[state])
        self.assert_has(report["periods"][0], held_idle_gpu_hours=2 * 24.5 + 0.5)

    def test_a_card_without_a_price_leaves_costs_unknown(self):
        report = self.document("fleet", self.log, "--price", "h100=2.5,t4=1")
        rows = self.named(report["workloads"])
        self.assertEqual((report["wasted_cost"], rows["ml/hung"]["wasted_cost"]), (None, 360))
        self.assert_warns(report, "none for NVIDIA L4")
        self.assert_warns(report, "fits the name t4")
        report = self.document("fleet", self.log, "--price=h100=2.5", "--price=1")
        self.assert_has(report, wasted_cost=2040 + 168)


class States(FleetTest):
    def lull(self, minutes, quiet, *arguments):
        log = scrapes(minutes, lambda m: gpu_series(0, 9000, 50 * (m not in quiet), pod="a"))
        return self.fleet(log, *arguments)["held_idle_gpu_hours"]

    def test_idle_takes_an_hour_without_activity(self):
        self.assertEqual(self.lull(range(240), range(60, 119)), 0)
        self.assertEqual(self.lull(range(240), range(60, 120)), 1)
        self.assertEqual(self.lull(range(240), range(60, 90), "--idle-after=30min"), 0.5)
        self.assertEqual(self.lull(range(240), range(240), "--idle-after=1d"), 0)

    def test_missed_samples_do_not_hide_an_idle_process(self):
        self.assertEqual(self.lull([m for m in range(120) if m % 20 != 19], range(120)), 114 / 60)
        self.assertEqual(self.lull([*range(40), *range(200, 240)], range(240)), 0)

    def test_what_counts_as_activity(self):
        for metric, value, idle in (
            ("PROF_GR_ENGINE_ACTIVE", 0.000039, 1),
            ("PROF_GR_ENGINE_ACTIVE", 0.004, 0),
            ("DEV_ENC_UTIL", 40, 0),
            ("DEV_DEC_UTIL", 0.04, 0),  # The mean of one short burst over a long step.
        ):
            scrape = gpu_series(0, 9000, 0) + series(metric, value)
            report = self.fleet(scrapes(range(60), lambda _, scrape=scrape: scrape))
            self.assertEqual(report["held_idle_gpu_hours"], idle, metric)

    def test_without_activity_nothing_is_called_idle_or_cleared(self):
        report = self.fleet(scrapes(range(120), lambda _: series("DEV_FB_USED", 9000)), "--price=1")
        self.assert_has(report, held_idle_gpu_hours=None, wasted_cost=None, unjudged_gpu_hours=2)
        self.assertIn("no activity is logged", report["inferred"][1])

    def test_owners_of_a_shared_gpu_are_judged_by_their_own_series(self):
        def scrape(_):
            pods = (("busy", 9000, 90), ("hung", 9000, 0), ("empty", 0, 0))
            return gpu_series(0, 18000, 90) + "".join(
                gpu_series(0, used, own, pod=pod) + series("PROF_GR_ENGINE_ACTIVE", 0.9, pod=pod)
                for pod, used, own in pods
            )

        report = self.fleet(scrapes(range(180), scrape))
        self.assert_states(report, 0, 1, 1, 1)
        self.assert_states(self.named(report["owners"])["hung"], 0, 0, 1, 0)

    def test_a_mig_instance_is_its_slices_of_the_card(self):
        def instance(number, profile, used, activity, pod):
            labels = {"GPU_I_ID": number, "GPU_I_PROFILE": profile, "pod": pod, "modelName": H100}
            return series("DEV_FB_USED", used, **labels) + series(
                "PROF_GR_ENGINE_ACTIVE", activity, **labels
            )

        scrape = (
            instance(1, "3g.40gb", 30000, 0.7, "busy")
            + instance(5, "2g.20gb", 9000, 0, "hung")
            + instance(13, "1g.10gb", 36, 0, "empty")
            + instance(14, "1g.10gb", 36, 0, "")
        )
        report = self.fleet(scrapes(range(0, 420, 5), lambda _: scrape), "--price=1")
        self.assert_states(report, 1, 1, 2, 3)
        self.assert_has(report, occupancy=1, engine_activity=0.3)
        self.assert_has(report["owners"][0], name="hung", wasted_cost=2.0, action="give back")

    def test_a_mig_card_whose_memory_is_all_taken_has_nothing_free(self):
        def scrape(count):
            labels = {"GPU_I_PROFILE": "1g.20gb", "modelName": H100, "pod": "empty"}
            return "".join(series("DEV_FB_USED", 0, GPU_I_ID=i, **labels) for i in range(count))

        self.assert_states(self.fleet(scrapes(range(420), lambda _: scrape(4))), 0, 7, 0, 0)
        self.assert_states(self.fleet(scrapes(range(420), lambda _: scrape(3))), 4, 3, 0, 0)

    def test_a_series_that_prometheus_repeats_does_not_change_the_utilisation(self):
        # Jobs run for 10 minutes in 20, and each series goes on for 5 after it was replaced.
        def scrape(minute):
            job = gpu_series(0, 9000, 90, pod=f"job{minute // 20}") * (minute % 20 < 15)
            return job + gpu_series(0, 0, 0) * (not 5 <= minute % 20 < 10)

        self.assert_has(self.fleet(scrapes(range(360), scrape)), utilization=0.45, sharing=[])

    def test_a_total_counts_once_beside_a_pod_that_comes_and_goes(self):
        def scrape(minute):
            is_there = minute < 60
            return gpu_series(0, 9000, 80 * is_there) + gpu_series(0, 9000, 80, pod="a") * is_there

        self.assert_has(self.fleet(scrapes(range(240), scrape)), utilization=0.2)

    def test_job_0_is_no_job(self):
        report = self.fleet(scrapes(range(120), lambda _: gpu_series(0, 0, 0, hpc_job="0")))
        self.assert_states(report, 2, 0, 0, 0)

    def test_a_gpu_that_has_left_the_logs_is_no_longer_held(self):
        # A server starts on a node that is given up after 6 hours, beside an idle notebook.
        def scrape(minute):
            if minute < 360:
                return gpu_series(0, 9000, 0, pod="web-0") + gpu_series(1, 9000, 0, pod="notebook")
            return gpu_series(2, 9000, 90, pod="web-1")

        rows = self.named(self.fleet(scrapes(range(0, 3 * DAY, 15), scrape))["workloads"])
        self.assert_has(rows["web"], gpus=2, held=1, action=None)
        self.assert_has(rows["notebook"], advice="give back: idle for 6 h (then unseen for 3 days)")

    def test_a_gpu_that_is_free_for_one_sample_between_jobs(self):
        def scrape(minute):
            job = f"job{minute // 10}"
            return gpu_series(0, 9000, 80, pod=job) if minute % 10 else gpu_series(0, 0, 0)

        report = self.fleet(scrapes(range(600), scrape))
        self.assert_states(report, 1, 0, 0, 9)
        self.assert_has(report, utilization=0.72)

    def test_a_job_that_has_ended_and_one_that_is_starting(self):
        def scrape(minute):
            job = "12" if minute < 120 else "13" if minute >= 235 else None
            return gpu_series(0, 0, 0, hpc_job=job)

        owners = self.named(self.fleet(scrapes(range(240), scrape))["owners"])
        self.assert_has(
            owners["12"], ended=True, advice="give back sooner: no process for 2 h (has ended)"
        )
        self.assert_has(owners["13"], ended=False, action=None)

    def test_memory_that_many_gpus_never_go_below_is_warned_of(self):
        log = scrapes(range(60), lambda _: gpu_series(0, 450, 0) + gpu_series(1, 450, 0))
        self.assert_warns(self.fleet(log), "--idle-memory 460Mi")
        self.assert_states(self.fleet(log, "--idle-memory=460Mi"), 2, 0, 0, 0)

    def test_a_little_memory_on_one_gpu_is_warned_of_unless_it_has_an_owner(self):
        lone = gpu_series(0, 450, 0) + gpu_series(1, 300, 0)
        (warning,) = self.fleet(scrapes(range(60), lambda _: lone))["warnings"]
        self.assertRegex(warning, "^GPU-0 and 1 more: up to 450 MiB .* --idle-memory 460Mi")
        owned = gpu_series(0, 450, 0, pod="a")
        self.assert_has(self.fleet(scrapes(range(60), lambda _: owned)), warnings=[])

    def test_a_pod_that_has_a_process_now_and_then_is_not_said_to_have_none(self):
        log = scrapes(range(300), lambda m: gpu_series(0, 3000 * (m % 10 < 4), 0, pod="crash"))
        self.assert_has(self.fleet(log)["owners"][0], advice="give back: unused for 5 h")

    def test_samples_over_an_hour_apart_point_to_the_interval(self):
        def log(minutes):
            return scrapes(minutes, lambda _: gpu_series(0, 9000, 0, pod="a"))

        self.assertIn("--interval 2h", "".join(self.fleet(log(range(0, DAY, 120)))["inferred"]))
        self.assertNotIn("--interval", "".join(self.fleet(log([0]))["inferred"]))

    def test_a_typed_time_needs_no_seconds(self):
        log = scrapes(range(120), lambda _: gpu_series(0, 9000, 90))
        self.assert_has(self.fleet(log, "--from=2026-07-03T12:30"), gpu_hours=1.5)

    def test_memory_that_unassigned_gpus_share_is_the_drivers(self):
        scrape = gpu_series(0, 610, 0) + gpu_series(1, 610, 0)
        scrape += gpu_series(2, 612, 0, pod="empty") + gpu_series(3, 950, 0, pod="notebook")
        report = self.fleet(scrapes(range(60), lambda _: scrape))
        self.assert_states(report, 2, 1, 1, 0)
        self.assertIn("driver's own", report["inferred"][1])
        # A GPU that shows less proves that the others have a process.
        report = self.fleet(scrapes(range(60), lambda _: scrape + gpu_series(4, 0, 0)))
        self.assert_states(report, 1, 0, 4, 0)

    def test_listing_by_a_label_of_every_gpu_leaves_the_states_alone(self):
        scrape = gpu_series(0, 9000, 80, host="a", pod="p") + gpu_series(1, 0, 0, host="a")
        report = self.fleet(scrapes(range(120), lambda _: scrape), "--by=host")
        for row in (report, *report["owners"]):
            self.assert_states(row, 2, 0, 0, 2)
        self.assert_has(report["owners"][0], name="a", occupancy=0.5, action=None)

    def test_a_workload_that_keeps_restarting_is_idle(self):
        def scrape(minute):
            pod = f"crash-7d9f8b6c5-x7k2{'bcdfghjklm'[minute // 30]}"
            return gpu_series(0, 3000 * (minute % 30 > 4), 0, pod=pod)

        report = self.fleet(scrapes(range(300), scrape))
        self.assert_states(report, 0, 50 / 60, 250 / 60, 0)
        self.assert_has(report["workloads"][0], name="crash", action="give back")

    def test_a_short_pause_at_the_end_is_no_reason_to_give_back(self):
        log = scrapes(range(0, 1440, 5), lambda m: gpu_series(0, 9000, 90 * (m < 1380), pod="a"))
        self.assert_has(self.fleet(log)["owners"][0], wasted_gpu_hours=1, action=None)

    def test_an_incomplete_last_scrape_changes_no_advice(self):
        log = scrapes(range(180), lambda _: gpu_series(0, 9000, 0, pod="a"))
        for last in (series("DEV_FB_USED", 9000, pod="a"), series("DEV_FB_USED", 9000)):
            report = self.fleet(log + scrapes([180], lambda _, last=last: last))
            self.assert_has(report["owners"][0], advice="give back: idle for 3 h")

    def test_with_only_utilisation_a_quiet_server_still_works(self):
        def scrape(minute):
            quiet = series("DEV_GPU_UTIL", 5 * (minute % 10 == 0), 0, pod="quiet")
            return quiet + series("DEV_GPU_UTIL", 0, 1, pod="dead")

        owners = self.named(self.fleet(scrapes(range(120), scrape))["owners"])
        self.assert_has(owners["quiet"], wasted_gpu_hours=0, occupancy=0.1, action=None)
        self.assert_has(owners["dead"], wasted_gpu_hours=2, advice="give back: idle for 2 h")

    def test_names_stay_text(self):
        log = scrapes(range(60), lambda _: gpu_series(0, 0, 0, pod="=1+1", Hostname="a\x1b[2Jb"))
        text = self.infill("fleet", self.write("log", log), "--csv=list.csv").stdout
        table = (self.folder / "list.csv").read_text()
        self.assertIn("\n'=1+1,", table)
        self.assertNotIn("\x1b", text + table)
