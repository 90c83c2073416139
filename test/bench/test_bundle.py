"""Tests the bundle for GPU machines, installed to a path with a space in it."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundled import BundleTest

GLIBC = re.compile(r"(linux-vdso|libc|libm|libdl|librt|libpthread)\.so|.*ld-linux")


class Bundle(BundleTest):
    def test_is_small_and_needs_only_glibc(self):
        files = [path for path in self.dist.rglob("*") if path.is_file() and not path.is_symlink()]
        self.assertLessEqual(sum(path.stat().st_size for path in files), 48 << 20)
        for program in [*self.dist.glob("bin/*"), *self.dist.glob("lib/libinfill*")]:
            for line in self.run_program("ldd", program).stdout.splitlines():
                self.assertTrue(GLIBC.match(line.strip()) or str(self.dist) in line, line)

    def test_the_injected_library_exports_only_its_entry_points(self):
        library = self.dist / "lib" / "libinfill_inject.so"
        symbols = self.run_program("nm", "-D", "--defined-only", library).stdout
        self.assertEqual(
            re.findall(r" T (\S+)", symbols), ["InitializeInjection", "InitializeInjectionNvtx2"]
        )
        self.assertNotIn("libstdc++", self.run_program("ldd", library).stdout)

    def test_the_python_package_runs_under_every_python_here(self):
        pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"
        found = [shutil.which(f"python3.{minor}", path=os.defpath) for minor in range(10, 14)]
        found += [sys.executable, *pyenv.glob("3.1[0-3].*/bin/python3")]
        pythons = {str(path) for path in found if path}
        # These tests mostly sleep, so two versions run at a time.
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(self.run_package_tests, p, self.dist / "python") for p in pythons]
        for python, run in zip(pythons, runs, strict=True):
            with self.subTest(python):
                run.result()
