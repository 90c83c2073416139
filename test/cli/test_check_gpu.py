"""The plan of `check-gpu`, its archive, and what it does when things go wrong."""

import json
import os
import re
import signal
import subprocess
import sys
import time

from bundled import BundleTest, files_in, steps_in
from harness import INFILL, NO_GPU, ROOT, WITH_TEST_GPU, CommandTest

sys.path.insert(0, str(ROOT / "bench"))

from check_gpu.archive import MOST_BYTES, Archive
from check_gpu.plan import Plan, choose

HEADER = '{"source": "test-driver", "device": "none"}'


class ThePlan(BundleTest):
    def setUp(self):
        super().setUp()
        self.groups = Plan(self.dist).groups()
        self.steps = {step.name: step for step in choose(self.groups, [])}

    def test_expects_the_headlines_within_4_minutes_and_all_but_the_extras_within_7(self):
        seconds = {name: sum(s.seconds for s in steps) for name, steps in self.groups.items()}
        self.assertEqual(list(seconds), ["headlines", "tests", "probes", "extras", "hangers"])
        self.assertLess(seconds["headlines"], 240)
        self.assertLess(sum(seconds.values()) - seconds["extras"], 412)

    def test_every_headline_runs_without_lanes_before_any_is_tried(self):
        names = list(self.steps)
        self.assertEqual(names.index("proof"), 3)
        for name in names[:3]:
            self.assertIn("--lanes=off", self.steps[name].command)
            self.assertIn("--lanes=proved", self.steps[name.removesuffix("-lanes-off")].command)

    def test_nothing_is_predicted_on_the_card(self):
        for step in self.steps.values():
            if {"bench", "infill.bench", "calibrate"} & set(step.command):
                self.assertIn("--no-predict", step.command, step.name)

    def test_a_protected_model_gets_over_1000_requests_beside_a_tuned_baseline(self):
        scenario = (ROOT / "bench/check_gpu/scenarios/bert-qwen.toml").read_text()
        seconds, rate = re.search(r'duration = "(\d+)s".*rate = (\d+)', scenario, re.S).groups()
        self.assertGreaterEqual(int(seconds) * int(rate), 1500)
        tuned = json.loads((ROOT / "bench/results/predicted/traces-protect.json").read_text())
        (xsched,) = (policy for policy in tuned["policies"] if policy["name"] == "xsched")
        self.assertIn(xsched["ran_as"], " ".join(self.steps["bert-qwen-lanes-off"].command))


class Visits(BundleTest):
    def replace_program(self, name, script):
        (self.dist / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")

    def test_says_so_without_a_gpu(self):
        result = self.run_program(self.dist / "check-gpu", self.out, code=3, env=NO_GPU)
        self.assertIn("no usable GPU", result.stdout)

    def test_refuses_an_unknown_step_before_it_writes_anything(self):
        result = self.run_program(self.dist / "check-gpu", self.out, "syntax", code=2)
        self.assertIn("unknown step 'syntax'", result.stderr)
        self.assertFalse(self.out.exists())

    def test_a_named_step_brings_its_proof_and_calibration(self):
        steps = steps_in(self.check_gpu("reclaim-heavy"))
        self.assertEqual(list(steps), ["device", "proof", "calibrate", "reclaim-heavy"])
        self.assertEqual({step["status"] for step in steps.values()}, {"ok"})

    def test_archives_name_the_commit_and_never_replace_each_other(self):
        first = self.check_gpu("device")
        before = first.read_bytes()
        self.check_gpu("device")
        self.assertEqual((first.read_bytes(), len(os.listdir(self.out))), (before, 4))
        commit = (self.dist / "share" / "commit.txt").read_text().strip()
        self.assertRegex(commit, r"^([0-9a-f]{12,}(-dirty)?|unknown)$")
        self.assertRegex(first.name, rf"^check-gpu-{commit}-\w+\.tar\.gz$")

    def test_goes_on_after_a_failure(self):
        self.replace_program("infill-gpu-tests", "echo broken >&2; exit 7")
        steps = steps_in(self.check_gpu("gpu-tests", "sm-ids", code=1))
        self.assertEqual(steps["gpu-tests"]["detail"], "exit 7: broken")
        self.assertEqual(steps["sm-ids"]["status"], "ok")

    def test_goes_on_when_the_first_probe_fails_after_it_has_found_the_card(self):
        self.replace_program("infill-probe", f"echo '{HEADER}'; exit 1")
        steps = steps_in(self.check_gpu("green-tests", code=1))
        self.assertEqual([step["status"] for step in steps.values()], ["FAILED", "ok"])

    def test_keeps_to_its_time_when_a_step_hangs(self):
        self.replace_program("infill-probe", f"echo '{HEADER}'")
        self.replace_program("infill-gpu-tests", "exec sleep 600")
        steps = steps_in(self.check_gpu("gpu-tests", "sm-ids", "--seconds=8", code=1))
        self.assertEqual(steps["gpu-tests"]["status"], "TIMED OUT")
        self.assertEqual(steps["sm-ids"]["detail"], "no time left")

    def test_a_visit_that_is_killed_leaves_the_steps_before(self):
        note = self.folder / "pid"
        self.replace_program(
            "infill-gpu-tests", f"echo $$ >{note}.new; mv {note}.new {note}; exec sleep 600"
        )
        command = (WITH_TEST_GPU, self.dist / "check-gpu", self.out, "--brief")
        with subprocess.Popen(
            (*command, "splits", "green-tests"),
            stdout=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(self.folder)},
        ) as visit:
            while not note.exists() and visit.poll() is None:
                time.sleep(0.05)
            visit.kill()
        os.kill(int(note.read_text()), signal.SIGKILL)
        (archive,) = self.out.glob("*.tar.gz")
        self.assertIn("probes/splits.jsonl", files_in(archive))
        self.assertIn("cut short", steps_in(archive)["green-tests"]["detail"])


class Archives(CommandTest):
    def test_one_that_is_too_large_loses_a_recording_and_keeps_the_results(self):
        for name, size in (
            ("recordings/a.gz", MOST_BYTES // 3),
            ("results/b", 3 * MOST_BYTES // 4),
        ):
            (self.folder / "contents" / name).parent.mkdir(parents=True)
            self.write(f"contents/{name}", os.urandom(size))
        archive = Archive(self.folder / "out", "visit")
        archive.write(self.folder / "contents")
        self.assertEqual(list(files_in(archive.path)), ["results/b"])
        self.assertEqual(archive.left_out, ["recordings/a.gz"])

    def test_two_of_one_moment_get_different_names(self):
        self.assertNotEqual(Archive(self.folder, "visit").path, Archive(self.folder, "visit").path)

    def test_take_results_refuses_another_file(self):
        result = self.run_program(
            ROOT / "scripts" / "take-results",
            self.write("other.tar.gz", "text"),
            code=2,
            env={"INFILL_BIN": str(INFILL.parent)},
        )
        self.assertIn("not a whole archive", result.stderr)
