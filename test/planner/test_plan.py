"""Tests how `plan` places tenants under each mode, and which mode it recommends."""

from harness import CORPUS, needs_corpus
from plans import PROTECT, PlanTest, tenant


class Plan(PlanTest):
    def test_counts_whole_gpus_and_says_why_each_other_mode_lost(self):
        modes = self.plan(PROTECT, "--price", "2.5")
        self.assertEqual((self.report["source"], len(modes)), ("predicted", 9))
        self.assertEqual(modes[self.report["recommended"]]["gpus"], 1)
        self.assertEqual(
            [modes["infill"][key] for key in ("cost_per_hour", "gpus_saved")], [2.5, 1]
        )
        self.assertEqual(modes["time-slicing"]["placement"], [["Web API"], ["batch"]])
        self.assertIn('"Web API" would miss its target', modes["time-slicing"]["reason"])
        self.assertTrue(all(mode["targets_met"] and mode["reason"] for mode in modes.values()))

    def test_isolation_rules_modes_out(self):
        light = tenant("a", rate=200, p99="5ms", copies=9)
        modes = self.plan(light, "--isolation", "fault")
        self.assertEqual((self.report["recommended"], modes["mig"]["gpus"]), ("mig", 2))
        self.assertEqual(modes["infill"]["reason"], "it does not isolate faults")
        self.plan(light, "--isolation", "memory")
        self.assertEqual(self.report["recommended"], "mps-capped")

    def test_a_card_without_mig_says_so(self):
        mig = self.plan(tenant("a", rate=100, copies=2), device="t4")["mig"]
        self.assertEqual((mig["available"], mig["gpus"], mig["targets_met"]), (False, None, None))

    def test_pairs_compute_with_memory_and_strands_neither(self):
        hungry = tenant("hungry", "heat", rate=2300, arrivals="uniform", copies=3)
        large = tenant("large", rate=100, memory="70Gi", copies=3)
        for gpu in self.plan(hungry + large)["time-slicing"]["placement"]:
            self.assertEqual([name.split("-")[0] for name in gpu], ["hungry", "large"])
        sizes = (50, 30, 40, 40, 20, 60)
        exact = "".join(tenant(f"t{i}", rate=100, memory=f"{n}Gi") for i, n in enumerate(sizes))
        self.assertEqual(self.plan(exact)["infill"]["gpus"], 3)

    def test_no_gpu_is_shared_while_another_is_free(self):
        light = tenant("a", rate=200, p99="5ms", copies=5)
        for existing, sizes in ((3, [1, 2, 2]), (8, [1] * 5)):
            modes = self.plan(light, "--gpus", str(existing))
            for name in ("mig", "time-slicing", "infill"):
                self.assertEqual(sorted(map(len, modes[name]["placement"])), sizes)
                self.assertEqual(modes[name]["gpus_needed"], 1)
        self.assertIn("there are 3", self.plan(light, "--gpus", "3")["dedicated"]["reason"])

    def test_a_tenant_that_outgrows_a_card_becomes_replicas(self):
        modes = self.plan(tenant("big", "nbody", rate=1200, arrivals="uniform"), duration="100ms")
        self.assertEqual(modes["dedicated"]["placement"], [["big/1"], ["big/2"], ["big/3"]])

    def test_mps_shares_are_sized_from_the_targets(self):
        mix = tenant("tight", "mlp", rate=300, p99="2ms") + tenant(
            "light", rate=100, p99="5ms", copies=5
        )
        modes = self.plan(mix, duration="200ms")
        self.assertEqual([modes[name]["gpus"] for name in ("mps-sized", "mps-capped")], [1, 2])
        tight, *light = (one["mps_percentage"] for one in modes["mps-sized"]["tenants"])
        self.assertGreater(tight, 5 * max(light))
        self.assertLessEqual(tight + sum(light), 100)

    def test_slower_batch_work_counts_as_a_cost(self):
        modes = self.plan(tenant("a", "matmul", copies=2), "--price", "1")
        self.assertEqual(
            (self.report["recommended"], modes["time-slicing"]["gpus"]), ("dedicated", 1)
        )
        self.assertAlmostEqual(modes["time-slicing"]["batch_cost_per_month"], 730, delta=90)
        self.assertLess(modes["time-slicing"]["saving_per_month"], 0)

    def test_an_impossible_target_is_a_result(self):
        modes = self.plan(tenant("a", rate=1000, p99="1us"))
        self.assertFalse(self.report["suffices"] or modes["infill"]["targets_met"])

    def test_mig_instances_follow_memory_and_the_strategy(self):
        mix = tenant("small", rate=100, copies=2) + tenant("large", rate=100, memory="9800Mi")
        (layout,) = self.plan(mix, "--mig", "1g.10gb,1g.10gb,2g.20gb", device="a100-80gb")["mig"][
            "layouts"
        ]
        self.assertEqual(layout, ["1g.10gb", "1g.10gb", "2g.20gb"])
        self.assertEqual(self.report["modes"][1]["tenants"][2]["profile"], "2g.20gb")
        (layout,) = self.plan(mix, "--mig-strategy", "single", device="a100-80gb")["mig"]["layouts"]
        self.assertEqual(layout, ["1g.20gb"] * 4)

    def test_the_plugin_caps_a_busy_replica_though_the_others_are_idle(self):
        modes = self.plan(tenant("busy", "matmul") + tenant("idle", rate=0.001, copies=6))
        shares = [modes[name]["tenants"][0]["share"] for name in ("mps-capped", "mps")]
        self.assertEqual((modes["mps-capped"]["gpus"], modes["mps"]["gpus"]), (1, 1))
        self.assertAlmostEqual(shares[0], 0.14, delta=0.02)
        self.assertGreater(shares[1], 0.98)

    def assert_modes_trade_off(self, modes, gain):
        """Checks that time-slicing has the best p50, MPS more throughput, and MIG a short tail."""
        in_turn, mps, mig = (modes[name] for name in ("time-slicing", "mps", "mig"))
        self.assertEqual(mig["layouts"], [["1g.10gb"] * 7])
        p50 = [mode["tenants"][0]["p50_us"] for mode in (in_turn, mps, mig)]
        self.assertLess(p50[0], min(p50[1:]))
        self.assertGreater(mps["completed_per_s"], gain * in_turn["completed_per_s"])
        self.assertLess(mig["tenants"][0]["p99_us"], 1.1 * p50[2])

    def test_seven_replicas_of_a_small_model_on_an_a100(self):
        self.assert_modes_trade_off(self.modes("builtin:replicas", "--duration", "60ms"), 1.1)

    @needs_corpus
    def test_seven_replicas_of_a_recorded_bert(self):
        bert = CORPUS / "kineto" / "h100_bert_small_infer.json.gz"
        captured = tenant("bert", bert, launch="graph", copies=7)
        self.assert_modes_trade_off(
            self.plan(captured, "--min-share=0.05", device="a100-80gb"), 1.5
        )

    def test_with_huge_matrix_products_the_mode_hardly_matters(self):
        modes = self.modes("builtin:replicas-matmul", "--duration", "30ms", "--min-share", "0")
        for name in ("time-slicing", "mps", "mig", "infill"):
            self.assertAlmostEqual(modes[name]["work_rate"], 1, delta=0.12)
        # Capped clients get as many SMs as MIG's, but each pays for its six neighbours.
        capped = modes["mps-capped"]["work_rate"] * (1 + 2 * 0.095 * 6 * 14 / 108)
        self.assertAlmostEqual(capped, modes["mig"]["work_rate"], delta=0.03)

    def test_bad_input_is_refused(self):
        mix = self.write("mix.toml", tenant("a", memory="100Gi"))
        self.assert_refused(["plan", mix], "mix.toml", '"a" needs 100Gi')
        for arguments, phrase in (
            (["--mig", "1g.5gb"], "1g.10gb"),
            (["--price", "-1"], "--price"),
            (["--price", "2,5"], "--price"),
            (["--price", "l4=0,8"], "--price"),
            (["--price", "l5=1"], "l5"),
            (["--price", "l4=1,L4=2"], "two prices"),
            (["--headroom", "10"], "--headroom"),
            (["--memory", "8"], "--memory"),
            (["--isolation", "all"], "memory"),
            (["--mode", "mgi"], "mig"),
            (["--export", self.folder], "not from an export"),
        ):
            self.assert_refused(["plan", "builtin:replicas", *arguments], phrase)
