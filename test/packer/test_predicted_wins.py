"""Checks, on the model, that the infill policy wins where it should."""

import json
import sys

from harness import CORPUS, INFILL, ROOT, CommandTest, needs_corpus, unsanitized

BERT = CORPUS / "kineto" / "h100_bert_small_infer.json.gz"
VIT = CORPUS / "kineto" / "h100_vit_infer.json.gz"
QWEN = CORPUS / "kineto" / "h100_qwen05b.json.gz"
PARTICLES = CORPUS / "kineto" / "a100_particle_transformer_b2.json.gz"
LARGE_BERT = CORPUS / "nsys" / "a4000_bert_b8.sqlite"
RESNET = CORPUS / "nsys" / "a4000_resnet101_b8.sqlite"
MOBILENET = CORPUS / "nsys" / "a4000_mobilenetv2_b32.csv"
LONG_KERNELS = ROOT / "test" / "data" / "policy" / "long-kernels.json"


class PolicyTest(CommandTest):
    def policies(self, *arguments):
        return {p["name"]: p for p in self.document("predict", *arguments)["policies"]}

    def scenario(self, duration, **tenants):
        lines = [f'duration = "{duration}"']
        for name, keys in tenants.items():
            lines += ["[[tenant]]", f'name = "{name}"']
            lines += [f"{key} = {json.dumps(value, default=str)}" for key, value in keys.items()]
        return self.write("mix.toml", "\n".join(lines))

    def assert_wins_arena(self, workloads, mean, *options):
        command = (sys.executable, ROOT / "bench" / "arena.py", INFILL, *workloads)
        result = json.loads(self.run_program(*command, *options).stdout)["infill"]["all"]
        self.assertEqual(result["met"], result["winnable"])
        self.assertGreaterEqual(result["mean_ratio"], mean)
        self.assertGreaterEqual(result["worst_ratio"], 0.97)


@unsanitized
class BuiltInWorkloads(PolicyTest):
    def test_the_arena(self):
        # These kernels' blocks are short, so stream priorities are nearly as good as can be. The
        # targets for the mean are asserted on recordings.
        workloads = [f"builtin:{name}" for name in ("mlp", "heat", "triad", "quadratic", "scan")]
        self.assert_wins_arena(workloads, 1, "--mixes", "9")

    def test_the_demo_is_within_2_percent_of_the_best_baseline_that_meets_its_target(self):
        policies = self.policies("builtin:demo")
        ours = policies.pop("infill")
        self.assertEqual(ours["verdict"], "ok")
        for figure in ("saved_share", "geometric_mean_share"):
            best = max(policy[figure] for policy in policies.values() if policy["verdict"] == "ok")
            self.assertGreaterEqual(ours[figure], 0.98 * best)


@needs_corpus
@unsanitized
class Recordings(PolicyTest):
    timeout = 800

    def test_the_arena(self):
        workloads = (BERT, VIT, QWEN, PARTICLES, LARGE_BERT, RESNET, MOBILENET)
        self.assert_wins_arena(workloads, 1.08)
        self.assert_wins_arena(workloads, 1.05, "--lanes", "off", "--mixes", "9")

    def test_equal_weights_get_about_equal_shares_with_or_without_lanes(self):
        mix = self.scenario(
            "2s", vit={"workload": VIT, "copies": 2}, bert={"workload": LARGE_BERT, "copies": 2}
        )
        for lanes in ("proved", "off"):
            options = ("--device", "h100", "--lanes", lanes, "--policy", "streams,infill")
            policies = self.policies(mix, *options)
            for tenant in policies["infill"]["tenants"]:
                self.assertEqual(round(tenant["share"], 1), 0.3)
        starved = policies["streams"]["tenants"][0]
        self.assertEqual(starved["limited_by"], "other tenants")
        self.assertIn("bert", starved["explanation"])

    def test_two_batch_tenants_save_as_much_as_an_equal_split(self):
        mix = self.scenario("2s", resnet={"workload": RESNET}, mobile={"workload": MOBILENET})
        policies = self.policies(mix, "--policy", "partition,infill")
        saved = {name: round(policy["saved_share"], 2) for name, policy in policies.items()}
        self.assertGreaterEqual(saved["infill"], saved["partition"])

    def test_under_light_load_it_saves_more_than_any_baseline_that_meets_the_target(self):
        bert = {"workload": BERT, "rate": 200, "p99": "1.25x"}
        mix = self.scenario("8s", bert=bert, vit={"workload": VIT})
        policies = self.policies(mix, "--seeds", "3")
        ours = policies.pop("infill")
        self.assertEqual(ours["verdict"], "ok")
        met = [policy["saved_share"] for policy in policies.values() if policy["verdict"] == "ok"]
        self.assertGreater(ours["saved_share"], max([0, *met]))

    def test_long_kernels_go_on_a_lane_that_keeps_the_target(self):
        vit = {"workload": VIT, "rate": 200, "p99": "1.3x"}
        mix = self.scenario("8s", vit=vit, batch={"workload": LONG_KERNELS})
        ours = self.policies(mix, "--policy", "infill")["infill"]
        self.assertEqual(ours["verdict"], "ok")
        self.assertGreater(ours["tenants"][1]["share"], 0.2)

    def test_an_overloaded_tenant_leaves_the_others_their_target_and_a_share(self):
        mix = self.scenario(
            "3s",
            over={"workload": BERT, "rate": 4000, "p99": "2ms"},
            good={"workload": VIT, "rate": 100, "p99": "20ms"},
            batch={"workload": QWEN},
        )
        over, good, batch = self.policies(mix, "--policy", "infill")["infill"]["tenants"]
        self.assertEqual(over["limited_by"], "overloaded")
        self.assertTrue(good["target_met"])
        self.assertGreater(batch["share"], 0.3)

    def test_completions_that_are_noticed_late_cost_no_more_than_under_xsched(self):
        bert = {"workload": BERT, "rate": 1000, "p99": "1.1x"}
        mix = self.scenario("10s", bert=bert, qwen={"workload": QWEN})
        policies = self.policies(mix, "--policy", "xsched,infill", "--completion-delay", "60us")
        self.assertEqual(policies["infill"]["verdict"], "ok")
        self.assertGreaterEqual(*(policies[p]["tenants"][1]["share"] for p in ("infill", "xsched")))
