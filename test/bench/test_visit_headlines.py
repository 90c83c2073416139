"""Runs the `headlines` steps of `check-gpu` on the test driver, and then `take-results`."""

import json

from bundled import BundleTest, files_in, logs_of_broken_rules, steps_in
from harness import needs_pytorch

HEADLINES = ("bert-qwen", "eight-small", "syntix")


@needs_pytorch
class Headlines(BundleTest):
    def test_headlines_run_without_and_with_lanes_and_only_a_cards_results_are_taken(self):
        archive = self.check_gpu("headlines")
        files = files_in(archive)
        self.assertEqual({step["status"] for step in steps_in(archive).values()}, {"ok"})
        self.assertEqual(logs_of_broken_rules(archive), set())
        self.assertIn(b"NOT MEASURED", files["summary.txt"])
        for name in HEADLINES:
            for suffix, lanes in (("-lanes-off", "off"), ("", "all")):
                report = json.loads(files[f"results/{name}{suffix}.json"])
                self.assertEqual((report["source"], report["lanes"]), ("test-driver", lanes))
                self.assertEqual({policy["predicted"] for policy in report["policies"]}, {None})
                self.assertNotRegex(" ".join(report["warnings"]), "closure|CUPTI|not recorded")

        pair = json.loads(files["results/run-lanes-off.json"])
        self.assertEqual([policy["name"] for policy in pair["policies"]], ["time-slicing", "run"])

        project = self.folder / "project"
        self.assertIn("not measured", self.take(archive, code=2).stderr)
        mixed = self.relabel(archive, but="results/syntix-lanes-off.json")
        self.assertIn("syntix-lanes-off.json is not measured", self.take(mixed, code=2).stderr)
        self.assertFalse((project / "bench").exists())

        self.assertEqual(self.take(self.relabel(archive)).stderr, "")
        for name in HEADLINES:
            self.assert_predicted(f"{name}-lanes-off")
            self.assertIn(self.assert_predicted(name)["commit"], archive.name)
        self.assert_predicted("run-lanes-off")
        device = json.loads((project / "bench/results/measured/device.json").read_text())
        self.assertTrue(all(pair["predicted"] for pair in device["pairs"]))
        profile = json.loads((project / "kernels/profiles/saxpy-tiny.json").read_text())
        self.assertEqual(profile["source"], "measured")
