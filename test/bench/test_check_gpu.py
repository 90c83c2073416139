"""Tests the steps that `check-gpu` plans, its archive, and how it handles failures.

A "visit" is one run of `check-gpu`.
"""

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

    def test_expects_the_headlines_within_5_and_a_half_minutes_and_all_but_the_extras_within_9(
        self,
    ):
        seconds = {name: sum(s.seconds for s in steps) for name, steps in self.groups.items()}
        self.assertEqual(list(seconds), ["headlines", "tests", "probes", "extras", "hangers"])
        self.assertLess(seconds["headlines"], 320)
        self.assertLess(sum(seconds.values()) - seconds["extras"], 504)

    def test_every_headline_runs_without_lanes_before_any_is_tried(self):
        names = list(self.steps)
        self.assertEqual(names[3:5], ["run-lanes-off", "proof"])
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

    def test_refuses_a_step_in_place_of_the_folder(self):
        result = self.run_program(self.dist / "check-gpu", "probes", code=2)
        self.assertIn("DIR comes first", result.stderr)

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
        self.assertIn("time ran out", steps["gpu-tests"]["detail"])
        self.assertEqual(steps["sm-ids"]["detail"], "no time left")

    def test_finds_the_card_however_short_its_time(self):
        steps = steps_in(self.check_gpu("sm-ids", "--seconds=0.1"))
        self.assertEqual([step["status"] for step in steps.values()], ["ok", "skipped"])

    def signal_in_a_step(self, ending):
        """Signals a visit during a step, waits for both to end, and returns the visit's output."""
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        self.replace_program("infill-gpu-tests", f"mktemp; exec sleep 600 >{pipe}")
        command = (WITH_TEST_GPU, self.dist / "check-gpu", self.out, "--brief")
        (self.folder / "tmp").mkdir()
        with (
            subprocess.Popen(
                (*command, "splits", "green-tests", "green-libraries"),
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"TMPDIR": str(self.folder / "tmp")},
            ) as visit,
            pipe.open() as held_by_the_step,
        ):
            visit.send_signal(ending)
            self.assertEqual(held_by_the_step.read(), "")
            return visit.communicate()[0]

    def test_a_visit_that_is_killed_ends_its_step_and_leaves_the_steps_before(self):
        self.signal_in_a_step(signal.SIGKILL)
        (archive,) = self.out.glob("*.tar.gz")
        self.assertIn("probes/splits.jsonl", files_in(archive))
        self.assertIn("cut short", steps_in(archive)["green-tests"]["detail"])
        self.assertIn("ended before", steps_in(archive)["green-libraries"]["detail"])

    def test_a_visit_that_is_interrupted_says_what_is_left_and_cleans_up(self):
        printed = self.signal_in_a_step(signal.SIGTERM)
        self.assertRegex(printed, "green-tests +FAILED .* interrupted")
        self.assertIn("check-gpu DIR green-tests green-libraries --brief\n", printed)
        self.assertEqual(os.listdir(self.folder / "tmp"), [])

    def test_recreates_its_folder_if_it_is_deleted(self):
        self.replace_program("infill-gpu-tests", f"rm -r {self.out}")
        self.assertEqual(steps_in(self.check_gpu("green-tests"))["green-tests"]["status"], "ok")

    def test_goes_on_and_keeps_its_results_if_the_archive_cannot_be_written(self):
        self.replace_program("infill-gpu-tests", f"rm -r {self.out}; touch {self.out}")
        command = (WITH_TEST_GPU, self.dist / "check-gpu", self.out, "--brief")
        environment = {"TMPDIR": str(self.folder)}
        result = self.run_program(*command, "gpu-tests", "sm-ids", code=1, env=environment)
        (kept,) = self.folder.glob("check-gpu-*")
        self.assertIn(str(kept), result.stderr)
        self.assertTrue((kept / "contents/probes/sm-ids.jsonl").read_text())

    def test_take_results_takes_several_visits_and_the_latest_wins(self):
        archives = []
        for answer in ("old", "new"):
            time.sleep(1)  # A visit's date has a resolution of one second.
            self.replace_program("infill-probe", f"echo '{HEADER}'; echo '\"{answer}\"'")
            archives.insert(0, self.relabel(self.check_gpu("device")))
        self.take(*archives)
        measured = self.folder / "project/bench/results/measured"
        self.assertEqual(len(os.listdir(measured / "visits")), 2)
        self.assertIn("new", (measured / "probes/device.jsonl").read_text())


class Archives(CommandTest):
    def test_an_archive_that_is_too_large_loses_a_recording_and_keeps_the_results(self):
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

    def test_two_archives_of_the_same_moment_get_different_names(self):
        self.assertNotEqual(Archive(self.folder, "visit").path, Archive(self.folder, "visit").path)

    def test_take_results_refuses_other_files_in_one_line(self):
        def packed(name, text):
            self.write(f"{name}/{name}.json", text)
            archive = Archive(self.folder, name)
            archive.write(self.folder / name)
            return archive.path

        for name in ("visit", "other"):
            (self.folder / name).mkdir()
        for path, why in (
            (self.write("summary.txt", "text"), "not a .tar.gz file"),
            (self.folder / "missing", "does not exist"),
            (self.folder, "is a folder"),
            (packed("other", "{}"), "has no visit.json"),
            (packed("visit", "[]"), "not a whole archive"),
            (packed("visit", '{"source": null}'), "found no card"),
        ):
            command = (ROOT / "scripts" / "take-results", path)
            result = self.run_program(*command, code=2, env={"INFILL_BIN": str(INFILL.parent)})
            self.assertRegex(result.stderr, rf"\A.*{why}.*\n\Z")
