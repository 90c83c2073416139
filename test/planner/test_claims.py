"""Checks that `plan` and `predict` claim only what they tried, on inputs that invite more."""

import json
import resource
import subprocess
import time

from harness import CORPUS, INFILL, ROOT, needs_corpus, unsanitized
from plans import PlanTest, tenant

# One request of this recording takes about 0.2 ms.
SMALL = ROOT / "test" / "data" / "model" / "h100-nvl.json"
BERT, VIT, QWEN = (
    CORPUS / "kineto" / f"h100_{name}.json.gz"
    for name in ("bert_small_infer", "vit_infer", "qwen05b")
)
OWN = {"device": None, "duration": None}


class Predictions(PlanTest):
    def predicted(self, tenants, *arguments, duration=None):
        scenario = self.scenario(tenants, device=None, duration=duration)
        self.report = self.document("predict", scenario, "--policy=serial", *arguments)
        return self.report["policies"][0]

    def test_a_target_without_requests_is_never_met(self):
        rare = tenant("rare", SMALL, rate=0.2, p99="5ms")
        policy = self.predicted(rare, duration="1s")
        claims = (policy["verdict"], policy["targets_met"], policy["tenants"][0]["target_met"])
        self.assertEqual(claims, ("untested", None, None))
        self.assertNotRegex(self.infill("predict", "mix.toml").stdout, r"\bmet\b|meets")
        brief = self.predicted(tenant("a", SMALL, rate=500, p99="1ms"), "--goodput", duration="5ms")
        self.assertIs(brief["goodput_tested"], False)
        quick = tenant("rare", SMALL, rate=0.2, p99="1us")
        self.assertEqual(self.predicted(quick, duration="1s")["verdict"], "targets missed")

    def test_without_a_duration_the_slowest_rate_gets_its_requests(self):
        mix = tenant("a", SMALL, rate=0.002, p99="5ms") + tenant("b", SMALL, rate=0.1, p99="5ms")
        policy = self.predicted(mix, "--policy=infill")
        self.assertEqual(policy["verdict"], "ok")
        self.assertGreater(policy["tenants"][0]["offered"], 1000)

    def test_a_late_burst_is_replayed_in_a_run_of_any_length(self):
        self.write("gaps", "0.01\n" * 200 + "0\n" * 100)
        for duration in (None, "300ms"):
            (web,) = self.predicted(
                tenant("web", SMALL, arrivals="gaps", p99="2ms"), duration=duration
            )["tenants"]
            self.assertFalse(web["target_met"])
            self.assertAlmostEqual(web["p99_us"], 20_000, delta=2500)
        self.assertRegex(" ".join(self.report["replayed"]), "gaps: 300 requests.*only the busiest")

    def test_each_tenants_burst_is_replayed_though_they_are_hours_apart(self):
        self.write("a", "1\n" * 3600 + "0\n" * 300 + "1\n" * 7200)
        self.write("b", "1\n" * 9000 + "0\n" * 100 + "1\n" * 1800)
        mix = "".join(tenant(name, SMALL, arrivals=name, p99="2ms") for name in "ab")
        tenants = self.predicted(mix, duration="2s")["tenants"]
        self.assertEqual([one["target_met"] for one in tenants], [False, False])

    def test_times_give_their_requests_and_a_bare_column_needs_a_word(self):
        files = {
            "a.csv": "TIMESTAMP,Tokens\n"
            + "".join(f"2026-07-01 08:00:00.{i:02}00000,9\n" for i in range(100)),
            "a.jsonl": "".join(
                json.dumps({"timestamp": 10 * i, "hash_ids": [i]}) + "\n" for i in range(100)
            ),
            "bare.txt": "".join(f"{10 * i}\n" for i in range(100)),
        }
        for name, text in files.items():
            self.write(name, text)
            keys = {"arrivals_are": "times", "arrivals_unit": "ms"} if name == "bare.txt" else {}
            web = tenant("web", SMALL, arrivals=name, p99="2ms", **keys)
            for seed in ("1", "2"):
                (result,) = self.predicted(web, "--seed", seed, duration="1s")["tenants"]
                self.assertEqual((result["offered"], result["target_met"]), (100, True), name)
        bare = self.scenario(tenant("web", SMALL, arrivals="bare.txt"))
        self.assert_refused(["predict", bare], "bare.txt", "arrivals_are")
        self.write("two.txt", "0.01\t8\n" * 100)
        self.assert_refused(
            ["predict", self.scenario(tenant("web", SMALL, arrivals="two.txt"))], "second column"
        )

    @needs_corpus
    def test_time_slicing_keeps_the_recorded_gaps_unless_told_otherwise(self):
        for launch, p50 in ((None, 4430), ("graph", 320)):
            self.predicted(tenant("a", BERT, rate=5, launch=launch), "--policy=time-slicing")
            self.assertAlmostEqual(
                self.report["policies"][1]["tenants"][0]["p50_us"], p50, delta=30
            )

    @unsanitized
    def test_memory_does_not_grow_with_the_duration(self):
        # At the 135 MB that each simulated second once took, this limit would stop it at once.
        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))

        scenario = self.scenario(tenant("b", "saxpy-tiny", copies=2))
        command = [INFILL, "predict", scenario, "--duration=1h", "--policy=streams"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=limit) as process:
            time.sleep(5)
            code = process.poll()
            process.kill()
        self.assertIsNone(code)


class Plans(PlanTest):
    def test_too_few_requests_leave_a_plan_untested(self):
        modes = self.plan(tenant("a", rate=0.2, p99="5ms", copies=3), duration="1s")
        self.assertEqual((self.report["verdict"], self.report["suffices"]), ("untested", None))
        for mode in modes.values():
            self.assertEqual((mode["targets_met"], mode["tenants"][0]["target_met"]), (None, None))
        self.assertRegex(self.headline("mix.toml"), "^Untested.*--duration")
        self.plan(tenant("a", rate=0.2, p99="1us"), duration="1s")
        self.assertIs(self.report["suffices"], False)

    @unsanitized
    def test_a_rare_tenant_is_tested_beside_work_that_never_stops(self):
        mix = tenant("rare", rate=0.001, p99="1ms") + tenant("batch", "triad")
        modes = self.plan(mix, duration=None)
        self.assertEqual([modes[name]["gpus"] for name in ("time-slicing", "infill")], [2, 1])
        rare = modes["infill"]["tenants"][0]
        self.assertEqual((rare["offered"], rare["target_met"]), (100, True))

    @needs_corpus
    @unsanitized
    def test_rarely_used_models_with_tight_targets_cannot_share(self):
        modes = self.plan(tenant("llm", QWEN, rate=0.2, p99="40ms", copies=30), **OWN)
        self.assertTrue(self.report["suffices"])
        self.assertGreaterEqual(modes[self.report["recommended"]]["gpus"], 26)

    @needs_corpus
    @unsanitized
    def test_a_peak_is_dealt_among_replicas(self):
        self.write("peak", "0.05\n" * 40 + "0.001\n" * 2000)
        mix = tenant(
            "vit", VIT, arrivals="peak", p99="10ms", memory="3Gi", copies=4, launch="graph"
        )
        modes = self.plan(mix, device=None, duration="4s")
        # The peak is 4.9 cards of work, if requests run in turn.
        self.assertGreaterEqual(modes["time-slicing"]["gpus"], 6)
        for mode in modes.values():
            self.assertGreaterEqual(mode["gpus"], 4)
            self.assertGreater(mode["completed_per_s"], 2000)

    def test_a_day_is_planned_for_its_peak_and_peaks_at_other_hours_share(self):
        def day(peak_hour):
            rates = (2500 if minute // 60 == peak_hour else 5 for minute in range(1440))
            return "time,rate\n" + "".join(f"{60 * i},{rate}\n" for i, rate in enumerate(rates))

        for hours, gpus in (((3, 20), 1), ((20, 20), 2)):
            mix = ""
            for name, hour in zip("ab", hours, strict=True):
                mix += tenant(name, SMALL, arrivals=self.write(name, day(hour)).name, p99="30ms")
            self.assertEqual(
                self.plan(mix, "--seeds=1", device=None, duration="100ms")["time-slicing"]["gpus"],
                gpus,
            )
        self.assertIn(
            "24.0 h, 109 a second on average and 2500 at the peak", self.report["replayed"][0]
        )

    def test_a_spike_of_a_minute_in_a_quiet_week_is_served(self):
        rates = (3600 if minute == 5000 else 0.1 for minute in range(7 * 1440))
        self.write("week", "time,rate\n" + "".join(f"{60 * i},{r}\n" for i, r in enumerate(rates)))
        mix = tenant("a", SMALL, arrivals="week", p99="2s")
        replicas = self.plan(mix, "--seeds=1", device=None, duration="100ms")["dedicated"][
            "tenants"
        ]
        self.assertEqual([round(one["peak_per_s"]) for one in replicas], [1800, 1800])

    def test_a_tenant_of_unknown_memory_has_a_card_to_itself(self):
        mix = tenant("llm", SMALL, rate=5, memory=None, copies=7)
        self.assertEqual({mode["gpus"] for mode in self.plan(mix).values()}, {7})
        self.assertRegex(self.headline("mix.toml", "--isolation=fault"), "llm-1.*share.*--memory")
        self.assertEqual(self.plan(mix, "--memory=8Gi")["mig"]["gpus"], 1)
        self.assertEqual(self.plan(mix, "--memory=60Gi")["mig"]["gpus"], 7)

    @needs_corpus
    def test_unmodified_programs_keep_their_gaps_and_capture_is_named(self):
        modes = self.plan(
            tenant("bert", BERT, rate=200, p99="2ms", copies=7), "--isolation=fault", **OWN
        )
        self.assertEqual([modes[name]["targets_met"] for name in ("mig", "infill")], [False, True])
        self.assertRegex(
            self.headline("mix.toml", "--isolation=fault"), r"^No mode.*graph.* 31\d us"
        )
        self.assertRegex(
            self.headline("mix.toml"), "^Use infill.*rewriting.*Without a change of code"
        )
        self.assertRegex(self.headline("mix.toml", "--unmodified"), "^No mode")

    @needs_corpus
    def test_capture_is_advised_for_slow_launches_and_not_for_a_slow_loader(self):
        resnet = CORPUS / "kineto" / "v100_resnet50_train_2021.json.gz"
        for workload, is_advised in ((BERT, True), (resnet, False)):
            with self.subTest(workload.name):
                (one,) = self.plan(tenant("a", workload), device=None)["dedicated"]["tenants"]
                self.assertEqual(one["capture_gain"] is not None, is_advised)
                text = self.infill("plan", "mix.toml").stdout
                self.assertEqual("would gain" in text, is_advised)

    @needs_corpus
    @unsanitized
    def test_the_answer_has_headroom_and_is_the_same_for_each_seed(self):
        for mix, keys, seeds in (
            (
                tenant("vit", VIT, rate=40, p99="30ms", copies=7),
                {"device": "a100-80gb", "duration": "5s"},
                2,
            ),
            (
                tenant("intent", BERT, rate=60, arrivals="bursty", p99="30ms"),
                {"duration": "10s"},
                5,
            ),
        ):
            answers = set()
            for seed in range(1, seeds + 1):
                best = self.plan(mix, f"--seed={seed}", **keys)[self.report["recommended"]]
                answers.add((best["name"], best["gpus"], best["targets_met"]))
                self.assertLessEqual(max(one["p99_us"] for one in best["tenants"]), 27_000)
            self.assertEqual([met for _, _, met in answers], [True], answers)

    def test_headroom_is_kept_in_capacity_too(self):
        nearly_full = tenant("a", SMALL, rate=3200, arrivals="uniform")
        for headroom, gpus in (("0", 1), ("0.1", 2), ("0.6", 3)):
            self.assertEqual(
                self.plan(nearly_full, "--headroom", headroom, device=None)["dedicated"]["gpus"],
                gpus,
            )

    def test_the_headline_names_modes_that_were_not_evaluated(self):
        headline = self.headline(self.scenario(tenant("a", rate=100), device="l4"))
        self.assertIn("mig and mig-time-slicing could not be evaluated", headline)
