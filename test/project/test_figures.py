"""Checks that the docs' figures and pictures follow bench/results/, and how they are rewritten."""

import json
import shutil
from xml.etree import ElementTree

from clone import CloneTest
from harness import ROOT


class Figures(CloneTest):
    def setUp(self):
        super().setUp()
        self.page = self.clone / "docs" / "page.md"
        self.page.parent.mkdir()
        self.publish(0.5)

    def publish(self, saved):
        policies = [
            {"name": "streams", "verdict": "targets missed", "saved_share": 0.9},
            {"name": "reef", "verdict": "ok", "saved_share": 0.25},
            {"name": "serial", "verdict": "ok", "saved_share": -0.001},
            {"name": "infill", "verdict": "ok", "saved_share": saved},
        ]
        for policy in policies:
            policy |= {"goodput": saved, "ci95": {"goodput": 0.1}}
        self.result("mix").write_text(json.dumps({"policies": policies, "what_if": {}}))

    def rewritten(self, text):
        self.page.write_text(text)
        self.reproduce("--figures")
        self.reproduce("--check")
        return self.page.read_text()

    def test_those_of_the_repository_are_up_to_date(self):
        self.reproduce("--check", root=ROOT)

    def test_a_changed_result_fails_the_check_which_changes_nothing(self):
        text = self.rewritten("It saves ?<!--=saved mix-->.\n")
        self.publish(0.6)
        run = self.reproduce("--check", code=1)
        self.assertIn("+It saves 60%", run.stdout)
        self.assertIn("docs/page.md differs", run.stderr)
        self.assertEqual(self.page.read_text(), text)

    def test_a_marker_sets_only_the_word_before_it(self):
        text = (
            "a ({}<!--=saved mix-->), [{}<!--=saved mix serial-->](b), **{}<!--=gain mix saved-->**"
        )
        self.assertEqual(self.rewritten(text.format(*"123")), text.format("50%", "0%", "2.00x"))

    def test_the_best_baseline_is_one_that_meets_the_targets(self):
        text = "{}<!--=best_name mix saved--> saves {}<!--=saved mix best-->"
        self.assertEqual(self.rewritten(text.format(*"??")), text.format("`reef`", "25%"))

    def test_a_marker_on_its_own_line_sets_the_table_below(self):
        text = "<!--=goodput_table mix-->\n{}\n| another |\n"
        filled = self.rewritten(text.format(""))
        self.assertRegex(filled, r"-->\n\| `streams` .*\n\|---.*\n\| 0.50 ± 0.10 .*\n\n\| another")
        self.assertEqual(self.rewritten(text.format("| old |\n|---|\n| 1 |\n| 2 |\n")), filled)

    def test_fenced_code_is_left_alone(self):
        text = "```\n1%<!--=saved mix-->\n```\n"
        self.assertEqual(self.rewritten(text), text)

    def test_a_bad_marker_is_refused_with_its_line(self):
        for text, cause in {
            "1%<!--=svaed mix-->": "there is no figure `svaed`",
            "1%<!--=saved other-->": "has no other.json",
            "1%<!--=saved mix orion-->": "orion",
            "1%<!--=saved-->": "cannot compute `saved`",
            "1% <!--=saved mix-->": "directly follow a word",
            "1%<!--=saved\nmix-->": "fit on one line",
            "<!--=saved mix-->": "is not a table",
            "1%<!--=goodput_table mix-->": "a line of its own",
        }.items():
            with self.subTest(text):
                self.page.write_text(f"# Title\n{text}\n")
                self.assertRegex(
                    self.reproduce("--figures", code=1).stderr, f"page.md:2: .*{cause}"
                )
                self.assertEqual(self.page.read_text(), f"# Title\n{text}\n")


class Pictures(CloneTest):
    def setUp(self):
        super().setUp()
        for name in ("syntix", "syntix-unseen"):
            shutil.copy(ROOT / self.result(name).relative_to(self.clone), self.result(name))
        (self.clone / "README.md").write_text("![A chart](docs/syntix.svg)\n")
        self.picture = self.clone / "docs" / "syntix.svg"

    def change(self, edit):
        report = json.loads(self.result("syntix").read_text())
        edit(report)
        self.result("syntix").write_text(json.dumps(report))

    def words(self):
        return " ".join(ElementTree.fromstring(self.picture.read_text()).itertext())

    def test_that_of_the_repository_is_up_to_date(self):
        self.reproduce("--figures")
        committed = (ROOT / "docs" / "syntix.svg").read_text()
        self.assertTrue(self.picture.read_text() == committed, "run `make figures`")

    def test_a_missing_or_stale_one_fails_the_check_until_it_is_redrawn(self):
        self.assertIn("docs/syntix.svg differs", self.reproduce("--check", code=1).stderr)
        self.reproduce("--figures")
        self.change(lambda report: report["kernels"][0].update(tenant="a<b"))
        self.assertIn("docs/syntix.svg differs", self.reproduce("--check", code=1).stderr)
        self.assertNotIn("a<b", self.words())
        self.reproduce("--figures")
        self.reproduce("--check")
        self.assertIn("a<b", self.words())

    def test_it_says_that_it_is_predicted_and_where_its_sweeps_come_from(self):
        def measure(report):
            for kernel in report["kernels"]:
                kernel["elastic"]["source"] = "measured"

        self.change(measure)
        self.reproduce("--figures")
        self.assertIn("Predicted for", self.words())
        self.assertIn("from measured sweeps", self.words())

    def test_a_result_that_cannot_be_drawn_leaves_the_old_picture(self):
        self.reproduce("--figures")
        old = self.picture.read_bytes()
        self.change(lambda report: report.pop("mixes"))
        run = self.reproduce("--figures", code=1)
        self.assertRegex(run.stderr, "cannot draw docs/syntix.svg: .*mixes")
        self.assertEqual(self.picture.read_bytes(), old)
