"""Checks that NVIDIA's libcuda, which loads without a card, has every function that infill uses."""

import re
import sys

from harness import BUILD, NO_GPU, ROOT, CommandTest, needs_cuda, unsanitized


@needs_cuda
@unsanitized
class RealDrivers(CommandTest):
    def check(self, version):
        folder = ROOT / ".tools" / f"driver-{version}" / "cuda-compat"
        if not folder.is_dir():
            self.skipTest("`scripts/install-deps drivers` needs micromamba")
        # The Python package looks up these driver functions itself, through ctypes.
        source = (ROOT / "python" / "infill" / "_pytorch" / "stream_capture.py").read_text()
        names = re.findall(r"_driver\(\)\.(\w+)", source)
        self.assertGreaterEqual(len(names), 3)
        script = (
            "import ctypes, sys, infill\n"
            "driver, version = ctypes.CDLL('libcuda.so.1'), ctypes.c_int()\n"
            "driver.cuDriverGetVersion(ctypes.byref(version))\n"
            "print(version.value // 1000, all(hasattr(driver, name) for name in sys.argv[1:]))\n"
            "try: infill.Scheduler()\n"
            "except infill.NoGpuError as error: print(error)"
        )
        env = NO_GPU | {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": str(BUILD / "python")}
        result = self.run_program(sys.executable, "-B", "-c", script, *names, env=env)
        # The library starts the driver only once it has resolved all of its entry points.
        self.assertRegex(result.stdout, f"^{version} True\nthe NVIDIA driver did not start")

    def test_for_cuda_12(self):
        self.check(12)

    def test_for_cuda_13(self):
        self.check(13)
