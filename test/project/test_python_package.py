"""Tests the Python package, and runs test/python, which needs a process of its own."""

import os
import sys
import unittest

from harness import BUILD, NO_GPU, ROOT, CommandTest, needs_cuda

PACKAGE = {"PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
SCRIPT = """
import sys, infill
print(infill.profile(sys.argv[1])["launches"] > 0)
print([p["name"] for p in infill.predict("builtin:smoke", policies=["serial"])["policies"]])
for action in (lambda: infill.profile("--absent"), infill.Scheduler):
    try:
        action()
    except infill.Error as error:
        print(type(error).__name__, str(error).startswith("--absent: "))
"""


@unittest.skipIf("INFILL_SANITIZED" in os.environ, "Python cannot load a sanitized library")
class Package(CommandTest):
    def test_profiles_and_predicts_without_a_gpu(self):
        recording = ROOT / "test" / "data" / "recording-format-1.json"
        result = self.run_program(sys.executable, "-c", SCRIPT, recording, env=PACKAGE | NO_GPU)
        self.assertEqual(result.stdout, "True\n['serial']\nInputError True\nNoGpuError False\n")

    def test_replaces_a_foreign_file_only_when_forced(self):
        notes = self.write("notes", "mine")
        profile = ROOT / "test" / "data" / "profile-format-1.json"
        for call in (
            f"profile('{profile}', output='notes'",
            "predict('builtin:smoke', csv='notes'",
        ):
            notes.write_text("mine")
            self.run_program(
                sys.executable, "-c", f"import infill; infill.{call})", env=PACKAGE, code=1
            )
            self.assertEqual(notes.read_text(), "mine")
            self.run_program(
                sys.executable, "-c", f"import infill; infill.{call}, force=True)", env=PACKAGE
            )
            self.assertNotEqual(notes.read_text(), "mine")

    @needs_cuda
    def test_on_the_test_driver(self):
        self.run_package_tests(sys.executable, BUILD / "python")
