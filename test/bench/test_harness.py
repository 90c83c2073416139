"""Tests `bench`, `calibrate` and the Python harness, end to end on the test driver."""

import json

from harness import (
    BUILD,
    INFILL,
    NO_GPU,
    ROOT,
    TEST_DRIVER,
    TORCH_PYTHON,
    WITH_TEST_GPU,
    CommandTest,
    needs_cuda,
    needs_pytorch,
    unsanitized,
)

MECHANISMS = ["time-slicing", "direct"]


def scenario(*workloads, head=""):
    tenants = (f'[[tenant]]\nname = "{w}"\nworkload = "builtin:{w}-tiny"\n' for w in workloads)
    return f'duration = "3ms"\n{head}\n' + "".join(tenants)


@needs_cuda
class Bench(CommandTest):
    def bench(self, text, *arguments):
        return self.document("bench", self.write("mix.toml", text), *arguments, env=TEST_DRIVER)

    def test_runs_every_kind_of_tenant_under_every_policy_beside_the_prediction(self):
        report = self.bench(scenario("histogram", "mlp", "heat"), "--seeds", "2")
        self.assertEqual([policy["name"] for policy in report["policies"][:2]], MECHANISMS)
        self.assertEqual(len(report["policies"]), 12)
        for policy in report["policies"]:
            error = policy["predicted"]["work_rate"] / policy["work_rate"] - 1
            self.assertAlmostEqual(policy["error"]["work_rate"], error)
            self.assertIsNotNone(policy["ci95"]["work_rate"])
            for tenant in policy["tenants"]:
                self.assertGreaterEqual(tenant["offered"], 4)
                self.assertGreater(tenant["predicted"]["share"], 0)
        card = {"lowest_sm_mhz": 1755, "highest_sm_mhz": 1980, "memory_mhz": 2619}
        self.assertEqual(
            report["card"], {"driver": "test", "cuda": "CUDA 13.0", "throttled": True, **card}
        )
        self.assertIn("lowered its clocks", report["warnings"][-1])

    def test_repeats_for_three_to_ten_rounds_and_says_if_that_was_too_few(self):
        report = self.bench(scenario("saxpy"), "--policy", "direct")
        self.assertIn(report["seeds"], range(3, 11) if report["settled"] else [10])
        self.assertEqual(any("noise" in text for text in report["warnings"]), not report["settled"])

    def test_a_sweep_is_saved_in_profiles_and_never_called_measured(self):
        text = scenario("stencil", "mlp", head="sweep = true\npairs = true")
        options = ("--seeds", "1", "--policy", "streams,infill", "--profiles", "out")
        report = self.bench(text, *options, "--html", "page.html")
        (pair,) = report["pairs"]
        self.assertEqual([policy["name"] for policy in pair["policies"]], ["streams", "infill"])
        swept = report["kernels"][0]
        self.assertGreater(len(swept["elastic"]["points"]), 2)
        self.assertEqual(swept["scaling_source"], "estimated")
        saved = self.document("profile", "out/stencil-tiny.json")
        self.assertEqual(saved["kernels"][0]["elastic"], swept["elastic"])
        self.assertIn("has not proved green lanes", " ".join(report["warnings"]))
        for text in (json.dumps(report), json.dumps(saved)):
            self.assertNotIn('"measured"', text)
        self.assertNotIn("(measured)", (self.folder / "page.html").read_text())

    def saved_profile(self, name):
        return json.loads((self.folder / "out" / f"{name}.json").read_text())

    def test_cupti_gives_a_library_its_own_kernels_and_no_other_tenants(self):
        options = ("--seeds", "1", "--policy", "infill", "--profiles", "out")
        report = self.bench(scenario("mlp", "heat"), *options)
        self.assertNotIn("CUPTI", " ".join(report["warnings"]))
        perceptron = self.saved_profile("mlp-tiny")
        # The name "sgemm" must come from CUPTI: the built-in estimate names another cuBLAS kernel.
        self.assertEqual({k["name"] for k in perceptron["kernels"]}, {"sgemm", "infill_relu"})
        self.assertEqual([len(steps) for steps in perceptron["requests"]], [8])

    def test_times_by_the_clock_and_says_so_where_cupti_is_taken_or_missing(self):
        mix = self.write("mix.toml", scenario("mlp", "heat"))
        for flaw in ({"TEST_CUPTI_TAKEN": "1"}, {"INFILL_CUPTI": str(self.folder / "none.so")}):
            options = ("--seeds", "1", "--policy", "infill", "--profiles", "out")
            report = self.document("bench", mix, *options, env=TEST_DRIVER | flaw)
            without = [
                text.split(": ")[0] for text in report["warnings"] if "without CUPTI" in text
            ]
            self.assertEqual(without, ["builtin:mlp-tiny", "builtin:heat-tiny", 'tenant "mlp"'])
            self.assertIn("timed whole", self.saved_profile("mlp-tiny")["warnings"][1])

    @unsanitized
    def test_runs_thrust_and_does_not_claim_to_have_checked_it(self):
        names = ["sort", "scan", "reduce"]
        options = ("--tiny", "--duration=3ms", "--seeds=1", "--policy=direct,infill", "--json")
        command = (WITH_TEST_GPU, INFILL, "bench", *(f"builtin:{name}" for name in names))
        result = self.run_program(*command, *options, "--profiles=out")
        self.assertNotIn("violation", result.stderr)
        report = json.loads(result.stdout)
        self.assertEqual(sum("was not checked" in text for text in report["warnings"]), len(names))
        self.assertTrue(all(t["completed"] for p in report["policies"] for t in p["tenants"]))
        self.assertIn("DeviceReduce", self.saved_profile("reduce-small")["kernels"][0]["name"])

    def test_a_prediction_made_afterwards_equals_the_one_that_bench_makes(self):
        text, options = scenario("saxpy", "mlp"), ("--seeds=1", "--policy=streams,infill")
        report = self.bench(text, *options, "--profiles=out")
        later = self.document("predict", "mix.toml", *options, "--profiles=out")
        for measured, predicted in zip(report["policies"], later["policies"], strict=True):
            self.assertAlmostEqual(measured["predicted"]["work_rate"], predicted["work_rate"])
        self.assertIsNone(self.bench(text, *options, "--no-predict")["policies"][0]["predicted"])

    def test_a_host_that_fails_is_named(self):
        mix = self.write("mix.toml", scenario("saxpy"))
        for script, phrase in (
            ("exit 0", "ended unasked"),
            ("read x; echo nonsense >&0", "no JSON object"),
            ("""read x; echo '{"source": "measured"}' >&0""", "broke the protocol"),
            ("""read x; echo '{"error": "no such model"}' >&0""", "no such model"),
        ):
            host = ("--host=sh", "--host=-c", f"--host={script}")
            self.assert_refused(["bench", mix, *host], phrase, code=1, env=TEST_DRIVER)

    def test_calibrate_writes_a_device_file_that_predict_takes(self):
        device = self.document("calibrate", "-o", "card.json", env=TEST_DRIVER)
        self.assertEqual(json.loads((self.folder / "card.json").read_text()), device)
        self.assertEqual((device["source"], len(device["pairs"])), ("test-driver", 12))
        self.assertEqual(len(device["scaling"]), 4)
        report = self.document("predict", "builtin:smoke", "--device", "card.json")
        self.assertIn("test driver", report["warnings"][-1])

    def test_calibrate_can_leave_the_fit_for_a_machine_without_a_gpu(self):
        raw = self.document("calibrate", "--no-predict", "-o", "raw.json", env=TEST_DRIVER)
        self.assertEqual({pair["predicted"] for pair in raw["pairs"]}, {None})
        self.assertIn("not been fitted", raw["warnings"][0])
        fitted = self.document("calibrate", "--fit", "raw.json", "-o", "card.json", env=NO_GPU)
        self.assertEqual(fitted["costs_us"], raw["costs_us"])
        self.assertTrue(all(pair["predicted"] > 0 for pair in fitted["pairs"]))
        self.assert_refused(["calibrate", "--fit", "card.json"], "card.json", "--no-predict")


class Lanes(CommandTest):
    def test_lanes_off_makes_a_fixed_split_plain_streams_on_the_model(self):
        def work_rates(*options):
            mix = ("builtin:matmul", "builtin:saxpy", "--duration=20ms")
            report = self.document("predict", *mix, "--policy=streams,partition", *options)
            return report["lanes"], [policy["work_rate"] for policy in report["policies"]]

        lanes, (streams, partition) = work_rates("--lanes", "off")
        self.assertEqual(lanes, "off")
        self.assertAlmostEqual(streams, partition, delta=0.01)
        self.assertNotAlmostEqual(work_rates()[1][1], partition, delta=0.01)

    def test_a_workload_of_a_host_is_refused_without_one(self):
        self.assert_refused(["predict", "host:qwen@16"], "--profiles")


class DeviceFiles(CommandTest):
    SAVED = ROOT / "test" / "data" / "device-1.json"

    def p50(self, *arguments):
        report = self.document("predict", *arguments, "--policy", "serial")
        return report["policies"][0]["tenants"][0]["p50_us"]

    def test_the_files_costs_reach_the_model_from_the_option_and_from_a_scenario(self):
        text = scenario("saxpy") + 'rate = 1000\narrivals = "uniform"\n'
        plain = self.write("plain.toml", text)
        named = self.write("named.toml", f'device = "{self.SAVED}"\n{text}')
        # A launch takes 105 us in the device file, and 5 us by default.
        self.assertAlmostEqual(self.p50(plain, "--device", self.SAVED), self.p50(plain) + 100)
        self.assertEqual(self.p50(named), self.p50(plain, "--device", self.SAVED))

    def test_the_files_bandwidth_reaches_the_curves(self):
        def needed(*arguments):
            profile = json.loads((ROOT / "test/data/profiles/triad.json").read_text())
            del profile["kernels"][0]["dram_utilization"]
            path = self.write("triad.json", json.dumps(profile))
            return self.document("profile", path, *arguments)["kernels"][0]["needed_sms"]

        self.assertGreater(needed("--device", self.SAVED), needed())

    def test_a_bad_device_file_is_refused(self):
        good = json.loads(self.SAVED.read_text())
        for change, phrase in (
            ({"infill_device": 2}, "Upgrade infill"),
            ({"interference": -1}, "interference is not a number from"),
            ({"device": {}}, 'no "name"'),
            ({"costs_us": {"launch_call": -1}}, "launch_call"),
        ):
            path = self.write("card.json", json.dumps(good | change))
            self.assert_refused(["predict", "builtin:smoke", "--device", path], "card.json", phrase)
        self.assert_refused(["calibrate"], "error", code=3, env=NO_GPU)


@needs_cuda
@needs_pytorch
@unsanitized
class PyTorch(CommandTest):
    def bench(self, models, *arguments, code=0, env=None, launcher=(WITH_TEST_GPU,)):
        command = (*launcher, TORCH_PYTHON, "-B", "-m", "infill.bench", "--models", models)
        env = {"PYTHONPATH": f"{ROOT / 'test' / 'bench'}:{BUILD / 'python'}"} | (env or {})
        return self.run_program(
            *command, "--duration=30ms", "--seeds=1", *arguments, code=code, env=env
        )

    def test_runs_models_eager_and_captured_and_records_each_by_itself(self):
        for launch, policies in (
            ("eager", ["direct", "streams", "infill"]),
            ("captured", [*MECHANISMS, "infill"]),
        ):
            result = self.bench(
                "own_models:linear,own_models:deeper",
                *("--launch", launch, "--protect", "own_models:linear", "--rate", "300", "--json"),
                *("--policy", ",".join(policies), "--profiles", launch, "--batch", "2"),
            )
            self.assertNotRegex(result.stderr, "violation|Traceback")
            report = json.loads(result.stdout)
            self.assertEqual(report["source"], "test-driver")
            self.assertIn("no output was checked", " ".join(report["warnings"]))
            self.assertEqual([policy["name"] for policy in report["policies"]], policies)
            for policy in report["policies"]:
                self.assertGreater(policy["tenants"][0]["offered"], 0)
                self.assertGreater(policy["predicted"]["work_rate"], 0)
            one, three = (
                self.document("profile", f"{launch}/own_models:{name}@2.json")
                for name in ("linear", "deeper")
            )
            self.assertEqual(3 * one["launches"], three["launches"])
            self.assertEqual(one["source"], "estimated")

    def test_without_cupti_it_measures_and_says_what_is_missing(self):
        options = ("--policy=infill", "--json")
        result = self.bench("own_models:linear", *options, env={"TEST_CUPTI_TAKEN": "1"})
        report = json.loads(result.stdout)
        self.assertRegex(" ".join(report["warnings"]), "were not recorded.*CUPTI")
        (policy,) = report["policies"]
        self.assertGreater(policy["work_rate"], 0)
        self.assertEqual((policy["predicted"], policy["reclaimed_share"]), (None, None))

    def test_refuses_an_output_that_differs_from_the_run_alone(self):
        result = self.bench("own_models:drifting", "--launch=eager", "--policy=infill", code=1)
        self.assertIn("differs from its run alone", result.stderr)

    def test_says_what_is_missing(self):
        self.assertIn("unknown model", self.bench("resnet", code=2).stderr)
        self.assertIn("cannot be made", self.bench("no_such_module:make", code=2).stderr)
        self.bench("vit", code=3, env=NO_GPU, launcher=())
