"""Runs the built programs as a user would."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("INFILL_BUILD", ROOT / "build"))
CORPUS = Path(os.environ.get("INFILL_CORPUS", ROOT.parent / "shared" / "corpus"))
INFILL = BUILD / "bin" / "infill"

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
TEST_DRIVER = {
    "LD_LIBRARY_PATH": str(BUILD / "test-driver"),
    "INFILL_CUPTI": str(BUILD / "test-cupti" / "libcupti.so.13"),
    "CUDA_VISIBLE_DEVICES": "0",
}
WITH_TEST_GPU = ROOT / "scripts" / "with-test-gpu"
TORCH_PYTHON = ROOT / ".tools" / "torch-2.16" / "bin" / "python"

needs_corpus = unittest.skipUnless(CORPUS.is_dir(), f"no corpus at {CORPUS}")
needs_cuda = unittest.skipUnless((BUILD / "test-driver").is_dir(), "built without CUDA")
unsanitized = unittest.skipIf("INFILL_SANITIZED" in os.environ, "not with a sanitized build")
needs_pytorch = unittest.skipUnless(TORCH_PYTHON.exists(), "run scripts/install-deps pytorch")


class CommandTest(unittest.TestCase):
    timeout = 280

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run_program(self, *command, code=0, env=None):
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=self.folder,
            env={**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache"), **(env or {})},
            timeout=self.timeout,
            check=False,
        )
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        return result

    def run_package_tests(self, python, package, driver=TEST_DRIVER):
        """All of test/python, against the package in that folder; None for an installed one."""
        command = (python, "-B", "-m", "unittest", "discover", "-s", ROOT / "test" / "python")
        result = self.run_program(*command, env=driver | {"PYTHONPATH": str(package or "")})
        self.assertRegex(result.stderr, r"^\.{10,}\n-+\nRan .*\n\nOK\n$")

    def infill(self, *arguments, **options):
        result = self.run_program(INFILL, *arguments, **options)
        self.assertNotIn("violation", result.stderr)
        return result

    def document(self, *arguments, **options):
        document = json.loads(self.infill(*arguments, "--json", **options).stdout)
        self.assertEqual(document["format"], 1)
        self.assertIsInstance(document["warnings"], list)
        return document

    def assert_refused(self, arguments, *phrases, code=2, **options):
        result = self.infill(*arguments, code=code, **options)
        self.assertEqual(result.stdout, "")
        for phrase in phrases:
            self.assertIn(phrase, result.stderr)
