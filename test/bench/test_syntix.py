"""Runs the Syntix experiment on the model, and checks its figures and its report."""

import itertools
import math

from harness import ROOT, CommandTest, unsanitized

FOUR = [f"builtin:{name}" for name in ("saxpy", "matmul", "spmv", "stencil")]


def names_in(mix):
    return [tenant["name"] for tenant in mix["policies"][0]["tenants"]]


def by_name(policies):
    return {policy["name"]: policy for policy in policies}


@unsanitized
class TheExperiment(CommandTest):
    def test_it_meets_its_targets_under_every_policy_and_ablation(self):
        report = self.document("predict", "builtin:syntix")
        self.assertEqual((len(report["pairs"]), len(report["mixes"])), (21, 30))
        self.assertEqual(len(report["policies"][0]["tenants"]), 7)
        policies = ["serial", "streams", "partition", "equal", "infill"]
        policies += ["infill:right_sizing=0", "infill:footprints=0"]
        self.assertLessEqual(set(policies), set(by_name(report["policies"])))
        for mix in report["pairs"] + report["mixes"]:
            self.assertEqual(list(by_name(mix["policies"])), policies)

        mixes = by_name(report["over_mixes"])["infill"]
        self.assertGreaterEqual(mixes["over_equal"]["mean"], 1.04)
        self.assertGreaterEqual(mixes["over_equal"]["least"], 0.99)
        self.assertGreaterEqual(
            by_name(report["over_pairs"])["infill"]["over_streams"]["least"], 0.99
        )
        self.assertGreaterEqual(report["threads_saved_share"], 0.8)

        limits = {kernel["limited_by"] for kernel in report["kernels"]}
        self.assertEqual(limits, {"threads", "blocks", "registers", "shared_memory"})


class TheReport(CommandTest):
    def predict(self, *options):
        return self.document("predict", *FOUR, "--duration=3ms", *options)

    def test_threads_saved_follows_from_the_sizes_that_it_lists(self):
        report = self.predict("--sweep", "--policy=infill")
        for kernel in report["kernels"]:
            resident, needed, granted = (
                kernel["sizes"][size]["blocks"] * kernel["sizes"][size]["threads"]
                for size in ("resident", "needed", "granted")
            )
            self.assertEqual(resident, 132 * 2048)
            self.assertLessEqual(kernel["sizes"]["slowdown"], 1.05)
            saved = min(1, (resident - granted) / (resident - needed))
            self.assertAlmostEqual(kernel["threads_saved_share"], saved)
        shares = [kernel["threads_saved_share"] for kernel in report["kernels"]]
        self.assertAlmostEqual(report["threads_saved_share"], sum(shares) / 4)
        self.assertGreater(report["ci95"]["threads_saved_share"], 0)
        self.assertIsNone(self.predict("--policy=infill")["threads_saved_share"])

    def test_the_page_says_which_reading_reaches_the_papers_figure_and_marks_each_need(self):
        arguments = ("predict", *FOUR, "--duration=3ms", "--sweep", "--pairs", "--html=page.html")
        text = self.infill(*arguments, "--policy=streams,infill").stdout
        self.assertRegex(text, r"threads saved, over 4 kernels +\d+% \+-\d+% +0% +reached")
        self.assertRegex(text, r"reclaimed share, over 6 pairs +\d+% \+-\d+% .* not reached")
        self.assertEqual((self.folder / "page.html").read_text().count('r="4.5"'), 4)

    def test_pairs_take_any_policy_and_are_summed_up_by_the_geometric_mean(self):
        report = self.predict("--pairs", "--policy=xsched:depth=2,equal,streams")
        self.assertEqual(
            [tuple(names_in(pair)) for pair in report["pairs"]],
            list(itertools.combinations(names_in(report), 2)),
        )
        gains = []
        for pair in report["pairs"]:
            shares = [policy["geometric_mean_share"] for policy in pair["policies"]]
            gains.append(shares[1] / shares[2])
        equal = report["over_pairs"][1]
        self.assertEqual(equal["name"], "equal")
        self.assertAlmostEqual(equal["over_streams"]["mean"], math.prod(gains) ** (1 / 6))
        self.assertEqual(equal["over_streams"]["least"], min(gains))
        default = self.predict("--pairs")["pairs"][0]["policies"]
        self.assertEqual(list(by_name(default)), ["streams", "infill"])

    def test_random_mixes_follow_the_seed_and_have_two_to_six_kernels_of_every_size(self):
        def draw(seed):
            report = self.predict("--mixes=25", "--policy=streams", f"--seed={seed}")
            self.assertEqual(len(names_in(report)), 4)
            return [names_in(mix) for mix in report["mixes"]]

        mixes = draw(1)
        self.assertEqual(mixes, draw(1))
        self.assertNotEqual(mixes, draw(2))
        self.assertEqual({len(set(mix)) for mix in mixes}, {2, 3, 4, 5, 6})
        self.assertLessEqual({"spmv", "spmv-small", "spmv-tiny"}, set(itertools.chain(*mixes)))

    def test_a_saved_profile_without_an_exhaustive_sweep_says_so(self):
        file = ROOT / "test" / "data" / "profiles" / "saxpy.json"
        text = self.infill("predict", file, "--sweep", "--duration=1ms", "--policy=infill").stdout
        self.assertIn("quick sweep only", text)

    def test_bad_settings_are_refused_with_the_cause(self):
        tenant = '[[tenant]]\nname = "a"\nworkload = "builtin:sort"\n'
        for text, phrase in (
            ('compare = "streams,equl"\n' + tenant, "equal"),
            ("mixes = -1\n" + tenant, "mixes"),
            (tenant + "mixes_only = true\n", "At least one"),
        ):
            self.assert_refused(("predict", self.write("mix.toml", text)), phrase)
        self.assert_refused(("predict", "builtin:sort", "--mixes=3", "--tiny"), "at least two")


class Weights(CommandTest):
    def shares(self, first, second, weight):
        tenants = [
            f'[[tenant]]\nname = "{name}"\nworkload = "builtin:{name}"\n'
            for name in (first, second)
        ]
        text = f'duration = "40ms"\n{tenants[0]}weight = {weight}\n{tenants[1]}'
        report = self.document("predict", self.write("mix.toml", text), "--policy=infill")
        return [tenant["share"] for tenant in report["policies"][0]["tenants"]]

    def test_they_hold_back_no_kernel_that_fits_beside_a_heavier_one(self):
        self.assertGreater(min(self.shares("saxpy", "matmul", 8)), 0.7)

    def test_they_divide_what_kernels_compete_for(self):
        heavy, light = self.shares("saxpy", "black-scholes", 3)
        self.assertGreater(heavy, 2 * light)
