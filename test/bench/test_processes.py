"""Checks the policy `run` and its baselines, on the model and on the test driver."""

import json
import os
import signal

from harness import CORPUS, ROOT, TEST_DRIVER, CommandTest, needs_corpus, needs_cuda, unsanitized

WAYS = "time-slicing,mps,mps-priorities,run"
SERVICE = {"workload": "builtin:mlp-small", "rate": 200, "p99": "1ms"}
BATCH = {"workload": "builtin:triad"}


class Processes(CommandTest):
    def scenario(self, duration, **tenants):
        lines = [f'duration = "{duration}"']
        for name, keys in tenants.items():
            lines += [
                "[[tenant]]",
                *(f"{k} = {json.dumps(v)}" for k, v in ({"name": name} | keys).items()),
            ]
        return self.write("mix.toml", "\n".join(lines))

    def predict(self, scenario, policies, *options):
        report = self.document("predict", scenario, "--policy", policies, *options)
        return {policy["name"]: policy["tenants"] for policy in report["policies"]}

    @needs_corpus
    @unsanitized
    def test_bert_keeps_its_p99_and_training_most_of_its_speed(self):
        for name in ("run", "run-busy"):
            text = (ROOT / "bench/scenario/traces" / f"{name}.toml").read_text()
            scenario = self.write("mix.toml", text.replace("recordings/", f"{CORPUS}/kineto/"))
            ways = self.predict(scenario, WAYS, "--device", "h100", "--seed", "7")
            bert, training = ways["run"]
            self.assertLess(bert["p99_us"], 1.2 * bert["alone_p99_us"])
            self.assertLess(bert["p99_us"], ways["time-slicing"][0]["p99_us"])
            self.assertGreater(training["share"], 0.8)
            self.assertEqual(bert["held_share"], 0)
            self.assertGreater(training["held_share"], 0)

    def test_the_gate_meets_a_target_that_time_slices_miss(self):
        ways = self.predict(self.scenario("1s", service=SERVICE, batch=BATCH), "time-slicing,run")
        self.assertEqual([ways[name][0]["target_met"] for name in ways], [False, True])
        self.assertGreater(ways["run"][1]["share"], 0.6)

    def test_weights_hold_and_equals_do_as_under_time_slices(self):
        heavy, light = self.predict(self.scenario("2s", a=BATCH | {"weight": 3}, b=BATCH), "run")[
            "run"
        ]
        self.assertAlmostEqual(heavy["share"] / light["share"], 3, delta=0.5)
        ways = self.predict(self.scenario("300ms", a=BATCH, b=BATCH), "time-slicing,run")
        for sliced, gated in zip(*ways.values(), strict=True):
            self.assertAlmostEqual(gated["share"], sliced["share"], delta=0.02)

    @needs_corpus
    def test_without_a_scheduler_a_recording_is_compared_with_itself_as_recorded(self):
        bert = CORPUS / "kineto" / "h100_bert_small_infer.json.gz"
        (alone,) = self.predict(bert, "run", "--duration=100ms")["run"]
        self.assertAlmostEqual(alone["share"], 1, delta=0.02)

    def test_mistakes_in_their_names_are_explained(self):
        self.assert_refused(("predict", "builtin:smoke", "--policy=run:x=1"), "has no settings")
        self.assert_refused(("predict", "builtin:smoke", "--policy=rnu"), "time-slicing, run, mps")

    def test_none_of_them_runs_unless_it_is_named(self):
        report = self.document("predict", "builtin:smoke")
        self.assertFalse({policy["name"] for policy in report["policies"]} & {*WAYS.split(",")})

    @needs_cuda
    @unsanitized
    def test_bench_starts_each_tenant_under_infill_run_and_refuses_mps(self):
        env = TEST_DRIVER | {"INFILL_SOCKET": str(self.folder / "socket")}
        report = self.document("bench", "builtin:smoke", "--policy=run", "--seeds=1", env=env)
        os.kill(self.document("top", env=env)["daemon_pid"], signal.SIGTERM)
        (policy,) = report["policies"]
        self.assertTrue(all(tenant["completed"] > 0 for tenant in policy["tenants"]))
        self.assertIsNotNone(policy["predicted"])
        self.assert_refused(("bench", "--policy=mps"), "starts no MPS daemon", env=env)
