"""Tests the questions that `plan` answers: which cards, how many nodes, and how much load."""

import os
import pty
import re
import subprocess

from harness import INFILL, ROOT, unsanitized
from plans import PROTECT, PlanTest, tenant

SMALL = ROOT / "test" / "data" / "model" / "h100-nvl.json"
CARDS = ("--device", "h100,l4,a10g", "--price", "l4=0.8,a10g=1,h100=3")


def best_of(card):
    return next(mode for mode in card["modes"] if mode["name"] == card["recommended"])


class Cards(PlanTest):
    def test_cards_are_ranked_by_monthly_cost_against_the_present_fleet(self):
        self.plan(tenant("a", rate=200, p99="20ms", memory="10Gi", copies=4), *CARDS, "--gpus=5")
        cards = [self.report, *self.report["other_cards"]]
        self.assertEqual(
            [card["device"]["name"].split()[1] for card in cards], ["L4", "A10G", "H100"]
        )
        self.assertEqual([best_of(card)["cost_per_month"] for card in cards[:2]], [1168, 1460])
        self.assertEqual(self.report["present"]["cost_per_month"], 5 * 3 * 730)
        self.assertEqual(best_of(self.report)["saving_per_month"], 10_950 - 1168)

    def test_the_present_card_is_priced_by_what_it_needs_like_the_others(self):
        mix = tenant("a", rate=200, p99="20ms", copies=4)
        for cards, price in (("a100-80gb,h100", "a100-80gb=3,h100=2"), ("h100", "2")):
            self.plan(mix, "--device", cards, "--price", price, "--gpus=4")
            self.assertIn("H100", self.report["device"]["name"])
            self.assertEqual(best_of(self.report)["saving_per_month"], 3 * 1460)
        self.plan(mix, "--device=l4", "--price=l4=1,h100=2")
        self.assertEqual(self.report["present"]["cost_per_month"], 4 * 1460)

    def test_a_card_that_is_too_small_or_too_slow_is_listed_and_not_chosen(self):
        self.plan(tenant("a", rate=100, memory="40Gi"), *CARDS)
        self.assertIn("H100", self.report["device"]["name"])
        self.assertTrue(all("40Gi" in card["reason"] for card in self.report["other_cards"]))
        self.plan(tenant("a", "mlp", rate=200, p99="500us"), *CARDS)
        self.assertIn("H100", self.report["device"]["name"])
        self.assertEqual([card["suffices"] for card in self.report["other_cards"]], [False, False])

    def test_an_estimate_is_taken_at_its_slow_end(self):
        mix = tenant("a", SMALL, rate=100, launch="graph")
        (planned,) = self.plan(mix, device="l4")["dedicated"]["tenants"]
        predicted = self.document("predict", "mix.toml", "--policy=time-slicing")["policies"][0]
        slower = planned["p50_us"] / predicted["tenants"][0]["p50_us"]
        self.assertAlmostEqual(slower / planned["time_range"][1], 1, delta=0.02)
        self.assertGreater(slower, 1.2)

    def test_batch_work_on_a_slower_card_pays_for_its_pace(self):
        self.plan(tenant("train", "matmul"), "--device=l4,h100", "--price=l4=2,h100=3")
        self.assertIn("H100", self.report["device"]["name"])
        self.assertGreater(best_of(self.report["other_cards"][0])["batch_shortfall_gpus"], 2)

    def test_sentences_quote_only_figures_that_a_table_shows(self):
        mix = self.scenario(PROTECT + tenant("more", rate=100, p99="5ms", memory="20Gi", copies=3))
        for arguments in (
            CARDS,
            ("--gpus=1", "--isolation=fault"),
            ("--price=2", "--node-gpus=4", "--spares=1"),
        ):
            text = self.infill("plan", mix, *arguments).stdout.split("\n", 1)[1]
            opening, tables = text.split("\nBy card:")
            tables, reasons = tables.split("Where the tenants")[0].split("Why not the others:")
            figures = re.compile(r"(?<![\w.-])\d[\d,]*(?:\.\d+)?(?<!,)(?!\w|\.\w)")
            self.assertLessEqual(
                set(figures.findall(opening + reasons)), set(figures.findall(tables))
            )


class Nodes(PlanTest):
    def test_a_tenant_of_several_gpus_has_whole_cards_on_one_node(self):
        mix = tenant("big", rate=100, gpus=3, copies=3) + tenant("small", rate=100)
        mig = self.plan(mix, "--node-gpus=4", "--price=1")["mig"]
        self.assertEqual((mig["gpus"], mig["nodes"]), (10, 3))
        self.assertEqual(
            [(one["node"], one["profile"]) for one in mig["tenants"][:3]],
            [(0, None), (1, None), (2, None)],
        )
        self.assertEqual((mig["cost_per_month"], mig["node_cost_per_month"]), (7300, 8760))
        self.assert_refused(["plan", "mix.toml", "--node-gpus=2"], '"big-1" takes 3 GPUs')

    def test_the_least_replicas_are_on_different_nodes(self):
        mix = tenant("a", rate=100, min_replicas=3) + tenant("b", rate=100, min_replicas=2)
        for mode in self.plan(mix).values():
            self.assertEqual(mode["nodes"], 3)
            self.assertEqual(len({(one["tenant"], one["node"]) for one in mode["tenants"]}), 5)
            self.assertEqual(mode["gpus"], 5 if mode["name"] == "dedicated" else 3)

    def test_the_gpus_that_exist_must_be_on_enough_nodes(self):
        modes = self.plan(tenant("a", rate=100, min_replicas=3), "--gpus=4", "--node-gpus=4")
        self.assertIs(self.report["suffices"], False)
        self.assertIn("3 nodes, and there is 1", modes["mps"]["reason"])

    def test_spares_are_nodes_if_their_size_is_given(self):
        for arguments, counts in (((), (3, 1)), (("--node-gpus=8",), (17, 3))):
            mode = self.plan(tenant("a", rate=100), "--spares=2", *arguments)["dedicated"]
            self.assertEqual((mode["gpus"], mode["nodes"]), counts)
        self.plan(tenant("a", rate=100), "--spares=1", "--gpus=1")
        self.assertEqual(self.report["verdict"], "too many GPUs")


class Goodput(PlanTest):
    @unsanitized
    def test_each_mode_has_the_most_load_that_one_card_takes(self):
        mix = tenant("a", SMALL, rate=500, p99="3ms", copies=4)
        modes = self.plan(
            mix, "--goodput", "--gpus=1", "--seeds=2", "--html=page", device=None, duration="200ms"
        )
        self.assertIsNone(modes["dedicated"]["goodput"])
        # Processes in turn cannot do more than one card's work: 4,700 requests a second.
        self.assertLess(modes["time-slicing"]["goodput"], 4700 / 2000)
        self.assertGreater(modes["mps"]["goodput"], 2 * modes["time-slicing"]["goodput"])
        *below, beyond = modes["mps"]["load_curve"]
        self.assertEqual(below[-1]["load"], modes["mps"]["goodput"])
        self.assertTrue(below[0]["p99_over_target"] < below[-1]["p99_over_target"] <= 1)
        self.assertGreater(beyond["p99_over_target"], 1)
        self.assertIn("p99 against load", (self.folder / "page").read_text())

    def test_without_a_rate_there_is_none(self):
        self.assertIsNone(self.plan(tenant("a"), "--goodput")["mps"]["goodput"])
        self.assertIn("--goodput", self.report["warnings"][-1])


class Progress(PlanTest):
    def test_a_terminal_shows_a_bar(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        command = [INFILL, "plan", self.scenario(PROTECT), "--duration=20s"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as process:
            shown = b""
            while b"]" not in shown:
                shown += os.read(ours, 4096)
            process.kill()
        self.assertRegex(shown.decode(), r"planning +\d+% \[#* *\]")
