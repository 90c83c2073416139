"""Tests `pip install` in a new environment, and the build without CUDA that it makes.

With INFILL_PIP_CUDA=1 the install has CUDA, as users' does.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import NO_GPU, ROOT, CommandTest

WITH_CUDA = "INFILL_PIP_CUDA" in os.environ
PIP_BUILD = ROOT / "build-pip"


class Pip(CommandTest):
    timeout = 900

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.programs = Path(folder.name) / "bin"
        subprocess.run([sys.executable, "-m", "venv", folder.name], check=True)
        # The compiler, its flags and the folder's depth are those of build/, so that ccache can
        # supply most of the objects.
        settings = [
            f"build-dir={PIP_BUILD}",
            f"cmake.define.INFILL_CUDA={'ON' if WITH_CUDA else 'OFF'}",
            f"cmake.define.CMAKE_CXX_COMPILER={os.environ.get('CXX', 'c++')}",
            "cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
            f"cmake.define.INFILL_WERROR={os.environ.get('CI', 'OFF')}",
        ]
        options = [f"--config-settings={setting}" for setting in settings]
        shutil.rmtree(PIP_BUILD, ignore_errors=True)
        subprocess.run([cls.programs / "pip", "install", "--quiet", *options, ROOT], check=True)

    def test_gives_the_package_and_the_command(self):
        infill, python = self.programs / "infill", self.programs / "python"
        report = self.run_program(infill, "predict", "builtin:smoke", "--json").stdout
        self.assertEqual(json.loads(report)["source"], "predicted")
        self.run_program(infill, "bench", code=3, env=NO_GPU)
        script = (
            "import importlib.resources as r, infill, json\n"
            "assert (r.files('infill') / 'py.typed').is_file()\n"
            "print(json.dumps(infill.predict('builtin:smoke')))"
        )
        imported = self.run_program(python, "-I", "-c", script).stdout
        self.assertEqual(json.loads(imported), json.loads(report))
        if WITH_CUDA:
            self.run_package_tests(python, None)

    @unittest.skipIf(WITH_CUDA, "this install has CUDA")
    def test_a_build_without_cuda_passes_the_tests_of_the_commands(self):
        others = [path for path in ROOT.glob("test/*/test_*.py") if path != Path(__file__)]
        for path in others:
            if path.parent.name in ("python", "pytorch"):
                continue
            with self.subTest(path.name):
                command = ("-B", "-m", "unittest", "discover", "-s", path.parent, "-p", path.name)
                self.run_program(sys.executable, *command, env={"INFILL_BUILD": str(PIP_BUILD)})
