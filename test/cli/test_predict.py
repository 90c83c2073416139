import csv
import json

from harness import CORPUS, CommandTest, needs_corpus

POLICIES = [
    "serial",
    "streams",
    "priority",
    "partition",
    "equal",
    "orion",
    "reef",
    "xsched",
    "laxity",
    "infill",
]
DEMO = ("predict", "builtin:demo", "--duration", "30ms")


def by_name(items):
    return {item["name"]: item for item in items}


class Predict(CommandTest):
    def test_the_same_seed_gives_the_same_bytes(self):
        first = self.infill(*DEMO, "--json").stdout
        self.assertEqual(self.infill(*DEMO, "--json").stdout, first)
        other = self.document(*DEMO, "--seed", "2")
        self.assertNotEqual(other["policies"], json.loads(first)["policies"])

    def test_says_that_it_is_a_prediction_from_estimates(self):
        result = self.infill(*DEMO)
        self.assertTrue(result.stdout.startswith("PREDICTED"))
        self.assertRegex(result.stdout, r" .*\n".join(POLICIES))
        self.assertIn("orion, reef, xsched, laxity: our reimplementations", result.stdout)
        self.assertIn("estimated", result.stderr)

    def test_json_has_the_promised_fields(self):
        report = self.document(*DEMO, "--policy", "infill,serial", "--trace", "trace.json")
        self.assertEqual(report["source"], "predicted")
        self.assertEqual([policy["name"] for policy in report["policies"]], ["infill", "serial"])
        policy = report["policies"][0]
        self.assertLessEqual({"saved_share", "reclaimed_share", "targets_met"}, set(policy))
        self.assertIsNone(policy["goodput"])
        self.assertAlmostEqual(policy["work_rate"], sum(t["share"] for t in policy["tenants"]))
        batch = by_name(policy["tenants"])["memory"]
        fields = {"completed_per_s", "p50_us", "p99_us", "alone_p99_us", "limited_by"}
        self.assertLessEqual(fields, set(batch))
        self.assertIsNone(batch["target_met"])
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        completed = sum(t["completed"] for p in report["policies"] for t in p["tenants"])
        self.assertEqual(sum(event["ph"] == "X" for event in events), completed)

    def test_seeds_goodput_and_tuning(self):
        study = (
            *DEMO[:3],
            "10ms",
            "--policy",
            "orion,infill",
            "--seeds",
            "2",
            "--goodput",
            "--tune",
        )
        report = self.document(*study)
        self.assertEqual((report["seeds"], report["tuned"]), (2, True))
        orion, infill = report["policies"]
        self.assertRegex(orion["ran_as"], "^orion:")
        self.assertEqual(infill["ran_as"], "infill")
        self.assertGreater(infill["goodput"], 0)
        self.assertGreater(infill["tenants"][0]["ci95"]["p99_us"], 0)
        self.assertEqual(self.document(*study), report)
        text = self.infill(*study).stdout
        self.assertRegex(text, r"goodput\n.* [\d.]+ \+-[\d.]+ untested\n")
        self.assertIn(orion["ran_as"], text)

    def test_goodput_without_a_rate_is_null_with_a_warning(self):
        report = self.document("predict", "builtin:heat", "--duration", "5ms", "--goodput")
        self.assertIsNone(report["policies"][0]["goodput"])
        self.assertIn("no tenant has a rate", report["warnings"][-1])

    def test_csv_has_every_request_and_keeps_names_whole(self):
        name = 'a, "b"'
        scenario = self.write(
            "s.toml",
            f"duration = '5ms'\n[[tenant]]\nname = '{name}'\nworkload = 'builtin:heat'\nrate = 1e5",
        )
        arguments = ("--policy", "serial", "--seeds", "2", "--csv", "out.csv")
        tenant = self.document("predict", scenario, *arguments)["policies"][0]["tenants"][0]
        with (self.folder / "out.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual(len(rows), tenant["offered"])
        self.assertEqual({(row["tenant"], row["seed"]) for row in rows}, {(name, "1"), (name, "2")})
        latencies = [float(row["latency_us"]) for row in rows if row["finished_us"]]
        self.assertEqual(len(latencies), tenant["completed"])
        self.assertLess(len(latencies), len(rows))
        self.assertAlmostEqual(
            max(latencies),
            max(float(r["finished_us"]) - float(r["arrival_us"]) for r in rows if r["finished_us"]),
            places=2,
        )
        self.assert_refused(["predict", scenario, "--csv", scenario], "also an input")

    def test_conditions_are_listed_as_assumptions(self):
        wrong = ("--profile-error", "-0.2", "--interference", "2", "--completion-delay", "60us")
        assumed = " ".join(self.document(*DEMO, "--policy", "infill", *wrong)["assumptions"])
        for words in ("-20% off", "2 times", "after 60", "green contexts"):
            self.assertIn(words, assumed)

    def test_bad_input(self):
        self.assert_refused([*DEMO, "--seeds", "0"], "--seeds")
        self.assert_refused([*DEMO, "--policy", "xsched:deep=1"], "--policy", "depth")
        self.assert_refused([*DEMO, "--interference", "nan"], "--interference")
        self.assert_refused([*DEMO, "--profile-error", "-1"], "--profile-error")
        self.assert_refused([*DEMO, "--completion-delay", "60"], "--completion-delay")
        tenant = '[[tenant]]\nname = "a"\n'
        scenario = self.write("s.toml", tenant + 'worklod = "x"')
        self.assert_refused(["predict", scenario], "s.toml: line 3", '"workload"?')
        scenario = self.write("scenario", tenant + 'workload = "absent.json"')
        self.assert_refused(["predict", scenario], 'tenant "a"', "absent.json", "No such file")
        scenario = self.write(
            "s.toml", 'duration = "1h"\n' + tenant + 'workload = "builtin:heat"\nrate = 1e6'
        )
        self.assert_refused(["predict", scenario], "limit", "Shorten")
        self.assert_refused(["predict", "builtin:dem"], '"demo"?')
        self.assert_refused(["predict", "builtin:demo", "builtin:heat"], "only file")
        self.assert_refused([*DEMO, "--policy", "fifo"], "--policy", "serial")


@needs_corpus
class SharedScenarios(CommandTest):
    def policies(self, name, duration):
        scenario = CORPUS.parent / "scenarios" / name
        if not scenario.exists():
            self.skipTest(f"no {scenario}")
        policies = by_name(self.document("predict", scenario, "--duration", duration)["policies"])
        self.assertEqual(list(policies), POLICIES)
        return policies

    def test_reclaim_small(self):
        policies = self.policies("reclaim-small.toml", "20ms")
        self.assertAlmostEqual(policies["serial"]["work_rate"], 1, delta=0.01)
        self.assertTrue(0.6 < policies["infill"]["reclaimed_share"] < 1)
        self.assertGreater(policies["infill"]["work_rate"], 0.97 * policies["streams"]["work_rate"])

    def test_protect(self):
        policies = self.policies("protect.toml", "300ms")
        p99 = {name: policy["tenants"][0]["p99_us"] for name, policy in policies.items()}
        self.assertLess(2 * p99["infill"], p99["priority"])
        shares = {name: policy["tenants"][1]["share"] for name, policy in policies.items()}
        self.assertGreater(shares["infill"], max(0.6, shares["reef"], shares["orion"]))

    def test_two_bare_traces(self):
        names = ["h100_bert_small_infer", "h100_vit_infer"]
        traces = [CORPUS / "kineto" / f"{name}.json.gz" for name in names]
        policies = by_name(self.document("predict", *traces, "--policy", "infill")["policies"])
        self.assertEqual(list(by_name(policies["infill"]["tenants"])), names)
        self.assertGreater(policies["infill"]["work_rate"], 1)
