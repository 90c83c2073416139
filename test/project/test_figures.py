"""Checks that the figures in the docs are those of bench/results/, and how they are rewritten."""

import json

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
